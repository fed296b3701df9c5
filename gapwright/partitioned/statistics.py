"""Exact statistics by group. Whole groups are brought together, and summarised as in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from gapwright.methods.statistic import GroupValues, Statistic
from gapwright.partitioned.pieces import Outline
from gapwright.partitioned.site import NOWHERE, Buckets, Site
from gapwright.table import Column, Kind, Rows, Table
from gapwright.table.groups import NO_GROUP, Groups

_GROUP = "\0group"


def learn_statistic(
    site: Site, method: Statistic, table: Outline, targets: list[str], for_reuse: bool
) -> GroupValues:
    deciders = table.only([table[name].name for name in method.by])
    examples = (
        site.distil(partial(_one_row_per_group, method.by), deciders)
        if method.by
        else deciders.shape
    )
    groups, _ = Groups.fit(examples, method.by)
    sizes = [np.zeros(groups.count(depth), dtype=np.intp) for depth in range(len(method.by) + 1)]
    for counted in site.map(partial(_group_sizes, groups, method.by), deciders):
        sizes = list(map(np.add, sizes, counted))

    values: dict[str, list[pa.Array]] = {name: [] for name in targets}
    for depth in reversed(range(len(sizes))):
        level = _Level(method, groups, depth, _bucket_starts(sizes[depth], site.most_cells))
        needed = table.only([*deciders.columns, *targets])
        for name, summaries in level.summarise(site, needed, targets, sizes[depth]).items():
            values[name].append(summaries)
        if not for_reuse and sizes[depth].sum() == len(table):
            targets = [name for name in targets if values[name][-1].null_count]
        if not targets:
            break
    return GroupValues(groups, values)


def _one_row_per_group(by: Sequence[str], table: Table) -> Rows:
    firsts = [~pd.Series(each).duplicated().to_numpy() for each in Groups.fit(table, by)[1]]
    return np.flatnonzero(np.logical_or.reduce(firsts))


def _group_sizes(groups: Groups, by: Sequence[str], table: Table) -> list[Rows]:
    return [
        np.bincount(membership[membership != NO_GROUP], minlength=groups.count(depth))
        for depth, membership in enumerate(groups.assign(table, by))
    ]


def _bucket_starts(sizes: Rows, most: int) -> Rows:
    """Each bucket's first group, and then the end. A group of more than `most` rows is alone."""
    is_large = sizes > most
    stretch = (sizes.cumsum() - sizes) // most
    is_first = (np.diff(stretch, prepend=-1) > 0) | is_large | np.roll(is_large, 1)
    return np.append(np.flatnonzero(is_first), len(sizes))


@dataclass(frozen=True)
class _Level:
    """The groups at one depth of `by`."""

    method: Statistic
    groups: Groups
    depth: int
    starts: Rows

    def summarise(
        self, site: Site, table: Outline, targets: list[str], sizes: Rows
    ) -> dict[str, pa.Array]:
        found = {name: [table.columns[name].values] for name in targets}
        with site.regrouped(partial(self._sort, targets), len(self.starts) - 1, table) as buckets:
            tasks = self._tasks(site, targets, sizes)
            for summaries in site.workers.map(partial(self._summarise, buckets), tasks):
                for name, values in summaries.items():
                    found[name].append(values)
        return {name: pa.concat_arrays(each) for name, each in found.items()}

    def _tasks(
        self, site: Site, targets: list[str], sizes: Rows
    ) -> Iterator[tuple[int, list[str], bool]]:
        for number, (first, end) in enumerate(pairwise(self.starts)):
            rows = int(sizes[first:end].sum())
            is_large, step = (
                rows > site.most_cells and end - first == 1,
                max(site.most_cells // max(rows, 1), 1),
            )
            for at in range(0, len(targets), step):
                yield number, targets[at : at + step], is_large

    def _sort(self, targets: list[str], table: Table) -> tuple[Table, Rows]:
        membership = self.groups.assign(table, self.method.by)[self.depth]
        bucket_of_group = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        buckets = np.append(bucket_of_group, NOWHERE)[membership]
        group = Column(_GROUP, Kind.ID, pa.array(membership))
        return table.only(targets).with_columns([group]), buckets

    def _summarise(
        self, buckets: Buckets, task: tuple[int, list[str], bool]
    ) -> dict[str, pa.Array]:
        number, names, is_large = task
        first, end = self.starts[number : number + 2]
        if is_large:
            return {name: self._of_large_group(buckets.only([name]), number) for name in names}
        table = buckets.only([*names, _GROUP]).load(number)
        membership = table.columns[_GROUP].values.to_numpy() - first
        summaries = {}
        for name in names:
            column = table.columns[name]
            usable = column.usable
            summaries[name] = self.method.summarise(
                column, column.values.filter(usable), membership[usable], int(end - first)
            )
        return summaries

    def _of_large_group(self, buckets: Buckets, number: int) -> pa.Array:
        (column,) = buckets.shape

        def batches() -> Iterator[pa.Array]:
            for (batch,) in buckets.batches(number):
                yield batch.values.filter(batch.usable)

        stand_ins = self.method.stand_ins(column, batches)
        return self.method.summarise(column, stand_ins, np.zeros(len(stand_ins), np.intp), 1)
