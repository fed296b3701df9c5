"""Reading a table's log with `deltalake`, which no other module imports."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from gapwright._utils.credentials import masked
from gapwright._utils.phrases import listed
from gapwright.errors import ConfigError, DataError, GapwrightError, TransientError
from gapwright.io.delta.snapshot import DataFile, Definition, Snapshot
from gapwright.io.delta.types import with_nullable_fields
from gapwright.io.locations import DELTA_PLACES, Location
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.io.storage.table_folders import DELTA_LOG
from gapwright.table import Rows, as_mask

if TYPE_CHECKING:
    from deltalake import DeltaTable

_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
_VERSION_FILE = re.compile(r"/\d{20}\.[^/]*(json|parquet)$")
_OUTSIDE_THE_TABLE = re.compile(r"^(\w+:)?/|(^|/)\.\.(/|$)")


def read_snapshot(location: Location, version: int | None = None) -> Snapshot | None:
    """A version of the table, by default its latest. None if there is no table."""
    if not find_spec("deltalake"):
        raise ConfigError(
            "Delta Lake needs its library. Install Gapwright with that extra: `pip install "
            "'.[delta]'`."
        )
    if not (location.is_local or location.is_on_s3):
        raise location.address.error(DELTA_PLACES)
    with open_filesystem(location, "read") as (fs, root):
        if not any(map(_VERSION_FILE.search, _list_log(fs, root))):
            return None
    with _opened(location, version) as table:
        definition = _definition(table, location)
        return Snapshot(table.version(), definition, _data_files(table, definition, location))


def write_checkpoint(location: Location, version: int) -> None:
    """Sum up the log as far as this version, so that readers need not replay all of it."""
    with _opened(location, version) as table:
        table.create_checkpoint()


def schema_json(schema: pa.Schema) -> str:
    """A schema as the log spells it."""
    from deltalake import Schema

    return Schema.from_arrow(schema).to_json()


def _list_log(fs: Any, root: str) -> list[str]:
    try:
        return list(fs.ls(f"{root.rstrip('/')}/{DELTA_LOG}", detail=False))
    except (FileNotFoundError, NotADirectoryError):
        return []


@contextmanager
def _opened(location: Location, version: int | None) -> Iterator["DeltaTable"]:
    """The table, with the errors of `deltalake` explained."""
    from deltalake import DeltaTable

    from gapwright.io.delta import s3

    with open_filesystem(location, "read") as (fs, path):
        options = {} if location.is_local else s3.storage_options(fs, path)
    uri = location.file.as_uri() if location.is_local else f"s3://{quote(path)}"
    try:
        yield DeltaTable(uri, version, options)
    except GapwrightError:
        raise
    except Exception as error:  # Not all that it raises is a `DeltaError`.
        secrets = [options.get(name, "") for name in s3.SECRET_OPTIONS]
        detail = masked(location.scrubbed(error), secrets)
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            text = f"Could not read the log of {location}. Check the storage, then run again."
            raise TransientError(text, detail) from None
        wanted = "" if version is None else f"it has no version {version}, "
        raise DataError(
            f"The log of the Delta table {location} cannot be read: {wanted}it is damaged, or it "
            "needs a later deltalake. Check that another program can read it.",
            detail,
        ) from None


def _definition(table: "DeltaTable", location: Location) -> Definition:
    metadata, protocol = table.metadata(), table.protocol()
    schema = pa.schema(table.schema().to_arrow())
    definition = Definition(
        pa.schema(each.with_type(with_nullable_fields(each.type)) for each in schema),
        tuple(metadata.partition_columns),
        metadata.configuration,
        frozenset(protocol.writer_features or ()),
    )
    unread = sorted(set(protocol.reader_features or ()) - _READER_FEATURES)
    if definition.properties.get("delta.columnMapping.mode", "").lower() == "id":
        unread.append("column mapping by id")
    if pa.binary() in (definition.schema.field(name).type for name in definition.partition_by):
        unread.append("a binary partition column")
    if unread:
        raise _unreadable(location, listed(unread))
    return definition


def _unreadable(location: Location, what: str) -> ConfigError:
    return location.address.error(
        f"The Delta table {location} has {what}, which Gapwright cannot read. Copy its rows to a "
        "table without that, or export them as Parquet."
    )


def _data_files(table: "DeltaTable", definition: Definition, location: Location) -> list[DataFile]:
    actions = pa.table(table.get_add_actions())
    if not len(actions):
        return []
    actions = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    uris, sizes = actions["path"].to_pylist(), actions["size_bytes"].to_pylist()
    if any(_OUTSIDE_THE_TABLE.search(unquote(each)) for each in uris):
        raise _unreadable(location, "data files outside its folder, as a shallow clone does")
    values = _fields(actions, "partition")
    has_vectors = "deletion_vector" in actions.column_names
    vectors = actions["deletion_vector"].to_pylist() if has_vectors else [None] * len(uris)
    marked = [unquote(uri) for uri, vector in zip(uris, vectors, strict=True) if vector]
    deleted = _deleted_rows(table) if marked else {}
    return [
        DataFile(
            uri,
            sizes[at],
            {name: values[name][at : at + 1] for name in definition.partition_by},
            vectors[at],
            deleted[unquote(uri)] if vectors[at] else None,
            ranges,
        )
        for at, (uri, ranges) in enumerate(zip(uris, _integer_ranges(actions), strict=True))
    ]


def _fields(actions: pa.Table, name: str) -> dict[str, pa.Array]:
    """The fields of one of the actions' columns of records, if it is there."""
    if name not in actions.column_names or not pa.types.is_struct(actions[name].type):
        return {}
    records = actions[name].combine_chunks()
    return dict(zip(records.type.names, records.flatten(), strict=True))


def _integer_ranges(actions: pa.Table) -> list[dict[str, tuple[int, int]]]:
    """Each file's. The statistics of other types may be rounded or cut short."""
    least, greatest = _fields(actions, "min"), _fields(actions, "max")
    ranges: list[dict[str, tuple[int, int]]] = [{} for _ in range(len(actions))]
    for name in least.keys() & greatest.keys():
        if pa.types.is_integer(least[name].type):
            ends = zip(least[name].to_pylist(), greatest[name].to_pylist(), strict=True)
            for own, pair in zip(ranges, ends, strict=True):
                if None not in pair:
                    own[name] = pair
    return ranges


def _deleted_rows(table: "DeltaTable") -> dict[str, Rows]:
    """The rows that deletion vectors mark, by the file's path within the table."""
    root = unquote(table.table_uri).rstrip("/") + "/"
    return {
        unquote(uri.as_py()).removeprefix(root): np.flatnonzero(~as_mask(is_live.values))
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for uri, is_live in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }
