"""The reading that Parquet and Feather share."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.formats import concatenation
from gapwright.io.formats.base import Contents, FileFormat
from gapwright.io.inference.declarations import Declarations
from gapwright.io.raw import RawTable, refuse_unusable_names
from gapwright.io.storage import File, SourceFiles
from gapwright.io.storage.decoding import gathered, unzipped_chunks

# Until pandas has converted a period once, Arrow reads a file's periods as bare integers.
pa.array(pd.PeriodIndex([], freq="D"))


class ArrowFormat(FileFormat):
    """A format that stores Arrow's types. Several files are brought to one schema."""

    has_schema = True

    @abstractmethod
    def read_arrow(self, content: bytes, file: File) -> pa.Table:
        """One file's rows, from its unzipped bytes, after `validated`."""

    def read(self, contents: Contents, found: SourceFiles, declarations: Declarations) -> RawTable:
        files, tables = found.files, [self._read_file(*each) for each in contents]

        def empty_columns(at: int) -> set[str]:
            return {
                n for n in tables[at].column_names if tables[at][n].null_count == len(tables[at])
            }

        schemas = [each.schema for each in tables]
        schema, notes = concatenation.joint_schema(found, schemas, empty_columns)
        arrow = pa.concat_tables(map(concatenation.in_schema, tables, [schema] * len(files), files))
        return replace(concatenation.raw_table(arrow, found, list(map(len, tables))), notes=notes)

    def _read_file(self, file: File, content: bytes) -> pa.Table:
        if file.is_gzipped:
            content = gathered(unzipped_chunks(BytesIO(content), file), file)
        with self.explaining_damage(file):
            return self.read_arrow(content, file)

    @classmethod
    @contextmanager
    def explaining_damage(cls, file: File) -> Iterator[None]:
        """Turn Arrow's errors into one that says that the file is not whole."""
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if getattr(error, "errno", None):  # The storage is at fault, not the file.
                raise
            raise DataError(
                f"{file.label} is not a whole {cls.name.capitalize()} file. Check the export "
                "that made it, or name its real format: `source: {path: ..., format: csv}`.",
                str(error),
            ) from None


def validated(table: pa.Table, first_row: int = 0) -> pa.Table:
    """A file's rows once they are checked, with a named index that pandas stored as a range."""
    table.validate(full=True)  # Nothing else checks its offsets, or that its text is UTF-8.
    refuse_unusable_names(table.column_names)
    with suppress(ValueError, TypeError, KeyError):  # Damaged metadata holds no cell.
        for index in (table.schema.pandas_metadata or {"index_columns": ()})["index_columns"]:
            name = index["name"] if isinstance(index, dict) else None
            if name is not None and str(name) not in table.column_names:
                places = np.arange(first_row, first_row + len(table))
                labels = range(index["start"], index["stop"], index["step"])
                if first_row + len(table) <= len(labels):
                    table = table.append_column(str(name), [labels.start + labels.step * places])
    return table
