"""The one way in, for every kind of source."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io import grid, parts
from gapwright.io.arrow_files import read_arrow_file
from gapwright.io.csv_reader import split_csv
from gapwright.io.databases import read_database
from gapwright.io.declarations import Declarations
from gapwright.io.excel_reader import split_sheet
from gapwright.io.json_lines import read_json_lines
from gapwright.io.locations import Format, Source
from gapwright.io.notation import settle_decimal_mark
from gapwright.io.source_files import SourceFiles
from gapwright.io.storage import File, read_bytes
from gapwright.io.tables import table_from_arrow, table_from_text
from gapwright.table import Origin, Table
from gapwright.table.fingerprint import hash_values
from gapwright.table.origin import Layout


def read_source(
    source: Source,
    declarations: Declarations,
    keep_spelling: bool = False,
    params: Mapping[str, str] | None = None,
) -> tuple[Table, str]:
    """The typed table, and the SHA-256 of the very bytes, or database values, that it came from.

    `keep_spelling` doubles the memory, and lets a CSV output spell its cells as the source did.
    """
    if source.url:
        table = table_from_arrow(read_database(source, params or {}), declarations)
        return table, hash_values(table)

    found = SourceFiles.of(source)
    files, is_one_file = found.files, found.is_one_file
    digest, contents = hashlib.sha256(), []
    with ThreadPoolExecutor(1) as background:
        for file in files:
            content = read_bytes(source, file)
            background.submit(digest.update, found.hashed_before(file))
            background.submit(digest.update, content)
            contents.append(_parsed(content, source, file, found.format, declarations))
        del content  # Typing is when memory peaks.
        if isinstance(contents[0], Origin):
            origin = contents.pop() if is_one_file else parts.join_text(files, contents)
            contents.clear()
            table = _from_text(origin, source, declarations, keep_spelling)
        else:
            table = (
                table_from_arrow(contents[0], declarations)
                if is_one_file
                else _from_typed_parts(files, contents, declarations)
            )
    table.origin.notes.extend(found.notes)
    return table, digest.hexdigest()


def _parsed(
    content: bytes, source: Source, file: File, file_format: Format, declarations: Declarations
) -> Origin | pa.Table:
    if file.is_zipped:
        with unzipping(file):
            content = gzip.decompress(content)
    if file_format == "jsonl":
        return read_json_lines(content, file)
    if file_format in ("parquet", "feather"):
        return read_arrow_file(content, file_format, file)
    origin = (split_sheet if file_format == "xlsx" else split_csv)(content, source, file)
    grid.refuse_units(origin, source, file.label, declarations.sentinels)
    if origin.lines is not None and len(origin.lines) >= grid.FEWEST_ROWS_WITH_EXTRAS:
        grid.refuse_totals(origin, source, file.label)
    return origin


@contextmanager
def unzipping(file: File) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(
            f"{file.label} is not a whole gzip file. Check the export that made it, "
            "or remove .gz from its name if it is not compressed."
        ) from None


def settled_layout(origin: Origin, source: Source) -> Layout:
    """With the decimal mark, if it is stated or the first rows prove it."""
    cells = (each.cells for each in origin.spellings.values())
    mark = origin.layout.decimal or source.decimal or settle_decimal_mark(cells)
    return replace(origin.layout, decimal=mark)


def _from_text(
    origin: Origin, source: Source, declarations: Declarations, keep_spelling: bool
) -> Table:
    table = table_from_text(
        replace(origin, layout=settled_layout(origin, source)), declarations, keep_spelling
    )
    if source.footer is None:
        grid.refuse_unlabelled_totals(table, table.columns.__getitem__)
    return table


def _from_typed_parts(
    files: Sequence[File], tables: Sequence[pa.Table], declarations: Declarations
) -> Table:
    sizes = [table.num_rows for table in tables]
    joined, keys = parts.with_partition_columns(parts.join_typed(files, tables), files, sizes)
    return table_from_arrow(joined, declarations, untyped=keys, files=parts.places(files, sizes))
