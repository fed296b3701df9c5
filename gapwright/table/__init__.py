"""The table in memory: typed Arrow columns in which every missing cell is null."""

from gapwright.table.column import Column, Floats, Kind, Mask, Rows
from gapwright.table.origin import Origin
from gapwright.table.selectors import Selector
from gapwright.table.table import Table

__all__ = ["Column", "Floats", "Kind", "Mask", "Origin", "Rows", "Selector", "Table"]
