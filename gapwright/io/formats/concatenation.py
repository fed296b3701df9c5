"""Several files as one source. Their cells are joined before any column is typed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.storage.files import File
from gapwright.table import Origin
from gapwright.table.casting import exact_cast
from gapwright.table.column import as_mask
from gapwright.table.origin import Spelling
from gapwright.table.workable import workable

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_columns(
    files: Sequence[File], sizes: Sequence[int], own: Sequence[str]
) -> dict[str, pa.ChunkedArray]:
    """The text of the `name=value` folders that the files are in, unless they hold that column."""
    keys = [dict(_partition_of(file)) for file in files]
    for file, each in zip(files, keys, strict=True):
        if odd := each.keys() ^ keys[0].keys():
            raise DataError(
                f"Only one of {files[0].label} and {file.label} is in a folder for '{min(odd)}'. "
                "Give all the files the same partitions, or narrow the source's pattern."
            )
    return {
        name: pa.chunked_array(
            [
                pa.repeat(
                    pa.scalar(None if each[name] == _HIVE_NULL else each[name], pa.string()), size
                )
                for each, size in zip(keys, sizes, strict=True)
            ]
        )
        for name in keys[0]
        if name not in own
    }


def _partition_of(file: File) -> Iterator[tuple[str, str]]:
    for folder in file.label.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if equals:
            yield unquote(name), unquote(value.encode(errors="replace"))


def all_names(
    files: Sequence[File], names: Sequence[Sequence[str]], union_by_name: bool | None
) -> tuple[tuple[str, ...], list[str]]:
    """The columns of all the files, and a note if some lack any.

    Columns may be added from some file on. Filling in one that a later file has lost would hide a
    broken export.
    """
    seen = dict.fromkeys(names[0], files[0])
    for file, own in zip(files, names, strict=True):
        lost = seen.keys() - set(own)
        odd = lost if union_by_name is None else lost | (set(own) - seen.keys())
        if odd and not union_by_name:
            raise DataError(
                f"{seen.get(min(odd), files[0]).label} and {file.label} have different columns. "
                "Correct the export, or narrow the source's pattern; or, to read a column that a "
                "file lacks as gaps, add `union_by_name: true` to source.",
                f"Only one of them has the column '{min(odd)}'.",
            )
        seen |= dict.fromkeys(own, file)
    lacking = sum(len(own) < len(seen) for own in names)
    note = f"Columns that the others have are absent from {counted(lacking, 'file')}, and are gaps."
    return tuple(seen), [note] * bool(lacking)


def places(files: Sequence[File], sizes: Sequence[int]) -> tuple[tuple[int, str], ...]:
    return tuple(zip(accumulate([0, *sizes[:-1]]), (file.label for file in files), strict=True))


def join_text(
    files: Sequence[File], origins: Sequence[Origin], union_by_name: bool | None
) -> Origin:
    names, notes = all_names(files, [origin.names for origin in origins], union_by_name)
    certain = {name for origin in origins if origin.has_certain_names for name in origin.names}
    origins = [with_every_column(origin, names) for origin in origins]
    lines = [origin.lines for origin in origins if origin.lines is not None]
    first, sizes = origins[0], list(map(len, lines))
    spellings = {name: _joined([origin.spellings[name] for origin in origins]) for name in names}
    if len({origin.layout.sep for origin in origins}) > 1:  # A cell may hold another's separator.
        first = replace(first, layout=replace(first.layout, sep=""))
    for name, cells in partition_columns(files, sizes, names).items():
        needs_quotes = as_mask(pc.match_substring_regex(cells, r'[",;|\t\r\n]|^ | $'))
        spellings[name] = Spelling(name, False, cells, needs_quotes if needs_quotes.any() else None)
    return replace(
        first,
        names=tuple(spellings),
        has_certain_names=certain == set(names),
        lines=np.concatenate(lines),
        blank_rows=sum(origin.blank_rows for origin in origins),
        spellings=spellings,
        sheet_cells={
            name: np.concatenate([origin.sheet_cells[name] for origin in origins])
            for name in first.sheet_cells
        },
        files=places(files, sizes),
        notes=[*notes, *[note for origin in origins for note in origin.notes][:10]],
    )


def with_every_column(origin: Origin, names: Sequence[str]) -> Origin:
    """With empty cells in the columns that this file lacks."""
    assert origin.lines is not None
    lacking, rows = [name for name in names if name not in origin.spellings], len(origin.lines)
    nothing = pa.chunked_array([pa.nulls(rows, pa.string())])
    spellings = origin.spellings | {name: Spelling(name, False, nothing, None) for name in lacking}
    cells = origin.sheet_cells
    cells = cells and cells | {name: np.full(rows, "", object) for name in lacking}
    return replace(origin, names=tuple(spellings), spellings=spellings, sheet_cells=cells)


def _joined(spellings: list[Spelling]) -> Spelling:
    cells = pa.chunked_array(
        [chunk for each in spellings for chunk in each.cells.chunks], pa.string()
    )
    if all(each.quoted is None for each in spellings):
        return replace(spellings[0], cells=cells)
    quoted = [
        np.zeros(len(each.cells), bool) if each.quoted is None else each.quoted
        for each in spellings
    ]
    return replace(spellings[0], cells=cells, quoted=np.concatenate(quoted))


def joint_schema(
    files: Sequence[File],
    schemas: Sequence[pa.Schema],
    union_by_name: bool | None,
    lacking_values: Callable[[int], Collection[str]],
) -> tuple[pa.Schema, list[str]]:
    """Types that are wide enough for every file, and a note if some lack a column.

    `lacking_values` names a file's empty columns, whose types are only their writer's guess.
    """
    _, notes = all_names(files, [each.names for each in schemas], union_by_name)
    try:
        schema = pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException:
        schema = pa.schema([])
        for position, (file, own) in enumerate(zip(files, schemas, strict=True)):
            empty = lacking_values(position)
            known = [pa.field(each.name, pa.null()) if each.name in empty else each for each in own]
            try:
                schema = pa.unify_schemas([schema, pa.schema(known)], promote_options="permissive")
            except pa.ArrowException as error:
                raise _of_other_types(file, error) from None
    return pa.schema(each.with_nullable(each.nullable or bool(notes)) for each in schema), notes


def in_schema(table: pa.Table, schema: pa.Schema, file: File) -> pa.Table:
    """One file's rows in the joint types, which must change no value."""

    def widened(name: str, arrow_type: pa.DataType) -> pa.ChunkedArray:
        cells = (
            table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])
        )
        if pa.types.is_dictionary(cells.type) and pa.types.is_dictionary(arrow_type):
            exact_cast(workable(cells), workable(pa.chunked_array([], arrow_type)).type)
            return cells.cast(arrow_type)
        return pa.chunked_array([exact_cast(each, arrow_type) for each in cells.chunks], arrow_type)

    try:
        if table.schema == schema:
            return table
        return pa.table([widened(each.name, each.type) for each in schema], schema=schema)
    except (ValueError, pa.ArrowException) as error:
        raise _of_other_types(file, error) from None


def _of_other_types(file: File, error: Exception) -> DataError:
    return DataError(
        f"The columns of {file.label} have types that cannot be joined with the other files' "
        "without changing a value. Export them all with the same types.",
        str(error),
    )


def with_partition_columns(
    joined: pa.Table, files: Sequence[File], sizes: Sequence[int]
) -> tuple[pa.Table, list[str]]:
    """Also the names of those columns, which are text that is yet to be typed."""
    keys = partition_columns(files, sizes, joined.column_names)
    for name, text in keys.items():
        joined = joined.append_column(name, text)
    return joined, list(keys)
