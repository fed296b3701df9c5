"""Splitting a delimited file into cells, without yet deciding what any of them means."""

import codecs
import csv
import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright.errors import DataError
from gapwright.io.locations import Source
from gapwright.io.quoting import find_quotes
from gapwright.io.tables import refuse_duplicate_names
from gapwright.phrases import counted
from gapwright.table import Origin, Rows
from gapwright.table.column import as_mask
from gapwright.table.origin import Layout, Spelling

_LINE_BREAK = re.compile(rb"\r\n|\n|\r")
_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 8 << 20


def split_csv(content: bytes, source: Source) -> Origin:
    """Find every cell's spelling and every row's line."""
    if source.encoding != "utf-8":
        content = _decoded(content, source).encode()
    has_mark = content.startswith(codecs.BOM_UTF8)
    content, header_line = _from_header_on(content.removeprefix(codecs.BOM_UTF8), source)
    sep = source.sep or _likeliest_sep(content, source)
    cells = _split(content, sep, header_line, source)
    lines, quoted = find_quotes(content, cells, header_line)

    blank = _blank_rows(cells)
    rows = np.delete(np.arange(len(lines)), [0, *blank]) if len(blank) else slice(1, None)
    spellings = [
        Spelling(
            heading=column[0].as_py() or "",
            heading_is_quoted=quotes is not None and bool(quotes[0]),
            cells=column[rows] if isinstance(rows, slice) else column.take(rows),
            quoted=None if quotes is None else quotes[rows],
        )
        for column, quotes in zip(cells, quoted, strict=True)
    ]
    # A separator at the end of every line makes a column with neither name nor cells.
    spellings = [
        each for each in spellings if each.heading or each.cells.null_count < len(each.cells)
    ]
    names = tuple(spelling.heading.strip() for spelling in spellings)
    refuse_duplicate_names(names)
    first_break = _LINE_BREAK.search(content)
    layout = Layout(
        sep=sep,
        decimal=source.decimal,
        newline=first_break[0].decode() if first_break else "\n",
        ends_with_newline=content.endswith((b"\n", b"\r")),
        byte_order_mark=has_mark,
    )
    return Origin(names, lines[rows], len(blank), layout, dict(zip(names, spellings, strict=True)))


def _decoded(content: bytes, source: Source, first_line: int = 1) -> str:
    try:
        return content.decode(source.encoding)
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise DataError(
            f"{source.path} is not {source.encoding} text at line {line}. Name its encoding, as in "
            "`source: {path: ..., encoding: cp1252}`."
        ) from None


def _from_header_on(content: bytes, source: Source) -> tuple[bytes, int]:
    """Cut off the lines above `header`, and any empty ones after those."""
    start, line = 0, 1
    for line_break in _LINE_BREAK.finditer(content):
        if line >= source.header and content[start : line_break.start()].strip(b" \t,;|"):
            break
        start, line = line_break.end(), line + 1
    if line < source.header or start == len(content):
        raise DataError(f"{source.path} is empty: it has no header. Check the export that made it.")
    return content[start:], line


def _records(content: bytes, sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of lines above it. Slow, so only for headers and messages."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="replace", newline="")
    reader = csv.reader(text, delimiter=sep)
    above = 0
    try:
        for record in reader:
            yield above, record
            above = reader.line_num
    except csv.Error:
        yield above, []


def _likeliest_sep(content: bytes, source: Source) -> str:
    """The extension's separator if it splits the header, else the one that splits it most."""
    widths = {sep: len(next(_records(content, sep))[1]) for sep in source.usual_sep + _SEPARATORS}
    return source.usual_sep if widths[source.usual_sep] > 1 else max(widths, key=widths.__getitem__)


def _split(content: bytes, sep: str, header_line: int, source: Source) -> list[pa.ChunkedArray]:
    """The columns, header included."""
    width = max(len(next(_records(content, sep))[1]), 1)
    labels = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=labels, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=sep, newlines_in_values=b'"' in content, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if source.encoding == "utf-8":
            _decoded(content, source, header_line)
        raise _misshapen(content, sep, width, header_line, source, error) from None
    return list(table.columns)


def _misshapen(
    content: bytes, sep: str, width: int, header_line: int, source: Source, error: Exception
) -> DataError:
    for above, record in _records(content, sep):
        if record and len(record) != width:
            return DataError(
                f"Line {header_line + above} of {source.path} has {counted(len(record), 'cell')}, "
                f"but the header on line {header_line} has {width}. Complete the row, or quote any "
                "cell that holds the separator. If the header is further down, or the separator is "
                'another, say so: `source: {path: ..., header: 3, sep: ";"}`.'
            )
    return DataError(
        f"{source.path} cannot be read as delimited text. Look for a quote that is never closed.",
        str(error),
    )


def _blank_rows(cells: list[pa.ChunkedArray]) -> Rows:
    """Rows with nothing in them. In a file of one column such a row is a gap, and stays."""
    if len(cells) == 1:
        return np.empty(0, dtype=np.intp)
    rows = None
    for column in cells:
        candidates = column if rows is None else column.take(rows)
        blank = np.flatnonzero(as_mask(pc.utf8_is_space(candidates).fill_null(True)))
        rows = blank if rows is None else rows[blank]
        if not len(rows):
            break
    assert rows is not None
    return rows[rows > 0]
