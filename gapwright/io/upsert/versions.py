"""Which of two versions of a row is newer, by `order_by`.

Cells are compared as values of the table's own type, however the output stores them.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright.errors import DataError
from gapwright.io.inference.markers import MARKERS, WORDS, blank_where, is_among
from gapwright.io.locations import Output
from gapwright.table import Column, Kind, Table, as_mask, as_text, is_text, kind_of, parsing

Ranks = Callable[[str, pa.Array], pa.Array | None]
"""Each text's rank as a value of a column's stored type; None if that only sorts as text."""

_PARSERS: dict[Kind, list[parsing.Parser]] = {
    Kind.INTEGER: [parsing.integers, parsing.numbers],
    Kind.FLOAT: [parsing.numbers],
    Kind.BOOLEAN: [parsing.lenient_booleans],
    Kind.DATE: [parsing.datetimes],
    Kind.DATETIME: [parsing.datetimes],
    Kind.DURATION: [parsing.durations],
}


def compare_versions(
    table: Table, found: Mapping[str, pa.Array], output: Output, ranks: Ranks = lambda *_: None
) -> NDArray[np.int8]:
    """For each row, -1, 0 or 1 as it sorts before, with or after the stored one.

    `found` has the stored rows' cells of each column to sort by, the most significant first.
    """
    signs = np.zeros(len(table), np.int8)
    for name, cells in found.items():
        both = _sortable(ranks, table.columns[name], table, cells, output)
        ours, theirs = both[: len(table)], both[len(table) :]
        has_ours, has_theirs = as_mask(ours.is_valid()), as_mask(theirs.is_valid())
        is_newer = as_mask(pc.greater(ours, theirs)) | (has_ours & ~has_theirs)
        is_older = as_mask(pc.less(ours, theirs)) | (has_theirs & ~has_ours)
        signs = np.where(signs, signs, is_newer.astype(np.int8) - is_older)
    return signs


def _sortable(
    stored_ranks: Ranks, column: Column, table: Table, found: pa.Array, output: Output
) -> pa.Array:
    """The column's cells and then the found ones, in one type that sorts as their values do."""
    ours, is_textual = column.values, is_text(column.values.type)
    if found.type == ours.type and not (is_textual or column.is_untyped) and column.levels is None:
        return pa.concat_arrays([ours, found])
    ours, theirs = as_text(ours), as_text(found)
    markers = {*MARKERS, *column.sentinels, *(() if is_textual else WORDS)}
    if column.levels is not None:
        markers -= set(as_text(column.levels).to_pylist())
    if is_textual:  # There, a word such as NA may be a value.
        markers -= set(pc.unique(ours.filter(is_among(ours, markers))).to_pylist())
    theirs = blank_where(theirs, is_among(pc.utf8_trim_whitespace(theirs), markers))
    cells = pa.concat_arrays([ours, theirs])

    parsers = _PARSERS.get(kind_of(column.values.type))
    if column.levels is not None:
        parsers = [lambda text: _ranks_among(text, as_text(column.levels))]
    if parsers and (values := parsing.first_parse(cells, parsers)) is not None:
        return values
    if column.levels is None and (ranks := stored_ranks(column.name, cells)) is not None:
        return ranks
    if not parsers:
        times = parsing.first_parse(cells, [parsing.datetimes])
        return cells if times is None else times
    row = max(parsing.first_failure(cells, parsers[-1]) - len(table), 0)
    raise DataError(
        f"'{column.name}' cannot tell whether the row at {table.locate(row)} is newer than the one "
        f"in {output}, where it holds another kind of value. Correct it there, or change order_by. "
        "Times must all have an offset, or all lack one.",
        f"The value is {ours[row].as_py()!r:.200}, the stored one {theirs[row].as_py()!r:.200}.",
    )


def _ranks_among(text: pa.Array, levels: pa.Array) -> pa.Array:
    ranks = pc.index_in(text, levels)
    if ranks.null_count > text.null_count:
        raise ValueError("not levels")
    return ranks
