"""The first lines of a delimited file: its separator, and where its header is."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from gapwright._utils import limits
from gapwright.errors import DataError
from gapwright.io.formats import grid, header
from gapwright.io.formats.csv.quoting import SEPARATORS
from gapwright.io.locations import Source, suffix_of
from gapwright.io.raw import refuse_too_many_columns
from gapwright.io.storage import File
from gapwright.io.storage.decoding import not_in_encoding, oversized_cell_error

LINE_BREAK = re.compile(rb"\r\n|\n|\r")
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n\0\x80-\xff])"?[,;\t|]*(?=[\r\n])')
_COMMENTS = re.compile(rb"(?:[\r\n]*+#[^\r\n]*+(?:\r\n|\n|\r))++")
HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Delimited:
    """Delimited text from its header on, with what its first lines show."""

    content: bytes
    sep: str
    header_line: int
    label: str
    has_byte_order_mark: bool
    cell_types: list[header.CellType | None]
    """What each column's first cells look like."""
    has_certain_names: bool
    leaves_out_cells: bool
    """Whether some of the first rows are short, so that a short last one is no sign of a cut."""
    has_rows_with_hash: bool
    """Whether some of the first whole rows begin with #, which then marks no comment."""
    lines_left_out: int = 0
    """Between the header and the rest, where this is one block of a file."""
    is_end_of_file: bool = True


def from_header_on(content: bytes, source: Source, file: File) -> Delimited:
    """Find the separator and the header, and cut off what is above it.

    A file without a header is given one, so that the rest is parsed in one way.
    """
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
        if len(content) > HEAD_BYTES and not records:
            raise oversized_cell_error(f"The header of {file.label}")
        raise DataError(f"{file.label} is empty: it has no header. Check the export that made it.")
    line = 1 + skipped + above[at]
    if "\0" in "".join(records[at]):  # As UTF-16 has, which only its byte-order mark gives away.
        raise not_in_encoding(file.label, source.encoding, line)
    content, records = _without_lines(content, above[at]), records[at:]
    if source.has_header:
        if source.header is None:
            header.refuse_data_as_header(records, line, file.label)
        content = _with_matching_header(content, sep, records)
    else:
        records.insert(0, grid.stated_names(source, max(map(len, records)), file.label))
        content, line = _header_line(records[0], sep, content) + content, line - 1
    width = max(map(len, records))
    whole = [each for each in records[1:] if len(each) >= len(records[0])]
    is_certain = header.has_certain_names(source, records)
    is_ragged = any(0 < len(each) < len(records[0]) for each in records[1:-1])
    cell_types = header.column_types(whole, width)
    has_hash = any(each[0].startswith("#") for each in whole)
    return Delimited(
        content, sep, line, file.label, has_mark, cell_types, is_certain, is_ragged, has_hash
    )


def without_footer(content: bytes, source: Source) -> bytes:
    """Cut off the last lines that `footer` counts."""
    for _ in range(source.footer or 0):
        content = content.rstrip(b"\r\n\t ,;|")
        content = content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
    return content


def records_of(content: bytes, sep: str) -> Iterator[tuple[int, list[str]]]:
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
            refuse_too_many_columns(len(record))
            yield above, record
            above = reader.line_num
    except csv.Error:  # A cell is longer than this module reads, though not too long for Arrow.
        return


def _head(content: bytes, sep: str) -> tuple[list[int], list[list[str]]]:
    found = list(islice(records_of(content, sep), header.RECORDS_SAMPLED))
    return [above for above, _ in found], [record for _, record in found]


def _find_sep(content: bytes, file: File) -> str:
    """The separator that splits the first records evenly. CleverCSV decides among several."""
    usual = "\t" if suffix_of(file.path) == ".tsv" else ","
    records = _head(content, usual)[1]
    if records and len(records[0]) == header.usual_width(records) > 1:
        # Names such as `Price, EUR` above decimal commas split as evenly as the real separator.
        rivals = [sep for sep in SEPARATORS if sep != usual and sep in "".join(records[0])]
        rivals = [sep for sep in rivals if usual == "," and _splits_evenly(content, sep)]
        if rivals:
            raise _either_separator(file, [usual, *rivals])
        return usual
    candidates = [sep for sep in SEPARATORS if header.usual_width(_head(content, sep)[1]) > 1]
    if len(candidates) < 2:
        return candidates[0] if candidates else usual

    from clevercsv import Detector

    sample = b"\n".join(content[:HEAD_BYTES].splitlines()[: header.RECORDS_SAMPLED])
    text = sample.replace(b"\0", b"").decode(errors="replace")
    dialect = Detector().detect(text, delimiters=candidates)
    if dialect is None or dialect.delimiter not in candidates:
        raise _either_separator(file, candidates)
    return str(dialect.delimiter)


def _splits_evenly(content: bytes, sep: str) -> bool:
    widths = {len(record) for record in _head(content, sep)[1] if record}
    return len(widths) == 1 and widths != {1}


def _either_separator(file: File, candidates: list[str]) -> DataError:
    return DataError(
        f"The cells of {file.label} could be separated by {' or '.join(map(repr, candidates))}. "
        'Say which, as in `source: {path: ..., sep: ";"}`.'
    )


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
    text = io.StringIO()
    csv.writer(text, delimiter=sep).writerow(names)
    return (text.getvalue().removesuffix("\r\n") + first_line_break(content)).encode()


def first_line_break(content: bytes) -> str:
    """The way in which the first line ends; a line feed if it does not."""
    return found[0].decode() if (found := LINE_BREAK.search(content)) else "\n"


def _without_lines(content: bytes, count: int) -> bytes:
    last = next(islice(LINE_BREAK.finditer(content), count - 1, None), None) if count else None
    return content[last.end() :] if last else b"" if count else content


def _with_matching_header(content: bytes, sep: str, records: list[list[str]]) -> bytes:
    """Even out a separator that ends only the header, or only the rows."""
    names, rows = records[0], [record for record in records[1:] if record]
    extra, end = header.usual_width(rows) - len(names), LINE_BREAK.search(content)
    if not (rows and end and extra):
        return content
    first, rest = content[: end.start()], content[end.start() :]
    if extra > 0 and not any(any(row[len(names) :]) for row in rows):
        return first + sep.encode() * extra + rest
    if extra < 0 and first.endswith(sep.encode() * -extra) and max(map(len, rows)) < len(names):
        return first[:extra] + rest
    return content
