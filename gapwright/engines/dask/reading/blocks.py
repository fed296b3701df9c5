"""A block is as much of a source as one task reads. It gives cells that are yet to be typed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from gapwright.io.raw import RawTable
from gapwright.io.storage.files import File


class Block(Protocol):
    """Consecutive rows of one file."""

    @property
    def file(self) -> File: ...

    def read(self) -> Iterator[RawTable]:
        """The cells of each partition that it makes."""


class SourceBlocks(NamedTuple):
    """A source, cut into blocks."""

    blocks: Sequence[Block]
    meta: RawTable
    """The source's columns, layout and notes, without any row."""
