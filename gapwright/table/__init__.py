"""The table in memory: typed Arrow columns in which every missing cell is null."""

from gapwright.table.column import CellState, Column, Field, Floats, Kind, Mask, Rows
from gapwright.table.header import Header
from gapwright.table.origin import Origin
from gapwright.table.schema import Schema
from gapwright.table.selectors import Selector
from gapwright.table.table import Table

__all__ = [
    "CellState",
    "Column",
    "Field",
    "Floats",
    "Header",
    "Kind",
    "Mask",
    "Origin",
    "Rows",
    "Schema",
    "Selector",
    "Table",
]
