"""The table that an output names: whether it may be written, and whether the rows fit it."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from gapwright._utils.phrases import listed, suggestion
from gapwright.errors import ConfigError, DataError
from gapwright.io.delta.log import read_snapshot
from gapwright.io.delta.snapshot import Definition, Snapshot
from gapwright.io.delta.types import can_partition, delta_type, precision_of
from gapwright.io.locations import Output
from gapwright.io.storage.filesystem import file_info, open_filesystem
from gapwright.io.storage.table_folders import DELTA_LOG, is_staged_file
from gapwright.table import Field, Precision, Table, is_text

_WRITER_FEATURES = {
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "invariants",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
"""Those that a write honours, or that matter only where `_unwritable_features` finds them used."""
_RULES_OF_COLUMNS = {
    b"delta.invariants": "an invariant",
    b"delta.generationExpression": "a generated column",
    b"delta.identity.start": "an identity column",
}
_LEFT_BY_A_KILL = re.compile(rf"{DELTA_LOG}/\.[^/]*\.tmp")


def open_target(output: Output) -> Snapshot | None:
    """The table's latest version, or None if it is yet to be made. Stops unless it may be."""
    if (snapshot := read_snapshot(output)) is None:
        _refuse_other_files(output)
        return None
    if output.replace is None:
        raise output.address.error(
            f"The Delta table {output} already exists. Add `replace: all` or `replace: key` to "
            'output, or name the partition that this run owns, as in `replace: {day: "${run_date}"'
            "}`."
        )
    if features := sorted(set(_unwritable_features(snapshot.definition))):
        raise output.address.error(
            f"The Delta table {output} has {listed(features)}, which Gapwright cannot uphold when "
            "it writes. Publish to another table."
        )
    return snapshot


def inspect_target(output: Output) -> dict[str, Precision]:
    """Stop unless the table can be written. Returns its columns that would round a fill."""
    schema = snapshot.definition.schema if (snapshot := open_target(output)) else ()
    return {each.name: precision for each in schema if (precision := precision_of(each.type))}


def text_columns(output: Output, columns: Iterable[Field]) -> list[str]:
    """Those of the columns that the table stores as text; none if it does not exist."""
    schema = snapshot.definition.schema if (snapshot := read_snapshot(output)) else ()
    names = {each.name for each in schema if is_text(each.type)}
    return [each.name for each in columns if each.name in names]


def _refuse_other_files(output: Output) -> None:
    """Stop if the folder holds more than a first run that was killed has left."""
    with open_filesystem(output, "reach") as (fs, root):
        root = root.rstrip("/")
        found = fs.find(root, detail=True) if file_info(fs, root) else {}
    for path, info in found.items():
        name = path.removeprefix(f"{root}/")
        is_marker = not output.is_local and not info["size"] and path.endswith(("/", root))
        if not (is_marker or is_staged_file(name) or _LEFT_BY_A_KILL.fullmatch(name)):
            raise ConfigError(
                f"{output} is no Delta table, and holds other files, which a table's VACUUM would "
                "delete. Move them, or choose another output.",
                output.scrubbed(f"One is '{name}'."),
            )


def _unwritable_features(definition: Definition) -> Iterator[str]:
    yield from definition.writer_features - _WRITER_FEATURES
    if definition.maps_columns:
        yield "column mapping"
    if any(name.startswith("delta.constraints.") for name in definition.properties):
        yield "a CHECK constraint"
    for column in _all_fields(list(definition.schema)):
        yield from (
            rule for key, rule in _RULES_OF_COLUMNS.items() if key in (column.metadata or ())
        )


def _all_fields(fields: list[pa.Field]) -> Iterator[pa.Field]:
    for each in fields:
        yield each
        yield from _all_fields(_inner_fields(each))


def _inner_fields(column: pa.Field) -> list[pa.Field]:
    return [column.type.field(at) for at in range(column.type.num_fields)]


def new_definition(meta: Table, output: Output) -> Definition:
    """A table for these columns. By default it is partitioned as its rows are replaced."""
    schema = pa.schema(pa.field(each.name, delta_type(each.arrow_type)) for each in meta)
    _refuse_names_alike(schema)
    names = tuple(dict.fromkeys(meta[name].name for name in output.partition_by or ()))
    if output.partition_by is None:
        replaced = [meta[name].name for name in output.partition]
        names = tuple(name for name in replaced if can_partition(schema.field(name).type))
        names = names[: len(schema) - 1]
    if len(names) == len(schema):
        raise ConfigError("partition_by names every column, which leaves none for the files.")
    return Definition(schema, names)


def _refuse_names_alike(schema: pa.Schema) -> None:
    seen: dict[str, str] = {}
    for column in schema:
        if (other := seen.setdefault(column.name.lower(), column.name)) != column.name:
            raise DataError(
                f"Delta Lake cannot tell the column '{other}' from '{column.name}', since it "
                "ignores case. Rename one in the source, or drop it."
            )
        for inner in map(_inner_fields, _all_fields([column])):
            if len({each.name.lower() for each in inner}) < len(inner):
                raise DataError(
                    f"The records in '{column.name}' have keys that differ only in case, which "
                    "Delta Lake ignores. Rename one in the source, or drop the column."
                )


def refuse_misfit(definition: Definition, meta: Table, output: Output) -> None:
    """Stop unless these columns fit the table's definition, which is never altered."""
    schema = definition.schema
    for name in meta.columns:
        if name not in schema.names:
            raise DataError(
                f"The Delta table {output} has no column '{name}'. "
                f"{suggestion(name, schema.names)} Add it to the table, or drop it."
            )
    wanted = {meta.header.resolve(name) or name for name in output.partition_by or ()}
    if output.partition_by is not None and wanted != set(definition.partition_by):
        raise output.address.error(
            f"The Delta table {output} is partitioned by "
            f"{listed(definition.partition_by) or 'no column'}, which is never altered. Remove "
            "partition_by, or publish to another table."
        )
    for name in definition.partition_by:
        if not can_partition(schema.field(name).type):
            raise output.address.error(
                f"'{name}' cannot partition a Delta table that Gapwright writes. That takes text, "
                "integers, booleans, dates or times."
            )
