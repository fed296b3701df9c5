"""What the source looked like, so that messages can point into it and outputs can resemble it."""

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from gapwright.table.column import Mask, Rows


@dataclass(frozen=True)
class Spelling:
    """A column of a delimited file as it was written."""

    heading: str
    heading_is_quoted: bool
    cells: pa.ChunkedArray
    """Null where the cell was empty."""
    quoted: Mask | None


@dataclass(frozen=True)
class Layout:
    """The habits of a delimited file that its output keeps, so that a diff stays quiet."""

    sep: str = ","
    """Empty where the cells came from files with different ones."""
    decimal: str | None = None
    """None where nothing in the file settles it."""
    newline: str = "\n"
    ends_with_newline: bool = True
    byte_order_mark: bool = False


@dataclass(frozen=True)
class Origin:
    """Facts about the source that no step changes."""

    names: tuple[str, ...]
    lines: Rows | None = None
    """The line on which each data row starts, in a text file."""
    repeats: Rows | None = None
    """Where the rows are a column's distinct cells: how many rows each stands for."""
    blank_rows: int = 0
    layout: Layout = field(default_factory=Layout)
    spellings: dict[str, Spelling] = field(default_factory=dict)
    schema: pa.Schema | None = None
    """How a typed source stored its columns."""
    dictionaries: dict[str, pa.Array] = field(default_factory=dict)
    """A typed source's dictionary columns, emptied of rows, which keeps their levels."""

    text_columns: frozenset[str] = frozenset()
    """Those that a sheet holds as text, whatever that text looks like."""
    files: tuple[tuple[int, str], ...] = ()
    """The first row and the name of each file, where there are several."""
    decimal_marks: dict[str, str] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    """What typing found each column of numbers or dates to be written in, unless it was plain."""
    notes: list[str] = field(default_factory=list)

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
