"""Outputs that are read together as one table, such as a file for each day, keep their types."""

import glob
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.formats.base import format_named
from gapwright.io.locations import Output
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.table import Field, Schema, Table
from gapwright.table.casting import leaves
from gapwright.table.column import (
    MEASURED,
    NUMERIC,
    TEMPORAL,
    Kind,
    is_json,
    is_opaque,
    is_text,
    kind_of,
)
from gapwright.table.normalizing import normalized

_DAY = re.compile(r"(?<!\d)\d{4}([-_./]?)[01]\d\1[0-3]\d(T\d\d(:?\d\d){0,2})?(?!\d)")
_ANY_PARTITION = re.compile(r"(?<=/)([^/=]+)=[^/]*(?=/)")


def sibling_schema(output: Output) -> pa.Schema | None:
    """The schema of the last other file whose path differs only in its day or partition values."""
    file_format = format_named(output.file_format)
    if not file_format.has_schema or output.resolved.endswith(".gz"):
        return None
    with open_filesystem(output, "reach") as (system, path):
        own = path.rstrip("/") + "/" * output.parts
        pattern = _ANY_PARTITION.sub(r"\1=*", _DAY.sub(_any_digits, glob.escape(own)))
        if pattern == glob.escape(own):
            return None
        with suppress(PermissionError, pa.ArrowException):  # Neither says anything of the types.
            found = system.glob(pattern + "part-000000-*.parquet" * output.parts)
            for other in sorted(each for each in found if not each.startswith(own))[-1:]:
                with system.open(other) as file:
                    return file_format.read_schema(file)
    return None


def _any_digits(day: re.Match[str]) -> str:
    return re.sub(r"\d", "[0-9]", day[0])


def refuse_other_types(table: Schema[Field], lake: pa.Schema, declared: Collection[str]) -> None:
    """Stop if a column's type is not the lake's, unless the config declares how it is stored."""
    for column in table:
        if column.name not in lake.names or column.is_untyped:
            continue
        ours, theirs = column.arrow_type, _type_in(lake, column.name)
        # Labels are stored as numbers on the days when they all are numbers.
        is_declared = column.name in declared and column.kind in MEASURED | {
            Kind.TEXT,
            Kind.BOOLEAN,
        }
        if _are_alike(ours, theirs) or (is_declared and not is_opaque(ours)):
            continue
        kinds = {kind_of(each) for each in (ours, theirs) if not pa.types.is_null(each)}
        kind = Kind.FLOAT if kinds <= NUMERIC else Kind.DATETIME if kinds <= TEMPORAL else Kind.TEXT
        kind = kinds.pop() if len(kinds) == 1 and not is_text(ours) else kind
        fix = f"under columns write `{as_yaml(column.name)}: {{type: {kind}}}`, and run the other "
        raise DataError(
            f"Column '{column.name}' is {_named(ours)}, but {_named(theirs, ours)} in the files "
            "beside the output, and they could not be read together. Correct the source; or "
            + ("publish JSON Lines." if is_opaque(ours) else fix + "days again.")
        )


def with_types_of_empty_columns(lake: pa.Schema, table: Table) -> Table:
    """The table with the lake's type for each column that has no value, and so no type."""
    return table.with_columns(
        replace(column, values=pa.nulls(len(column), _type_in(lake, column.name)))
        for column in table
        if column.is_untyped and column.name in lake.names
    )


def _type_in(lake: pa.Schema, name: str) -> pa.DataType:
    return normalized(pa.chunked_array([], lake.types[lake.names.index(name)])).type


def _are_alike(ours: pa.DataType, theirs: pa.DataType) -> bool:
    """Whether a reader can join the types. It widens integers, times and records, never rounds."""
    if pa.types.is_nested(ours) and pa.types.is_nested(theirs):
        inner, their_inner = (dict(leaves(pa.nulls(0, each))) for each in (ours, theirs))
        pairs = [(inner[at].type, their_inner[at].type) for at in inner.keys() & their_inner.keys()]
        return all(pa.null() in pair or _are_alike(*pair) for pair in pairs)
    if is_opaque(ours) and pa.types.is_null(theirs):  # No declaration could give it this type.
        return True
    if is_opaque(ours) or is_opaque(theirs) or pa.types.is_null(theirs):
        return is_opaque(ours) and is_opaque(theirs) and is_json(ours) == is_json(theirs)
    if pa.types.is_timestamp(ours) and pa.types.is_timestamp(theirs):
        return bool(ours.tz) == bool(theirs.tz)
    return bool(ours == theirs) or kind_of(ours) is kind_of(theirs) is not Kind.FLOAT


def _named(arrow_type: pa.DataType, other: pa.DataType | None = None) -> str:
    """A type for a message, without the names inside it, which may be cells."""
    if is_opaque(arrow_type):
        return "nested otherwise" if other is not None and is_opaque(other) else "nested"
    return "empty" if pa.types.is_null(arrow_type) else str(arrow_type).removeprefix("large_")
