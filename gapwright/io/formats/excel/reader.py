"""A workbook's sheet as cells of text, which are then typed as a delimited file's are."""

import io
import math
from collections.abc import Collection
from dataclasses import replace
from datetime import date, time
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml, listed, suggestion
from gapwright.errors import ConfigError, DataError, GapwrightError
from gapwright.io.formats import header
from gapwright.io.formats.excel.markup import Markup
from gapwright.io.formats.excel.size_limits import checked_parts, unzipped_workbook
from gapwright.io.formats.grid import Grid, grid_of, stated_names
from gapwright.io.locations import Source
from gapwright.io.storage import File
from gapwright.table import as_mask
from gapwright.table.writer_hints import Layout

SheetRows = list[list[Any]]


def split_sheet(content: bytes, source: Source, file: File) -> Grid:
    """Find every cell's text, and keep the cells themselves beside it."""
    name, rows, merged, markup = _read_sheet(unzipped_workbook(content, file), source, file)
    _cut_footer(rows, markup, source, file)
    _pad_codes(rows, markup)
    first = next((at for at, row in enumerate(rows) if any(cell != "" for cell in row)), 0)
    if source.header:
        first = source.header - 1
    elif source.has_header:
        first += header.find_header(_head(rows[first:]))
    if not any(cell != "" for row in rows[first : first + 1] for cell in row):
        raise DataError(f"The sheet of {file.label} is empty. Name another with `sheet`.", name)
    if source.skip != ():
        _refuse_merged_rows(rows, merged, first + source.has_header, source, file)
    _spread_merged_cells(rows, merged, first + source.has_header)
    head, lines = _head(rows[first:]), np.arange(first + source.has_header, len(rows) + 1)
    if source.has_header and source.header is None:
        header.refuse_data_as_header(head, first + 1, file.label)

    columns = [each for each in zip(*rows[first:], strict=True) if any(cell != "" for cell in each)]
    if not source.has_header:
        names = stated_names(source, len(columns), file.label)
        columns = [(name, *each) for name, each in zip(names, columns, strict=True)]
    mark = source.decimal or "."
    cells = [pa.chunked_array([as_cell_text(each, mark)]) for each in columns]
    # A sheet has no layout of spaces, so those around a cell are part of it, as if quoted.
    padded = [as_mask(pc.not_equal(each, pc.utf8_trim_whitespace(each))) for each in cells]
    quoted = [each if each.any() else None for each in padded]
    grid, kept = grid_of(cells, quoted, lines, source, file.label)
    own = [np.array(columns[at], object)[grid.lines - lines[0]] for at in kept]
    return replace(
        grid,
        has_certain_names=header.has_certain_names(source, head),
        layout=Layout(sep="", decimal=mark),
        sheet_cells=dict(zip(grid.spellings, own, strict=True)),
    )


def _read_sheet(
    content: bytes, source: Source, file: File
) -> tuple[str, SheetRows, list[Any], Markup]:
    import python_calamine as calamine

    try:
        parts = checked_parts(content, file.label)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _chosen_sheet(book, source, file)
        markup = Markup.of(parts, sheet.name)
        del parts
        rows = sheet.to_python(skip_empty_area=False)
    except (GapwrightError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage surfaces as any exception, even as a panic in Rust.
        raise DataError(
            f"{file.label} is not a whole xlsx workbook. Save it again as .xlsx, without a "
            "password.",
            str(error),
        ) from None
    return f"The sheet is '{sheet.name}'.", rows, sheet.merged_cell_ranges or [], markup


def _cut_footer(rows: SheetRows, markup: Markup, source: Source, file: File) -> None:
    """Remove the footer's rows, and stop at a formula without a result in any that stays."""
    filled = {line for line, row in enumerate(rows, start=1) if row.count("") < len(row)}
    lines = sorted(filled | markup.uncalculated.keys())
    end = lines[-source.footer :][0] if source.footer and lines else math.inf
    for line, cell in markup.uncalculated.items():
        if (source.header or 1) <= line < end and line not in source.skipped_lines:
            raise DataError(
                f"The formula in cell {cell} of {file.label} has never been calculated. Open the "
                "workbook, and save it again"
                + ("; or add `footer: 1` to source." if line == lines[-1] else ".")
            )
    del rows[int(min(end - 1, len(rows))) :]


def _pad_codes(rows: SheetRows, markup: Markup) -> None:
    """Give numbers the leading zeros that they are shown with, as 02134 for the postcode 2134."""
    for (row, position), digits in markup.padded.items():
        cell = rows[row][position] if row < len(rows) and position < len(rows[row]) else None
        if type(cell) is float and cell.is_integer() and cell >= 0 and len(f"{cell:.0f}") < digits:
            rows[row][position] = f"{cell:0{digits}.0f}"


def _refuse_merged_rows(
    rows: SheetRows, ranges: list[Any], first_data_row: int, source: Source, file: File
) -> None:
    """Stop at text that is merged across the table's whole width, as a heading or a note is."""
    width = max((len(row) - row.count("") for row in rows), default=0) if ranges else 0
    lines = {
        top + 1
        for (top, left), (_, right) in ranges
        if first_data_row <= top < len(rows) and right - left + 1 >= width > 1
        if any(cell and type(cell) is str for cell in rows[top][left : left + 1])
    }
    if found := sorted(lines - set(source.skipped_lines)):
        raise DataError(
            f"Line {found[0]} of {file.label} is one merged cell, as a heading or a note is. Add "
            f"`skip: {sorted(lines.union(source.skipped_lines))[:100]}` to source; or `skip: []` "
            "if it is data."
        )


def _head(rows: SheetRows) -> list[list[str]]:
    return [[_spelled(cell, ".") or "" for cell in row] for row in rows[: header.RECORDS_SAMPLED]]


def _spread_merged_cells(rows: SheetRows, ranges: list[Any], first_data_row: int) -> None:
    """Copy a merged cell's value, which is stored in its corner, across its whole range."""
    for (top, left), (bottom, right) in ranges:
        if first_data_row <= top < len(rows) and left < len(rows[top]):
            width = len(rows[top][left : right + 1])
            for row in rows[top : bottom + 1]:
                row[left : left + width] = [rows[top][left]] * width


def _chosen_sheet(book: Any, source: Source, file: File) -> Any:
    """The named sheet, or else the only visible one that holds a table."""
    from python_calamine import SheetVisibleEnum

    if source.sheet and source.sheet not in book.sheet_names:
        hint = suggestion(source.sheet, book.sheet_names)
        raise ConfigError(f"{file.label} has no sheet '{source.sheet}'. Correct `sheet`.", hint)
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    names = [source.sheet] if source.sheet else visible or book.sheet_names
    sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    tables = [each for each in sheets if min(each.height, each.width) > 1]
    tables = tables or [each for each in sheets if each.height] or sheets[:1]
    if len(tables) > 1:
        raise DataError(
            f"{file.label} has several sheets with data. Say which, as in "
            "`source: {path: ..., sheet: NAME}`.",
            f"They are {listed([as_yaml(each.name) for each in tables])}.",
        )
    return tables[0]


def as_cell_text(cells: Collection[Any], mark: str = ".") -> pa.Array:
    """A sheet's cells as text, with null for an empty one."""
    return pa.array(map(_spelled, cells, repeat(mark)), pa.string(), size=len(cells))


def _spelled(cell: Any, mark: str) -> str | None:
    if type(cell) is float:
        is_whole = cell.is_integer() and abs(cell) < 2**53
        return str(int(cell)) if is_whole else repr(cell).replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.isoformat() if isinstance(cell, date | time) else str(cell) or None
