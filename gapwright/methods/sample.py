"""The method `sample`.

See Andridge and Little (2010), "A review of hot deck imputation for survey non-response",
International Statistical Review 78.
"""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.settings import ColumnName, OneOrMore
from gapwright.methods.base import Fills, Method, Request, Training, union_of
from gapwright.methods.randomness import bottom_k
from gapwright.storable import storable
from gapwright.table import ALL_KINDS, Column, Floats, Mask, Rows
from gapwright.table.groups import NO_GROUP, Groups, sort_order
from gapwright.table.number_line import beyond_bounds

_MAX_DONORS = 200_000
"""Shared among the groups. More would make a model as large as its table, and no draw better."""
_MIN_DONOR_LIMIT = 1000
"""However many groups there are, each may keep this many donors."""


@storable(tag="Deck")
class DonorPool:
    """The donors of some columns, sorted by value so that the file's order makes no difference."""

    values: dict[str, pa.Array]
    members: list[Rows]
    """At each depth, the donors listed group after group."""
    starts: list[Rows]
    """At each depth, where each group's donors begin in `members`."""

    def draw(self, memberships: list[Rows], uniforms: Floats) -> tuple[pa.Array, Mask]:
        """Draw a donor for each row from its finest group that has any, and mark the fallbacks."""
        donors = np.full(len(uniforms), -1)
        for members, starts, groups in zip(self.members, self.starts, memberships, strict=True):
            sizes = np.append(np.diff(starts), 0)[groups]  # NO_GROUP picks the appended 0.
            has_donor = sizes > 0
            offsets = (uniforms * sizes)[has_donor].astype(int)
            donors[has_donor] = members[starts[groups[has_donor]] + offsets]
        return pa.array(donors, mask=donors < 0), ~has_donor


@storable(tag="Decks")
class HotDeckModel:
    """The groups of `by`, and a pool for each set of columns that share a donor."""

    groups: Groups
    pools: list[DonorPool]


class Sample(Method):
    """Random hot deck: a draw from the observed values, which keeps the column's distribution.

    Not where each row's own value should be near the truth: a draw ignores all but `by`.
    """

    name = "sample"
    kinds = ALL_KINDS

    by: OneOrMore[ColumnName] = ()
    """Draw within these columns' groups, dropping columns from the right where a group is empty."""
    together: bool = False
    """Take all of a row's fills from one donor, a row that is complete in the rule's columns."""

    def fit(self, training: Training) -> HotDeckModel:
        groups, memberships = Groups.fit(training.table, self.by)
        sample_keys = self._sample_keys(training)

        def build_pool(columns: list[Column]) -> DonorPool:
            by_depth = _donors_by_depth(columns, memberships, sample_keys)
            donors = _in_order_of_value(columns, union_of(by_depth, len(training.table)))
            members, starts = [], []
            for depth, (membership, rows) in enumerate(zip(memberships, by_depth, strict=True)):
                at_depth = np.flatnonzero(np.isin(donors, rows, kind="table"))
                of_donor = membership[donors[at_depth]]
                order = sort_order([of_donor])
                members.append(at_depth[order])
                starts.append(of_donor[order].searchsorted(range(groups.count(depth) + 1)))
            values = {column.name: column.values.take(donors) for column in columns}
            return DonorPool(values, members, starts)

        pools = map_in_threads(build_pool, self._column_sets(training), len(training.table))
        return HotDeckModel(groups, pools)

    def essential_rows(self, training: Training) -> Rows:
        memberships, keys = Groups.fit(training.table, self.by)[1], self._sample_keys(training)
        by_set = (_donors_by_depth(each, memberships, keys) for each in self._column_sets(training))
        return union_of((rows for by_depth in by_set for rows in by_depth), len(training.table))

    def _column_sets(self, training: Training) -> list[list[Column]]:
        """Return the sets of columns that take their fills from one donor."""
        return [training.columns] if self.together else [[each] for each in training.targets]

    def _sample_keys(self, training: Training) -> Callable[[], Floats]:
        """Return a function that computes the rows' keys, which only a large group needs."""
        return cache(lambda: training.random_stream.spawn("donors").sample_keys(training.table))

    def fill(self, learned: HotDeckModel, request: Request) -> Iterable[Fills]:
        identities = request.identities()
        memberships = learned.groups.assign(request.table, self.by)
        for pool in learned.pools:
            random_stream = request.random_stream.spawn(*sorted(pool.values))
            for name in pool.values.keys() & request.gaps.keys():
                rows = request.gaps[name]
                groups = [membership[rows] for membership in memberships]
                donors, fallback = pool.draw(groups, random_stream.uniform(identities[rows]))
                yield Fills(name, rows, pool.values[name].take(donors), fallback)


def _donors_by_depth(
    columns: list[Column], memberships: list[Rows], sample_keys: Callable[[], Floats]
) -> list[Rows]:
    """Return the donors at each depth: all the rows that can be, or a sample of a large group."""
    rows = np.flatnonzero(np.logical_and.reduce([column.usable for column in columns]))
    for column in columns:
        if column.bounds != (None, None):  # Clipping would give a value that was never observed.
            rows = rows[~beyond_bounds(column, column.values.take(rows))]
    by_depth = []
    for membership in memberships:
        grouped = rows[membership[rows] != NO_GROUP]
        groups = membership[grouped]
        sizes = np.bincount(groups)
        most = max(_MAX_DONORS // max(int(np.count_nonzero(sizes)), 1), _MIN_DONOR_LIMIT)
        if sizes.max(initial=0) > most:
            by_group = grouped[sort_order([groups])]
            ends = sizes.cumsum()
            samples = [
                bottom_k(sample_keys(), by_group[ends[group] - sizes[group] : ends[group]], most)
                for group in np.flatnonzero(sizes > most)
            ]
            grouped = np.concatenate([grouped[sizes[groups] <= most], *samples])
        by_depth.append(grouped)
    return by_depth


def _in_order_of_value(columns: list[Column], rows: Rows) -> Rows:
    by_name = sorted(columns, key=lambda column: column.name)
    return rows[sort_order([column.values.take(rows) for column in by_name])]
