"""What `mean`, `median` and `mode` share: one value for each group, with coarser ones behind it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.settings import ColumnName, OneOrMore
from gapwright.methods.base import Distribution, Fills, Method, Request, Training
from gapwright.storable import storable
from gapwright.table import Column, Rows, as_mask
from gapwright.table.groups import NO_GROUP, Groups
from gapwright.table.number_line import from_numbers, to_numbers

Batches = Callable[[], Iterable[pa.Array]]
"""A group's values in batches, from the start at each call."""


@storable(tag="GroupValues")
class GroupValues:
    """What a `Statistic` learned."""

    groups: Groups
    values: dict[str, list[pa.Array]]
    """For each column, one value per group at each depth, finest first; null for an empty group."""


class Statistic(Method):
    """A method that fills with one summary of each group's observed values."""

    by: OneOrMore[ColumnName] = ()
    """Work within these columns' groups, dropping columns from the right where a group is empty."""

    @property
    def distribution(self) -> Distribution:
        return Distribution.GROUPED

    @abstractmethod
    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        """One value for each of `count` groups, given each value's group."""

    def sufficient_values(self, column: Column, batches: Batches) -> pa.Array:
        """A few values with the same summary as one group that is too large to hold at once."""
        return pa.concat_arrays(list(batches()))

    def fit(self, training: Training) -> GroupValues:
        groups, memberships = Groups.fit(training.table, self.by)

        def learn(column: Column) -> list[pa.Array]:
            depths = []
            for depth, membership in reversed(list(enumerate(memberships))):
                known = column.usable & (membership != NO_GROUP)
                values = column.values.filter(known)
                depths.append(
                    self.summarise(column, values, membership[known], groups.count(depth))
                )
                serves_every_gap = not _look_up(depths[-1], membership[column.gaps]).null_count
                if serves_every_gap and not training.for_reuse:
                    break
            return depths

        learned = map_in_threads(learn, training.targets, rows=len(training.table))
        names = [column.name for column in training.targets]
        return GroupValues(groups, dict(zip(names, learned, strict=True)))

    def fill(self, learned: GroupValues, request: Request) -> Iterable[Fills]:
        memberships = learned.groups.assign(request.table, self.by)

        def fill_column(name: str) -> Fills:
            rows = request.gaps[name]
            finest_first = (membership[rows] for membership in reversed(memberships))
            found = list(map(_look_up, learned.values[name], finest_first))
            return Fills(name, rows, pc.coalesce(*found), fallback=as_mask(found[0].is_null()))

        return map_in_threads(fill_column, request.gaps, rows=len(request.table))


def _look_up(values: pa.Array, groups: Rows) -> pa.Array:
    return values.take(pa.array(groups, mask=groups == NO_GROUP))


def average_by_group(
    column: Column,
    values: pa.Array,
    groups: Rows,
    count: int,
    in_floats: str,
    exactly: Callable[[list[int]], Fraction],
) -> pa.Array:
    """Average with a pandas aggregation, or in fractions where floats would lose digits."""
    numbers = to_numbers(column, values)
    # Categorical codes spare pandas from hashing what is already numbered.
    labels: Any = pd.Categorical.from_codes(groups, pd.RangeIndex(count), validate=False)
    grouped: Any = pd.Series(numbers, dtype=numbers.dtype, copy=False).groupby(
        labels, observed=False
    )
    if numbers.dtype != object:
        return from_numbers(column, grouped.agg(in_floats).to_numpy())
    averages = {group: exactly(each.tolist()) for group, each in grouped if len(each)}
    found = from_numbers(column, np.array(list(averages.values()), dtype=object))
    return _look_up(found, pd.Index(averages).get_indexer(pd.RangeIndex(count)))
