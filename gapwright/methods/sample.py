from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.settings import ColumnName, OneOrMore
from gapwright.methods.base import Fills, Method, Request, Training, union_of
from gapwright.methods.randomness import lowest
from gapwright.storable import storable
from gapwright.table import Column, Floats, Mask, Rows
from gapwright.table.column import ALL_KINDS
from gapwright.table.groups import NO_GROUP, Groups, sort_order
from gapwright.table.number_line import beyond_bounds

_DONORS = 200_000
"""Shared among the groups. More would make a model as large as its table, and no draw better."""
_DONORS_OF_ANY_GROUP = 1000


@storable(tag="Deck")
class Deck:
    """Donor rows in order of value, so that the order of the file makes no difference."""

    values: dict[str, pa.Array]
    members: list[Rows]
    """At each depth, the donors listed group after group."""
    starts: list[Rows]
    """At each depth, where each group's donors begin in `members`."""

    def draw(self, memberships: list[Rows], uniforms: Floats) -> tuple[pa.Array, Mask]:
        """A donor for each row from its finest group that has any, and where that is a fallback."""
        donors = np.full(len(uniforms), -1)
        for members, starts, groups in zip(self.members, self.starts, memberships, strict=True):
            sizes = np.append(np.diff(starts), 0)[groups]  # NO_GROUP picks the appended 0.
            served = sizes > 0
            donors[served] = members[
                starts[groups[served]] + (uniforms * sizes)[served].astype(int)
            ]
        return pa.array(donors, mask=donors < 0), ~served


@storable(tag="Decks")
class Decks:
    groups: Groups
    decks: list[Deck]


class Sample(Method):
    """Hot deck: a random draw from the observed values, which keeps the column's distribution.

    Not where each row's own value should be near the truth: a draw ignores all but `by`.
    """

    name = "sample"
    kinds = ALL_KINDS

    by: OneOrMore[ColumnName] = ()
    """Draw within these columns' groups, dropping columns from the right where a group is empty."""
    together: bool = False
    """Take all of a row's fills from one donor, a row that is complete in the rule's columns."""

    def fit(self, training: Training) -> Decks:
        groups, memberships = Groups.fit(training.table, self.by)
        sample_keys = self._lots(training)

        def build_deck(columns: list[Column]) -> Deck:
            dealt = _dealt(columns, memberships, sample_keys)
            donors = _in_order_of_value(columns, union_of(dealt, len(training.table)))
            members, starts = [], []
            for depth, (membership, rows) in enumerate(zip(memberships, dealt, strict=True)):
                serving = np.flatnonzero(np.isin(donors, rows, kind="table"))
                of_donor = membership[donors[serving]]
                order = sort_order([of_donor])
                members.append(serving[order])
                starts.append(of_donor[order].searchsorted(range(groups.count(depth) + 1)))
            return Deck({each.name: each.values.take(donors) for each in columns}, members, starts)

        return Decks(groups, map_in_threads(build_deck, self._sets(training), len(training.table)))

    def essential_rows(self, training: Training) -> Rows:
        memberships, sample_keys = Groups.fit(training.table, self.by)[1], self._lots(training)
        dealt = [
            rows for each in self._sets(training) for rows in _dealt(each, memberships, sample_keys)
        ]
        return union_of(dealt, len(training.table))

    def _sets(self, training: Training) -> list[list[Column]]:
        return [training.columns] if self.together else [[each] for each in training.targets]

    def _lots(self, training: Training) -> Callable[[], Floats]:
        return cache(lambda: training.random_stream.spawn("donors").sample_keys(training.table))

    def fill(self, learned: Decks, request: Request) -> Iterable[Fills]:
        identities = request.identities()
        memberships = learned.groups.assign(request.table, self.by)
        for deck in learned.decks:
            random_stream = request.random_stream.spawn(*sorted(deck.values))
            for name in deck.values.keys() & request.gaps.keys():
                rows = request.gaps[name]
                groups = [membership[rows] for membership in memberships]
                donors, fallback = deck.draw(groups, random_stream.uniform(identities[rows]))
                yield Fills(name, rows, deck.values[name].take(donors), fallback)


def _dealt(
    columns: list[Column], memberships: list[Rows], sample_keys: Callable[[], Floats]
) -> list[Rows]:
    """At each depth, the rows that serve as donors: all that can, or a sample of a large group."""
    rows = np.flatnonzero(np.logical_and.reduce([column.usable for column in columns]))
    for column in columns:
        if column.bounds != (None, None):  # Clipping would give a value that was never observed.
            rows = rows[~beyond_bounds(column, column.values.take(rows))]
    dealt = []
    for membership in memberships:
        placed = rows[membership[rows] != NO_GROUP]
        groups = membership[placed]
        sizes = np.bincount(groups)
        most = max(_DONORS // max(int(np.count_nonzero(sizes)), 1), _DONORS_OF_ANY_GROUP)
        if sizes.max(initial=0) > most:
            by_group = placed[sort_order([groups])]
            ends = sizes.cumsum()
            samples = [
                lowest(sample_keys(), by_group[ends[group] - sizes[group] : ends[group]], most)
                for group in np.flatnonzero(sizes > most)
            ]
            placed = np.concatenate([placed[sizes[groups] <= most], *samples])
        dealt.append(placed)
    return dealt


def _in_order_of_value(columns: list[Column], rows: Rows) -> Rows:
    by_name = sorted(columns, key=lambda column: column.name)
    return rows[sort_order([column.values.take(rows) for column in by_name])]
