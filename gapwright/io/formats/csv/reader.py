"""Splitting a delimited file into cells, without yet deciding what any of them means."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright._utils import limits
from gapwright._utils.memory import csv_memory_pool
from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.formats.csv import quoting, short_rows
from gapwright.io.formats.csv.head import (
    HEAD_BYTES,
    Delimited,
    first_line_break,
    from_header_on,
    records_of,
    without_footer,
)
from gapwright.io.formats.csv.quoting import SEPARATORS
from gapwright.io.formats.grid import Grid, grid_of
from gapwright.io.formats.header import RECORDS_SAMPLED
from gapwright.io.locations import Source
from gapwright.io.storage import File
from gapwright.io.storage.decoding import (
    encoding_of,
    gathered,
    not_in_encoding,
    oversized_cell_error,
    text_chunks,
)
from gapwright.table import Rows
from gapwright.table.writer_hints import Layout


def split_csv(content: bytes, source: Source, file: File) -> Grid:
    """Decode a file, bring its quotes to the standard's form, and split it into cells."""
    seps = source.sep or SEPARATORS
    if file.is_gzipped or encoding_of(content[:4], source.encoding) != "utf-8":
        chunks = text_chunks(io.BytesIO(content), file, source.encoding)
        content = gathered(quoting.whole_records(chunks, seps, file.label, source.escape), file)
    escape = "backslash" if escapes_by_backslash(content, source) else source.escape
    (content,) = with_standard_quotes([content], escape, source, file)
    return split_rows(from_header_on(without_footer(content, source), source, file), source)


def with_standard_quotes(
    records: Iterable[bytes], escape: str | None, source: Source, file: File
) -> Iterator[bytes]:
    """Rewrite runs of whole records so that their quotes are doubled, as in RFC 4180."""
    sep = source.sep
    for each in records:
        if escape == "none":
            sep = sep or from_header_on(each.replace(b'"', b"'"), source, file).sep
            yield quoting.with_literal_quotes(each, sep)
        elif escape == "backslash":
            yield quoting.with_doubled_quotes(each, sep or SEPARATORS)
        else:
            yield each


def escapes_by_backslash(content: bytes, source: Source, is_whole: bool = True) -> bool:
    """Whether backslashes escape the quotes: as stated, or else as the content shows."""
    if source.escape:
        return source.escape == "backslash"
    content = content.removeprefix(codecs.BOM_UTF8)
    return quoting.uses_backslashes(content, source.sep or SEPARATORS, is_whole)


def split_rows(text: Delimited, source: Source) -> Grid:
    """Split text into cells, with each row's line. Stops at a row that is damaged."""
    label, first_line = text.label, text.header_line + text.lines_left_out
    # Tidying takes a slow pass over the file, so it waits until there is a sign of the need.
    head = text.content[:HEAD_BYTES]
    has_spaced_quotes = quoting.has_spaced_quotes(text.content, text.sep)
    if has_spaced_quotes or _tidied(replace(text, content=head)).content != head:
        text = _tidied(text)
    widths = None
    try:
        cells = _split(text)
    except pa.ArrowInvalid:
        text, widths = _padded(text, source)
        try:
            cells = _split(text)
        except pa.ArrowInvalid as error:
            raise _explain_split_error(text, error) from None

    lines, quoted = quoting.find_quotes(text.content, cells, first_line)
    if has_spaced_quotes and len(quoting.record_ends(text.content, text.sep)) + 1 < len(lines):
        raise _unreadable(text)
    if source.escape is None:
        quoting.refuse_swallowed_rows(cells, lines, text.sep)
    lines[0] = text.header_line
    for position, column in enumerate(cells, start=1):
        longest = column.nbytes > limits.CELL_BYTES and pc.max(pc.binary_length(column)).as_py()
        if (longest or 0) > limits.CELL_BYTES:
            raise oversized_cell_error(f"Column {position} of {label}")
    comments = [] if widths is None else _check_short_rows(text, cells, lines, widths, source)
    layout = Layout(
        sep=text.sep,
        newline=first_line_break(text.content),
        ends_with_newline=text.content.endswith((b"\n", b"\r")),
        byte_order_mark=text.has_byte_order_mark,
    )
    grid, _ = grid_of(cells, quoted, lines, source, label, comments)
    return replace(grid, layout=layout, has_certain_names=text.has_certain_names)


def _padded(text: Delimited, source: Source) -> tuple[Delimited, Rows]:
    """Tidy the text, and make short rows whole. Also gives how many cells each record had."""
    try:
        text.content.decode()
    except UnicodeDecodeError as error:
        line = text.header_line + text.lines_left_out + text.content.count(b"\n", 0, error.start)
        raise not_in_encoding(text.label, "utf-8", line) from None
    text = _tidied(text)
    most = max(limits.SPARSE_CELLS, len(text.content)) * (source.short_rows is not False)
    content, widths = short_rows.padded(text.content, text.sep, _width(text), most)
    return replace(text, content=content), widths


def _check_short_rows(
    text: Delimited, cells: list[pa.ChunkedArray], lines: Rows, widths: Rows, source: Source
) -> list[int]:
    """Stop at a short row that may be damaged, or no data. Returns the lines of comments."""
    if len(widths) != len(lines):
        raise _unreadable(text)
    short = np.flatnonzero((widths < len(cells)) & ~np.isin(lines, source.skipped_lines))
    comments = (
        short[:0] if text.has_rows_with_hash else short_rows.comment_rows(cells, short, widths)
    )
    short = np.setdiff1d(short, comments)
    if source.short_rows is None:
        if (row := short_rows.first_misfit(cells, short, text.cell_types)) is not None:
            raise short_rows.unlike_its_columns(lines[row], widths[row], text.label)
        last = len(lines) - 1
        while last and all(not column[last].is_valid for column in cells):
            last -= 1
        if text.is_end_of_file and source.footer is None and last in short:
            is_remark = widths[last] == 1 and " " in cells[0][last].as_py().strip()
            is_cut = not (text.leaves_out_cells or text.content.endswith((b"\n", b"\r")))
            if is_remark or is_cut:
                raise short_rows.may_be_cut_off(lines[last], text.label)
    return list(lines[comments])


def _tidied(text: Delimited) -> Delimited:
    """Without lines of nothing but spaces, and without spaces outside a cell's quotes."""
    edge = rb"[" + re.escape(text.sep.encode()) + rb"\r\n]"
    start, end = rb"(?:^|(?<=" + edge + rb"))", rb"(?=" + edge + rb"|\Z)"
    quoted_cell = start + rb' *("(?:[^"]++|"")*+") *' + end
    spaces_alone = rb"(?<=[\r\n]) +(?=[\r\n]|\Z)"
    return replace(text, content=re.sub(quoted_cell + b"|" + spaces_alone, rb"\1", text.content))


def _width(text: Delimited) -> int:
    for _, record in records_of(text.content, text.sep):
        return len(record)
    raise _unreadable(text)


def _split(text: Delimited) -> list[pa.ChunkedArray]:
    """The columns, header included."""
    width = _width(text)
    # Even an empty line takes a cell in every column.
    if width > 100 and limits.is_too_sparse(width * text.content.count(b"\n"), len(text.content)):
        raise DataError(
            f"{text.label} is nearly all empty: its lines are far shorter than its header. Check "
            "the export that made it."
        )
    return split_cells(text.content, text.sep, width, pa.string(), limits.ROW_BYTES)


def split_cells(
    content: bytes, sep: str, width: int, text_type: pa.DataType, block_size: int
) -> list[pa.ChunkedArray]:
    """Split records by the standard's rules alone. An empty cell is null."""
    labels = list(map(str, range(width)))
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(column_names=labels, block_size=block_size),
        arrow_csv.ParseOptions(
            delimiter=sep, newlines_in_values=b'"' in content, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(labels, text_type),
            null_values=[""],
            strings_can_be_null=True,
        ),
        csv_memory_pool(width),
    )
    return list(table.columns)


def _explain_split_error(text: Delimited, error: Exception) -> DataError:
    """The error for text that Arrow could not split, with the cause found in the text itself."""
    width = _width(text)
    for above, record in records_of(text.content, text.sep):
        if above == 1 and len(record) == width + 1 and not _has_row_as_wide_as_header(text):
            return DataError(
                f"The rows of {text.label} have one cell more than its header, as where R writes "
                "row names. Add `header: false`, `names: [...]` with a name for each cell, and "
                f"`skip: [{text.header_line}]` to source."
            )
        if record and len(record) != width:
            return DataError(
                f"Line {text.header_line + text.lines_left_out + above} of {text.label} has "
                f"{counted(len(record), 'cell')}, but the header has {width}. Correct the row, or "
                "quote any cell that holds the separator. If the header, the separator or a "
                'footer is at fault, say so: `source: {path: ..., header: 3, sep: ";", footer: 1}`.'
            )
    ends = quoting.record_ends(text.content, text.sep)
    is_long = np.diff(ends, prepend=0, append=len(text.content)).max() > limits.ROW_BYTES
    return oversized_cell_error(text.label) if is_long else _unreadable(text, str(error))


def _has_row_as_wide_as_header(text: Delimited) -> bool:
    names, *rows = (each for _, each in islice(records_of(text.content, text.sep), RECORDS_SAMPLED))
    return len(rows) < 2 or len(names) in map(len, rows)


def _unreadable(text: Delimited, detail: str = "") -> DataError:
    return DataError(f"{text.label} cannot be read as delimited text. Check its quotes.", detail)
