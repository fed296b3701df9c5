"""Splitting a delimited file into cells, without yet deciding what any of them means."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright import limits
from gapwright.errors import DataError
from gapwright.io import grid, header, quoting, short_rows
from gapwright.io.files import File
from gapwright.io.locations import Source, suffix_of
from gapwright.io.quoting import SEPARATORS
from gapwright.io.unpacking import encoding_of, gathered, not_in_encoding, overlong, text_chunks
from gapwright.memory import pool_for_splitting
from gapwright.phrases import counted
from gapwright.table import Origin, Rows
from gapwright.table.origin import Layout

_LINE_BREAK = re.compile(rb"\r\n|\n|\r")
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n\0\x80-\xff])"?[,;\t|]*(?=[\r\n])')
_COMMENTS = re.compile(rb"(?:[\r\n]*+#[^\r\n]*+(?:\r\n|\n|\r))++")
_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Delimited:
    """A file from its header on."""

    content: bytes
    sep: str
    header_line: int
    label: str
    has_byte_order_mark: bool
    sorts: list[header.Sort | None]
    """What each column's first cells look like."""
    has_certain_names: bool
    leaves_out_cells: bool
    """Whether some of the first rows are short, so that a short last one is no sign of a cut."""
    lines_left_out: int = 0
    """Between the header and the rest, where this is one block of a file."""
    is_end_of_file: bool = True


def split_csv(content: bytes, source: Source, file: File) -> Origin:
    """Find every cell's spelling and every row's line."""
    seps = source.sep or SEPARATORS
    if file.is_zipped or encoding_of(content[:4], source.encoding) != "utf-8":
        chunks = text_chunks(io.BytesIO(content), file, source.encoding)
        content = gathered(quoting.whole_records(chunks, seps, file.label), file)
    if escapes_by_backslash(content, source):
        content = quoting.with_doubled_quotes(content, seps)
    return split_rows(from_header_on(without_footer(content, source), source, file), source)


def escapes_by_backslash(content: bytes, source: Source, is_whole: bool = True) -> bool:
    if source.escape:
        return source.escape == "backslash"
    content = content.removeprefix(codecs.BOM_UTF8)
    return quoting.uses_backslashes(content, source.sep or SEPARATORS, is_whole)


def split_rows(text: Delimited, source: Source) -> Origin:
    label, first_line = text.label, text.header_line + text.lines_left_out
    # Tidying takes a slow pass over the file, so it waits until there is a sign of the need.
    head = text.content[:_HEAD_BYTES]
    if _tidied(replace(text, content=head)).content != head:
        text = _tidied(text)
    widths = None
    try:
        cells = _split(text)
    except pa.ArrowInvalid:
        text, widths = _evened(text, source)
        try:
            cells = _split(text)
        except pa.ArrowInvalid as error:
            raise _misshapen(text, error) from None

    lines, quoted = quoting.find_quotes(text.content, cells, first_line)
    lines[0] = text.header_line
    for position, column in enumerate(cells, start=1):
        if (
            column.nbytes > limits.CELL_BYTES
            and (pc.max(pc.binary_length(column)).as_py() or 0) > limits.CELL_BYTES
        ):
            raise overlong(f"Column {position} of {label}")
    comments = [] if widths is None else _judge_short_rows(text, cells, lines, widths, source)
    first_break = _LINE_BREAK.search(text.content)
    layout = Layout(
        sep=text.sep,
        newline=first_break[0].decode() if first_break else "\n",
        ends_with_newline=text.content.endswith((b"\n", b"\r")),
        byte_order_mark=text.has_byte_order_mark,
    )
    origin, _ = grid.origin_of(cells, quoted, lines, source, label, comments)
    return replace(origin, layout=layout, has_certain_names=text.has_certain_names)


def _evened(text: Delimited, source: Source) -> tuple[Delimited, Rows]:
    """Tidied, and with short rows made whole. Also gives the cells that each record had."""
    try:
        text.content.decode()
    except UnicodeDecodeError as error:
        line = text.header_line + text.lines_left_out + text.content.count(b"\n", 0, error.start)
        raise not_in_encoding(text.label, "utf-8", line) from None
    text = _tidied(text)
    most = max(limits.SPARSE_CELLS, len(text.content)) * (source.short_rows is not False)
    content, widths = short_rows.padded(text.content, text.sep, _width(text), most)
    return replace(text, content=content), widths


def _judge_short_rows(
    text: Delimited, cells: list[pa.ChunkedArray], lines: Rows, widths: Rows, source: Source
) -> list[int]:
    """Stop at one that may be damaged, or no data. Returns the lines that are comments."""
    if len(widths) != len(lines):
        raise _unreadable(text)
    short = np.flatnonzero((widths < len(cells)) & ~np.isin(lines, source.skipped_lines))
    comments = short_rows.comment_rows(cells, short)
    short = np.setdiff1d(short, comments)
    if source.short_rows is None:
        if (row := short_rows.first_misfit(cells, short, text.sorts)) is not None:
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


def _records(content: bytes, sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of lines above it. Slow, so only for headers and messages."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="replace", newline="")
    # A line that no sane file has is cut short, and then found to be too wide or too long.
    reader = csv.reader(
        iter(lambda: text.readline(limits.ROW_BYTES), ""),
        delimiter=sep,
        skipinitialspace=sep != " ",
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
    found = list(islice(_records(content, sep), header.RECORDS_SAMPLED))
    return [above for above, _ in found], [record for _, record in found]


def _find_sep(content: bytes, file: File) -> str:
    usual = "\t" if suffix_of(file.path) == ".tsv" else ","
    records = _head(content, usual)[1]
    if records and len(records[0]) == header.usual_width(records) > 1:
        return usual
    candidates = [sep for sep in SEPARATORS if header.usual_width(_head(content, sep)[1]) > 1]
    if len(candidates) < 2:
        return candidates[0] if candidates else usual

    from clevercsv import Detector

    sample = b"\n".join(content[:_HEAD_BYTES].splitlines()[: header.RECORDS_SAMPLED])
    text = sample.replace(b"\0", b"").decode(errors="replace")
    dialect = Detector().detect(text, delimiters=candidates)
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
    comments = None if source.header else _COMMENTS.match(content)
    below = content[comments.end() :][: limits.ROW_BYTES] if comments else content
    sep = source.sep or (stated[1].decode() if stated else _find_sep(below or content, file))
    if comments:
        count = _count_comments(comments[0], below, sep, source)
        content, skipped = _without_lines(content, count), skipped + count
    above, records = _head(content, sep)
    if source.has_header:
        at = 0 if source.header else header.find_header(records)
    else:
        at = next((at for at, each in enumerate(records) if any(map(str.strip, each))), 0)
    if not records or not any(cell.strip() for cell in records[at]):
        if len(content) > _HEAD_BYTES and not records:
            raise overlong(f"The header of {file.label}")
        raise DataError(f"{file.label} is empty: it has no header. Check the export that made it.")
    if "\0" in "".join(records[at]):  # As UTF-16 has, which only its byte-order mark gives away.
        raise not_in_encoding(file.label, source.encoding, 1 + skipped + above[at])
    content, records, line = (
        _without_lines(content, above[at]),
        records[at:],
        1 + skipped + above[at],
    )
    if source.has_header:
        if source.header is None:
            header.refuse_data_as_header(records, line, file.label)
        content = _with_matching_header(content, sep, records)
    else:
        records.insert(0, grid.stated_names(source, max(map(len, records)), file.label))
        content, line = _header_line(records[0], sep, content) + content, line - 1
    width = max(map(len, records))
    whole = [each for each in records[1:] if len(each) >= len(records[0])]
    is_certain = bool(source.names) or not source.has_header or header.is_proven_header(records)
    is_ragged = any(0 < len(each) < len(records[0]) for each in records[1:-1])
    sorts = header.column_sorts(whole, width)
    return Delimited(content, sep, line, file.label, has_mark, sorts, is_certain, is_ragged)


def _count_comments(comments: bytes, below: bytes, sep: str, source: Source) -> int:
    """How many of the first lines, which begin with #, are neither the header nor rows."""
    lines, records = comments.splitlines(), _head(below, sep)[1]
    widths = [line.count(sep.encode()) + 1 for line in lines]
    filled = [each for each in records if any(map(str.strip, each))]
    if not source.has_header or (filled and header.is_proven_header(filled)):
        is_data = not source.has_header and widths[-1] == header.usual_width(filled)
        if not (is_data and re.match(rb"#\S", lines[-1])):
            return len(lines)
    width, count = header.usual_width(filled) if filled else widths[-1], len(lines)
    while count and widths[count - 1] == width and (width > 1 or lines[count - 1][1:2].strip()):
        count -= 1
    return count


def _header_line(names: list[str], sep: str, content: bytes) -> bytes:
    text, first_break = io.StringIO(), _LINE_BREAK.search(content)
    csv.writer(text, delimiter=sep).writerow(names)
    return text.getvalue().removesuffix("\r\n").encode() + (
        first_break[0] if first_break else b"\n"
    )


def _without_lines(content: bytes, count: int) -> bytes:
    last = next(islice(_LINE_BREAK.finditer(content), count - 1, None), None) if count else None
    return content[last.end() :] if last else b"" if count else content


def _with_matching_header(content: bytes, sep: str, records: list[list[str]]) -> bytes:
    """Even out a separator that ends only the header, or only the rows."""
    names, rows = records[0], [record for record in records[1:] if record]
    extra, end = header.usual_width(rows) - len(names), _LINE_BREAK.search(content)
    if not (rows and end and extra):
        return content
    first, rest = content[: end.start()], content[end.start() :]
    if extra > 0 and not any(any(row[len(names) :]) for row in rows):
        return first + sep.encode() * extra + rest
    if extra < 0 and first.endswith(sep.encode() * -extra) and max(map(len, rows)) < len(names):
        return first[:extra] + rest
    return content


def _tidied(text: Delimited) -> Delimited:
    """Without lines of nothing but spaces, and without spaces outside a cell's quotes."""
    edge = rb"[" + re.escape(text.sep.encode()) + rb"\r\n]"
    start, end = rb"(?:^|(?<=" + edge + rb"))", rb"(?=" + edge + rb"|\Z)"
    quoted_cell = start + rb' *("(?:[^"]++|"")*+") *' + end
    spaces_alone = rb"(?<=[\r\n]) +(?=[\r\n]|\Z)"
    return replace(text, content=re.sub(quoted_cell + b"|" + spaces_alone, rb"\1", text.content))


def _width(text: Delimited) -> int:
    for _, record in _records(text.content, text.sep):
        return len(record)
    raise _unreadable(text)


def _split(text: Delimited) -> list[pa.ChunkedArray]:
    """The columns, header included."""
    labels = [str(position) for position in range(_width(text))]
    # Even an empty line takes a cell in every column.
    if len(labels) > 100 and limits.is_too_sparse(
        len(labels) * text.content.count(b"\n"), len(text.content)
    ):
        raise DataError(
            f"{text.label} is nearly all empty: its lines are far shorter than its header. Check "
            "the export that made it."
        )
    table = arrow_csv.read_csv(
        pa.BufferReader(text.content),
        arrow_csv.ReadOptions(column_names=labels, block_size=limits.ROW_BYTES),
        arrow_csv.ParseOptions(
            delimiter=text.sep, newlines_in_values=b'"' in text.content, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
        pool_for_splitting(len(labels)),
    )
    return list(table.columns)


def _misshapen(text: Delimited, error: Exception) -> DataError:
    width = _width(text)
    for above, record in _records(text.content, text.sep):
        if record and len(record) != width:
            return DataError(
                f"Line {text.header_line + text.lines_left_out + above} of {text.label} has "
                f"{counted(len(record), 'cell')}, but the header has {width}. Correct the row, or "
                "quote any cell that holds the separator. If the header, the separator or a "
                'footer is at fault, say so: `source: {path: ..., header: 3, sep: ";", footer: 1}`.'
            )
    is_long = len(text.content) > limits.ROW_BYTES and "straddl" in str(error)
    return overlong(text.label) if is_long else _unreadable(text, str(error))


def _unreadable(text: Delimited, detail: str = "") -> DataError:
    return DataError(f"{text.label} cannot be read as delimited text. Check its quotes.", detail)
