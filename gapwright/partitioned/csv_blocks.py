"""Delimited files as blocks of whole records."""

import codecs
import gzip
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from gapwright import limits
from gapwright.io import Source, grid, parts
from gapwright.io.csv_reader import (
    Delimited,
    from_header_on,
    not_in_encoding,
    split_rows,
    without_footer,
)
from gapwright.io.notation import ROWS_THAT_SETTLE_THE_MARK
from gapwright.io.quoting import record_ends
from gapwright.io.reading import settled_layout, unzipping
from gapwright.io.source_files import SourceFiles
from gapwright.io.storage import File, opened
from gapwright.partitioned.blocks import Block, Cells, Plan
from gapwright.partitioned.scratch import Scratch, new_name
from gapwright.partitioned.site import Site
from gapwright.table import Origin

_HEAD_BYTES = 2 * limits.CELL_BYTES
_CHUNK_BYTES = 1 << 20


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
    text: _PlainText
    header: Delimited
    start: int
    length: int
    is_one_file: bool
    may_end_in_totals: bool = False
    decimal: str | None = None

    @property
    def file(self) -> File:
        return self.text.file

    def read(self) -> Iterator[Cells]:
        with self.text.opened() as stream:
            stream.seek(self.start)
            rows = replace(self.header, content=self.header.content + stream.read(self.length))
        origin = split_rows(rows, self.text.source)
        del rows
        assert origin.lines is not None
        count = len(origin.lines)
        if self.may_end_in_totals and count:
            grid.refuse_totals(origin, self.text.source, self.file.label)
        origin = origin if self.is_one_file else parts.join_text([self.file], [origin])
        yield Cells(replace(origin, layout=replace(origin.layout, decimal=self.decimal)), count)


def plan_csv(site: Site, source: Source, found: SourceFiles, sentinels: list[str]) -> Plan:
    planning = partial(
        _plan_file, site.scratch, site.partition_size, source, found.is_one_file, sentinels
    )
    blocks, heads, wanted = [], [], ROWS_THAT_SETTLE_THE_MARK
    for own, head in site.workers.map(planning, found.files):
        blocks += own
        heads.append(_first_rows(head, wanted))
        wanted = max(wanted - len(head.lines if head.lines is not None else ()), 0)
    head = heads[0] if found.is_one_file else parts.join_text(found.files, heads)
    layout = settled_layout(head, source)
    every: list[Block] = [replace(block, decimal=layout.decimal) for block in blocks]
    return Plan(every, Cells(replace(_first_rows(head, 0), layout=layout), 0))


def _first_rows(origin: Origin, count: int) -> Origin:
    assert origin.lines is not None
    lines = origin.lines[:count].copy()
    rows = pa.array(range(len(lines)), pa.int64())
    spellings = {
        name: replace(each, cells=each.cells.take(rows), quoted=None)
        for name, each in origin.spellings.items()
    }
    return replace(origin, lines=lines, spellings=spellings)


def _plan_file(
    scratch: Scratch, size: int, source: Source, is_one_file: bool, sentinels: list[str], file: File
) -> tuple[list[CsvBlock], Origin]:
    is_plain = source.encoding == "utf-8" and not file.is_zipped
    text = _PlainText(source, file, scratch, None if is_plain else _unpacked(source, file, scratch))
    with text.opened() as stream:
        end, last_byte = _end_of_data(stream, source)
        stream.seek(0)
        first_bytes = stream.read(min(_HEAD_BYTES, end))
        head = from_header_on(first_bytes, source, file)
        ends = [*record_ends(head.content, head.sep)]
        ends += [len(head.content)] if len(first_bytes) == end or not ends else []
        header = replace(head, content=head.content[: ends[0]])
        start = len(first_bytes) - (len(head.content) - ends[0])
        blocks = []
        for length, lines in _stretches(stream, start, end, size, head.sep):
            blocks.append(CsvBlock(text, header, start, length, is_one_file))
            start, header = (
                start + length,
                replace(header, lines_left_out=header.lines_left_out + lines),
            )

    sampled = ends[: 2 * ROWS_THAT_SETTLE_THE_MARK][-1]
    origin = split_rows(replace(head, content=head.content[:sampled]), source)
    grid.refuse_units(origin, source, file.label, sentinels)
    assert origin.lines is not None
    blocks[-1] = replace(
        blocks[-1], may_end_in_totals=len(origin.lines) >= grid.FEWEST_ROWS_WITH_EXTRAS
    )
    layout = replace(origin.layout, ends_with_newline=last_byte in (b"\n", b"\r"))
    return blocks, _first_rows(replace(origin, layout=layout), ROWS_THAT_SETTLE_THE_MARK)


def _end_of_data(stream: BinaryIO, source: Source) -> tuple[int, bytes]:
    """Where the footer begins, and the byte before it."""
    stream.seek(0, os.SEEK_END)
    tail_start = max(stream.tell() - _CHUNK_BYTES, 0)
    stream.seek(tail_start)
    tail = without_footer(stream.read(), source)
    return tail_start + len(tail), tail[-1:]


def _stretches(
    stream: BinaryIO, start: int, end: int, size: int, sep: str
) -> Iterator[tuple[int, int]]:
    """The bytes and the lines in each run of whole records. The last has at least one with data."""
    stream.seek(start)
    content = b""
    while True:
        more = stream.read(min(size, end - start - len(content)))
        content += more
        if not more or start + len(content) == end:
            yield len(content), 0
            return
        if b'"' in content:
            cut = int(record_ends(content, sep)[-1:].sum())
        else:  # A last \r may be half of a line break.
            cut = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
        if not cut and len(content) > max(size, limits.CELL_BYTES) * 16:
            cut = len(content)  # No record is this long, and reading it will say what is wrong.
        if cut and _holds_data(content[cut:], stream, end):
            returns = content.count(b"\r", 0, cut) if b"\r" in content else 0
            returns -= returns and content.count(b"\r\n", 0, cut)
            yield cut, content.count(b"\n", 0, cut) + returns
            start, content = start + cut, content[cut:]


def _holds_data(rest: bytes, stream: BinaryIO, end: int) -> bool:
    """Whether more than empty rows follow, so that a row of totals is in the last block."""
    position = stream.tell()
    if position + _CHUNK_BYTES < end:
        return True
    following = rest + stream.read(end - position)
    stream.seek(position)
    return bool(following.strip(b"\r\n\t ,;|"))


def _unpacked(source: Source, file: File, scratch: Scratch) -> str:
    name, line = new_name(), 1
    decoder = codecs.getincrementaldecoder(source.encoding)()
    with opened(source, file) as stream, scratch.writing(name) as sink, unzipping(file):
        plain = gzip.GzipFile(fileobj=stream) if file.is_zipped else stream
        for chunk in chain(iter(partial(plain.read, _CHUNK_BYTES), b""), [b""]):
            try:
                sink.write(decoder.decode(chunk, final=not chunk).encode())
            except UnicodeDecodeError as error:
                line += error.object.count(b"\n", 0, error.start)
                raise not_in_encoding(file.label, source.encoding, line) from None
            line += chunk.count(b"\n")
    return name
