"""What a delimited file and a sheet share: finding the header, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright import limits
from gapwright.errors import DataError
from gapwright.io.locations import Source
from gapwright.io.markers import MARKERS, WORDS
from gapwright.io.notation import LOOKS_LIKE_A_NUMBER
from gapwright.table import Column, Mask, Origin, Rows, Table
from gapwright.table.column import NUMERIC, as_mask
from gapwright.table.number_line import to_floats
from gapwright.table.origin import Spelling

RECORDS_SAMPLED = 60
FEWEST_ROWS_WITH_EXTRAS = 3
"""In fewer, a row of units or totals cannot be told from data."""
_NUMBER = re.compile(LOOKS_LIKE_A_NUMBER)
_TOTAL = re.compile(r"(grand |sub)?(totals?|totalt|totaal|sum|summe|gesamt):?", re.I)


def refuse_duplicate_names(names: Sequence[str]) -> None:
    refuse_too_many_columns(len(names))
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if seen.setdefault(name, position) != position:
            raise DataError(
                f"Columns {seen[name]} and {position} have {'the same' if name else 'no'} name. "
                "Give each its own; or, if the header is further down, say so: "
                "`source: {path: ..., header: 3}`.",
                f"The name is '{name}'." if name else "",
            )


def refuse_too_many_columns(count: int) -> None:
    if count > limits.COLUMNS:
        raise DataError(
            f"The source has over {limits.COLUMNS:,} columns, which is the limit. Check its line "
            "ends and separator, or split it."
        )


def find_header(records: Sequence[Sequence[str]]) -> int:
    """The first record that is neither empty nor a title, nor a `label, value` line of details."""
    filled = [[cell.strip() for cell in record if cell.strip()] for record in records]
    first = next((index for index, cells in enumerate(filled) if cells), 0)
    width = max(map(len, filled), default=0)
    for index, cells in enumerate(filled[first:], first):
        if len(cells) > 2 or len(cells) == width:
            # Details are told from a header that is short of names by the empty line below them.
            is_set_apart = not filled[index - 1] or all(
                len(each) <= max(width - 2, 1) for each in filled[:index]
            )
            # A header with no name for its first column is not a title.
            is_set_apart &= not filled[index - 1] or bool(records[index - 1][0].strip())
            if is_set_apart and len(cells) >= width - 1 and not _holds_numbers(cells):
                return index
            break
    return first


def _holds_numbers(cells: Sequence[str]) -> bool:
    """Names may be years, but a record with other numbers is data."""
    return any(_NUMBER.search(cell) and not re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def usual_width(records: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells; of equally common ones, the largest."""
    widths = Counter(len(record) for record in records if any(cell.strip() for cell in record))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def origin_of(
    cells: Sequence[pa.ChunkedArray],
    quoted: Sequence[Mask | None],
    lines: Rows,
    source: Source,
    label: str,
) -> Origin:
    """From columns whose first row is the header."""
    blank = _blank_rows(cells)
    unwanted = np.union1d(blank, np.flatnonzero(np.isin(lines, source.skip or ()))).astype(np.intp)
    rows = np.delete(np.arange(len(lines)), [0, *unwanted]) if len(unwanted) else slice(1, None)
    spellings = [
        Spelling(
            heading=column[0].as_py() or "",
            heading_is_quoted=quotes is not None and bool(quotes[0]),
            cells=column[rows] if isinstance(rows, slice) else column.take(rows),
            quoted=None if quotes is None else quotes[rows],
        )
        for column, quotes in zip(cells, quoted, strict=True)
    ]
    # A separator at the end of every line makes a column with neither name nor cells.
    spellings = [
        each
        for each in spellings
        if each.heading.strip() or each.cells.null_count < len(each.cells)
    ]
    names = tuple(spelling.heading.strip() for spelling in spellings)
    refuse_duplicate_names(names)
    origin = Origin(
        names,
        lines[rows],
        blank_rows=len(blank),
        spellings=dict(zip(names, spellings, strict=True)),
    )
    if lines[0] > 1 and source.header is None:
        origin.notes.append(f"The header of {label} was found on line {lines[0]}.")
    return origin


def _blank_rows(cells: Sequence[pa.ChunkedArray]) -> Rows:
    """Rows with nothing in them. In a file of one column such a row is a gap, and stays."""
    if len(cells) == 1:
        return np.empty(0, dtype=np.intp)
    rows = np.flatnonzero(as_mask(pc.utf8_is_space(cells[0]).fill_null(True)))
    for column in cells[1:]:
        if len(rows):
            rows = rows[as_mask(pc.utf8_is_space(column.take(rows)).fill_null(True))]
    return rows[rows > 0]


def refuse_units(origin: Origin, source: Source, label: str, sentinels: Collection[str]) -> None:
    assert origin.lines is not None
    no_words = {*MARKERS, *WORDS, *sentinels}
    if source.skip is None and len(origin.lines) >= FEWEST_ROWS_WITH_EXTRAS:
        units = [
            name
            for name, each in origin.spellings.items()
            if _starts_with_a_unit(each.cells, no_words)
        ]
        is_bracketed = units and origin.spellings[units[0]].cells[0].as_py().strip()[0] in "[("
        if len(units) > 1 or is_bracketed:
            line = origin.lines[0]
            raise DataError(
                f"Line {line} of {label} looks like units or a second header: it has words above "
                f"the numbers in '{units[0]}'. Add `skip: [{line}]` to source; or `skip: []` if "
                "it is data."
            )


def refuse_totals(origin: Origin, source: Source, label: str) -> None:
    assert origin.lines is not None
    for name, spelling in origin.spellings.items() if source.footer is None else ():
        last = spelling.cells[-1]
        if (
            _TOTAL.fullmatch((last.as_py() or "").strip())
            and pc.index(spelling.cells, last).as_py() == len(spelling.cells) - 1
        ):
            raise _totals_error(
                f"Line {origin.lines[-1]} of {label}", f"its label in '{name}' says so"
            )


def _starts_with_a_unit(cells: pa.ChunkedArray, no_words: set[str]) -> bool:
    first = (cells[0].as_py() or "").strip()
    if (
        first in no_words
        or _NUMBER.search(first)
        or first.lower().lstrip("+-") in ("inf", "infinity")
    ):
        return False
    below = [
        text for cell in cells[1:200].to_pylist() if (text := (cell or "").strip()) not in no_words
    ]
    return len(below) > 1 and all(map(_NUMBER.search, below))


def refuse_unlabelled_totals(table: Table, cells_of: Callable[[str], Column]) -> None:
    """A last row with a gap where no other row has one, and with the sums of two columns."""
    if len(table) < 4 or not any(
        column.gap_count == 1 and not cells_of(column.name).values[-1].is_valid for column in table
    ):
        return
    summed = []
    for column in table:
        if column.kind in NUMERIC:
            numbers = to_floats(column, cells_of(column.name).values)
            if np.count_nonzero(np.nan_to_num(numbers[:-1])) > 2 and np.isclose(
                np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6, atol=0
            ):
                summed.append(column.name)
    if len(summed) > 1:
        raise _totals_error(
            f"The last row, {table.origin.locate(len(table) - 1)},",
            f"it holds the sum of '{summed[0]}'",
        )


def _totals_error(where: str, why: str) -> DataError:
    return DataError(
        f"{where} looks like totals: {why}. Add `footer: 1` to source; or `footer: 0` if it is "
        "data."
    )
