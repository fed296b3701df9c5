from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.methods.base import Fills, Method, Request, Training
from gapwright.parallel import map_in_threads
from gapwright.settings import ColumnName, OneOrMore
from gapwright.storable import storable
from gapwright.table import Column, Floats, Mask, Rows
from gapwright.table.column import ALL_KINDS
from gapwright.table.groups import NO_GROUP, Groups
from gapwright.table.number_line import beyond_bounds


@storable
class Deck:
    """Donor rows in order of value, so that the order of the file makes no difference."""

    values: dict[str, pa.Array]
    members: list[Rows]
    """At each depth, the donors listed group after group."""
    starts: list[Rows]
    """At each depth, where each group's donors begin in `members`."""

    def draw(self, memberships: list[Rows], luck: Floats) -> tuple[pa.Array, Mask]:
        """A donor for each row from its finest group that has any, and where that is a fallback."""
        donors = np.full(len(luck), -1)
        for members, starts, groups in zip(self.members, self.starts, memberships, strict=True):
            sizes = np.append(np.diff(starts), 0)[groups]  # NO_GROUP picks the appended 0.
            served = sizes > 0
            donors[served] = members[starts[groups[served]] + (luck * sizes)[served].astype(int)]
        return pa.array(donors, mask=donors < 0), ~served


@storable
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

        def build_deck(columns: list[Column]) -> Deck:
            donors = _donors(columns)
            members, starts = [], []
            for depth, membership in enumerate(memberships):
                of_donor = membership[donors]
                order = np.asarray(pc.sort_indices(of_donor), dtype=np.intp)
                members.append(order[of_donor[order] != NO_GROUP])
                starts.append(of_donor[members[-1]].searchsorted(range(groups.count(depth) + 1)))
            return Deck({each.name: each.values.take(donors) for each in columns}, members, starts)

        sets = [training.columns] if self.together else [[each] for each in training.targets]
        return Decks(groups, map_in_threads(build_deck, sets, rows=len(training.table)))

    def fill(self, learned: Decks, request: Request) -> Iterable[Fills]:
        identities = request.identities()
        memberships = learned.groups.assign(request.table, self.by)
        for deck in learned.decks:
            chance = request.chance.about(*sorted(deck.values))
            for name in deck.values.keys() & request.gaps.keys():
                rows = request.gaps[name]
                groups = [membership[rows] for membership in memberships]
                donors, fallback = deck.draw(groups, chance.uniform(identities[rows]))
                yield Fills(name, rows, deck.values[name].take(donors), fallback)


def _donors(columns: list[Column]) -> Rows:
    rows = np.flatnonzero(np.logical_and.reduce([column.usable for column in columns]))
    for column in columns:
        # Clipping such a draw would give a value that was never observed.
        rows = rows[~beyond_bounds(column, column.values.take(rows))]
    values = pa.table({column.name: column.values.take(rows) for column in columns})
    order = pc.sort_indices(
        values, [(pc.field(name), "ascending") for name in sorted(values.column_names)]
    )
    return rows[np.asarray(order, dtype=np.intp)]
