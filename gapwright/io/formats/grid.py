"""A grid of text, as a delimited file or a sheet is: its names, and its rows of data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import time, timedelta
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright._utils.phrases import counted, listed
from gapwright.errors import DataError
from gapwright.io.formats.header import refuse_rows_of_labels
from gapwright.io.inference.declarations import Declarations
from gapwright.io.inference.notation import (
    has_unproven_thousands,
    proven_decimal_mark,
)
from gapwright.io.locations import Source
from gapwright.io.raw import RawColumn, RawTable, refuse_unusable_names
from gapwright.table import MEASURED, Header, Kind, Mask, Origin, Rows, as_mask
from gapwright.table.lookalikes import folded
from gapwright.table.row_locator import RowLocator
from gapwright.table.writer_hints import Layout, Spelling, WriterHints

FEWEST_ROWS_WITH_EXTRAS = 3
"""In fewer, a row of units or totals cannot be told from data."""
_ROWS_BELOW_LABELS = 200
_BYTE_ORDER_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"


@dataclass(frozen=True)
class Grid:
    """The data rows of delimited files or sheets, as columns of text."""

    spellings: dict[str, Spelling]
    lines: Rows
    """The line on which each row starts."""
    has_certain_names: bool = True
    layout: Layout = field(default_factory=Layout)
    sheet_cells: dict[str, NDArray[Any]] = field(default_factory=dict)
    files: tuple[tuple[int, str], ...] = ()
    notes: tuple[str, ...] = ()
    blank_rows: int = 0

    def head(self, count: int) -> Self:
        """A copy of the first rows of delimited text, without their quotes."""
        lines = self.lines[:count].copy()
        rows = pa.array(range(len(lines)), pa.int64())
        spellings = {
            name: replace(each, cells=each.cells.take(rows), quoted=None)
            for name, each in self.spellings.items()
        }
        return replace(self, lines=lines, spellings=spellings)

    def with_decimal_mark(self, source: Source, declarations: Declarations) -> Self:
        """With the decimal mark in its layout, if that is stated or the first rows prove it."""
        columns, notes = {name: each.cells for name, each in self.spellings.items()}, self.notes
        mark = self.layout.decimal or source.decimal
        witnesses = [
            (columns[name], own.is_tolerant)
            for name, own in declarations.for_names(Header(tuple(columns))).items()
            if own.kind is Kind.FLOAT or not own.is_tolerant  # Among integers, 3.5 is just wrong.
        ]
        if not mark and (mark := proven_decimal_mark(witnesses, self.layout.sep)):
            unproven = [name for name in columns if has_unproven_thousands(columns[name], mark)]
            notes += (
                f"Numbers such as 1{'.' if mark == ',' else ','}234 in {listed(unproven)} are read "
                f"as thousands, since other columns have '{mark}' as their decimal mark.",
            ) * bool(unproven)
        layout = replace(self.layout, is_decimal_stated=bool(source.decimal))
        return replace(self, layout=replace(layout, decimal=mark), notes=notes)

    def to_raw(self) -> RawTable:
        """The grid for typing. It keeps a sheet's own cells only where their text blurs them."""
        sheet_cells = {
            name: cells
            for name, cells in self.sheet_cells.items()
            if {str, time, timedelta} & set(map(type, cells[cells != ""]))
        }
        origin = Origin(
            Header(tuple(self.spellings), self.has_certain_names),
            RowLocator(self.lines, self.files),
            WriterHints(self.layout, sheet_cells=sheet_cells),
        )
        columns = {
            name: RawColumn(name, each.cells, origin, spelling=each)
            for name, each in self.spellings.items()
        }
        return RawTable(origin, len(self.lines), columns, self.notes, self.blank_rows)


def stated_names(source: Source, width: int, label: str) -> list[str]:
    """The names of a file without a header, or those that replace its header's."""
    if source.names is None:
        return [_numbered(position) for position in range(1, width + 1)]
    if len(source.names) != width:
        raise source.names[0].error(
            f"There are {counted(len(source.names), 'name')}, but {label} has "
            f"{counted(width, 'column')}. Give one for each."
        )
    return list(map(str.__str__, source.names))


def _numbered(position: int) -> str:
    return f"column_{position}"


def grid_of(
    cells: Sequence[pa.ChunkedArray],
    quoted: Sequence[Mask | None],
    lines: Rows,
    source: Source,
    label: str,
    comment_lines: Sequence[int] = (),
) -> tuple[Grid, list[int]]:
    """Name the columns by their first row, and drop the rows that are no data.

    Also gives the positions of the columns that stay.
    """
    blank = _rows_like([""] * len(cells), cells) if len(cells) > 1 else np.empty(0, np.intp)
    headings = [column[0].as_py() or "" for column in cells]
    is_unwanted = np.isin(lines, [*source.skipped_lines, *comment_lines])
    is_unwanted[blank] = True
    repeats = _rows_like([each.strip() for each in headings], cells) if source.skip != () else blank
    if len(repeats := repeats[~is_unwanted[repeats]]) and not source.skips_repeated_headers:
        line = lines[repeats[0]]
        raise DataError(
            f"Line {line} of {label} repeats the header, as where files were joined. Add "
            f"`skip: [{line}]` to source, or `skip: [header]` to pass over every repeat."
        )
    is_unwanted[repeats] = True
    rows = np.flatnonzero(~is_unwanted[1:]) + 1 if is_unwanted[1:].any() else slice(1, None)
    spellings = [
        Spelling(
            heading=heading,
            heading_is_quoted=quotes is not None and bool(quotes[0]),
            cells=column[rows] if isinstance(rows, slice) else column.take(rows),
            quoted=None if quotes is None else quotes[rows],
        )
        for heading, column, quotes in zip(headings, cells, quoted, strict=True)
    ]
    # A separator at the end of every line makes a column with neither name nor cells.
    kept = [
        position
        for position, each in enumerate(spellings)
        if each.heading.strip() or each.cells.null_count < len(each.cells)
    ]
    # Only the first column, where an index often stands, may go without a name.
    names = [headings[at].strip() or (_numbered(at + 1) if at else "") for at in kept]
    if source.names and source.header:
        names = stated_names(source, len(kept), label)
        for at, name in zip(kept, names, strict=True):
            spellings[at] = Spelling(name, False, spellings[at].cells, spellings[at].quoted)
    refuse_unusable_names(
        names,
        "; or say where the header is, `source: {path: ..., header: 3}`, or that there is none, "
        "`header: false`",
    )
    was_searched = lines[0] > 1 and source.header is None and source.has_header
    notes = (f"The header of {label} was found on line {lines[0]}.",) if was_searched else ()
    named = {name: spellings[at] for name, at in zip(names, kept, strict=True)}
    return Grid(named, lines[rows], notes=notes, blank_rows=len(blank) + len(comment_lines)), kept


def _rows_like(texts: Sequence[str], cells: Sequence[pa.ChunkedArray]) -> Rows:
    """The rows below the header that hold these texts, but for spaces around them."""
    rows = None
    for text, column in zip(texts, cells, strict=True):
        if rows is None:  # A quick look first, since this is the whole column.
            found = pc.match_substring(column, text) if text else pc.utf8_is_space(column)
            rows = np.flatnonzero(as_mask(found.fill_null(not text)))
            rows = rows[rows > 0]
        if len(rows):
            own = pc.utf8_trim(column.take(rows).fill_null(""), f'{_BYTE_ORDER_MARK}"' * bool(text))
            rows = rows[as_mask(pc.equal(pc.utf8_trim_whitespace(own), text.strip('"')))]
    assert rows is not None
    return rows


def refuse_second_header(
    grid: Grid, source: Source, label: str, declarations: Declarations
) -> None:
    """Stop if the first rows look like units, or like a second level of names."""
    if source.skip == () or len(grid.lines) < FEWEST_ROWS_WITH_EXTRAS:
        return
    settings, most = declarations.for_names(Header(tuple(grid.spellings))), _ROWS_BELOW_LABELS

    def first_cells(name: str) -> list[str]:
        own, cells = settings[name], grid.spellings[name].cells[:most].fill_null("").to_pylist()
        if labels := own.labels_by_spelling:
            cells = [labels.get(folded(each), each) for each in cells]
        return cells if own.kind in (None, *MEASURED) else []

    columns = list(map(first_cells, grid.spellings))
    headings, lines = [each.heading for each in grid.spellings.values()], grid.lines[:most]
    refuse_rows_of_labels(columns, headings, lines.tolist(), label, declarations.sentinels)
