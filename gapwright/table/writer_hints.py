"""How the source wrote and stored its cells, so that an output can resemble it."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from gapwright.table.column import Mask


@dataclass(frozen=True)
class Spelling:
    """A column of a delimited file or a sheet, as it was written."""

    heading: str
    heading_is_quoted: bool
    cells: pa.ChunkedArray
    """Null where the cell was empty."""
    quoted: Mask | None


@dataclass(frozen=True)
class Layout:
    """A delimited file's separator, decimal mark and line ends, which its output keeps."""

    sep: str = ","
    """Empty where the cells came from a sheet, or from files with different ones."""
    decimal: str | None = None
    """None where nothing in the file proves it."""
    newline: str = "\n"
    ends_with_newline: bool = True
    byte_order_mark: bool = False
    is_decimal_stated: bool = False
    """Whether the config gives the mark, so that no cell can put it in doubt."""


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers, such as `$1,200.50` or `12,5 %`."""

    mark: str = "."
    prefix: str = ""
    suffix: str = ""

    @property
    def is_percentage(self) -> bool:
        return self.suffix.endswith("%")


@dataclass(frozen=True)
class WriterHints:
    """What the typed values do not tell of the source. Arrays have one item for each source row."""

    layout: Layout = Layout()
    spellings: dict[str, Spelling] = field(default_factory=dict)
    """Kept only for an output that can use them, since they double the memory."""
    originals: dict[str, pa.Array] = field(default_factory=dict)
    """The cells that their values do not tell: markers, NaN, times as text, and nested JSON."""
    first_row: int = 0
    """The source row with which `spellings` and `originals` begin, if they cover one partition."""
    number_formats: dict[str, NumberFormat] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    """How each column of numbers or dates is written, unless it is plain."""
    absent: dict[str, Mask] = field(default_factory=dict)
    """The JSON objects that lack each key."""
    sheet_cells: dict[str, NDArray[Any]] = field(default_factory=dict)
    """A sheet's cells as Python objects, since each has a type of its own."""
    schema: pa.Schema | None = None
    """How a typed source stored its columns."""
    database_types: dict[str, str] = field(default_factory=dict)
    """PostgreSQL's names for the types that Arrow holds as text."""
    dictionaries: dict[str, pa.Array] = field(default_factory=dict)
    """A typed source's dictionary columns, emptied of rows, which keeps their levels."""
