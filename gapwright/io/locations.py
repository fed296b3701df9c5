"""The `source` and `output` keys: where a table is, and in which format."""

import codecs
import os
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveInt, field_validator, model_validator

from gapwright.settings import OneOrMore, Settings, Text

Format = Literal["csv", "parquet"]

ENV_REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
}


class Location(Settings):
    """What a source and an output have in common."""

    path: Text
    """Relative to the config file. It may hold `${env:NAME}`."""
    format: Format | None = None
    """By default, what the extension says."""
    sep: str | None = None
    """The character between the cells of a delimited file."""
    decimal: Literal[".", ","] = "."
    """The decimal mark of a delimited file."""
    encoding: str = "utf-8"
    """The encoding of a delimited file."""

    @field_validator("path")
    @classmethod
    def _is_local(cls, path: Text) -> Text:
        if "://" in path or not path:
            raise ValueError("Expected the path of a local file.")
        return path

    @field_validator("sep")
    @classmethod
    def _is_one_character(cls, sep: str | None) -> str | None:
        sep = "\t" if sep in ("tab", r"\t") else sep
        if sep is not None and (len(sep.encode()) != 1 or sep in '"\r\n'):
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
    def _has_a_format(self) -> Self:
        if not (self.format or self._suffix(self.path) in _FORMAT_OF_SUFFIX or "${" in self.path):
            raise ValueError(self._unknown_format())
        return self

    def _unknown_format(self) -> str:
        return (
            f"Cannot tell the format of '{self.path}'. End its name in .csv, .csv.gz or "
            ".parquet, or write it as {path: ..., format: csv}."
        )

    @staticmethod
    def _suffix(path: str | Path) -> str:
        return Path(str(path).lower().removesuffix(".gz")).suffix

    def relative_to(self, folder: Path) -> Self:
        """Anchor the path, unless it begins with a variable that will say where it is."""
        if ENV_REFERENCE.match(self.path):
            return self
        return self.model_copy(update={"path": Text.at(anchor(self.path, folder), self.path.place)})

    @property
    def file(self) -> Path:
        """The real path. It may hold a secret, so messages and records show `path`."""

        def look_up(reference: re.Match[str]) -> str:
            if not os.environ.get(reference[1]):
                raise self.path.error(f"Set the environment variable {reference[1]}.")
            return os.environ[reference[1]]

        return Path(ENV_REFERENCE.sub(look_up, self.path)).absolute()

    @property
    def identity(self) -> str:
        """What two locations share if they are one file, told without the environment."""
        return self.path if ENV_REFERENCE.search(self.path) else str(self.file.resolve())

    @property
    def file_format(self) -> Format:
        found = self.format or _FORMAT_OF_SUFFIX.get(self._suffix(self.file))
        if found is None:
            raise self.path.error(self._unknown_format())
        return found

    @property
    def is_gzipped(self) -> bool:
        return self.file.suffix.lower() == ".gz"

    @property
    def usual_sep(self) -> str:
        return "\t" if self._suffix(self.file) == ".tsv" else ","


class Source(Location):
    """The file to clean."""

    header: PositiveInt = 1
    """The line that holds the column names; the lines above it are not read."""
    missing: OneOrMore[Text] = ()
    """Values that mean "missing" in every column."""


class Output(Location):
    """The file to publish."""


def anchor(path: str, folder: Path) -> str:
    """An absolute path, with the folders resolved but the file's own name as it was given."""
    joined = folder / Path(path).expanduser()
    return str(joined.parent.resolve() / joined.name)
