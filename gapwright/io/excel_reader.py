"""A workbook's sheet as cells of text, which are then typed as a delimited file's are."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from datetime import date, time
from typing import Any

import numpy as np
import pyarrow as pa

from gapwright import limits
from gapwright.errors import ConfigError, DataError
from gapwright.io import grid
from gapwright.io.locations import Source
from gapwright.io.markers import MARKERS
from gapwright.io.storage import File
from gapwright.phrases import as_yaml, listed, suggestion
from gapwright.table import Origin
from gapwright.table.origin import Layout

_LAST_ROW = re.compile(rb'<(?:\w+:)?row [^>]*?r="(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_NEVER_CALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def split_sheet(content: bytes, source: Source, file: File) -> Origin:
    import python_calamine as calamine

    try:
        _refuse_unsafe_workbook(content, file.label)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _chosen_sheet(book, source, file)
        rows = sheet.to_python(skip_empty_area=False)
    except (zipfile.BadZipFile, zlib.error, calamine.CalamineError) as error:
        raise DataError(
            f"{file.label} is not a whole xlsx workbook. Save it again as .xlsx, without a "
            "password.",
            str(error),
        ) from None

    for _ in range(source.footer or 0):
        while rows and not any(cell != "" for cell in rows.pop()):
            pass
    head = [[_written(cell) or "" for cell in row] for row in rows[: grid.RECORDS_SAMPLED]]
    header = source.header - 1 if source.header else grid.find_header(head)
    if not any(cell != "" for row in rows[header : header + 1] for cell in row):
        raise DataError(
            f"The sheet '{sheet.name}' of {file.label} is empty. Name another with `sheet`."
        )

    columns = [
        each for each in zip(*rows[header:], strict=True) if any(cell != "" for cell in each)
    ]
    cells = [
        pa.chunked_array([pa.array(map(_written, each), pa.string(), size=len(each))])
        for each in columns
    ]
    origin = grid.origin_of(
        cells, [None] * len(cells), np.arange(header, len(rows)) + 1, source, file.label
    )
    texts = {
        (_written(each[0]) or "").strip()
        for each in columns
        if all(type(cell) is str for cell in each[1:]) and not MARKERS.issuperset(each[1:])
    }
    return replace(origin, layout=Layout(decimal="."), text_columns=frozenset(texts))


def _chosen_sheet(book: Any, source: Source, file: File) -> Any:
    """The named sheet, or else the only visible one that holds a table."""
    from python_calamine import SheetVisibleEnum

    if source.sheet and source.sheet not in book.sheet_names:
        hint = suggestion(source.sheet, book.sheet_names)
        raise ConfigError(f"{file.label} has no sheet '{source.sheet}'. {hint}")
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    names = [source.sheet] if source.sheet else visible or book.sheet_names
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    tables = [each for each in sheets if min(each.height, each.width) > 1]
    tables = tables or [each for each in sheets if each.height] or sheets[:1]
    if len(tables) > 1:
        raise DataError(
            f"{file.label} has several sheets with data: {listed([each.name for each in tables])}. "
            f"Say which, as in `source: {{path: ..., sheet: {as_yaml(tables[0].name)}}}`."
        )
    return tables[0]


def _written(cell: Any) -> str | None:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else repr(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.isoformat() if isinstance(cell, date | time) else str(cell) or None


def _refuse_unsafe_workbook(content: bytes, label: str) -> None:
    """Look before the reader does, which would lay out every cell up to the furthest one."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise DataError(
                f"{label} unpacks to over {limits.megabytes(limits.WORKBOOK_BYTES)}, which is the "
                "limit. Export it as CSV or Parquet."
            )
        for member in archive.infolist():
            with archive.open(member) as stream:
                # Reading to the stated size also checks, through the checksum, that it is true.
                xml = stream.read(member.file_size + 1)
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                _refuse_unsafe_sheet(xml, label)


def _refuse_unsafe_sheet(xml: bytes, label: str) -> None:
    rows = max(map(int, _LAST_ROW.findall(xml)), default=0)
    letters = max({b"Z", *_FAR_COLUMN.findall(xml)}, key=lambda each: (len(each), each))
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    if rows * columns > limits.SHEET_CELLS:
        raise DataError(
            f"A sheet of {label} reaches row {rows:,} and column {letters.decode()}, past the "
            f"limit of {limits.SHEET_CELLS:,} cells. Delete stray cells far from the table, or "
            "export it as CSV."
        )
    for found in _NEVER_CALCULATED.finditer(xml):
        cell = xml[xml.rfind(b"<c ", 0, found.start()) : found.start()]
        if b't="str"' not in cell:  # A formula may well have given empty text.
            reference = re.search(rb'r="(\w+)"', cell)
            raise DataError(
                f"The formula in cell {reference[1].decode() if reference else '?'} of {label} "
                "has never been calculated, and would be taken for a gap. Open the workbook, and "
                "save it again."
            )
