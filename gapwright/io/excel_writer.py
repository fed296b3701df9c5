"""Writing a workbook in which text stays text, and nothing becomes a formula or a link."""

import math
from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import ConfigError
from gapwright.io.locations import Output
from gapwright.table import Column, Table
from gapwright.table.parsing import as_text

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_FIRST_SAFE_DAY = date(1900, 3, 1)


class _Exact(float):
    """XlsxWriter would keep only 16 of a float's 17 digits."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self)


def write_workbook(table: Table, sink: BinaryIO, output: Output) -> None:
    import xlsxwriter

    if len(table) > _MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
        raise ConfigError(
            f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. Write CSV "
            "or Parquet."
        )
    columns = [_cells(column) for column in table]
    with xlsxwriter.Workbook(sink, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same table, the same bytes.
        try:
            sheet = book.add_worksheet(output.sheet)
        except xlsxwriter.exceptions.InvalidWorksheetName as error:
            raise ConfigError(f"{error} Choose another sheet name.") from None
        day, moment = (
            book.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 18)

        def write_float(row: int, position: int, cell: float) -> None:
            if math.isinf(cell):
                sheet.write_string(row, position, str(cell))
            else:
                sheet.write_number(row, position, _Exact(cell))

        writers: dict[type, Callable[..., object]] = {
            str: partial(_write_text, sheet, plain=book.add_format()),
            bool: sheet.write_boolean,
            date: partial(sheet.write_datetime, cell_format=day),
            datetime: partial(sheet.write_datetime, cell_format=moment),
            int: sheet.write_number,
        }
        for row, cells in enumerate(chain([table.columns], zip(*columns, strict=True))):
            for position, cell in enumerate(cells):
                if cell is not None:
                    writers.get(type(cell), write_float)(row, position, cell)


def _write_text(sheet: Any, row: int, position: int, text: str, plain: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, position, text[:1], plain, text[1:])
    else:
        sheet.write_string(row, position, text)


def _cells(column: Column) -> list[Any]:
    """What a workbook's floats cannot hold exactly is written as text."""
    if _survives(column.values):
        is_time = pa.types.is_timestamp(column.values.type)  # pandas would wrap nanoseconds.
        return list(
            (column.values.cast(pa.timestamp("s")) if is_time else column.values).to_pylist()
        )
    text = as_text(column.values)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _LONGEST_TEXT:
        raise ConfigError(
            f"'{column.name}' has a cell longer than the {_LONGEST_TEXT:,} characters that a sheet "
            "can hold. Drop the column, or write CSV or Parquet."
        )
    return list(text.to_pylist())


def _survives(values: pa.Array) -> bool:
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
