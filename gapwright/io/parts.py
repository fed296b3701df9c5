"""Several files as one source. Their cells are joined before any column is typed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.storage import File
from gapwright.table import Origin
from gapwright.table.origin import Spelling

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_columns(
    files: Sequence[File], sizes: Sequence[int], own: Sequence[str]
) -> dict[str, pa.ChunkedArray]:
    """The text of the `name=value` folders that the files are in, unless they hold that column."""
    keys = [dict(_partition_of(file)) for file in files]
    _refuse_other_columns(files, [list(each) for each in keys])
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
            yield unquote(name), unquote(value)


def _refuse_other_columns(files: Sequence[File], names: Sequence[Sequence[str]]) -> None:
    """Filling in a column that a whole file lacks would hide a broken export."""
    for file, own in zip(files, names, strict=True):
        if odd := set(own) ^ set(names[0]):
            raise DataError(
                f"Only one of {files[0].label} and {file.label} has the column '{min(odd)}'. Give "
                "all the files the same columns, or narrow the source's pattern."
            )


def places(files: Sequence[File], sizes: Sequence[int]) -> tuple[tuple[int, str], ...]:
    return tuple(zip(accumulate([0, *sizes[:-1]]), (file.label for file in files), strict=True))


def join_text(files: Sequence[File], origins: Sequence[Origin]) -> Origin:
    first = origins[0]
    _refuse_other_columns(files, [origin.names for origin in origins])
    lines = [origin.lines for origin in origins if origin.lines is not None]
    sizes = list(map(len, lines))
    spellings = {
        name: _joined([origin.spellings[name] for origin in origins]) for name in first.names
    }
    if len({origin.layout.sep for origin in origins}) > 1:  # A cell may hold another's separator.
        first = replace(first, layout=replace(first.layout, sep=""))
    for name, cells in partition_columns(files, sizes, first.names).items():
        spellings[name] = Spelling(name, False, cells, None)
        first = replace(first, layout=replace(first.layout, sep=""))
    return replace(
        first,
        names=tuple(spellings),
        lines=np.concatenate(lines),
        blank_rows=sum(origin.blank_rows for origin in origins),
        spellings=spellings,
        text_columns=frozenset().union(*(origin.text_columns for origin in origins)),
        files=places(files, sizes),
        notes=[note for origin in origins for note in origin.notes][:10],
    )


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


def join_typed(files: Sequence[File], tables: Sequence[pa.Table]) -> pa.Table:
    """Types may widen from one file to the next, but only where no value changes."""
    _refuse_other_columns(files, [table.column_names for table in tables])
    schema = tables[0].schema
    try:
        for file, table in zip(files, tables, strict=True):  # noqa: B007 (the message names it)
            schema = pa.unify_schemas([schema, table.schema], promote_options="permissive")
        return pa.concat_tables(table.select(schema.names).cast(schema) for table in tables)
    except pa.ArrowException as error:
        raise DataError(
            f"The columns of {file.label} have types that cannot be joined with the other files'. "
            "Export them all with the same types.",
            str(error),
        ) from None


def with_partition_columns(
    joined: pa.Table, files: Sequence[File], sizes: Sequence[int]
) -> tuple[pa.Table, list[str]]:
    """Also the names of those columns, which are text that is yet to be typed."""
    keys = partition_columns(files, sizes, joined.column_names)
    for name, text in keys.items():
        joined = joined.append_column(name, text)
    return joined, list(keys)
