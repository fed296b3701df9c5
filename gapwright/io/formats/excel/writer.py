"""Writing a workbook in which text stays text, and nothing becomes a formula or a link."""

import io
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import listed
from gapwright.errors import ConfigError, DataError
from gapwright.io.formats.excel.reader import as_cell_text
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.restoring import original_text
from gapwright.io.storage import File, filesystem
from gapwright.io.storage.decoding import unzipped
from gapwright.io.unwritable import refuse_far_dates
from gapwright.table import Column, Table, as_mask, as_text, is_text

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_CELLS_PER_BATCH = 100_000
_FIRST_SAFE_DAY = date(1900, 3, 1)
_TIME_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class _Exact(float):
    """A float that is formatted with all 17 digits, of which XlsxWriter would keep 16."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self)


def write_workbook(table: Table, sink: BinaryIO, output: Output) -> None:
    """Write the table as a workbook's only sheet."""
    import xlsxwriter

    if len(table) > _MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
        raise ConfigError(
            f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. Write CSV "
            "or Parquet."
        )
    columns = [_cells(column, table) for column in table]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
            # In memory first: a zip file that fails to close tries again as it is collected.
            book = xlsxwriter.Workbook(content := io.BytesIO(), options)
            _write_sheet(book, output.sheet, list(table.columns), columns)
            book.close()
    except xlsxwriter.exceptions.InvalidWorksheetName as error:
        raise ConfigError(f"{error} Choose another sheet name.") from None
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    sink.write(content.getbuffer())


def _write_sheet(book: Any, name: str | None, names: list[str], columns: list[list[Any]]) -> None:
    book.set_properties({"created": datetime(2000, 1, 1)})  # The same table, the same bytes.
    sheet, plain = book.add_worksheet(name), book.add_format()
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(columns) - 1, 18)

    def write_float(row: int, position: int, cell: float) -> None:
        if math.isinf(cell):
            sheet.write_string(row, position, str(cell))
        else:
            sheet.write_number(row, position, _Exact(cell))

    writers: dict[type, Callable[..., object]] = {
        cell_type: partial(sheet.write_datetime, cell_format=book.add_format({"num_format": style}))
        for cell_type, style in _TIME_FORMATS.items()
    }
    writers |= {
        str: partial(_write_text, sheet, plain=plain),
        bool: sheet.write_boolean,
        int: sheet.write_number,
    }
    for row, cells in enumerate(chain([names], zip(*columns, strict=True))):
        if cells[0] is None:  # A row of nothing but gaps is still a row.
            sheet.write_blank(row, 0, None, plain)
        for position, cell in enumerate(cells):
            if cell is not None:
                writers.get(type(cell), write_float)(row, position, cell)


def _write_text(sheet: Any, row: int, position: int, text: str, plain: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, position, text[:1], plain, text[1:])
    else:
        sheet.write_string(row, position, text)


def _cells(column: Column, table: Table) -> list[Any]:
    """A column's cells as Python objects; as text, where a workbook's floats cannot hold them."""
    refuse_far_dates(column, table)
    values, originals = column.values, original_text(column, table)
    if _fits_cells(values):
        if pa.types.is_timestamp(values.type):  # pandas would wrap nanoseconds.
            values = values.cast(pa.timestamp("s"))
        elif pa.types.is_float32(values.type):  # 0.1, rather than 0.10000000149.
            values = as_text(values).cast(pa.float64())
        if originals is None:
            return list(values.to_pylist())
        pairs = zip(values.to_pylist(), originals.to_pylist(), strict=True)
        return [marker if value is None else value for value, marker in pairs]
    text = as_text(values) if originals is None else pc.coalesce(originals, as_text(values))
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _LONGEST_TEXT:
        raise ConfigError(
            f"'{column.name}' has a cell longer than the {_LONGEST_TEXT:,} characters that a sheet "
            "can hold. Drop the column, or write CSV or Parquet."
        )
    cells = list(text.to_pylist())
    if is_text(values.type) and (own := table.hints.sheet_cells.get(column.name)) is not None:
        # Such as times of day, or numbers among words. A fill is like the cell that it repeats.
        spelled = as_cell_text(own).cast(values.type)
        is_as_read = as_mask(pc.equal(spelled.take(table.row_ids), values)) & ~column.changed
        alike = np.asarray(pc.index_in(values, spelled, skip_nulls=True).fill_null(-1))
        alike = np.where(is_as_read, table.row_ids, alike)
        for row in np.flatnonzero(alike >= 0):
            cells[row] = own[alike[row]]
    return cells


def _fits_cells(values: pa.Array) -> bool:
    """Whether a workbook's numbers and dates hold every value exactly."""
    arrow_type, present = values.type, values.drop_null()
    if not len(present) or pa.types.is_boolean(arrow_type) or pa.types.is_floating(arrow_type):
        return True
    if pa.types.is_integer(arrow_type):
        return bool(max(map(abs, pc.min_max(present).as_py().values())) < 10**15)
    if pa.types.is_decimal(arrow_type):
        return all(len(each.normalize().as_tuple().digits) <= 15 for each in present.to_pylist())
    if pa.types.is_timestamp(arrow_type) and (
        arrow_type.tz or not present.equals(pc.floor_temporal(present, unit="second"))
    ):
        return False
    is_dated = pa.types.is_date(arrow_type) or pa.types.is_timestamp(arrow_type)
    return bool(is_dated and pc.min(present).cast(pa.date32()).as_py() >= _FIRST_SAFE_DAY)


def read_back_workbook(
    stream: BinaryIO, file: File, meta: Table, output: Output
) -> Iterator[Batch]:
    """A staged workbook's cells as text, in batches."""
    import python_calamine as calamine

    content = unzipped(stream, file).read()
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = book.get_sheet_by_index(0, load_merged_cells=False)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            xml = archive.read("xl/worksheets/sheet1.xml")
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(str(error)) from None
    # The reader stops at the last value, so rows and columns without any are counted in the XML.
    height, width = xml.count(b"<row "), xml.count(b"<c ", 0, xml.find(b"</row>"))
    rows = sheet.to_python(skip_empty_area=False)
    names, *rows = (
        [*row, *[""] * (width - len(row))] for row in rows + [[]] * (height - len(rows))
    )
    step = max(_CELLS_PER_BATCH // width, 1)

    def read(first: int) -> pa.Table:
        columns = zip(*rows[first : first + step], strict=True) if rows else [()] * width
        return pa.table(list(map(as_cell_text, columns)), list(map(str, names)))

    for first in range(0, len(rows) or 1, step):
        yield Batch(min(step, len(rows) - first), partial(read, first))


def refuse_losing_other_sheets(output: Output) -> None:
    """Stop if the workbook, which is replaced whole, has a sheet besides the one to write."""
    import python_calamine as calamine

    if not filesystem.exists(output):
        return
    with filesystem.open_filesystem(output, "read") as (system, path), system.open(path) as stream:
        try:
            content = unzipped(stream, File(path, str(output))).read()
            names = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)).sheet_names
        except (calamine.CalamineError, DataError):
            return  # It is no workbook.
    others = [name for name in names if name.casefold() != (output.sheet or "Sheet1").casefold()]
    if others:
        raise ConfigError(
            f"{output} has other sheets, which replacing it would delete. Publish to a workbook "
            "of its own" + (", or name that one as `sheet`." if len(names) == 1 else "."),
            f"Its sheets are {listed(names)}.",
        )
