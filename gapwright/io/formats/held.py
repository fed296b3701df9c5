"""Writing a cell as the source held it, where its value alone would lose something."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table import Column, Table
from gapwright.table.column import is_json, is_text


def with_markers(table: Table) -> Table:
    """With each unfilled marker among strings, and NaN among floats, back in its cell."""
    return table.with_columns(
        replace(column, values=pc.coalesce(column.values, held))
        for column in table
        if (held := table.held(column.name)) is not None and held.type == column.values.type
    )


def held_text(column: Column, table: Table) -> pa.Array | None:
    """The text of unfilled markers, of times that were read from text, and of nested JSON.

    It is for outputs that take text in any cell. The other cells are null.
    """
    held = table.held(column.name)
    if held is not None and is_json(held.type):
        return held.storage
    return held if held is not None and is_text(held.type) else None
