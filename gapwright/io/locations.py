"""The `source` and `output` keys: where a table is, and in which format."""

import codecs
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from gapwright._utils.credentials import ENV_REFERENCE
from gapwright._utils.settings import ColumnName, OneOrMore, Settings, Text, expecting
from gapwright.io.environment import resolve, scrubbed, without_secret
from gapwright.io.format_spec import FORMATS, Format

_SQLITE = "sqlite:///"
_DATABASE_KEYS = ("url", "table", "query", "missing", "replace", "order_by", "parts")
_FILE_URL = re.compile("(?:file|local)://(?:localhost(?=/))?", re.I)
_HOW_TO_CONVERT = {
    (".xls", ".xlsb", ".ods", ".numbers"): "Save it as .xlsx or CSV.",
    (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst"): "Unpack it, or compress it with gzip.",
    (".json",): "If each line is one object, write {path: ..., format: jsonl}.",
    (".db", ".sqlite", ".sqlite3"): "Write {url: sqlite:///FILE, table: NAME}.",
}
_DELTA_KEYS = ("path", "format", "missing", "version", "replace", "order_by", "partition_by")
_S3 = ("s3://", "s3a://")
DELTA_PLACES = "A Delta table is a folder on this machine, or on S3 as in s3://bucket/table."
UNREAD_TABLES = (".xls", ".xlsb", ".ods", ".zip", ".bz2", ".xz", ".zst", ".orc", ".avro")
"""Extensions of tables that cannot be read. Passing over one in a folder would lose its rows."""


def suffix_of(path: str) -> str:
    """A path's extension in lower case, ignoring a final `.gz`."""
    return Path(path.lower().removesuffix(".gz")).suffix


def format_of(path: str) -> Format | None:
    """The format that a path's extension names, if any."""
    suffix = suffix_of(path)
    return next((each.name for each in FORMATS.classes.values() if suffix in each.suffixes), None)


class Location(Settings):
    """A file or a database's table: the keys that a source and an output share."""

    path: Text | None = None
    """A path relative to the config, or a URL such as s3://bucket/key."""
    format: Literal[Format, "delta"] | None = None
    """By default, what the extension says. `delta` is a Delta Lake table's folder."""
    sep: str | None = None
    """The character between the cells of a delimited file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a delimited file."""
    encoding: str = "utf-8"
    """The encoding of a delimited file."""
    sheet: str | None = None
    """A workbook's sheet, by name."""
    url: Text | None = None
    """A database: sqlite:///file.db, or postgresql://user:${env:PASSWORD}@host/name."""
    table: Text | None = None
    """A table in that database, as `name` or `schema.name`."""

    @field_validator("path", "url")
    @classmethod
    def _holds_no_secret(cls, address: Text) -> Text:
        return without_secret(address)

    @field_validator("sep")
    @classmethod
    def _is_one_character(cls, sep: str | None) -> str | None:
        sep = "\t" if sep in ("tab", r"\t") else sep
        if sep is not None and (len(sep.encode()) != 1 or sep in '"\r\n\0'):
            raise ValueError('Expected one ASCII character, such as ";", or the word tab.')
        return sep

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding '{encoding}'. Try cp1252 or utf-16.") from None
        return codecs.lookup(encoding).name

    @model_validator(mode="after")
    def _is_a_file_or_a_database(self) -> Self:
        for_databases = self.table or getattr(self, "query", None)
        if bool(self.path) == bool(self.url) or (self.path and for_databases):
            raise ValueError("Give either the path of a file, or a database's url and table.")
        if self.path and re.match(r"(sqlite|postgres(ql)?)\b[^/]*://", self.path):
            raise ValueError("A database needs its table. Write {url: ..., table: ...}.")
        if self.url and not re.match(r"sqlite:///.|postgres(ql)?(\+\w+)?://|\$\{", self.url):
            raise ValueError("Expected sqlite:///file.db or postgresql://user@host/name.")
        for key, value in self if self.url else ():
            if key not in _DATABASE_KEYS and value not in (None, "utf-8"):
                raise ValueError(f"A database has no {key}. Remove it.")
        return self

    @model_validator(mode="after")
    def _suits_a_delta_table(self) -> Self:
        if not self.is_delta:
            return self
        for key, value in self:
            if key not in _DELTA_KEYS and value != type(self).model_fields[key].default:
                raise ValueError(f"A Delta table has no {key}. Remove it.")
        if "://" in self.address and not re.match(r"s3a?://|file://|\$\{", self.address):
            raise ValueError(DELTA_PLACES)
        return self

    @property
    def is_delta(self) -> bool:
        """Whether it is declared to be a Delta table. A source may be one without that."""
        return self.format == "delta"

    @property
    def address(self) -> Text:
        """The path or the URL as the config has it, with its variables unresolved."""
        address = self.path or self.url
        assert address is not None
        return address

    def __str__(self) -> str:
        return f"{self.table} in {self.url}" if self.table else str.__str__(self.address)

    def relative_to(self, folder: Path) -> Self:
        """Anchor a local path, unless it begins with a variable that will say where it is."""
        key, prefix = ("path", "") if self.path else ("url", _SQLITE)
        local = self.address.removeprefix(prefix)
        if not self.address.startswith(prefix) or "://" in local or ENV_REFERENCE.match(local):
            return self
        anchored = Text.at(prefix + anchor(local, folder), self.address.place)
        return self.model_copy(update={key: anchored})

    @property
    def resolved(self) -> str:
        """The real address. It may hold a secret, so messages and records never show it."""
        address = resolve(self.address, has_options=self.url is not None)
        if self.path and (scheme := _FILE_URL.match(address)):
            path = address[scheme.end() :]
            return path if os.path.lexists(path) else unquote(path)
        return address

    @property
    def is_resolvable(self) -> bool:
        """Whether every variable in the address is set."""
        return all(map(os.environ.get, ENV_REFERENCE.findall(self.address)))

    def scrubbed(self, text: object) -> str:
        """Another library's words, without what came from the environment."""
        return scrubbed(text, self.address)

    @property
    def is_local(self) -> bool:
        """Whether it is a path on this machine, rather than a URL or a database."""
        return self.path is not None and "://" not in self.resolved

    @property
    def is_on_s3(self) -> bool:
        return self.path is not None and self.resolved.startswith(_S3)

    @property
    def sqlite_file(self) -> Path | None:
        """The database's file, if the URL is SQLite's.

        All that follows the scheme is the path: `?` and `%` have no meaning there.
        """
        is_sqlite = self.url is not None and self.resolved.startswith(_SQLITE)
        return Path(self.resolved.removeprefix(_SQLITE)).absolute() if is_sqlite else None

    @property
    def file(self) -> Path:
        return Path(self.resolved).absolute()

    @property
    def real_file(self) -> Path:
        """The local path with its links resolved."""
        return self.file.resolve()

    @property
    def identity(self) -> str:
        """A key that is equal for two locations of one place. It reads no variable."""
        is_plain_path = self.path and not ENV_REFERENCE.search(self.path) and self.is_local
        return str(self.real_file) if is_plain_path else str(self)

    def unknown_format(self, name: str) -> str:
        """The message for a file whose extension names no format."""
        for suffixes, fix in _HOW_TO_CONVERT.items():
            if (suffix := suffix_of(name)) in suffixes:
                return f"'{name}' ends in {suffix}, which is not a format of Gapwright's. {fix}"
        return (
            f"Cannot tell the format of '{name}'. End its name in .csv, .parquet, .xlsx, .jsonl or "
            ".feather, or write it as {path: ..., format: csv}; a Delta table has format: delta."
        )


_SkippedLine = Annotated[PositiveInt | Literal["header"], expecting("a line's number, or header")]


class Source(Location):
    """The table to clean: a file, a glob or folder, a Delta table, or a database's rows."""

    header: Annotated[
        Literal[False] | PositiveInt | None,
        expecting("a line's number, or false"),
        BeforeValidator(lambda given: False if str(given).lower() == "false" else given),
    ] = None
    """The line that holds the column names, or false. By default, the first that is no title."""
    names: Annotated[OneOrMore[Text], Field(min_length=1)] | None = None
    """The names of the columns of a file without a header; or, with `header`, in place of its."""
    skip: OneOrMore[_SkippedLine] | None = None
    """Lines below the header that are not data, such as units; `header` is each repeat of it."""
    footer: NonNegativeInt | None = None
    """How many rows at the end are not data, such as totals."""
    escape: Literal["double", "backslash", "none"] | None = None
    """How a quoted cell writes a quote, or `none` if no cell is quoted. By default, as it shows."""
    short_rows: bool | None = None
    """Whether a short row has left out its last cells. By default, unless it looks damaged."""
    union_by_name: bool | None = None
    """Whether a file may lack columns that others have. By default, only those added after it."""
    missing: OneOrMore[Text] = ()
    """Values that mean "missing" in every column."""
    query: str | None = None
    """A SELECT, in which `:name` is a bound parameter."""
    version: NonNegativeInt | None = None
    """The version of a Delta table. By default, its latest."""

    @model_validator(mode="after")
    def _says_what_to_read(self) -> Self:
        if self.url and bool(self.table) == bool(self.query):
            raise ValueError("Give either a table or a query.")
        if self.version is not None and not self.is_delta:
            raise ValueError("version is for a Delta table. Add `format: delta`, or remove it.")
        return self

    @property
    def has_header(self) -> bool:
        return bool(self.header) or (self.header is None and self.names is None)

    @property
    def skipped_lines(self) -> list[int]:
        return [each for each in self.skip or () if isinstance(each, int)]

    @property
    def skips_repeated_headers(self) -> bool:
        return "header" in (self.skip or ())


Partition = Annotated[dict[ColumnName, Text], Field(min_length=1)]


class Output(Location):
    """Where to publish: a file, a Delta table, or a database's table."""

    replace: Annotated[
        Literal["all", "key"] | Partition | None,
        expecting('all, key, or a partition such as {day: "${run_date}"}'),
    ] = None
    """Which rows of an existing table to replace. `key` upserts."""
    order_by: Annotated[OneOrMore[ColumnName], Field(min_length=1)] | None = None
    """The columns that tell which version of a row is newer. An upsert keeps the newer."""
    partition_by: OneOrMore[ColumnName] | None = None
    """The columns that partition a new Delta table. By default, those of `replace`."""
    parts: bool = False
    """Write a folder of Parquet parts. A path that ends in a slash implies it."""

    @model_validator(mode="before")
    @classmethod
    def _a_slash_means_parts(cls, given: Any) -> Any:
        is_folder = isinstance(given, dict) and str(given.get("path")).endswith(("/", os.sep))
        return given | {"parts": True} if is_folder and given.get("format") != "delta" else given

    @model_validator(mode="after")
    def _says_what_to_write(self) -> Self:
        if self.url and not self.table:
            raise ValueError("Name the table to write.")
        if self.replace and not self.is_table:
            raise ValueError(
                "replace is for a table. Add `format: delta`, or give a database's url and table; "
                "a file is always replaced whole."
            )
        if self.partition_by is not None and not self.is_delta:
            raise ValueError("partition_by is for a Delta table. Add `format: delta`.")
        if self.order_by and not self.is_upsert:
            raise ValueError("order_by is for an upsert. Add `replace: key`, or remove it.")
        if self.parts:
            if self.url or "://" in self.address or self.format not in (None, "parquet"):
                raise ValueError(
                    "Parts are Parquet, in a local or mounted folder: an object store cannot swap "
                    "a folder all at once. Write a Delta table there, with `format: delta`, or "
                    "one file."
                )
        elif self.path and not (self.format or format_of(self.path) or "${" in self.path):
            raise ValueError(self.unknown_format(self.path))
        return self

    @property
    def real_file(self) -> Path:
        """The local path with links resolved, but for a folder of parts, which may be one."""
        return self.file.parent.resolve() / self.file.name if self.parts else super().real_file

    @property
    def is_table(self) -> bool:
        """Whether it is a table of which some rows can be replaced, rather than a file."""
        return self.url is not None or self.is_delta

    @property
    def is_upsert(self) -> bool:
        return self.replace == "key"

    @property
    def partition(self) -> dict[ColumnName, Text]:
        """The value of each column that selects the rows to replace; empty for all rows."""
        return self.replace if isinstance(self.replace, dict) else {}

    @property
    def identity(self) -> str:
        return super().identity.rstrip("/" * self.is_delta) + "".join(
            f" {k}={v}" for k, v in sorted(self.partition.items())
        )

    @property
    def file_format(self) -> Format | None:
        """The format to write; None for a Delta table or a database."""
        if self.format == "delta":
            return None
        found = "parquet" if self.parts else self.format or format_of(self.resolved)
        if self.path and found is None:
            raise self.path.error(self.unknown_format(self.path))
        return found if self.path else None


def anchor(path: str, folder: Path) -> str:
    """An absolute path, with the folders resolved but the file's own name as it was given."""
    if "://" in path:
        return path
    joined = folder / Path(path).expanduser()
    return str(joined.parent.resolve() / joined.name)
