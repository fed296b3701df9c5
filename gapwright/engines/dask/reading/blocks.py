"""A block is as much of a source as one task reads. It gives cells that are yet to be typed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import pyarrow as pa

from gapwright.io.inference.tables import ValuesOf, arrow_reader, text_reader
from gapwright.io.storage.files import File
from gapwright.table import Origin
from gapwright.table.origin import Spelling
from gapwright.table.workable import workable


@dataclass(frozen=True)
class Cells:
    origin: Origin
    rows: int
    typed: pa.Table | None = None
    """A typed source's cells. A delimited file's are its origin's spellings."""
    untyped: Collection[str] = ()

    def reader(self, keep_spelling: bool) -> ValuesOf:
        if self.typed is None:
            return text_reader(self.origin, keep_spelling)
        return arrow_reader(self.typed, self.untyped, self.origin)

    def column(self, name: str) -> pa.Array:
        if name not in self.origin.names:  # A column without a name, which is empty here.
            return pa.nulls(self.rows, pa.large_string())
        return workable(
            self.origin.spellings[name].cells if self.typed is None else self.typed[name]
        )

    def head(self, name: str) -> pa.ChunkedArray:
        """A column's first cells."""
        cells = self.origin.spellings[name].cells if self.typed is None else self.typed[name]
        return cells[:1000]

    def with_only(self, name: str, cells: pa.Array, origin: Origin) -> Self:
        """Other cells of one column, to be read as these would be."""
        if self.typed is not None:
            return replace(self, origin=origin, rows=len(cells), typed=pa.table({name: cells}))
        spellings = {name: Spelling(name, False, pa.chunked_array([cells]), None)}
        return replace(self, origin=replace(origin, spellings=spellings), rows=len(cells))


class Block(Protocol):
    @property
    def file(self) -> File: ...

    def read(self) -> Iterator[Cells]:
        """The cells of each partition that it makes."""


@dataclass(frozen=True)
class Plan:
    blocks: list[Block]
    empty: Cells
    """The source's columns and habits, without any row."""
