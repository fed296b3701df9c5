"""The interface of a file format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import BinaryIO, cast

import pyarrow as pa

from gapwright.io import cell_comparison
from gapwright.io.format_spec import FORMATS, Format, FormatSpec
from gapwright.io.inference.declarations import Declarations
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, SourceFiles
from gapwright.table import Column, Field, Schema, Table

Contents = Iterator[tuple[File, bytes]]
"""A source's files with their bytes, which are read one file at a time."""


class FileFormat(FormatSpec, ABC):
    """How one format is read, written, and read back for the proof. It has no state."""

    @abstractmethod
    def read(self, contents: Contents, found: SourceFiles, declarations: Declarations) -> RawTable:
        """The cells of all the source's files, as one table that is yet to be typed."""

    @abstractmethod
    def write(self, table: Table, sink: BinaryIO, output: Output) -> None:
        """Write the whole table. The same table must give the same bytes."""

    @abstractmethod
    def read_back(
        self, stream: BinaryIO, file: File, meta: Table, output: Output
    ) -> Iterator[Batch]:
        """A staged output's rows, with no guessing. `meta` has the columns that were written."""

    def first_difference(
        self, output: Output, column: Column, table: Table, found: pa.Array
    ) -> int | None:
        """The first row in which the cells that were read back are not the column's, if any."""
        return cell_comparison.first_difference(column, table, found)

    def read_schema(self, stream: BinaryIO) -> pa.Schema:
        """A file's column types, if the format `has_schema`."""
        raise NotImplementedError

    def refuse_losing_other_data(self, output: Output) -> None:
        """Stop if the file that is to be replaced holds more than the table."""
        return

    def notes(self, table: Schema[Field], output: Output) -> list[str]:
        """What a user should know of how the table was written."""
        return []


def format_named(name: Format | None) -> FileFormat:
    """The registered format of a source's files, or of an output that is no database."""
    assert name is not None
    return cast(FileFormat, FORMATS.classes[name]())
