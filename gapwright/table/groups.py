"""The nested groups of `by`: the whole table, then by its first column, then by two, and so on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.settings import ColumnName
from gapwright.errors import DataError
from gapwright.storable import storable
from gapwright.table.column import Column, Rows
from gapwright.table.formatting import as_text
from gapwright.table.table import Table

NO_GROUP = -1


@storable(tag="Groups")
class Groups:
    """The groups met at fit. Each is a pair of its parent group and a level of the next column."""

    levels: list[pa.Array]
    pairs: list[Rows]

    @classmethod
    def fit(cls, table: Table, by: Sequence[str]) -> tuple[Self, list[Rows]]:
        """Find the groups, and each row's group at every depth from 0."""
        levels, pairs, memberships = [], [], [np.zeros(len(table), dtype=np.intp)]
        for name in by:
            encoded = group_labels(table[name]).dictionary_encode()
            paired = _pair_codes(memberships[-1], encoded.indices, len(encoded.dictionary))
            known = paired != NO_GROUP
            membership = np.full(len(table), NO_GROUP)
            membership[known], distinct = pd.factorize(paired[known])
            levels.append(encoded.dictionary)
            pairs.append(distinct)
            memberships.append(membership)
        return cls(levels, pairs), memberships

    def count(self, depth: int) -> int:
        """Count the groups at a depth."""
        return len(self.pairs[depth - 1]) if depth else 1

    def assign(self, table: Table, by: Sequence[str]) -> list[Rows]:
        """Look up each row's group at every depth, with `NO_GROUP` for one not met at fit."""
        memberships = [np.zeros(len(table), dtype=np.intp)]
        for name, levels, pairs in zip(by, self.levels, self.pairs, strict=True):
            labels = group_labels(table[name])
            codes = pc.index_in(labels, levels) if len(levels) else pa.nulls(len(table), pa.int32())
            paired = _pair_codes(memberships[-1], codes, len(levels))
            memberships.append(pd.Index(pairs).get_indexer(pd.Index(paired)))
        return memberships


def group_labels(column: Column) -> pa.Array:
    """Return the values by which a column groups rows, or raise `DataError` if they are nested."""
    if column.is_opaque:
        raise DataError(f"Rows cannot be grouped by '{column.name}', whose cells are nested.")
    # Adding zero makes -0.0 and 0.0 one group.
    is_float = pa.types.is_floating(column.values.type)
    return pc.add(column.values, pa.scalar(0, column.values.type)) if is_float else column.values


def _pair_codes(parents: Rows, codes: pa.Array, level_count: int) -> Rows:
    """Combine each row's parent group and level into one integer."""
    levels = np.asarray(codes.fill_null(NO_GROUP), dtype=np.intp)
    unknown = (parents == NO_GROUP) | (levels == NO_GROUP)
    return np.where(unknown, NO_GROUP, parents * level_count + levels)


def repeated_rows(columns: Sequence[Column], rows: Rows) -> tuple[Rows, Rows]:
    """Those of `rows` that equal another in all the columns, and a number for each set of equals.

    Here two empty cells are equal. Each column is read only in the rows that are still alike.
    """
    groups = np.zeros(len(rows), np.intp)
    for column in columns:
        if len(rows) < 2:
            return rows[:0], groups[:0]
        codes, count = value_codes(column if len(rows) == len(column) else column.take(rows))
        groups = pd.factorize(groups * count + codes)[0] if groups.any() else codes
        is_repeated = np.bincount(groups)[groups] > 1
        rows, groups = rows[is_repeated], groups[is_repeated]
    return rows, groups


def value_codes(column: Column) -> tuple[Rows, int]:
    """A number for each distinct value, with one for the empty cells, and how many there are."""
    is_plain = not (column.is_opaque or column.is_untyped)
    encoded = (group_labels(column) if is_plain else as_text(column.values)).dictionary_encode()
    count = len(encoded.dictionary)
    return np.asarray(encoded.indices.fill_null(count), np.intp), count + 1


def sortable(table: Table, name: ColumnName) -> pa.Array:
    """A column's values in a form that sorts. Stops if they have no order."""
    column = table[name]
    if column.levels is not None:
        return pc.index_in(column.values, column.levels)
    if not (column.is_measurable or column.is_untyped):
        raise name.error(
            f"'{column.name}' holds neither numbers nor ISO dates, so its order is unknown. "
            "Order by another column, or declare this one as an ordinal with its levels."
        )
    return column.values


def sort_order(keys: Sequence[pa.Array]) -> Rows:
    """Return the row order of a stable sort by the first key, then by the second, and so on."""
    labels = [str(position) for position in range(len(keys))]
    order = pc.sort_indices(pa.table(keys, labels), [(each, "ascending") for each in labels])
    return np.asarray(order, dtype=np.intp)


def sorted_codes(column: Column, values: pa.Array) -> tuple[Rows, pa.Array]:
    """Number values by their rank: in level order for an ordinal, else in sort order."""
    if column.levels is not None:
        return np.asarray(pc.index_in(values, column.levels), dtype=np.intp), column.levels
    encoded = values.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary)
    ranks = np.empty(len(order), dtype=np.intp)
    ranks[order] = np.arange(len(order))
    return ranks[encoded.indices], encoded.dictionary.take(order)
