"""How cells and partition values are written to a database as text."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.restoring import original_text, with_markers
from gapwright.table import TEMPORAL, Column, Table, as_text, is_text, kind_of, parsing


def text_cells(column: Column, table: Table) -> pa.Array:
    """Each cell as text. Markers, times and JSON are as the source held them."""
    if (originals := original_text(column, table)) is None:
        return as_text(with_markers(table.only([column.name])).columns[column.name].values)
    text = as_text(column.values)
    if pa.types.is_timestamp(column.values.type):
        first = originals.filter(column.observed).drop_null()[:1]
        if pc.match_substring(first, "T").true_count:
            text = pc.replace_substring(text, " ", "T")
    return pc.coalesce(originals.cast(text.type), text)


def with_originals(table: Table, originals: Mapping[str, pa.Array | None]) -> Table:
    """The table with these cells in place of `WriterHints.originals`."""
    kept = {name: cells for name, cells in originals.items() if cells is not None}
    return table.with_hints(originals=kept)


def markers_in(column: Column, table: Table) -> list[str]:
    """The distinct markers of a column's unfilled gaps."""
    originals = original_text(column, table)
    return (
        []
        if originals is None
        else list(pc.unique(originals.filter(column.nulls).drop_null()).tolist())
    )


def as_timestamp(value: pa.Array, table: Table) -> pa.Array | None:
    """A partition's value as a timestamp, if it is a time. A table with no rows may not say."""
    if kind_of(value.type) in TEMPORAL or (is_text(value.type) and not len(table)):
        return parsing.first_parse(as_text(value), [parsing.datetimes])
    return None


def equal_timestamps(timestamp: pa.Array, stored: Iterable[str]) -> Collection[str]:
    """The stored texts that parse as this timestamp. Each run may spell it differently."""

    def is_same(text: str) -> bool:
        found = parsing.first_parse(pa.array([text], pa.large_string()), [parsing.datetimes])
        return found is not None and bool(found.equals(timestamp))

    return list(filter(is_same, stored))
