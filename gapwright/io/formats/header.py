"""Telling a header from titles, comments, rows of labels and data, by the first records."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import pairwise, takewhile

from gapwright.errors import DataError
from gapwright.io.inference.dates import LOOKS_LIKE_A_DATE
from gapwright.io.inference.markers import MARKERS, PLACEHOLDER, WORDS
from gapwright.io.inference.notation import ANNOTATED_NUMBER, LOOKS_LIKE_A_NUMBER
from gapwright.io.locations import Source

RECORDS_SAMPLED = 60
Record = Sequence[str]


class CellType(Enum):
    """What a cell, or most of a column, looks like."""

    WORD = auto()
    NUMBER = auto()
    DATE = auto()
    BOOLEAN = auto()


_LOOKS = {
    CellType.NUMBER: re.compile(
        f"{LOOKS_LIKE_A_NUMBER}|{ANNOTATED_NUMBER}|^[+-]?(?i:inf|infinity)$"
    ),
    CellType.DATE: re.compile(LOOKS_LIKE_A_DATE),
    CellType.BOOLEAN: re.compile("^(?i:true|false)$"),
}
_PLACEHOLDER = re.compile(PLACEHOLDER)
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_LONGEST_VALUE = 100
_MOST_ROWS_OF_LABELS = 3


def cell_type_of(cell: str) -> CellType | None:
    """What a cell looks like; None if it is missing, or may be."""
    text = cell.strip()
    if len(text) > _LONGEST_VALUE:
        return CellType.WORD
    if text in MARKERS or text in WORDS or _PLACEHOLDER.search(text):
        return None
    return next(
        (cell_type for cell_type, looks in _LOOKS.items() if looks.search(text)), CellType.WORD
    )


def column_types(rows: Sequence[Record], width: int) -> list[CellType | None]:
    """Each column's commonest type. Words must outnumber the others, since labels may head them."""
    cell_types: list[CellType | None] = []
    rows = rows[: max(100_000 // max(width, 1), 2 * _MOST_ROWS_OF_LABELS)]
    for position in range(width):
        found = Counter(cell_type_of(row[position]) for row in rows if position < len(row))
        del found[None]
        cell_types.append(
            max(found, key=lambda each: (found[each], each is not CellType.WORD), default=None)
        )
    return cell_types


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of cells; of equally common ones, the largest."""
    widths = Counter(len(record) for record in records if _filled(record))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _filled(record: Record) -> list[str]:
    return [cell.strip() for cell in record if cell.strip()]


def _count_names_and_values(records: Sequence[Record]) -> tuple[int, int]:
    """How many of the first record's cells must be names, and how many look like values."""
    first, rows = records[0], records[1:]
    names, values, numbers = 0, 0, []
    usual_types = column_types(rows, len(first))
    for position, (cell, usual) in enumerate(zip(first, usual_types, strict=True)):
        text, own = cell.strip(), cell_type_of(cell)
        if usual in (None, CellType.WORD) or not text:
            continue
        if own is None:
            values += text in MARKERS
        elif own is not usual:
            names += 1
        else:
            below = [row[position].strip() for row in rows if position < len(row)]
            is_year = bool(_YEAR.fullmatch(text)) and not all(map(_YEAR.fullmatch, _filled(below)))
            numbers.append((text, is_year))
    # Numbers are names where they are years, or count up as in `id,1,2` and `,1,2,3`.
    try:
        steps = {float(b) > float(a) for (a, _), (b, _) in pairwise(numbers)}
    except ValueError:
        steps = {True, False}
    has_corner = names or (not first[0].strip() and len(numbers) > 2)
    if numbers and len(steps) < 2 and (has_corner or all(is_year for _, is_year in numbers)):
        return names + len(numbers), values
    return names, values + len(numbers)


def is_proven_header(records: Sequence[Record]) -> bool:
    """Whether the first record has names above numbers or dates, and so is no row of data."""
    names, values = _count_names_and_values(records) if records else (0, 0)
    return names > 0 and names >= values


def has_certain_names(source: Source, records: Sequence[Record]) -> bool:
    """Whether the names are stated, made up or proven, and so cannot be the cells of a row."""
    return bool(source.names) or not source.has_header or is_proven_header(records)


def find_header(records: Sequence[Record]) -> int:
    """The first record that is neither empty nor a title, nor a `label, value` line of details."""
    filled = list(map(_filled, records))
    first = next((index for index, cells in enumerate(filled) if cells), 0)
    width = max(map(len, filled), default=0)
    # A header may have no name for its first column.
    spans = [
        len(cells) + (len(cells) > 1 and not record[0].strip())
        for cells, record in zip(filled, records, strict=True)
    ]
    wide = (at for at, span in enumerate(spans) if span > 2 or span == width)
    index = next(wide, first)
    if index <= first or len(filled[index]) < width - 1 or _holds_numbers(filled[index]):
        return first
    if len(records[index]) < usual_width(records[index:]) or index == len(records) - 1:
        return first
    above = filled[first:index]
    if is_proven_header(records[index:]):
        is_set_apart = not above[-1] or all(len(each) <= max(width - 2, 1) for each in above)
    else:  # Among words alone, `name,city,,` is a header, and a list of names is no title.
        is_short = len(list(filter(None, above))) < len(records) - index
        is_set_apart = not above[-1] or (is_short and all(len(each) <= 1 for each in above))
    # A header with no name for its first column is not a title.
    return index if is_set_apart and (not above[-1] or records[index - 1][0].strip()) else first


def _holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a cell is a number other than a year, which no name is."""
    return any(
        cell_type_of(cell) is CellType.NUMBER and not _YEAR.fullmatch(cell) for cell in cells
    )


def refuse_data_as_header(records: Sequence[Record], line: int, label: str) -> None:
    """Stop if the first record has numbers above numbers, or labels that come again below."""
    first, rows = records[0], records[1:]
    names, values = _count_names_and_values(records)
    # A file that was joined to another may have brought its byte-order mark along.
    joined = ("\n".join(_filled(row)).removeprefix("\ufeff") for row in rows)
    if not names and "\n".join(_filled(first)) not in joined:
        values += any(
            ours.strip() and ours.strip() == theirs.strip()
            for row in rows
            for ours, theirs in zip(first, row, strict=False)
        )
        # No name above numbers, and a blank above some: that is a gap in a row.
        cell_types = column_types(rows, len(first))
        values += any(
            not cell.strip() and cell_type not in (None, CellType.WORD)
            for cell, cell_type in zip(first[1:], cell_types[1:], strict=True)
        )
    if values > names:
        raise DataError(
            f"Line {line} of {label} looks like data, not like a header. If the file has none, add "
            f"`header: false` and `names: [...]` to source; if that line is one, `header: {line}`; "
            "or give the header's line there."
        )


def refuse_rows_of_labels(
    columns: Sequence[Sequence[str]],
    headings: Sequence[str],
    lines: Sequence[int],
    label: str,
    markers: Collection[str],
) -> None:
    """Stop if the first rows have words or years above a column's numbers, as units do."""
    found: dict[int, list[int]] = {}
    values, has_brackets = 0, False
    for position, cells in enumerate(columns, start=1):
        first = [cell_type_of(cell) for cell in cells[:_MOST_ROWS_OF_LABELS]]
        values += bool(first) and first[0] not in (None, CellType.WORD)
        if CellType.WORD not in first:
            continue
        cell_types = [None if cell.strip() in markers else cell_type_of(cell) for cell in cells]
        leading = list(takewhile((None, CellType.WORD).__contains__, cell_types))
        words = [row for row, cell_type in enumerate(leading) if cell_type]
        below = list(filter(None, cell_types[len(leading) :]))
        if words and words[-1] < _MOST_ROWS_OF_LABELS and len(below) > 1 and len({*below}) == 1:
            found[position] = words
            has_brackets |= cells[words[0]].strip()[0] in "[({"
    # A row that is mostly values is data with a stray word, which typing refuses by itself.
    if len(found) <= min(values, 1) and not has_brackets:
        found = {position: [0] for position in _headed_by_years(columns)}
        if len(found) < max(values, 2):
            return
    last = max(map(max, found.values()))
    skip = [int(each) for each in lines[: last + 1]]
    fix = f"`skip: {skip}`"
    if not all(headings[position - 1].strip() for position in found):
        # Below a header of two levels, pandas gives the name of the index a row of its own.
        is_index_name = not any(cells[last + 1].strip() for cells in columns[1:] if cells)
        fix = f"`header: {skip[-1]}`" + f" and `skip: [{lines[last + 1]}]`" * is_index_name
    raise DataError(
        f"Line {skip[0]} of {label} looks like units or a second header: it has labels above the "
        f"numbers in column {min(found)}. Add {fix} to source; or `skip: []` if it is data."
    )


def _headed_by_years(columns: Sequence[Sequence[str]]) -> list[int]:
    """The columns of numbers whose first cell, and no other, could be a year, if those count up."""
    years = {
        position: cells[0].strip()
        for position, cells in enumerate(columns, start=1)
        if cells
        and _YEAR.fullmatch(cells[0].strip())
        and not any(re.fullmatch(r"\d{4}", cell.strip()) for cell in cells[1:])
    }
    distinct = sorted(map(int, set(years.values())))
    are_steps = len({b - a for a, b in pairwise(distinct)}) == 1 and distinct[1] - distinct[0] <= 10
    return list(years) if are_steps else []
