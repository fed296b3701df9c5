"""Splitting a delimited file into cells, without yet deciding what any of them means."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright import limits
from gapwright.errors import DataError
from gapwright.io import grid
from gapwright.io.locations import Source, suffix_of
from gapwright.io.quoting import find_quotes
from gapwright.io.storage import File
from gapwright.phrases import counted
from gapwright.table import Origin
from gapwright.table.origin import Layout

_LINE_BREAK = re.compile(rb"\r\n|\n|\r")
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n])"?[,;\t|]*(?=[\r\n])')
_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 2 * limits.CELL_BYTES


@dataclass(frozen=True)
class Delimited:
    """A file from its header on."""

    content: bytes
    sep: str
    header_line: int
    label: str
    has_byte_order_mark: bool
    lines_left_out: int = 0
    """Between the header and the rest, where this is one block of a file."""


def split_csv(content: bytes, source: Source, file: File) -> Origin:
    """Find every cell's spelling and every row's line."""
    if source.encoding != "utf-8":
        content = _decoded(content, source.encoding, file.label).encode()
    return split_rows(from_header_on(without_footer(content, source), source, file), source)


def split_rows(text: Delimited, source: Source) -> Origin:
    label, first_line = text.label, text.header_line + text.lines_left_out
    # Tidying takes a slow pass over the file, so it waits until there is a sign of the need.
    if (
        _tidied(replace(text, content=text.content[:_HEAD_BYTES])).content
        != text.content[:_HEAD_BYTES]
    ):
        text = _tidied(text)
    try:
        cells = _split(text)
    except pa.ArrowInvalid:
        _decoded(text.content, "utf-8", label, first_line)
        text = _tidied(text)
        try:
            cells = _split(text)
        except pa.ArrowInvalid as error:
            raise _misshapen(text, error) from None

    lines, quoted = find_quotes(text.content, cells, first_line)
    lines[0] = text.header_line
    for position, column in enumerate(cells, start=1):
        if (
            column.nbytes > limits.CELL_BYTES
            and (pc.max(pc.binary_length(column)).as_py() or 0) > limits.CELL_BYTES
        ):
            raise _overlong(f"Column {position} of {label}")
    first_break = _LINE_BREAK.search(text.content)
    layout = Layout(
        sep=text.sep,
        newline=first_break[0].decode() if first_break else "\n",
        ends_with_newline=text.content.endswith((b"\n", b"\r")),
        byte_order_mark=text.has_byte_order_mark,
    )
    return replace(grid.origin_of(cells, quoted, lines, source, label), layout=layout)


def _decoded(content: bytes, encoding: str, label: str, first_line: int = 1) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise not_in_encoding(label, encoding, line) from None


def not_in_encoding(label: str, encoding: str, line: int) -> DataError:
    return DataError(
        f"{label} is not {encoding} text at line {line}. Name its encoding, as in "
        "`source: {path: ..., encoding: cp1252}`."
    )


def _records(content: bytes, sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of lines above it. Slow, so only for headers and messages."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="replace", newline="")
    # A line that no sane file has is cut short, and then found to be too wide or too long.
    reader = csv.reader(
        iter(lambda: text.readline(_BLOCK_BYTES), ""), delimiter=sep, skipinitialspace=sep != " "
    )
    above = 0
    try:
        for record in reader:
            grid.refuse_too_many_columns(len(record))
            yield above, record
            above = reader.line_num
    except csv.Error:  # A cell is longer than this module reads, though not too long for Arrow.
        return


def _head(content: bytes, sep: str) -> tuple[list[int], list[list[str]]]:
    found = list(islice(_records(content, sep), grid.RECORDS_SAMPLED))
    return [above for above, _ in found], [record for _, record in found]


def _find_sep(content: bytes, file: File) -> str:
    usual = "\t" if suffix_of(file.path) == ".tsv" else ","
    records = _head(content, usual)[1]
    if records and len(records[0]) == grid.usual_width(records) > 1:
        return usual
    candidates = [sep for sep in _SEPARATORS if grid.usual_width(_head(content, sep)[1]) > 1]
    if len(candidates) < 2:
        return candidates[0] if candidates else usual

    from clevercsv import Detector

    sample = b"\n".join(content[:_HEAD_BYTES].splitlines()[: grid.RECORDS_SAMPLED])
    dialect = Detector().detect(sample.decode(errors="replace"), delimiters=candidates)
    if dialect is None or dialect.delimiter not in candidates:
        raise DataError(
            f"The cells of {file.label} could be separated by "
            f"{' or '.join(map(repr, candidates))}. "
            'Say which, as in `source: {path: ..., sep: ";"}`.'
        )
    return str(dialect.delimiter)


def without_footer(content: bytes, source: Source) -> bytes:
    for _ in range(source.footer or 0):
        content = content.rstrip(b"\r\n\t ,;|")
        content = content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
    return content


def from_header_on(content: bytes, source: Source, file: File) -> Delimited:
    has_mark = content.startswith(codecs.BOM_UTF8)
    content = content.removeprefix(codecs.BOM_UTF8)
    stated = _SEP_LINE.match(content)
    content = content[stated.end() :] if stated else content
    skipped = (source.header or 1) - 1
    content = _without_lines(content, skipped)
    sep = source.sep or (stated[1].decode(errors="replace") if stated else _find_sep(content, file))
    above, records = _head(content, sep)
    header = 0 if source.header else grid.find_header(records)
    if not records or not any(cell.strip() for cell in records[header]):
        if len(content) > _HEAD_BYTES and not records:
            raise _overlong(f"The header of {file.label}")
        raise DataError(f"{file.label} is empty: it has no header. Check the export that made it.")
    content = _with_matching_header(_without_lines(content, above[header]), sep, records[header:])
    return Delimited(content, sep, 1 + skipped + above[header], file.label, has_mark)


def _without_lines(content: bytes, count: int) -> bytes:
    last = next(islice(_LINE_BREAK.finditer(content), count - 1, None), None) if count else None
    return content[last.end() :] if last else b"" if count else content


def _with_matching_header(content: bytes, sep: str, records: list[list[str]]) -> bytes:
    """Even out a separator that ends only the header, or only the rows."""
    names, rows = records[0], [record for record in records[1:] if record]
    extra, end = grid.usual_width(rows) - len(names), _LINE_BREAK.search(content)
    if not (rows and end and extra):
        return content
    header, rest = content[: end.start()], content[end.start() :]
    if extra > 0 and not any(any(row[len(names) :]) for row in rows):
        return header + sep.encode() * extra + rest
    if extra < 0 and header.endswith(sep.encode() * -extra):
        return header[:extra] + rest
    return content


def _tidied(text: Delimited) -> Delimited:
    """Without lines of nothing but spaces, and without spaces outside a cell's quotes."""
    edge = rb"[" + re.escape(text.sep.encode()) + rb"\r\n]"
    start, end = rb"(?:^|(?<=" + edge + rb"))", rb"(?=" + edge + rb"|\Z)"
    quoted_cell = start + rb' *("(?:[^"]++|"")*+") *' + end
    spaces_alone = rb"(?<=[\r\n]) +(?=[\r\n]|\Z)"
    return replace(text, content=re.sub(quoted_cell + b"|" + spaces_alone, rb"\1", text.content))


def _split(text: Delimited) -> list[pa.ChunkedArray]:
    """The columns, header included."""
    labels = [str(position) for position in range(len(next(_records(text.content, text.sep))[1]))]
    table = arrow_csv.read_csv(
        pa.BufferReader(text.content),
        arrow_csv.ReadOptions(column_names=labels, block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(
            delimiter=text.sep, newlines_in_values=b'"' in text.content, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return list(table.columns)


def _misshapen(text: Delimited, error: Exception) -> DataError:
    records = _records(text.content, text.sep)
    width = len(next(records)[1])
    for above, record in records:
        if record and len(record) != width:
            return DataError(
                f"Line {text.header_line + text.lines_left_out + above} of {text.label} has "
                f"{counted(len(record), 'cell')}, but the header on line {text.header_line} has "
                f"{width}. Complete the row, or quote any cell that holds the separator. If the "
                "header, the separator or a footer is at "
                'fault, say so: `source: {path: ..., header: 3, sep: ";", footer: 1}`.'
            )
    if "straddl" in str(error):
        return _overlong(text.label)
    return DataError(
        f"{text.label} cannot be read as delimited text. Check its quotes.", str(error)
    )


def _overlong(what: str) -> DataError:
    return DataError(
        f"{what} has a cell over the limit of {limits.megabytes(limits.CELL_BYTES)}. Look for a "
        "quote that is never closed, or shorten the cell."
    )
