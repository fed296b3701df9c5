"""Delimited files as blocks of whole records."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO

from gapwright._utils import limits
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.reading.scanning import SourceBlocks
from gapwright.engines.dask.scratch import Scratch, new_name
from gapwright.io import Declarations, Source, SourceFiles
from gapwright.io.formats import concatenation, footers
from gapwright.io.formats.csv import quoting
from gapwright.io.formats.csv.head import Delimited, from_header_on, without_footer
from gapwright.io.formats.csv.quoting import last_record_end, record_ends
from gapwright.io.formats.csv.reader import escapes_by_backslash, split_rows, with_standard_quotes
from gapwright.io.formats.grid import FEWEST_ROWS_WITH_EXTRAS, Grid, refuse_second_header
from gapwright.io.inference.notation import ROWS_THAT_PROVE_THE_MARK
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, opened
from gapwright.io.storage.decoding import (
    CHUNK_BYTES,
    encoding_of,
    oversized_cell_error,
    text_chunks,
)
from gapwright.table.writer_hints import Layout


class _BackslashesError(Exception):
    """The file turns out to escape its quotes by backslashes."""


@dataclass(frozen=True)
class _PlainText:
    """A file as UTF-8 in which a task can seek: itself, or an unpacked copy."""

    source: Source
    file: File
    scratch: Scratch
    copy: str | None

    def opened(self) -> AbstractContextManager[BinaryIO]:
        return self.scratch.reading(self.copy) if self.copy else opened(self.source, self.file)


@dataclass(frozen=True)
class CsvBlock:
    """A range of a file's bytes that holds whole records, and is parsed below its header."""

    text: _PlainText
    header: Delimited
    start: int
    length: int
    is_one_file: bool
    layout: Layout = field(default_factory=Layout)
    names: tuple[str, ...] = ()
    """Of all the files together."""

    @property
    def file(self) -> File:
        return self.text.file

    def read(self) -> Iterator[RawTable]:
        yield replace(self._grid(), layout=self.layout).to_raw()

    def _grid(self) -> Grid:
        with self.text.opened() as stream:
            stream.seek(self.start)
            rows = replace(self.header, content=self.header.content + stream.read(self.length))
        grid = split_rows(rows, self.text.source)
        if self.header.is_end_of_file and len(grid.lines):
            footers.refuse_footer(grid, self.text.source, self.file.label)
        if self.is_one_file:
            return grid
        joined = concatenation.join_grids([self.file], [grid], None)
        return concatenation.with_every_column(joined, self.names)


def csv_blocks(executor: Executor, found: SourceFiles, declarations: Declarations) -> SourceBlocks:
    """Cut delimited files into blocks. The first rows give all of them their names and layout."""
    size, source = executor.partition_size, found.source
    cutting = partial(_cut_file, executor.scratch, size, source, found.is_one_file, declarations)
    blocks, heads, wanted = [], [], ROWS_THAT_PROVE_THE_MARK
    for own, head in executor.workers.map(cutting, found.files):
        blocks += own
        heads.append(head.head(wanted))
        wanted = max(wanted - len(head.lines), 0)
    head = concatenation.source_grid(found, heads, declarations)
    blocks = [replace(each, layout=head.layout, names=tuple(head.spellings)) for each in blocks]
    return blocks, head.head(0).to_raw()


def _cut_file(
    scratch: Scratch,
    size: int,
    source: Source,
    is_one_file: bool,
    declarations: Declarations,
    file: File,
) -> tuple[list[CsvBlock], Grid]:
    """One file's blocks and first rows. It is unpacked first if a task could not seek in it."""
    with opened(source, file) as stream:
        is_plain = encoding_of(stream.read(4), source.encoding) == "utf-8" and not file.is_gzipped
    if source.escape in (None, "double"):
        copy = None if is_plain else _unpacked(source, file, scratch, source.escape)
        with suppress(_BackslashesError):
            return _blocks(_PlainText(source, file, scratch, copy), size, is_one_file, declarations)
    copy = _unpacked(source, file, scratch, source.escape or "backslash")
    text = _PlainText(source.model_copy(update={"escape": "double"}), file, scratch, copy)
    return _blocks(text, size, is_one_file, declarations)


def _blocks(
    text: _PlainText, size: int, is_one_file: bool, declarations: Declarations
) -> tuple[list[CsvBlock], Grid]:
    """Cut plain text into blocks of about `size` bytes. Also gives its first rows."""
    source, file = text.source, text.file
    with text.opened() as stream:
        end, last_byte = _end_of_data(stream, source)
        stream.seek(0)
        first_bytes = stream.read(min(limits.ROW_BYTES, end))
        if escapes_by_backslash(first_bytes, source, is_whole=len(first_bytes) == end):
            raise _BackslashesError
        head = from_header_on(first_bytes, source, file)
        ends = [*record_ends(head.content, head.sep)]
        ends += [len(head.content)] if len(first_bytes) == end or not ends else []
        header = replace(head, content=head.content[: ends[0]], is_end_of_file=False)
        start = len(first_bytes) - (len(head.content) - int(ends[0]))
        blocks = []
        for length, lines in _record_runs(stream, start, end, size, head.sep, text):
            blocks.append(CsvBlock(text, header, start, length, is_one_file))
            header = replace(header, lines_left_out=header.lines_left_out + lines)
            start += length

    sampled = ends[: 2 * ROWS_THAT_PROVE_THE_MARK][-1]
    is_whole = len(first_bytes) == end and sampled == len(head.content)
    grid = split_rows(
        replace(head, content=head.content[:sampled], is_end_of_file=is_whole), source
    )
    refuse_second_header(grid, source, file.label, declarations)
    if not is_whole:
        last = blocks[-1]
        blocks[-1] = replace(last, header=replace(last.header, is_end_of_file=True))
    elif len(grid.lines) >= FEWEST_ROWS_WITH_EXTRAS:
        footers.refuse_footer(grid, source, file.label)
    layout = replace(grid.layout, ends_with_newline=last_byte in (b"\n", b"\r"))
    return blocks, replace(grid, layout=layout).head(ROWS_THAT_PROVE_THE_MARK)


def _end_of_data(stream: BinaryIO, source: Source) -> tuple[int, bytes]:
    """Where the footer begins, and the byte before it."""
    stream.seek(0, os.SEEK_END)
    tail_start = max(stream.tell() - CHUNK_BYTES, 0)
    stream.seek(tail_start)
    tail = without_footer(stream.read(), source)
    return tail_start + len(tail), tail[-1:]


def _record_runs(
    stream: BinaryIO, start: int, end: int, size: int, sep: str, text: _PlainText
) -> Iterator[tuple[int, int]]:
    """The bytes and the lines in each run of whole records. The last has at least one with data."""
    stream.seek(start)
    content = b""
    while True:
        more = stream.read(min(size, end - start - len(content)))
        content += more
        is_last = not more or start + len(content) == end
        if escapes_by_backslash(content, text.source, is_whole=is_last):
            raise _BackslashesError
        if is_last:
            yield len(content), 0
            return
        cut = last_record_end(content, sep)
        if len(content) - cut > 2 * limits.ROW_BYTES:
            raise oversized_cell_error(text.file.label)
        if cut and _holds_data(content[cut:], stream, end, sep):
            returns = content.count(b"\r", 0, cut) if b"\r" in content else 0
            returns -= returns and content.count(b"\r\n", 0, cut)
            yield cut, content.count(b"\n", 0, cut) + returns
            start, content = start + cut, content[cut:]


def _holds_data(rest: bytes, stream: BinaryIO, end: int, sep: str) -> bool:
    """Whether more than empty rows and notes follow, so that any footer is in the last block."""
    position = stream.tell()
    if position + CHUNK_BYTES < end:
        return True
    following = rest + stream.read(end - position)
    stream.seek(position)
    edge = re.escape(sep.encode())
    past_first_cell = edge + rb"[^\s" + edge + b"]" if sep.encode() in following else rb"[^\s,;|]"
    return bool(re.search(past_first_cell, re.sub(rb'"[^"]*"', b"_", following)))


def _unpacked(source: Source, file: File, scratch: Scratch, escape: str | None) -> str:
    """A copy in UTF-8, unzipped, and with its quotes as the standard has them."""
    name, seps = new_name(), source.sep or quoting.SEPARATORS
    with opened(source, file) as stream, scratch.writing(name) as sink:
        chunks = text_chunks(stream, file, source.encoding)
        records = quoting.whole_records(chunks, seps, file.label, escape)
        sink.writelines(with_standard_quotes(records, escape, source, file))
    return name
