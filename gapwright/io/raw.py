"""What a reader finds in a source, before any column is typed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gapwright._utils import limits
from gapwright.errors import DataError
from gapwright.table import Header, Origin, Rows
from gapwright.table.levels import unify_dictionaries
from gapwright.table.normalizing import normalized
from gapwright.table.row_locator import RowLocator
from gapwright.table.writer_hints import Spelling, WriterHints

CellTypes = NDArray[np.uint8]
"""For each cell: `NULL`, `STRING`, or a higher number for each other kind of value."""
NULL, STRING = 0, 1


@dataclass(frozen=True)
class RawColumn:
    """One column's cells as the source has them."""

    name: str
    cells: pa.ChunkedArray
    origin: Origin
    is_typed: bool = False
    """Whether the source stores its type. If not, the cells are text that could be anything."""
    has_dates_as_text: bool = False
    """True of JSON and SQLite, which have no type for them."""
    spelling: Spelling | None = None
    """The same cells with their heading and quotes, in a delimited file or a sheet."""
    first_rows: Rows | None = None
    row_counts: Rows | None = None
    """If `cells` has each distinct cell once: the first row with each, and how many have it."""
    cell_types: CellTypes | None = None
    """Given where a typed source mixes kinds of value in the column, whose cells are then text."""

    def locate(self, position: int) -> str:
        """Point to the row of the cell at this position."""
        row = position if self.first_rows is None else int(self.first_rows[position])
        return self.origin.locator.locate(row)


@dataclass(frozen=True)
class RawTable:
    """A source's cells, or one partition's, with what its reader has to report."""

    origin: Origin
    rows: int
    columns: dict[str, RawColumn]
    """Those that are yet to be taken."""
    notes: tuple[str, ...] = ()
    blank_rows: int = 0
    """How many lines were skipped as empty, or as comments."""

    def take(self, name: str) -> RawColumn:
        """Hand a column over, once, so that its text is freed as soon as it has been typed."""
        return self.columns.pop(name)

    @classmethod
    def of_arrow(
        cls,
        arrow: pa.Table,
        untyped: Collection[str] = (),
        files: tuple[tuple[int, str], ...] = (),
        has_dates_as_text: bool = False,
        cell_types: Mapping[str, CellTypes] | None = None,
        **hints: Any,
    ) -> Self:
        """From a typed source, whose `untyped` columns are text. `hints` go to `WriterHints`."""
        refuse_unusable_names(arrow.column_names)
        arrays = dict(zip(arrow.column_names, arrow.columns, strict=True))
        dictionaries = {
            name: _levels_of(cells)
            for name, cells in arrays.items()
            if pa.types.is_dictionary(cells.type)
        }
        stored = WriterHints(schema=arrow.schema, dictionaries=dictionaries, **hints)
        origin = Origin(Header(tuple(arrays)), RowLocator(files=files), stored)
        columns = {
            name: RawColumn(name, cells, origin, name not in untyped, has_dates_as_text)
            for name, cells in arrays.items()
        }
        for name, types in (cell_types or {}).items():
            columns[name] = replace(columns[name], cell_types=types)
        return cls(origin, arrow.num_rows, columns)


def mixed_types(cells: Sequence[Any]) -> CellTypes | None:
    """The kind of each Python object, if they are of several. All numbers are of one."""
    kinds: dict[type, int] = {type(None): NULL, str: STRING}
    numbers = {}
    for own in dict.fromkeys(map(type, cells)):
        is_number = own is not bool and issubclass(own, Number)
        kind = str if issubclass(own, str) else Number if is_number else own
        numbers[own] = kinds.setdefault(kind, len(kinds))
    if len({*numbers.values()} - {NULL}) < 2:
        return None
    return np.fromiter(map(numbers.__getitem__, map(type, cells)), np.uint8, len(cells))


def _levels_of(encoded: pa.ChunkedArray) -> pa.Array:
    own = [each.dictionary for each in encoded.chunks] or [pa.nulls(0, encoded.type.value_type)]
    return unify_dictionaries(
        [normalized(pa.chunked_array([each])) for each in own], encoded.type.ordered
    )


def refuse_unusable_names(names: Sequence[str], other_fixes: str = "") -> None:
    refuse_too_many_columns(len(names))
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if "\0" in name:  # Several formats would end the name there.
            raise DataError(f"The name of column {position} holds a NUL character. Remove it.")
        if seen.setdefault(name, position) != position:
            raise DataError(
                f"Columns {seen[name]} and {position} have the same name. Give each its "
                f"own{other_fixes}.",
                f"The name is '{name}'.",
            )


def refuse_too_many_columns(count: int) -> None:
    if count > limits.COLUMNS:
        raise DataError(
            f"The source has over {limits.COLUMNS:,} columns, which is the limit. Check its line "
            "ends and separator, or split it."
        )
