"""Several files as one source. Their cells are joined before any column is typed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.formats.grid import Grid
from gapwright.io.inference.declarations import Declarations
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, SourceFiles
from gapwright.table import as_mask
from gapwright.table.casting import exact_cast
from gapwright.table.normalizing import normalized
from gapwright.table.writer_hints import Spelling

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
    values = {name: [each[name] for each in keys] for name in keys[0] if name not in own}
    return {name: pa.chunked_array(map(_repeated, each, sizes)) for name, each in values.items()}


def _repeated(value: str, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(None if value == _HIVE_NULL else value, pa.string()), count)


def _partition_of(file: File) -> Iterator[tuple[str, str]]:
    for folder in file.label.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if equals:
            yield unquote(name), unquote(value.encode(errors="replace"))


def all_names(
    files: Sequence[File], names: Sequence[Sequence[str]], union_by_name: bool | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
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
    return tuple(seen), (note,) * bool(lacking)


def first_rows(files: Sequence[File], sizes: Sequence[int]) -> tuple[tuple[int, str], ...]:
    """Each file's first row in the joined table, and its label."""
    return tuple(zip(accumulate([0, *sizes[:-1]]), (file.label for file in files), strict=True))


def source_grid(found: SourceFiles, grids: Sequence[Grid], declarations: Declarations) -> Grid:
    """The grids of a source's files as one, with its decimal mark."""
    union = found.source.union_by_name
    grid = grids[0] if found.is_one_file else join_grids(found.files, grids, union)
    return grid.with_decimal_mark(found.source, declarations)


def join_grids(files: Sequence[File], grids: Sequence[Grid], union_by_name: bool | None) -> Grid:
    """One grid below another, with a column for each `name=value` folder."""
    names, notes = all_names(files, [list(grid.spellings) for grid in grids], union_by_name)
    certain = {name for grid in grids if grid.has_certain_names for name in grid.spellings}
    grids = [with_every_column(grid, names) for grid in grids]
    layout, sizes = grids[0].layout, [len(grid.lines) for grid in grids]
    spellings = {name: _joined([grid.spellings[name] for grid in grids]) for name in names}
    if len({grid.layout.sep for grid in grids}) > 1:  # A cell may hold another's separator.
        layout = replace(layout, sep="")
    for name, cells in partition_columns(files, sizes, names).items():
        needs_quotes = as_mask(pc.match_substring_regex(cells, r'[",;|\t\r\n]|^ | $'))
        spellings[name] = Spelling(name, False, cells, needs_quotes if needs_quotes.any() else None)
    return Grid(
        spellings,
        np.concatenate([grid.lines for grid in grids]),
        certain == set(names),
        layout,
        {n: np.concatenate([grid.sheet_cells[n] for grid in grids]) for n in grids[0].sheet_cells},
        first_rows(files, sizes),
        (*notes, *[note for grid in grids for note in grid.notes][:10]),
        sum(grid.blank_rows for grid in grids),
    )


def with_every_column(grid: Grid, names: Sequence[str]) -> Grid:
    """With empty cells in the columns that this file lacks."""
    lacking, rows = [name for name in names if name not in grid.spellings], len(grid.lines)
    nothing = pa.chunked_array([pa.nulls(rows, pa.string())])
    spellings = grid.spellings | {name: Spelling(name, False, nothing, None) for name in lacking}
    cells = grid.sheet_cells
    cells = cells and cells | {name: np.full(rows, "", object) for name in lacking}
    return replace(grid, spellings=spellings, sheet_cells=cells)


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
    found: SourceFiles, schemas: Sequence[pa.Schema], empty_columns: Callable[[int], set[str]]
) -> tuple[pa.Schema, tuple[str, ...]]:
    """Types that are wide enough for every file, and a note if some lack a column.

    `empty_columns` names a file's empty columns, whose types are only their writer's guess.
    """
    _, notes = all_names(found.files, [each.names for each in schemas], found.source.union_by_name)
    try:
        schema = pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException:
        schema = pa.schema([])
        for position, (file, own) in enumerate(zip(found.files, schemas, strict=True)):
            empty = empty_columns(position)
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
            exact_cast(normalized(cells), normalized(pa.chunked_array([], arrow_type)).type)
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


def raw_table(arrow: pa.Table, found: SourceFiles, sizes: Sequence[int], **facts: Any) -> RawTable:
    """Typed files' joined rows, with their folders' columns. `facts` go to `RawTable.of_arrow`."""
    if found.is_one_file:
        return RawTable.of_arrow(arrow, **facts)
    keys = partition_columns(found.files, sizes, arrow.column_names)
    for name, text in keys.items():
        arrow = arrow.append_column(name, text)
    facts.setdefault("files", first_rows(found.files, sizes))
    return RawTable.of_arrow(arrow, keys, **facts)
