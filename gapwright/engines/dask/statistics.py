"""Exact statistics by group. Whole groups are brought together, and summarised as in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.buckets import Buckets
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.methods.statistic import GroupValues, Statistic
from gapwright.table import Column, Floats, Kind, Rows, Table
from gapwright.table.groups import NO_GROUP, Groups, sort_order

_GROUP, _WEIGHT = "\0group", "\0weight"


def learn_statistic(
    executor: Executor, method: Statistic, table: StoredTable, targets: list[str], for_reuse: bool
) -> GroupValues:
    deciders = table.only([table[name].name for name in method.by])
    groups, sizes = _group_sizes(executor, method.by, deciders)

    values: dict[str, list[pa.Array]] = {name: [] for name in targets}
    for depth in reversed(range(len(sizes))):
        level = _GroupDepth(
            method, groups, depth, _bucket_starts(sizes[depth], executor.most_cells)
        )
        needed = table.only([*deciders.columns, *targets])
        for name, summaries in level.summarise(executor, needed, targets, sizes[depth]).items():
            values[name].append(summaries)
        if not for_reuse and sizes[depth].sum() == len(table):
            targets = [name for name in targets if values[name][-1].null_count]
        if not targets:
            break
    return GroupValues(groups, values)


def _group_sizes(
    executor: Executor, by: Sequence[str], table: StoredTable
) -> tuple[Groups, list[Rows]]:
    """The groups, and at each depth how many rows each has."""
    counted = executor.reduce(partial(_one_row_each, by), table)
    groups, memberships = Groups.fit(counted, by)
    return groups, [
        np.bincount(each + 1, _weights(counted), groups.count(depth) + 1)[1:].astype(np.intp)
        for depth, each in enumerate(memberships)
    ]


def _one_row_each(by: Sequence[str], table: Table) -> Table:
    """One row for all that are in the same groups at every depth, and how many it stands for."""
    groups, memberships = Groups.fit(table, by)
    kinds, offset = memberships[0], 1
    for depth, membership in enumerate(memberships[1:], start=1):
        kinds = np.where(membership == NO_GROUP, kinds, offset + membership)
        offset += groups.count(depth)
    sizes, examples = np.bincount(kinds, _weights(table), offset), np.zeros(offset, np.intp)
    examples[kinds] = np.arange(len(table))
    weights = Column(_WEIGHT, Kind.FLOAT, pa.array(sizes[sizes > 0], pa.float64()))
    return table.take(examples[sizes > 0]).with_columns([weights])


def _weights(table: Table) -> Floats | None:
    return table.columns[_WEIGHT].values.to_numpy() if _WEIGHT in table.columns else None


def _bucket_starts(sizes: Rows, most: int) -> Rows:
    """Each bucket's first group, and then the end. A group of more than `most` rows is alone."""
    is_large = sizes > most
    stretch = (sizes.cumsum() - sizes) // most
    is_first = (np.diff(stretch, prepend=-1) > 0) | is_large | np.roll(is_large, 1)
    return np.append(np.flatnonzero(is_first), len(sizes))


@dataclass(frozen=True)
class _GroupDepth:
    """The groups at one depth of `by`."""

    method: Statistic
    groups: Groups
    depth: int
    starts: Rows

    def summarise(
        self, executor: Executor, table: StoredTable, targets: list[str], sizes: Rows
    ) -> dict[str, pa.Array]:
        found = {name: [table.meta.columns[name].values] for name in targets}
        with executor.shuffled(
            partial(self._sort, targets), len(self.starts) - 1, table
        ) as buckets:
            tasks = self._tasks(executor, targets, sizes)
            for summaries in executor.workers.map(
                partial(self._summarise, buckets, executor.most_cells), tasks
            ):
                for name, values in summaries.items():
                    found[name].append(values)
        return {name: pa.concat_arrays(each) for name, each in found.items()}

    def _tasks(
        self, executor: Executor, targets: list[str], sizes: Rows
    ) -> Iterator[tuple[int, list[str], bool]]:
        """Each bucket with its columns, split only as far as it takes to keep the workers busy."""
        shares = min(-(-2 * executor.workers.threads // max(len(self.starts) - 1, 1)), len(targets))
        for number, (first, end) in enumerate(pairwise(self.starts)):
            for share in range(shares):
                yield (
                    number,
                    targets[share::shares],
                    end - first == 1 and sizes[first] > executor.most_cells,
                )

    def _sort(self, targets: list[str], table: Table) -> tuple[Table, Rows]:
        membership = self.groups.assign(table, self.method.by)[self.depth]
        order = sort_order([membership])
        group = Column(_GROUP, Kind.ID, pa.array(membership.astype(np.int32)))
        buckets = self.starts.searchsorted(membership[order], side="right") - 1
        return table.only(targets).with_columns([group]).take(order), buckets

    def _summarise(
        self, buckets: Buckets, most_cells: int, task: tuple[int, list[str], bool]
    ) -> dict[str, pa.Array]:
        number, names, is_large = task
        first, end = self.starts[number : number + 2]
        if is_large:
            return {name: self._of_large_group(buckets.only([name]), number) for name in names}
        membership = buckets.only([_GROUP]).load(number).columns[_GROUP].values.to_numpy() - first
        order = sort_order([membership])
        membership, summaries = membership[order], {}
        step = max(most_cells // max(len(order), 1), 1)
        for at in range(0, len(names), step):
            for column in buckets.only(names[at : at + step]).load(number):
                usable = column.usable[order]
                summaries[column.name] = self.method.summarise(
                    column, column.values.take(order[usable]), membership[usable], int(end - first)
                )
        return summaries

    def _of_large_group(self, buckets: Buckets, number: int) -> pa.Array:
        (column,) = buckets.meta

        def batches() -> Iterator[pa.Array]:
            for (batch,) in buckets.batches(number):
                yield batch.values.filter(batch.usable)

        sufficient_values = self.method.sufficient_values(column, batches)
        return self.method.summarise(
            column, sufficient_values, np.zeros(len(sufficient_values), np.intp), 1
        )
