"""What the source had in the cells that reading emptied or relabelled: `Column.before`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.text_column import ParsedColumn
from gapwright.io.raw import RawColumn
from gapwright.table import Mask, as_mask, as_text, is_json
from gapwright.table.column import BEFORE, text_bytes


def text_before(raw: RawColumn, cells: pa.Array, parsed: ParsedColumn) -> pa.Array | None:
    """The text of the cells that became gaps or other labels. `cells` are those of `raw`."""
    values, before = parsed.values, None
    if values.null_count > cells.null_count or parsed.states is not None:
        is_lost = as_mask(values.is_null())
        if parsed.states is not None:
            is_lost |= parsed.states > 0
        before = text_where(cells, is_lost & as_mask(cells.is_valid()))
    # The readers of JSON and of databases have taken out the markers that the type cannot hold.
    originals = raw.origin.hints.originals.get(raw.name)
    if originals is None or is_json(originals.type):
        return before
    is_marker = as_mask(cells.is_null()) & as_mask(originals.is_valid())
    return either(before, text_where(originals, is_marker))


def text_where(cells: pa.Array, mask: Mask) -> pa.Array | None:
    """The chosen cells as text, and the others null; or None if none is chosen."""
    if not len(rows := np.flatnonzero(mask)):
        return None
    starts, content = text_bytes(as_text(cells.take(rows)).cast(BEFORE))
    # Several times as fast as `if_else`, which visits every cell.
    offsets = np.repeat(starts, np.diff(rows, prepend=-1, append=len(mask)))
    buffers = [np.packbits(mask, bitorder="little"), offsets, content]
    return pa.Array.from_buffers(BEFORE, len(mask), list(map(pa.py_buffer, buffers)))


def either(first: pa.Array | None, second: pa.Array | None) -> pa.Array | None:
    """Two arrays of `before` as one."""
    if first is None or second is None:
        return second if first is None else first
    return pc.coalesce(first, second)
