"""Rows of a delimited file that leave out their last cells, which are empty."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.formats.csv.quoting import record_ends, separators
from gapwright.io.formats.header import CellType, cell_type_of
from gapwright.table import Rows, as_mask


def padded(content: bytes, sep: str, width: int, most_cells: int) -> tuple[bytes, Rows]:
    """The records with their separators made up to `width` cells, and how many cells each had.

    Nothing is added if that would make over `most_cells`.
    """
    data = np.frombuffer(content, np.uint8)
    ends = np.append(record_ends(content, sep), len(data))
    widths = np.diff(separators(content, sep).searchsorted(ends), prepend=0) + 1
    for line_break in b"\n\r":
        ends -= (data[ends - 1] == line_break) & (ends > np.append(0, ends[:-1]))
    if len(widths) * width > most_cells:
        return content, widths
    added = np.maximum(width - widths, 0)
    return np.insert(data, ends.repeat(added), ord(sep)).tobytes(), widths


def comment_rows(cells: Sequence[pa.ChunkedArray], short: Rows, widths: Rows) -> Rows:
    """Those of the short rows that begin with # and a space, or with # and have one cell."""
    first = cells[0].take(short)
    is_alone = as_mask(pc.starts_with(first, "#")) & (widths[short] == 1)
    return short.compress(is_alone | as_mask(pc.match_substring_regex(first, r"^#+\s")))


def first_misfit(
    cells: Sequence[pa.ChunkedArray], short: Rows, cell_types: Sequence[CellType | None]
) -> int | None:
    """The first short row that has lost another cell than its last, or is half of a row."""
    misfits = []
    for column, usual in zip(cells, cell_types, strict=False):
        own = column.take(short).combine_chunks().dictionary_encode()
        is_odd = [
            usual is not None and cell_type_of(each) not in (usual, None)
            for each in own.dictionary.to_pylist()
        ]
        misfits += short[as_mask(pa.array(is_odd, pa.bool_()).take(own.indices))][:1].tolist()
    return min(misfits, default=None)


def unlike_its_columns(line: int, width: int, label: str) -> DataError:
    """The error for a short row whose cells do not look like their columns'."""
    return DataError(
        f"Line {line} of {label} has only {width} of its cells, and they do not look like the "
        "first columns'. Complete the row, or quote any cell that holds a line break. If the line "
        f"is no data, add `footer: 1` or `skip: [{line}]` to source; if only its last cells are "
        "left out, `short_rows: true`."
    )


def may_be_cut_off(line: int, label: str) -> DataError:
    """The error for a short last row."""
    return DataError(
        f"Line {line} of {label} is short, and may be a footer or have been cut off. Check the "
        "export that made it. Add `footer: 1` to source to leave it out, or `footer: 0` if it is "
        "data."
    )
