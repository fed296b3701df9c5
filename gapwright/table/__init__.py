"""The table in memory: typed Arrow columns in which every missing cell is null."""

from gapwright.table.column import (
    ALL_KINDS,
    FREE_FORM,
    MEASURED,
    NUMERIC,
    TEMPORAL,
    CellState,
    Column,
    Field,
    Floats,
    Kind,
    Mask,
    Rows,
    as_mask,
    is_json,
    is_text,
    kind_of,
)
from gapwright.table.formatting import as_text
from gapwright.table.header import Header
from gapwright.table.origin import Origin
from gapwright.table.precision import Precision
from gapwright.table.schema import Schema
from gapwright.table.selectors import Selector
from gapwright.table.table import Table

__all__ = [
    "ALL_KINDS",
    "FREE_FORM",
    "MEASURED",
    "NUMERIC",
    "TEMPORAL",
    "CellState",
    "Column",
    "Field",
    "Floats",
    "Header",
    "Kind",
    "Mask",
    "Origin",
    "Precision",
    "Rows",
    "Schema",
    "Selector",
    "Table",
    "as_mask",
    "as_text",
    "is_json",
    "is_text",
    "kind_of",
]
