"""Which cells of a delimited file were quoted, and on which line each row starts.

Arrow reports neither. Both follow from laying its cells back over the file's bytes, which also
exposes a stray quote that has swallowed the rows after it.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils import limits
from gapwright.errors import DataError
from gapwright.io.storage.decoding import oversized_cell_error
from gapwright.table import Mask, Rows

_QUOTE, _LINE_FEED, _RETURN, _SPACE = b'"\n\r '
SEPARATORS = ",;\t|"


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
    bounds = np.append(starts[1:], len(data))  # An empty line has fewer cells than the others.
    quoted_cells: list[Mask | None] = []
    for column in cells:
        ends = starts + _counts(pc.binary_length(column))
        quoted = (data.take(starts, mode="clip") == _QUOTE) & (starts < bounds)
        if quoted.any():
            ends += np.where(quoted, 2 + _counts(pc.count_substring(column, '"')), 0)
            unclosed = quoted & ((ends > len(data)) | (data.take(ends - 1, mode="clip") != _QUOTE))
            if unclosed.any():
                raise DataError(
                    f"A quote opens a cell on line {first_line + lines_above[unclosed.argmax()]} "
                    "but does not close it. Quote the whole cell, and double any quote inside it; "
                    "or add `escape: backslash` to source if backslashes escape them, or "
                    "`escape: none` if the file quotes no cell."
                )
        quoted_cells.append(quoted if quoted.any() else None)
        starts = ends + 1
    return first_line + lines_above, quoted_cells


def has_spaced_quotes(content: bytes, sep: str) -> bool:
    """Whether a cell may have spaces before its opening quote, which Arrow would not see."""
    pattern = rf'[\x{ord(sep):02x}\r\n] +"[^"]'
    return b'"' in content and bool(
        pc.match_substring_regex(pa.array([content], pa.large_binary()), pattern).true_count
    )


def _counts(counts: pa.ChunkedArray) -> Rows:
    return np.asarray(counts.fill_null(0), dtype=np.intp)


def _line_starts(data: np.ndarray) -> Rows:
    controls = np.flatnonzero(data[:-1] <= _RETURN)
    found, following = data[controls], data[controls + 1]
    breaks = controls[(found == _LINE_FEED) | ((found == _RETURN) & (following != _LINE_FEED))]
    return np.concatenate([[0], breaks + 1])


def record_ends(content: bytes, seps: str) -> Rows:
    """The position after each line break that is outside quotes. `content` starts a record."""
    data = np.frombuffer(content, dtype=np.uint8)
    return _outside_quotes(data, _line_starts(data)[1:], seps)


def separators(content: bytes, sep: str) -> Rows:
    """The position of each separator that is outside quotes."""
    data = np.frombuffer(content, dtype=np.uint8)
    return _outside_quotes(data, np.flatnonzero(data == ord(sep)), sep)


def _outside_quotes(data: np.ndarray, positions: Rows, seps: str) -> Rows:
    quotes = np.flatnonzero(data == _QUOTE)
    # Doubled quotes change nothing, so only runs of odd length count.
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) % 2 == 1]]
    before = runs - 1
    spaced = np.arange(len(runs) * (" " not in seps))
    while len(spaced := spaced[(before[spaced] >= 0) & (data[before[spaced]] == _SPACE)]):
        before[spaced] -= 1
    # One at the start of a cell opens or closes. Any other closes, or is a plain character.
    toggles = (before < 0) | np.isin(data[before], [*seps.encode(), _LINE_FEED, _RETURN])
    count = toggles.cumsum()
    is_open = (count - np.maximum.accumulate(np.where(toggles, 0, count))) % 2 == 1
    return positions.compress(~np.append(False, is_open)[runs.searchsorted(positions)])


def last_record_end(content: bytes, seps: str) -> int:
    """Where the last whole record ends, or 0."""
    if b'"' in content:
        return int(record_ends(content, seps)[-1:].sum())
    # A last \r may be half of a line break.
    return max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1


def whole_records(
    chunks: Iterable[bytes], seps: str, label: str | None, escape: str | None = None
) -> Iterator[bytes]:
    """The chunks, cut anew at the ends of records. With a `label`, an overlong one is refused.

    Where it is not known how quotes are escaped, the cuts may be wrong.
    """
    pending = b""
    for chunk in chunks:
        pending += chunk
        readings = [pending] * (escape in (None, "double"))
        if escape == "backslash" or (escape is None and b'\\"' in pending):
            readings.append(re.sub(rb'\\[\\"]', b"__", pending))
        cut = max(last_record_end(each, seps) for each in readings or [pending.replace(b'"', b"_")])
        if label and len(pending) - cut > 2 * limits.ROW_BYTES:
            raise oversized_cell_error(label)
        if cut:
            yield pending[:cut]
            pending = pending[cut:]
    yield pending


_DOUBLED, _ESCAPED = rb'"(?:[^"]++|"")*+', rb'"(?:[^"\\]++|\\.)*+'


def _quoted_cell(grammar: bytes, seps: str) -> bytes:
    """A pattern for a whole quoted cell, or for one that the end of the text cuts short."""
    others = b"[^" + re.escape(seps.encode()) + rb"\r\n]"
    return b"(?<!" + others + b")" + grammar + b'(?:"(?!' + others + rb")|\\?\Z)"


def uses_backslashes(content: bytes, seps: str, is_whole: bool = True) -> bool:
    r"""Whether the quotes make sense only if backslashes escape them, as Spark writes.

    >>> uses_backslashes(rb'a,"5\" pipe"', ","), uses_backslashes(rb'a,"C:\dir\"', ",")
    (True, False)
    """
    if b"\\" not in content or b'\\"' not in content:  # One byte is far quicker to look for.
        return False
    # An open quote at the end is a fault only in a whole file, which is then given one more line.
    content += b'\n"x"' * is_whole

    def fits(grammar: bytes) -> bool:
        pattern = b'(?:[^"]++|' + _quoted_cell(grammar, seps) + b")*+"
        return re.fullmatch(pattern, content, re.S) is not None

    return not fits(_DOUBLED) and fits(_ESCAPED)


def with_doubled_quotes(content: bytes, seps: str) -> bytes:
    """Whole records whose quotes are escaped by backslashes, in the standard's form."""

    def doubled(cell: re.Match[bytes]) -> bytes:
        return b"\\".join(each.replace(b'\\"', b'""') for each in cell[0].split(b"\\\\"))

    return re.sub(_quoted_cell(_ESCAPED, seps), doubled, content, flags=re.S)


def with_literal_quotes(content: bytes, sep: str) -> bytes:
    """Whole lines in which a quote is a character like any other, in the standard's form."""
    edges = re.escape(sep.encode()) + rb"\r\n"
    pattern = b"(?<![^" + edges + b'])[^"' + edges + b']*+"[^' + edges + b"]*+"
    text = content.removeprefix(codecs.BOM_UTF8)
    quoted = re.sub(pattern, lambda cell: b'"' + cell[0].replace(b'"', b'""') + b'"', text)
    return content[: len(content) - len(text)] + quoted


def refuse_swallowed_rows(cells: list[pa.ChunkedArray], lines: Rows, sep: str) -> None:
    """Stop at a cell that holds whole rows, as between two stray quotes of a file without quoting.

    Prose has commas and semicolons at the ends of its lines, so those prove nothing.
    """
    if sep in ",;" or len(cells) < 2 or lines[-1] - lines[0] < len(lines):
        return
    for column in cells:
        breaks = _counts(pc.count_substring_regex(column, "\r\n|\n|\r"))
        holds_rows = _counts(pc.count_substring(column, sep)) == breaks * (len(cells) - 1)
        if len(rows := np.flatnonzero(holds_rows & (breaks > 0))):
            raise DataError(
                f"A quote on line {lines[rows[0]]} opens a cell that takes in the rows below it. "
                "If the file quotes no cell, add `escape: none` to source; if that is one cell, "
                "`escape: double`."
            )
