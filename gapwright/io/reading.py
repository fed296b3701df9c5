"""The one way in, for every kind of source."""

import gzip
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from gapwright.io.locations import Format, Source, format_of
from gapwright.io.notation import settle_decimal_mark
from gapwright.io.storage import File, find_files, read_bytes
from gapwright.io.tables import table_from_arrow, table_from_text
from gapwright.phrases import counted, listed
from gapwright.table import Origin, Table
from gapwright.table.fingerprint import hash_values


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

    found = find_files(source)
    is_one_file = found[0].label == str(source)
    files, file_format = _readable(found, source)
    digest, contents = hashlib.sha256(), []
    with ThreadPoolExecutor(1) as background:
        for file in files:
            content = read_bytes(source, file)
            background.submit(digest.update, b"" if is_one_file else f"{file.label}\0".encode())
            background.submit(digest.update, content)
            contents.append(_parsed(content, source, file, file_format, declarations))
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
    if not is_one_file:
        table.origin.notes.append(f"Read {counted(len(files), 'file')}.")
    if others := [file.label for file in found if file not in files]:
        table.origin.notes.append(f"Passed over files that hold no table: {listed(others)}.")
    return table, digest.hexdigest()


def _readable(found: list[File], source: Source) -> tuple[list[File], Format]:
    if source.format:
        return found, source.format
    formats = {file: file_format for file in found if (file_format := format_of(file.path))}
    if not formats:
        raise source.address.error(source.unknown_format(found[0].label))
    examples = {file_format: file.label for file, file_format in formats.items()}
    if len(examples) > 1:
        raise source.address.error(
            "The source holds files of several formats, such as "
            f"{' and '.join(examples.values())}. Narrow it with a pattern, such as *.csv."
        )
    return list(formats), next(iter(examples))


def _parsed(
    content: bytes, source: Source, file: File, file_format: Format, declarations: Declarations
) -> Origin | pa.Table:
    if file.path.lower().endswith(".gz"):
        content = _gunzipped(content, file)
    if file_format == "jsonl":
        return read_json_lines(content, file)
    if file_format in ("parquet", "feather"):
        return read_arrow_file(content, file_format, file)
    origin = (split_sheet if file_format == "xlsx" else split_csv)(content, source, file)
    sentinels = [
        *declarations.missing,
        *(word for each in declarations.columns.values() for word in each.missing),
    ]
    grid.refuse_units_and_totals(origin, source, file.label, sentinels)
    return origin


def _gunzipped(content: bytes, file: File) -> bytes:
    try:
        return gzip.decompress(content)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(
            f"{file.label} is not a whole gzip file. Check the export that made it, "
            "or remove .gz from its name if it is not compressed."
        ) from None


def _from_text(
    origin: Origin, source: Source, declarations: Declarations, keep_spelling: bool
) -> Table:
    mark = (
        origin.layout.decimal
        or source.decimal
        or settle_decimal_mark(each.cells for each in origin.spellings.values())
    )
    table = table_from_text(
        replace(origin, layout=replace(origin.layout, decimal=mark)), declarations, keep_spelling
    )
    if source.footer is None:
        grid.refuse_unlabelled_totals(table)
    return table


def _from_typed_parts(
    files: Sequence[File], tables: Sequence[pa.Table], declarations: Declarations
) -> Table:
    joined, sizes = parts.join_typed(files, tables), [table.num_rows for table in tables]
    keys = parts.partition_columns(files, sizes, joined.column_names)
    for name, text in keys.items():
        joined = joined.append_column(name, text)
    return table_from_arrow(joined, declarations, untyped=keys, files=parts.places(files, sizes))
