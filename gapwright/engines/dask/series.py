"""Ordered fills across pieces.

The rows are sorted into stretches of the series' order. Each stretch borrows from its neighbours as
far as the nearest observed cells, is filled as in memory, and sends the fills back to their pieces.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.buckets import NOWHERE, BucketFile, Buckets
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import Outline
from gapwright.methods import Fills, Request
from gapwright.methods.randomness import RandomStream
from gapwright.methods.series import SeriesMethod
from gapwright.table import Column, Rows, Table
from gapwright.table.groups import Groups, group_labels, sort_order
from gapwright.table.table import concatenate

_SAMPLES_PER_STRETCH = 32


def bridged(
    executor: Executor, method: SeriesMethod, table: Outline, targets: list[str]
) -> SeriesMethod:
    keys = table.only([table[name].name for name in (*method.by, *method.order_by)])
    needed = table.only([*keys.columns, *targets])
    rows_per_stretch = max(executor.most_cells // (len(needed.columns) + 2), 2)
    step = max(rows_per_stretch // _SAMPLES_PER_STRETCH, 1)
    sample = list(
        map(
            pa.concat_arrays,
            zip(*executor.map(partial(_sampled_keys, method, step), keys), strict=True),
        )
    )
    chosen = sort_order(sample)[:: rows_per_stretch // step][1:]
    dividers = [each.take(chosen) for each in sample]

    count = len(chosen) + 1
    with executor.regrouped(partial(_into_stretches, method, dividers), count, needed) as stretches:
        work = _Stretches(
            method, stretches, targets, np.array([each.start for each in table.partitions])
        )
        heads, tails = zip(*executor.workers.map(work.edges, range(count)), strict=True)
        tasks = ((at, [*_reach(tails[:at][::-1]), *_reach(heads[at + 1 :])]) for at in range(count))
        files = list(executor.workers.map(work.fill, tasks))
    answers = executor.buckets(files, work.answers_shape, len(table.partitions))
    return method.answering_with(partial(_answers, answers, work.piece_starts))


def _keys(method: SeriesMethod, table: Table) -> tuple[Rows, list[pa.Array]]:
    rows, times = method.placed(table)
    series = [group_labels(table[name]).take(rows) for name in method.by]
    return rows, [*series, *(times or [pa.array(table.row_ids[rows])])]


def _sampled_keys(method: SeriesMethod, step: int, table: Table) -> list[pa.Array]:
    rows, keys = _keys(method, table)
    return [key.take(np.arange(0, len(rows), step)) for key in keys]


def _into_stretches(
    method: SeriesMethod, dividers: list[pa.Array], table: Table
) -> tuple[Table, Rows]:
    rows, keys = _keys(method, table)
    count = len(dividers[0])
    order = sort_order([pa.concat_arrays(pair) for pair in zip(dividers, keys, strict=True)])
    is_row, stretches = order >= count, np.full(len(table), NOWHERE)
    stretches[rows[order[is_row] - count]] = (~is_row).cumsum()[is_row]
    return table, stretches


@dataclass(frozen=True)
class _Edge:
    """The rows at one end of a stretch, as far in as a neighbour may need to look."""

    rows: Table
    is_enough: bool


def _reach(edges: Iterable[_Edge]) -> Iterator[Table]:
    for edge in edges:
        yield edge.rows
        if edge.is_enough:
            return


@dataclass(frozen=True)
class _Stretches:
    method: SeriesMethod
    buckets: Buckets
    targets: list[str]
    piece_starts: Rows

    @property
    def answers_shape(self) -> Table:
        shape = self.buckets.shape.only(self.targets)
        return shape.with_columns(replace(each, filled=None, skipped=None) for each in shape)

    def edges(self, number: int) -> tuple[_Edge, _Edge]:
        table = self.buckets.load(number)
        rows, keys = _keys(self.method, table)
        order = rows[sort_order(keys)]
        series = Groups.fit(table, self.method.by)[1][-1][order]
        return self._edge(table, order, series), self._edge(table, order[::-1], series[::-1])

    def _edge(self, table: Table, order: Rows, series: Rows) -> _Edge:
        own = order[series == series[:1]] if len(order) else order
        observed = [table.columns[name].observed[own] for name in self.targets]
        if all(each.any() for each in observed):
            return _Edge(table.take(own[: max(each.argmax() for each in observed) + 1]), True)
        return _Edge(table.take(own), len(own) < len(order))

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
        partitions = _pieces_of(answers.row_ids, self.piece_starts)
        return BucketFile.write(self.buckets.scratch, answers, partitions, len(self.piece_starts))


def _pieces_of(row_ids: Rows, piece_starts: Rows) -> Rows:
    return piece_starts.searchsorted(row_ids, side="right") - 1


def _answers(answers: Buckets, piece_starts: Rows, request: Request) -> Iterator[Fills]:
    table = request.table
    found = answers.load(int(_pieces_of(table.row_ids[:1], piece_starts)[0]))
    rows = table.row_ids.searchsorted(found.row_ids)
    for name, gaps in request.gaps.items():
        wanted = np.isin(rows, gaps)
        yield Fills(name, rows[wanted], found.columns[name].values.filter(wanted))
