"""Ordered fills across partitions.

The rows are sorted into ranges of the series' order. Each range borrows from its neighbours as
far as the nearest observed cells, is filled as in memory, and sends the fills back.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.buckets import NO_BUCKET, BucketFile, Buckets
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.methods import Fills, RandomStream, Request
from gapwright.methods.series import SeriesMethod
from gapwright.steps.partitioned_table import Filler
from gapwright.table import Column, Rows, Table
from gapwright.table.groups import Groups, group_labels, sort_order
from gapwright.table.table import concatenate

_SAMPLES_PER_RANGE = 32


def fill_in_order(
    executor: Executor, method: SeriesMethod, table: StoredTable, targets: list[str]
) -> Filler:
    """Work out every fill now. The result looks up those of one partition."""
    keys = table.only([table[name].name for name in (*method.by, *method.order_by)])
    needed = table.only([*keys.columns, *targets])
    rows_per_range = max(executor.most_cells // (len(needed.columns) + 2), 2)
    step = max(rows_per_range // _SAMPLES_PER_RANGE, 1)
    sample = list(
        map(
            pa.concat_arrays,
            zip(*executor.map(partial(_sampled_keys, method, step), keys), strict=True),
        )
    )
    chosen = sort_order(sample)[:: rows_per_range // step][1:]
    divisions = [each.take(chosen) for each in sample]

    count = len(chosen) + 1
    with executor.shuffled(partial(_into_ranges, method, divisions), count, needed) as ranges:
        work = _Ranges(method, ranges, targets, np.array([each.start for each in table.partitions]))
        heads, tails = zip(*executor.workers.map(work.overlaps, range(count)), strict=True)
        tasks = (
            (at, [*_needed_overlaps(tails[:at][::-1]), *_needed_overlaps(heads[at + 1 :])])
            for at in range(count)
        )
        files = list(executor.workers.map(work.fill, tasks))
    answers = executor.buckets(files, work.answers_meta, len(table.partitions))
    return partial(_answers, answers, work.partition_starts)


def _keys(method: SeriesMethod, table: Table) -> tuple[Rows, list[pa.Array]]:
    rows, times = method.placed(table)
    series = [group_labels(table[name]).take(rows) for name in method.by]
    return rows, [*series, *(times or [pa.array(table.row_ids[rows])])]


def _sampled_keys(method: SeriesMethod, step: int, table: Table) -> list[pa.Array]:
    rows, keys = _keys(method, table)
    return [key.take(np.arange(0, len(rows), step)) for key in keys]


def _into_ranges(
    method: SeriesMethod, divisions: list[pa.Array], table: Table
) -> tuple[Table, Rows]:
    rows, keys = _keys(method, table)
    count = len(divisions[0])
    order = sort_order([pa.concat_arrays(pair) for pair in zip(divisions, keys, strict=True)])
    is_row, ranges = order >= count, np.full(len(table), NO_BUCKET)
    ranges[rows[order[is_row] - count]] = (~is_row).cumsum()[is_row]
    return table, ranges


@dataclass(frozen=True)
class _Overlap:
    """The rows at one end of a range, as far in as a neighbour may need to look."""

    rows: Table
    is_enough: bool


def _needed_overlaps(overlaps: Iterable[_Overlap]) -> Iterator[Table]:
    for edge in overlaps:
        yield edge.rows
        if edge.is_enough:
            return


@dataclass(frozen=True)
class _Ranges:
    """The rows, shuffled into consecutive ranges of the series' order."""

    method: SeriesMethod
    buckets: Buckets
    targets: list[str]
    partition_starts: Rows

    @property
    def answers_meta(self) -> Table:
        return self.buckets.meta.only(self.targets)

    def overlaps(self, number: int) -> tuple[_Overlap, _Overlap]:
        table = self.buckets.load(number)
        rows, keys = _keys(self.method, table)
        order = rows[sort_order(keys)]
        series = Groups.fit(table, self.method.by)[1][-1][order]
        return self._overlap(table, order, series), self._overlap(table, order[::-1], series[::-1])

    def _overlap(self, table: Table, order: Rows, series: Rows) -> _Overlap:
        own = order[series == series[:1]] if len(order) else order
        observed = [table.columns[name].observed[own] for name in self.targets]
        if all(each.any() for each in observed):
            return _Overlap(table.take(own[: max(each.argmax() for each in observed) + 1]), True)
        return _Overlap(table.take(own), len(own) < len(order))

    def fill(self, task: tuple[int, Sequence[Table]]) -> BucketFile:
        number, borrowed = task
        own = self.buckets.load(number)
        table = concatenate([own, *borrowed])
        order = table.row_ids.argsort(kind="stable")
        table, is_own = table.take(order), order < len(own)
        gaps = {name: np.flatnonzero(table.columns[name].gaps & is_own) for name in self.targets}
        request = Request(table, gaps, RandomStream(()))
        rows, columns = request.rows_with_gaps(), {}
        for fills in self.method.fill(None, request):
            which = np.full(len(table), -1)
            which[fills.rows] = np.arange(len(fills.rows))
            values = fills.values.take(pa.array(which[rows], mask=which[rows] < 0))
            columns[fills.column] = Column(fills.column, table.columns[fills.column].kind, values)
        answers = Table(
            {name: columns[name] for name in self.targets}, table.row_ids[rows], table.origin
        )
        partitions = _partitions_of(answers.row_ids, self.partition_starts)
        return BucketFile.write(
            self.buckets.scratch, answers, partitions, len(self.partition_starts)
        )


def _partitions_of(row_ids: Rows, partition_starts: Rows) -> Rows:
    return partition_starts.searchsorted(row_ids, side="right") - 1


def _answers(answers: Buckets, partition_starts: Rows, request: Request) -> Iterator[Fills]:
    table = request.table
    found = answers.load(int(_partitions_of(table.row_ids[:1], partition_starts)[0]))
    rows = table.row_ids.searchsorted(found.row_ids)
    for name, gaps in request.gaps.items():
        wanted = np.isin(rows, gaps)
        yield Fills(name, rows[wanted], found.columns[name].values.filter(wanted))
