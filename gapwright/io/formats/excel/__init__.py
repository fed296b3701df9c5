"""Excel workbooks."""

import pyarrow as pa

from gapwright.io.cell_comparison import first_difference
from gapwright.io.formats.excel.reader import split_sheet
from gapwright.io.formats.excel.writer import (
    read_back_workbook,
    refuse_losing_other_sheets,
    write_workbook,
)
from gapwright.io.formats.grid_format import GridFormat
from gapwright.io.locations import Output
from gapwright.table import Column, Table


class Excel(GridFormat):
    """One sheet of an Office Open XML workbook."""

    name = "xlsx"
    suffixes = (".xlsx", ".xlsm")

    split = staticmethod(split_sheet)
    write = staticmethod(write_workbook)
    read_back = staticmethod(read_back_workbook)
    refuse_losing_other_data = staticmethod(refuse_losing_other_sheets)

    def first_difference(
        self, _: Output, column: Column, table: Table, found: pa.Array
    ) -> int | None:
        return first_difference(column, table, found, tells_empty_text=False)
