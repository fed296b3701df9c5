"""Writing a delimited file in which observed cells are spelled as they were read."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import ConfigError
from gapwright.io.csv_manner import Manner
from gapwright.io.notation import to_plain_numbers, write_dates
from gapwright.parallel import core_count, map_in_threads
from gapwright.table import Column, Kind, Mask, Table
from gapwright.table.column import NUMERIC, as_mask, is_text, kind_of, text_bytes
from gapwright.table.origin import Spelling
from gapwright.table.parsing import as_text, joined

_CELLS_PER_BATCH = 1_000_000

Utf8 = bytes | memoryview


@dataclass(frozen=True)
class Dialect:
    sep: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    for_database: bool = False
    """COPY would take a bare `\\.` for the end of the data, so all text is quoted."""


def write_csv(
    table: Table, sink: BinaryIO, dialect: Dialect, rows: Iterable[Utf8] | None = None
) -> None:
    """`rows` are the table's `csv_rows`, if they have been written out already."""
    layout, encoding = table.origin.layout, dialect.encoding
    if layout.byte_order_mark and encoding == "utf-8":
        sink.write(codecs.BOM_UTF8)
    encoder = codecs.getincrementalencoder(encoding)()
    header = dialect.sep.join(_ColumnWriter(column, table, dialect).heading() for column in table)
    may_end_in_a_gap = len(table.columns) == 1 and any(table.gap_counts().values())
    ending = layout.newline if layout.ends_with_newline or may_end_in_a_gap else ""
    body = csv_rows(table, dialect) if rows is None else rows
    for lines in chain([header.encode()], body, [ending.encode()]):
        try:
            sink.write(lines if encoding == "utf-8" else encoder.encode(str(lines, "utf-8")))
        except UnicodeEncodeError as error:
            raise ConfigError(
                f"The table holds a character that {encoding} cannot write. "
                "Remove the output's encoding to write UTF-8.",
                f"The character is '{error.object[error.start]}'.",
            ) from None


def csv_rows(
    table: Table, dialect: Dialect, manners: Mapping[str, Manner] | None = None
) -> Iterator[Utf8]:
    """Text in which each line break comes before its line, so that the last is optional."""
    layout, sep = table.origin.layout, dialect.sep
    writers = [
        _ColumnWriter(each, table, dialect, (manners or {}).get(each.name)) for each in table
    ]
    size = max(_CELLS_PER_BATCH // len(writers), 1000)

    def lines(start: int) -> memoryview:
        cells = [writer.cells(slice(start, start + size)) for writer in writers]
        cells[0] = joined([layout.newline, cells[0]], "")
        return text_bytes(joined(cells, sep))[1].data

    starts = range(0, len(table), size)
    for first in range(0, len(starts), core_count()):
        yield from map_in_threads(lines, starts[first : first + core_count()], len(table))


@dataclass(frozen=True)
class _ColumnWriter:
    column: Column
    table: Table
    dialect: Dialect
    manner_of_whole: Manner | None = None
    """Where `table` is only a batch."""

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
            quoted[filled] = (
                self._manner.is_always_quoted | self._needs_quotes(written)[distinct.indices]
            )
        return _quoted(text, quoted)

    def _as_read(self, spelling: Spelling, batch: slice) -> tuple[pa.Array, Mask]:
        layout, rows = self.table.origin.layout, self.table.source_rows[batch]
        first = rows.min()
        text = spelling.cells[first : rows.max() + 1].cast(pa.large_string()).combine_chunks()
        if np.any(np.diff(rows) != 1):
            text = text.take(rows - first)
        quoted = np.zeros(len(rows), bool) if spelling.quoted is None else spelling.quoted[rows]
        mark = self.table.origin.decimal_marks.get(self.column.name, ".")
        is_translated = mark != self.dialect.decimal and kind_of(self.column.values.type) in NUMERIC
        if is_translated:
            text = pc.replace_substring(to_plain_numbers(text, mark), ".", self.dialect.decimal)
        if is_translated or layout.sep != self.dialect.sep:
            quoted |= self._is_special(text)
        return text, quoted

    def _written(self, values: pa.Array) -> pa.Array:
        """Spell values that have no spelling yet, in the manner of the column's other cells."""
        if self._spelling and (date_format := self.table.origin.date_formats.get(self.column.name)):
            return write_dates(values, date_format)
        text, manner = as_text(values), self._manner
        if pa.types.is_boolean(values.type):
            return pc.coalesce(manner.spelled.take(pc.index_in(values, manner.values)), text)
        if pa.types.is_timestamp(values.type) and manner.shows("T"):
            return pc.replace_substring(text, " ", "T")
        if pa.types.is_floating(values.type) and self._marks_whole_floats:
            is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(is_whole, joined([text, ".0"], ""), text)
        if self._is_fractional and self.dialect.decimal != ".":
            return pc.replace_substring(text, ".", self.dialect.decimal)
        return text

    @cached_property
    def _manner(self) -> Manner:
        return self.manner_of_whole or Manner.of(self.column, self.table)

    @cached_property
    def _marks_whole_floats(self) -> bool:
        """Write `28.0`, so that the column reads back as floats, unless the source writes `28`."""
        if self.dialect.for_database:  # An integer column would refuse it.
            return False
        return not self._manner.shows(r"^-?\d+$")

    def _needs_quotes(self, text: pa.Array) -> Mask:
        is_plain = (
            kind_of(self.column.values.type) not in (Kind.CATEGORY, Kind.TEXT)
            and self.dialect.sep in ",;\t|"
        )
        if (
            is_plain
            and self.dialect.sep != self.dialect.decimal
            and not self.table.origin.date_formats
        ):
            return np.zeros(len(text), dtype=bool)
        if self.dialect.for_database and is_text(self.column.values.type):
            return as_mask(text.is_valid())
        is_padded = as_mask(pc.not_equal(text, pc.utf8_trim_whitespace(text)))
        return is_padded | self._is_special(text)

    def _is_special(self, text: pa.Array) -> Mask:
        return as_mask(pc.match_substring_regex(text, rf'["\r\n\x{ord(self.dialect.sep):02x}]'))


def _quoted(text: pa.Array, where: Mask) -> pa.Array:
    if not where.any():
        return text
    return pc.if_else(where, joined(['"', pc.replace_substring(text, '"', '""'), '"'], ""), text)
