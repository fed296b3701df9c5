"""The one way in, for every kind of source."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from gapwright._utils import limits
from gapwright._utils.phrases import listed
from gapwright.io.formats import concatenation, footers, grid
from gapwright.io.formats.arrow_files import read_arrow_file
from gapwright.io.formats.csv.reader import split_csv
from gapwright.io.formats.excel.reader import split_sheet, without_plain_cells
from gapwright.io.formats.excel.size_limits import too_large_a_workbook
from gapwright.io.formats.jsonl.reader import json_text, read_json_lines
from gapwright.io.inference.declarations import Declarations
from gapwright.io.inference.notation import has_unproven_thousands, settle_decimal_mark
from gapwright.io.inference.tables import table_from_arrow, table_from_text, withholding_names
from gapwright.io.locations import Source
from gapwright.io.sql.databases import read_database
from gapwright.io.storage.files import File
from gapwright.io.storage.filesystem import read_bytes
from gapwright.io.storage.source_files import SourceFiles
from gapwright.io.storage.unpacking import gathered, unzipped_chunks
from gapwright.table import Origin, Table
from gapwright.table.fingerprint import hash_values
from gapwright.table.origin import Layout

Contents = Iterator[tuple[File, bytes]]


def read_source(
    source: Source | SourceFiles,
    declarations: Declarations,
    keep_spelling: bool = False,
    params: Mapping[str, str] | None = None,
) -> tuple[Table, str]:
    """The typed table, and the SHA-256 of the very bytes, or database values, that it came from.

    `keep_spelling` doubles the memory, and lets a CSV output spell its cells as the source did.
    """
    if isinstance(source, Source) and source.url:
        arrow, origin = read_database(source, params or {})
        table = table_from_arrow(arrow, declarations, origin=origin)
        return table, hash_values(table)

    found = SourceFiles.of(source) if isinstance(source, Source) else source
    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as background:

        def hashed(file: File) -> tuple[File, bytes]:
            content = read_bytes(found.source, file)
            background.submit(digest.update, found.hashed_before(file))
            background.submit(digest.update, content)
            return file, content

        contents = map(hashed, found.files)
        if found.format in ("csv", "xlsx"):
            table = _from_text(contents, found, declarations, keep_spelling)
        else:
            table = _from_typed(contents, found, declarations)
    table.origin.notes.extend(found.notes)
    return table, digest.hexdigest()


def settled_layout(origin: Origin, source: Source) -> Layout:
    """With the decimal mark, if it is stated or the first rows prove it."""
    if mark := origin.layout.decimal or source.decimal:
        return replace(origin.layout, decimal=mark)
    columns = {name: each.cells for name, each in origin.spellings.items()}
    if mark := settle_decimal_mark(columns.values(), origin.layout.sep):
        doubtful = [name for name, cells in columns.items() if has_unproven_thousands(cells, mark)]
        origin.notes.extend(
            [
                f"Numbers such as 1{'.' if mark == ',' else ','}234 in {listed(doubtful)} are read "
                f"as thousands, since other columns have '{mark}' as their decimal mark."
            ]
            * bool(doubtful)
        )
    return replace(origin.layout, decimal=mark)


def _from_text(
    contents: Contents, found: SourceFiles, declarations: Declarations, keep_spelling: bool
) -> Table:
    source, origins = found.source, [_split(*each, found, declarations) for each in contents]
    if found.is_one_file:
        origin = without_plain_cells(origins.pop())
    else:
        origin = without_plain_cells(
            concatenation.join_text(found.files, origins, source.union_by_name)
        )
    del origins  # Typing is when memory peaks.
    origin = replace(origin, layout=settled_layout(origin, source))
    with withholding_names(origin, declarations):
        table = table_from_text(origin, declarations, keep_spelling)
        if source.footer is None:
            footers.refuse_unlabelled_totals(table, table.columns.__getitem__)
    return table


def _split(file: File, content: bytes, found: SourceFiles, declarations: Declarations) -> Origin:
    source = found.source
    if found.format == "xlsx":
        origin = split_sheet(_unzipped(content, file, limits.WORKBOOK_BYTES), source, file)
    else:
        origin = split_csv(content, source, file)
    grid.refuse_second_header(origin, source, file.label, declarations)
    if origin.lines is not None and len(origin.lines) >= grid.FEWEST_ROWS_WITH_EXTRAS:
        footers.refuse_footer(origin, source, file.label)
    return origin


def _unzipped(content: bytes, file: File, most_bytes: int | None = None) -> bytes:
    def chunks() -> Iterator[bytes]:
        size = 0
        for chunk in unzipped_chunks(io.BytesIO(content), file):
            if most_bytes and (size := size + len(chunk)) > most_bytes:
                raise too_large_a_workbook(file.label)
            yield chunk

    return gathered(chunks(), file) if file.is_zipped else content


def _from_typed(contents: Contents, found: SourceFiles, declarations: Declarations) -> Table:
    files, origin = found.files, Origin(())
    if found.format == "jsonl":
        texts = [json_text(content, file) for file, content in contents]
        arrow, origin, sizes = read_json_lines(files, texts)
        del texts
    else:
        tables = [read_arrow_file(_unzipped(each, f), found.format, f) for f, each in contents]
        schemas, sizes = [each.schema for each in tables], list(map(len, tables))

        def lacking_values(at: int) -> set[str]:
            return {name for name in schemas[at].names if tables[at][name].null_count == sizes[at]}

        union = found.source.union_by_name
        schema, origin.notes[:] = concatenation.joint_schema(files, schemas, union, lacking_values)
        arrow = pa.concat_tables(map(concatenation.in_schema, tables, [schema] * len(files), files))
    if found.is_one_file:
        return table_from_arrow(arrow, declarations, origin=origin)
    arrow, keys = concatenation.with_partition_columns(arrow, files, sizes)
    origin = replace(origin, files=concatenation.places(files, sizes))
    return table_from_arrow(arrow, declarations, keys, origin)
