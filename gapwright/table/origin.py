"""What the source looked like, so that messages can point into it and outputs can resemble it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from gapwright._utils.phrases import as_yaml, counted
from gapwright.table.column import Mask, Rows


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
    """The habits of a delimited file that its output keeps, so that a diff stays quiet."""

    sep: str = ","
    """Empty where the cells came from a sheet, or from files with different ones."""
    decimal: str | None = None
    """None where nothing in the file settles it."""
    newline: str = "\n"
    ends_with_newline: bool = True
    byte_order_mark: bool = False


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers, such as `$1,200.50` or `12,5 %`."""

    mark: str = "."
    prefix: str = ""
    suffix: str = ""

    @property
    def is_percentage(self) -> bool:
        return self.suffix.endswith("%")


def numbered(names: Iterable[str]) -> dict[str, str]:
    """`column 1` and so on, under each way in which a message may spell a name."""
    return {
        spelled: f"column {position}"
        for position, name in enumerate(names, start=1)
        for spelled in (name, as_yaml(name), repr(name)[1:-1])
    }


@dataclass(frozen=True)
class Origin:
    """Facts about the source that no step changes. Its arrays have one item for each data row."""

    names: tuple[str, ...]
    has_certain_names: bool = True
    """False where the line that was taken for the header could be a row of data."""
    first_row: int = 0
    """The source row with which `spellings` and `held` begin, where they cover one partition."""
    lines: Rows | None = None
    """The line on which each data row starts, in a text file."""
    repeats: Rows | None = None
    """Where the rows are a column's distinct cells: how many rows each stands for."""
    blank_rows: int = 0
    """Those that were empty, or comments."""
    layout: Layout = field(default_factory=Layout)
    spellings: dict[str, Spelling] = field(default_factory=dict)
    held: dict[str, pa.Array] = field(default_factory=dict)
    """What cells held, where their values do not tell: markers, NaN, times as text, and JSON."""
    absent: dict[str, Mask] = field(default_factory=dict)
    """The JSON objects that lack each key."""
    sheet_cells: dict[str, NDArray[Any]] = field(default_factory=dict)
    """A sheet's cells as Python objects, since each has a type of its own."""
    schema: pa.Schema | None = None
    """How a typed source stored its columns."""
    database_types: dict[str, str] = field(default_factory=dict)
    """PostgreSQL's names for the types that Arrow holds as text."""
    has_dates_as_text: bool = False
    """True of JSON and SQLite, which have no type for them."""
    dictionaries: dict[str, pa.Array] = field(default_factory=dict)
    """A typed source's dictionary columns, emptied of rows, which keeps their levels."""
    files: tuple[tuple[int, str], ...] = ()
    """The first row and the name of each file, where there are several."""

    number_formats: dict[str, NumberFormat] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    """What typing found each column of numbers or dates to be written in, unless it was plain."""
    near_misses: set[str] = field(default_factory=set)
    """Columns typed as strings that, with more rows, could be numbers or dates with a marker."""
    notes: list[str] = field(default_factory=list)

    @property
    def all_notes(self) -> list[str]:
        skipped = f"Skipped {counted(self.blank_rows, 'empty or comment line')}."
        return [*self.notes, skipped] if self.blank_rows else self.notes

    @property
    def stand_ins(self) -> dict[str, str]:
        """What Prefect is told for each name, if the names could be the cells of a row."""
        return {} if self.has_certain_names else numbered(self.names)

    def locate(self, row: int) -> str:
        """Point to a data row in the way its owner would look for it."""
        first, file = [(0, ""), *(each for each in self.files if each[0] <= row)][-1]
        place = f"row {row - first + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{place} of {file}" if file else place

    def resolve(self, name: str) -> str | None:
        """Match a name exactly, or else ignoring case and outer spaces if that leaves one."""
        candidates = self._names_by_folded.get(name.strip().casefold(), [])
        if name in candidates:
            return candidates[candidates.index(name)]
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _names_by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name.strip().casefold(), []).append(name)
        return names
