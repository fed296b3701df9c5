"""Publishing a table to any kind of output. Nothing is committed before it is proven."""

import gzip
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from gapwright.io.delta.writer import DeltaWrite
from gapwright.io.formats.base import FileFormat, format_named
from gapwright.io.locations import Output
from gapwright.io.proof import Batch, ExpectedRows, Proof
from gapwright.io.sql.databases import rehearse_writing, write_database
from gapwright.io.storage import ANYONE, File, Readers
from gapwright.io.storage.filesystem import replacing_output
from gapwright.io.storage.part_folders import Draft, replacing_parts
from gapwright.io.upsert import Upsert
from gapwright.table import Table


@dataclass(frozen=True)
class Publication:
    """An output, and the terms on which it is published."""

    output: Output
    proof: Proof
    tag: str = ""
    """Names its draft. Writers that may overlap need different ones."""
    readers: Readers = ANYONE
    """Who may read it, if it is a new file."""
    before_commit: Callable[[], None] = lambda: None
    """Runs once the output is written and proven, and may still call it off."""
    upsert: Upsert | None = None
    """Given for `replace: key`."""
    is_rehearsal: bool = False
    """For a dry run to a table: stop if it could not take the rows, and write nothing."""

    @property
    def file_format(self) -> FileFormat:
        return format_named(self.output.file_format)

    @property
    def _file(self) -> File:
        return File("" if self.output.parts else self.output.resolved, str(self.output))

    @contextmanager
    def writing_file(self, meta: Table, partitions: Sequence[ExpectedRows]) -> Iterator[BinaryIO]:
        """Stage one file, in which the block must write these rows in the columns of `meta`."""
        prove = partial(self._prove, meta, partitions)
        with replacing_output(self.output, self.tag, self.readers, lambda f: prove([f])) as sink:
            if self._file.is_gzipped:
                # No name or time in the header, so that the same table gives the same bytes.
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=sink, mtime=0) as zipped:
                    yield cast(BinaryIO, zipped)
            else:
                yield sink

    def writing_parts(
        self, meta: Table, partitions: Sequence[ExpectedRows]
    ) -> AbstractContextManager[Draft]:
        """Stage a folder, in which the block must write one part for each partition."""
        prove = partial(self._prove, meta, partitions)
        return replacing_parts(self.output, len(partitions), self.readers, prove)

    def write_delta(self, meta: Table, partitions: Sequence[ExpectedRows]) -> None:
        """Publish these rows, in the columns of `meta`, to a Delta table."""
        write = DeltaWrite.plan(self.output, meta, partitions, self.upsert)
        if self.is_rehearsal:
            write.rehearse()
        else:
            write.publish(self.readers, self.proof, self.before_commit)

    def _prove(self, meta: Table, partitions: Sequence[ExpectedRows], drafts: list[Path]) -> None:
        def read_back() -> Iterator[Batch]:
            for draft in drafts:
                with draft.open("rb") as stream:
                    yield from self.file_format.read_back(stream, self._file, meta, self.output)

        difference = partial(self.file_format.first_difference, self.output)
        self.proof.check_rows(read_back, meta, partitions, difference)
        self.before_commit()


def publish_output(table: Table, publication: Publication) -> None:
    """Write a table, prove it, and commit it. If anything fails, the old output stays."""
    output, whole = publication.output, [ExpectedRows(len(table), lambda: table)]
    if output.is_delta:
        publication.write_delta(table, whole)
    elif publication.is_rehearsal:
        rehearse_writing(table, output, publication.upsert)
    elif output.url:
        terms = publication.readers, publication.proof, publication.before_commit
        write_database(table, output, *terms, publication.upsert)
    elif output.parts:
        with publication.writing_parts(table, whole) as draft, draft.writing(0) as sink:
            publication.file_format.write(table, sink, output)
    else:
        with publication.writing_file(table, whole) as sink:
            publication.file_format.write(table, sink, output)
