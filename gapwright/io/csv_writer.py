"""Writing a delimited file in which observed cells are spelled as they were read."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import ConfigError
from gapwright.io.notation import to_plain_numbers, write_dates
from gapwright.parallel import core_count, map_in_threads
from gapwright.table import Column, Kind, Mask, Table
from gapwright.table.column import NUMERIC, as_mask, is_text, kind_of, text_bytes
from gapwright.table.origin import Spelling
from gapwright.table.parsing import as_text, joined

_CELLS_PER_BATCH = 1_000_000


def write_csv(
    table: Table,
    sink: BinaryIO,
    sep: str = ",",
    decimal: str = ".",
    encoding: str = "utf-8",
    for_database: bool = False,
) -> None:
    layout = table.origin.layout
    if layout.byte_order_mark and encoding == "utf-8":
        sink.write(codecs.BOM_UTF8)
    encoder = codecs.getincrementalencoder(encoding)()
    writers = [_ColumnWriter(column, table, sep, decimal, for_database) for column in table]
    for lines in _batches_of_lines(table, writers, sep):
        try:
            sink.write(lines if encoding == "utf-8" else encoder.encode(str(lines, "utf-8")))
        except UnicodeEncodeError as error:
            raise ConfigError(
                f"The table holds a character that {encoding} cannot write. "
                "Remove the output's encoding to write UTF-8.",
                f"The character is '{error.object[error.start]}'.",
            ) from None


def _batches_of_lines(
    table: Table, writers: list["_ColumnWriter"], sep: str
) -> Iterator[memoryview]:
    """UTF-8 text in which each line break comes before its line, so that the last is optional."""
    layout = table.origin.layout
    yield memoryview(sep.join(writer.heading() for writer in writers).encode())

    size = max(_CELLS_PER_BATCH // len(writers), 1000)

    def lines(start: int) -> memoryview:
        cells = [writer.cells(slice(start, start + size)) for writer in writers]
        cells[0] = joined([layout.newline, cells[0]], "")
        return text_bytes(joined(cells, sep))[1].data

    starts = range(0, len(table), size)
    for first in range(0, len(starts), core_count()):
        yield from map_in_threads(lines, starts[first : first + core_count()], len(table))
    if layout.ends_with_newline or (len(writers) == 1 and table.gap_counts().popitem()[1]):
        yield memoryview(layout.newline.encode())


@dataclass(frozen=True)
class _ColumnWriter:
    column: Column
    table: Table
    sep: str
    decimal: str
    for_database: bool
    """COPY would take a bare `\\.` for the end of the data, so all text is quoted."""

    @property
    def _spelling(self) -> Spelling | None:
        return self.table.origin.spellings.get(self.column.name)

    @property
    def _is_fractional(self) -> bool:
        arrow_type = self.column.values.type
        return bool(pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type))

    def heading(self) -> str:
        spelling = self._spelling
        text = pa.array([spelling.heading if spelling else self.column.name], pa.large_string())
        was_quoted = spelling is not None and spelling.heading_is_quoted
        return str(_quoted(text, was_quoted | self._is_special(text))[0])

    def cells(self, batch: slice) -> pa.Array:
        values, spelling = self.column.values[batch], self._spelling
        if spelling is None:
            text = self._written(values)
            needs_quotes = self._needs_quotes(text)
            if len(self.table.columns) == 1:  # Most readers would skip an empty line.
                needs_quotes |= as_mask(text.is_null())
            return _quoted(text, needs_quotes)

        text, quoted = self._as_read(spelling, batch)
        if self.column.filled is not None and (filled := self.column.filled[batch]).any():
            distinct = values.take(np.flatnonzero(filled)).dictionary_encode()
            written = self._written(distinct.dictionary)
            text = pc.replace_with_mask(text, filled, written.take(distinct.indices))
            quoted[filled] = self._is_always_quoted | self._needs_quotes(written)[distinct.indices]
        return _quoted(text, quoted)

    def _as_read(self, spelling: Spelling, batch: slice) -> tuple[pa.Array, Mask]:
        layout, rows = self.table.origin.layout, self.table.source_rows[batch]
        first = rows.min()
        text = spelling.cells[first : rows.max() + 1].cast(pa.large_string()).combine_chunks()
        if np.any(np.diff(rows) != 1):
            text = text.take(rows - first)
        quoted = np.zeros(len(rows), bool) if spelling.quoted is None else spelling.quoted[rows]
        mark = self.table.origin.decimal_marks.get(self.column.name, ".")
        is_translated = mark != self.decimal and kind_of(self.column.values.type) in NUMERIC
        if is_translated:
            text = pc.replace_substring(to_plain_numbers(text, mark), ".", self.decimal)
        if is_translated or layout.sep != self.sep:
            quoted |= self._is_special(text)
        return text, quoted

    def _written(self, values: pa.Array) -> pa.Array:
        """Spell values that have no spelling yet, in the manner of the column's other cells."""
        if self._spelling and (date_format := self.table.origin.date_formats.get(self.column.name)):
            return write_dates(values, date_format)
        text, (known, spelled) = as_text(values), self._examples
        if pa.types.is_boolean(values.type):
            return pc.coalesce(spelled.take(pc.index_in(values, known)), text)
        if pa.types.is_timestamp(values.type) and pc.any(pc.match_substring(spelled, "T")).as_py():
            return pc.replace_substring(text, " ", "T")
        if pa.types.is_floating(values.type) and self._marks_whole_floats:
            is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(is_whole, joined([text, ".0"], ""), text)
        if self._is_fractional and self.decimal != ".":
            return pc.replace_substring(text, ".", self.decimal)
        return text

    @cached_property
    def _examples(self) -> tuple[pa.Array, pa.Array]:
        """Some observed values, and how the source spelled them."""
        if self._spelling is None or not self.column.observed.any():
            return self.column.values[:0], pa.array([], pa.large_string())
        rows = np.flatnonzero(self.column.observed)[:10_000]
        source_rows = self.table.source_rows[rows]
        spelled = self._spelling.cells[: source_rows.max() + 1].take(source_rows)
        return self.column.values.take(rows), spelled.cast(pa.large_string()).combine_chunks()

    @cached_property
    def _marks_whole_floats(self) -> bool:
        """Write `28.0`, so that the column reads back as floats, unless the source writes `28`."""
        if self.for_database:  # An integer column would refuse it.
            return False
        return not pc.any(pc.match_substring_regex(self._examples[1], r"^-?\d+$")).as_py()

    @cached_property
    def _is_always_quoted(self) -> bool:
        if self._spelling is None or self._spelling.quoted is None:
            return False
        return bool(self._spelling.quoted[self.table.source_rows[self.column.observed]].all())

    def _needs_quotes(self, text: pa.Array) -> Mask:
        is_plain = (
            kind_of(self.column.values.type) not in (Kind.CATEGORY, Kind.TEXT)
            and self.sep in ",;\t|"
        )
        if is_plain and self.sep != self.decimal and not self.table.origin.date_formats:
            return np.zeros(len(text), dtype=bool)
        if self.for_database and is_text(self.column.values.type):
            return as_mask(text.is_valid())
        is_padded = as_mask(pc.not_equal(text, pc.utf8_trim_whitespace(text)))
        return is_padded | self._is_special(text)

    def _is_special(self, text: pa.Array) -> Mask:
        return as_mask(pc.match_substring_regex(text, rf'["\r\n\x{ord(self.sep):02x}]'))


def _quoted(text: pa.Array, where: Mask) -> pa.Array:
    if not where.any():
        return text
    return pc.if_else(where, joined(['"', pc.replace_substring(text, '"', '""'), '"'], ""), text)
