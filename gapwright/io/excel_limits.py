"""A look inside a workbook before it is read, which would lay out every cell up to the furthest."""

import io
import re
import zipfile

from gapwright import limits
from gapwright.errors import DataError

_ROW = re.compile(rb"""<(?:\w+:)?row [^>]*?r=["'](\d+)""")
_FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})\d""")
_CELL_WITH_CONTENT = re.compile(rb"""<(?:\w+:)?c [^>]*?r=["']([A-Z]+)(\d+)[^>]*?(?<!/)>""")
_NEVER_CALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_CELLS_PER_VALUE = 10
"""Stricter than for JSON, since each empty cell of a sheet takes fifty bytes."""


def refuse_unsafe_workbook(content: bytes, label: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise too_large_a_workbook(label)
        for member in archive.infolist():
            with archive.open(member) as stream:
                # Reading to the stated size also checks, through the checksum, that it is true.
                xml = stream.read(member.file_size + 1)
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                _refuse_far_cells(xml, label)
                _refuse_uncalculated_formulas(xml, label)


def too_large_a_workbook(label: str) -> DataError:
    return DataError(
        f"{label} unpacks to over {limits.megabytes(limits.WORKBOOK_BYTES)}, which is the "
        "limit. Export it as CSV or Parquet."
    )


def _refuse_far_cells(xml: bytes, label: str) -> None:
    rows, letters = max(map(int, _ROW.findall(xml)), default=0), {b"Z", *_FAR_COLUMN.findall(xml)}
    if rows * max(map(_column_number, letters)) <= limits.SPARSE_CELLS:
        return
    # That was a quick bound. Cells that are only formatted take no room.
    rows, letters, values = 0, {b"A"}, 0
    for cell in _CELL_WITH_CONTENT.finditer(xml):
        rows, values = max(rows, int(cell[2])), values + 1
        letters.add(cell[1])
    last = max(letters, key=_column_number)
    most = min(max(limits.SPARSE_CELLS, _CELLS_PER_VALUE * values), limits.SHEET_CELLS)
    if rows * _column_number(last) > most:
        raise DataError(
            f"A sheet of {label} reaches row {rows:,} and column {last.decode()}, past the limit "
            f"of {most:,} cells for one with {values:,} values. Delete stray cells far from the "
            "table, or export it as CSV."
        )


def _column_number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))


def _refuse_uncalculated_formulas(xml: bytes, label: str) -> None:
    for found in _NEVER_CALCULATED.finditer(xml):
        cell = xml[xml.rfind(b"<c ", 0, found.start()) : found.start()]
        if b't="str"' not in cell:  # A formula may well have given empty text.
            reference = re.search(rb'r="([A-Z]+\d+)"', cell)
            raise DataError(
                f"The formula in cell {reference[1].decode() if reference else '?'} of {label} "
                "has never been calculated, and would be taken for a gap. Open the workbook, and "
                "save it again."
            )
