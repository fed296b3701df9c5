"""Writing a delimited file in which observed cells are spelled as they were read."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import core_count, map_in_threads
from gapwright._utils.phrases import listed
from gapwright.errors import ConfigError
from gapwright.io.formats.csv.cell_format import CellFormat
from gapwright.io.formats.csv.quoting import SEPARATORS
from gapwright.io.inference.dates import write_dates
from gapwright.io.inference.markers import MARKERS, is_among
from gapwright.io.inference.notation import with_point, write_amount
from gapwright.io.locations import Output, suffix_of
from gapwright.io.restoring import original_text
from gapwright.io.unwritable import refuse_far_dates
from gapwright.table import Column, Field, Kind, Mask, Schema, Table
from gapwright.table.column import NUMERIC, TEMPORAL, as_mask, kind_of, text_bytes
from gapwright.table.formatting import as_text, joined, with_decimal_point
from gapwright.table.writer_hints import NumberFormat, Spelling, WriterHints

_CELLS_PER_BATCH = 1_000_000
_PLAIN_KINDS = {*NUMERIC, *TEMPORAL, Kind.BOOLEAN}

Utf8 = bytes | memoryview


@dataclass(frozen=True)
class Dialect:
    """An output's separator and decimal mark."""

    sep: str = ","
    decimal: str = "."

    @classmethod
    def of(cls, output: Output) -> "Dialect":
        sep = output.sep or ("\t" if suffix_of(output.resolved) == ".tsv" else ",")
        return cls(sep, output.decimal or ".")


def spelled_cells(column: Column, table: Table) -> pa.Array | None:
    """The column's cells as the source spelled them, if those were kept.

    Only this config knows its sentinels, so one that is left unfilled is empty.
    """
    if (spelling := table.hints.spellings.get(column.name)) is None:
        return None
    rows = table.row_ids - table.hints.first_row
    first = rows.min(initial=len(spelling.cells))
    text = spelling.cells[first : rows.max(initial=0) + 1].cast(pa.large_string()).combine_chunks()
    text = text.take(rows - first) if np.any(np.diff(rows) != 1) else text
    if column.sentinels and column.values.null_count:
        return pc.if_else(column.nulls & ~as_mask(is_among(text, MARKERS)), None, text)
    return text


def is_translated(column: Field, hints: WriterHints, dialect: Dialect) -> bool:
    """Whether the column's numbers were read with another decimal mark than the output's."""
    mark = hints.number_formats.get(column.name, NumberFormat()).mark
    return mark != dialect.decimal and kind_of(column.arrow_type) in NUMERIC


def translation_notes(table: Schema[Field], output: Output) -> list[str]:
    """A note of the columns whose numbers were respelled with another decimal mark, if any."""
    dialect = Dialect.of(output)
    names = [
        f"'{column.name}'"
        for column in table
        if column.name in table.hints.spellings
        and is_translated(column, table.hints, dialect)
        and (column.name in table.hints.number_formats or column.kind is Kind.FLOAT)
    ]
    other = "," if dialect.decimal == "." else "."
    note = (
        f"The numbers of {listed(names)} were respelled with the output's decimal mark, "
        f'"{dialect.decimal}", and no thousands separators. To keep their spelling, give output '
        f'`decimal: "{other}"`.'
    )
    return [note] * bool(names)


def write_csv(
    table: Table,
    sink: BinaryIO,
    output: Output,
    rows: Iterable[Utf8] | None = None,
    has_gaps: bool = False,
) -> None:
    """Write the table; or its header above `rows`, which are `csv_rows` and may have gaps."""
    layout, dialect, encoding = table.hints.layout, Dialect.of(output), output.encoding
    if layout.byte_order_mark and encoding == "utf-8":
        sink.write(codecs.BOM_UTF8)
    encoder = codecs.getincrementalencoder(encoding)()
    header = dialect.sep.join(_ColumnWriter(column, table, dialect).heading() for column in table)
    may_end_in_a_gap = len(table.columns) == 1 and (has_gaps or any(table.gap_counts().values()))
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
    table: Table, dialect: Dialect, formats: Mapping[str, CellFormat] | None = None
) -> Iterator[Utf8]:
    """The rows as text, with each line break before its line so that the last is optional.

    `formats` are those of the whole columns, where the table is one partition.
    """
    layout, sep = table.hints.layout, dialect.sep
    writers = [
        _ColumnWriter(each, table, dialect, (formats or {}).get(each.name)) for each in table
    ]
    for column in table:
        refuse_far_dates(column, table)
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
    """Spells one column: observed cells as they were read, and the others like them."""

    column: Column
    table: Table
    dialect: Dialect
    format_of_whole: CellFormat | None = None
    """Where `table` is only a batch."""

    @property
    def _spelling(self) -> Spelling | None:
        return self.table.hints.spellings.get(self.column.name)

    def heading(self) -> str:
        spelling = self._spelling
        text = pa.array([spelling.heading if spelling else self.column.name], pa.large_string())
        was_quoted = spelling is not None and spelling.heading_is_quoted
        is_alone_and_empty = len(self.table.columns) == 1 and not str(text[0])
        needs_quotes = is_alone_and_empty or str(text[0]).startswith(codecs.BOM_UTF8.decode())
        return str(_quoted(text, was_quoted | needs_quotes | self._is_special(text))[0])

    def cells(self, batch: slice) -> pa.Array:
        table, column = self.table, self.column.take(batch)
        part = Table({column.name: column}, table.row_ids[batch], table.origin)
        text, quoted = (
            self._as_read(column, part) if self._spelling else self._from_values(column, part)
        )
        # Most readers would skip an empty line, unless the source had it too.
        was_alone = self._spelling and len(table.header.names) == 1 and table.hints.layout.sep
        if len(table.columns) == 1 and not was_alone:
            quoted |= as_mask(text.is_null())
        elif len(table.columns) == 1:
            quoted |= column.changed & column.nulls
        return _quoted(text, quoted)

    def _from_values(self, column: Column, part: Table) -> tuple[pa.Array, Mask]:
        text = self._spelled(column.values)
        if (originals := original_text(column, part)) is None:
            return text, self._needs_quotes(text)
        text = pc.coalesce(originals, text)
        return text, self._needs_quotes(text) | self._is_special(originals)

    def _as_read(self, column: Column, part: Table) -> tuple[pa.Array, Mask]:
        hints, values, spelling = part.hints, column.values, self._spelling
        assert spelling is not None
        text, rows = spelled_cells(column, part), part.row_ids - hints.first_row
        quoted = np.zeros(len(rows), bool) if spelling.quoted is None else spelling.quoted[rows]
        if has_new_mark := is_translated(column, hints, self.dialect):
            plain = with_point(text, self._number_format.mark)
            text = pc.if_else(
                column.nulls, text, pc.replace_substring(plain, ".", self.dialect.decimal)
            )
        if has_new_mark or hints.layout.sep != self.dialect.sep:
            quoted |= self._is_special(text)
        if (changed := column.changed).any():
            distinct = values.take(np.flatnonzero(changed)).dictionary_encode()
            written = self._spelled(distinct.dictionary)
            text = pc.replace_with_mask(text, changed, written.take(distinct.indices))
            needs_quotes = self._cell_format.is_always_quoted | self._needs_quotes(written)
            quoted[changed] = as_mask(pa.array(needs_quotes).take(distinct.indices))
        return text, quoted

    @property
    def _number_format(self) -> NumberFormat:
        return self.table.hints.number_formats.get(self.column.name, NumberFormat())

    def _spelled(self, values: pa.Array) -> pa.Array:
        """Spell values that have no spelling yet, as the column's other cells are."""
        if self._spelling and (date_format := self.table.hints.date_formats.get(self.column.name)):
            return write_dates(values, date_format)
        text, cell_format = as_text(values), self._cell_format
        if self._spelling and (self._number_format.prefix or self._number_format.suffix):
            style = replace(self._number_format, mark=self.dialect.decimal)
            return pa.array([write_amount(each, style) for each in text.to_pylist()], text.type)
        if pa.types.is_boolean(values.type):
            return pc.coalesce(
                cell_format.spelled.take(pc.index_in(values, cell_format.values)), text
            )
        if pa.types.is_timestamp(values.type) and cell_format.shows("T"):
            return pc.replace_substring(text, " ", "T")
        if pa.types.is_floating(values.type) and self._marks_whole_floats:
            text = with_decimal_point(text)
        if kind_of(values.type) is Kind.FLOAT and self.dialect.decimal != ".":
            return pc.replace_substring(text, ".", self.dialect.decimal)
        return text

    @cached_property
    def _cell_format(self) -> CellFormat:
        return self.format_of_whole or CellFormat.of(self.column, self.table)

    @cached_property
    def _marks_whole_floats(self) -> bool:
        """Whether to write `28.0`, which reads back as a float. Not if the source writes `28`."""
        return not self._cell_format.shows(r"^-?\d+$")

    def _needs_quotes(self, text: pa.Array) -> Mask:
        sep, is_plain = self.dialect.sep, kind_of(self.column.arrow_type) in _PLAIN_KINDS
        is_safe_sep = sep in SEPARATORS and sep != self.dialect.decimal
        if is_plain and is_safe_sep and not self.table.hints.date_formats:
            return np.zeros(len(text), dtype=bool)
        is_padded = as_mask(pc.not_equal(text, pc.utf8_trim_whitespace(text)))
        return is_padded | as_mask(pc.equal(text, "")) | self._is_special(text)

    def _is_special(self, text: pa.Array) -> Mask:
        return as_mask(pc.match_substring_regex(text, rf'["\r\n\x{ord(self.dialect.sep):02x}]'))


def _quoted(text: pa.Array, where: Mask) -> pa.Array:
    if not where.any():
        return text
    return pc.if_else(where, joined(['"', pc.replace_substring(text, '"', '""'), '"'], ""), text)
