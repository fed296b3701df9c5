"""Which cells of a delimited file were quoted, and on which line each row starts.

Arrow reports neither. Both follow from laying its cells back over the file's bytes, which also
exposes a stray quote that has swallowed the rows after it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.table import Mask, Rows

_QUOTE, _LINE_FEED, _RETURN, _SPACE = b'"\n\r '


def find_quotes(
    content: bytes, cells: list[pa.ChunkedArray], first_line: int
) -> tuple[Rows, list[Mask | None]]:
    """Each row's line, and for each column the cells that were quoted, if any were."""
    lines_above = np.arange(len(cells[0]))
    if b'"' not in content:
        return first_line + lines_above, [None] * len(cells)

    data = np.frombuffer(content, dtype=np.uint8)
    line_starts = _line_starts(data)
    if len(line_starts) > len(lines_above):
        inner = sum(_counts(pc.count_substring_regex(each, "\r\n|\n|\r")) for each in cells)
        lines_above[1:] += np.cumsum(inner)[:-1]

    starts = line_starts[lines_above]
    limits = np.append(starts[1:], len(data))  # An empty line has fewer cells than the others.
    quoted_cells: list[Mask | None] = []
    for column in cells:
        ends = starts + _counts(pc.binary_length(column))
        quoted = (data.take(starts, mode="clip") == _QUOTE) & (starts < limits)
        if quoted.any():
            ends += np.where(quoted, 2 + _counts(pc.count_substring(column, '"')), 0)
            unclosed = quoted & ((ends > len(data)) | (data.take(ends - 1, mode="clip") != _QUOTE))
            if unclosed.any():
                raise DataError(
                    f"A quote opens a cell on line {first_line + lines_above[unclosed.argmax()]} "
                    "but does not close it. Quote the whole cell, and double any quote inside it."
                )
        quoted_cells.append(quoted if quoted.any() else None)
        starts = ends + 1
    return first_line + lines_above, quoted_cells


def _counts(counts: pa.ChunkedArray) -> Rows:
    return np.asarray(counts.fill_null(0), dtype=np.intp)


def _line_starts(data: np.ndarray) -> Rows:
    controls = np.flatnonzero(data[:-1] <= _RETURN)
    found, following = data[controls], data[controls + 1]
    breaks = controls[(found == _LINE_FEED) | ((found == _RETURN) & (following != _LINE_FEED))]
    return np.concatenate([[0], breaks + 1])


def record_ends(content: bytes, sep: str) -> Rows:
    """The position after each line break that is outside quotes. `content` starts a record."""
    data = np.frombuffer(content, dtype=np.uint8)
    ends = _line_starts(data)[1:]
    quotes = np.flatnonzero(data == _QUOTE)
    # Doubled quotes change nothing, so only runs of odd length count.
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) % 2 == 1]]
    before = runs - 1
    while (is_space := (before >= 0) & (data[before] == _SPACE) & (sep != " ")).any():
        before -= is_space
    # One at the start of a cell opens or closes. Any other closes, or is a plain character.
    toggles = (before < 0) | np.isin(data[before], [ord(sep), _LINE_FEED, _RETURN])
    count = toggles.cumsum()
    is_open = (count - np.maximum.accumulate(np.where(toggles, 0, count))) % 2 == 1
    return ends.compress(~np.append(False, is_open)[runs.searchsorted(ends)])
