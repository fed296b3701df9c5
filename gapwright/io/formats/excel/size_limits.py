"""A look inside a workbook before it is read, which would lay out every cell up to the furthest."""

import io
import re
import zipfile
from collections.abc import Iterator

from gapwright._utils import limits
from gapwright.errors import DataError
from gapwright.io.storage import File
from gapwright.io.storage.decoding import gathered, unzipped_chunks

_ROW = re.compile(rb"""<(?:\w+:)?row [^>]*?r=["'](\d+)""")
_FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})\d""")
_CELL_WITH_CONTENT = re.compile(rb"""<(?:\w+:)?c [^>]*?r=["']([A-Z]+)(\d+)[^>]*?(?<!/)>""")
_CELLS_PER_VALUE = 10
"""Stricter than for JSON, since each empty cell of a sheet takes fifty bytes."""


def unzipped_workbook(content: bytes, file: File) -> bytes:
    """The workbook itself, where the file is a gzipped one."""

    def chunks() -> Iterator[bytes]:
        size = 0
        for chunk in unzipped_chunks(io.BytesIO(content), file):
            if (size := size + len(chunk)) > limits.WORKBOOK_BYTES:
                raise _too_large(file.label)
            yield chunk

    return gathered(chunks(), file) if file.is_gzipped else content


def checked_parts(content: bytes, label: str) -> dict[str, bytes]:
    """The workbook's XML by name, once it is known to be within the limits."""
    parts = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise _too_large(label)
        for member in archive.infolist():
            with archive.open(member) as stream:
                # Reading to the stated size also checks, through the checksum, that it is true.
                xml = stream.read(member.file_size + 1)
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                _refuse_far_cells(xml, label)
            if member.filename.endswith((".xml", ".rels")):
                parts[member.filename] = xml
    return parts


def _too_large(label: str) -> DataError:
    return DataError(
        f"{label} unpacks to over {limits.megabytes(limits.WORKBOOK_BYTES)}, which is the "
        "limit. Export it as CSV or Parquet."
    )


def _refuse_far_cells(xml: bytes, label: str) -> None:
    rows, letters = max(map(int, _ROW.findall(xml)), default=0), {b"Z", *_FAR_COLUMN.findall(xml)}
    if rows * max(map(column_number, letters)) <= limits.SPARSE_CELLS:
        return
    # That was a quick bound. Cells that are only formatted take no room.
    rows, letters, values = 0, {b"A"}, 0
    for cell in _CELL_WITH_CONTENT.finditer(xml):
        rows, values = max(rows, int(cell[2])), values + 1
        letters.add(cell[1])
    last = max(letters, key=column_number)
    most = min(max(limits.SPARSE_CELLS, _CELLS_PER_VALUE * values), limits.SHEET_CELLS)
    if rows * column_number(last) > most:
        raise DataError(
            f"A sheet of {label} reaches row {rows:,} and column {last.decode()}, past the limit "
            f"of {most:,} cells for one with {values:,} values. Delete stray cells far from the "
            "table, or export it as CSV."
        )


def column_number(letters: bytes) -> int:
    """The position of a column such as AB, from 1."""
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))
