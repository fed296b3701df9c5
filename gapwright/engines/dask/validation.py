"""A suite on a table in partitions. GX sees each expectation on as much as decides it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from gapwright.checks import Suite, ValidationResult
from gapwright.checks.column_tests import as_mostly
from gapwright.checks.compiled import CompiledExpectation, Scope
from gapwright.checks.suite import GxResult, raised_in
from gapwright.engines.dask.executor import Batches, Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.table import Rows, Table

Build = Callable[[Table], Suite]
Judged = tuple[CompiledExpectation, GxResult]

_MEMORY_FOR_GX = 1_000_000_000


@dataclass(frozen=True)
class PartitionedSuite:
    """The suite that `build` would make of the whole table."""

    executor: Executor
    build: Build
    table: StoredTable

    def validate(self) -> ValidationResult:
        suite = self.build(self.table.meta)
        positions: dict[Scope, list[int]] = {scope: [] for scope in Scope}
        for at, expectation in enumerate(suite.expectations):
            positions[expectation.scope].append(at)
        judged: dict[int, Judged] = {}

        groups = [positions.pop(Scope.EACH_ROW), *([at] for at in positions.pop(Scope.EQUAL_ROWS))]
        for together in filter(None, groups):
            with self._batches(suite, together) as (build, batches):
                judged |= zip(together, self._in_batches(build, batches), strict=True)
        for at in positions.pop(Scope.WHOLE_COLUMNS):
            judged[at] = suite.expectations[at], self._gathered(suite, at).evaluate()[0]
        rest = [at for each in positions.values() for at in each]
        without_cells = partial(_without_cells, partial(_only, self.build, rest), self.table.meta)
        for at, result in zip(rest, *self._map(without_cells, [len(self.table)]), strict=True):
            judged[at] = suite.expectations[at], result

        expectations, results = map(list, zip(*map(judged.get, sorted(judged)), strict=True))
        for at, result in enumerate(results):
            result["expectation_config"]["meta"]["position"] = at
        return suite.summarise(expectations, results, partial(self._failing_rows, suite))

    def _failing_rows(self, suite: Suite, position: int) -> Rows:
        if suite.expectations[position].scope is Scope.WHOLE_COLUMNS:
            return self._gathered(suite, position).failing_rows(0)
        with self._batches(suite, [position]) as (build, batches):
            found = self._map(partial(_failing_rows, build, batches), range(len(batches)))
            return np.sort(np.concatenate(list(found)))

    @property
    def _map(self) -> Callable[..., Iterator[Any]]:
        """The workers' map; or this process's own, where loading GX would fill a worker."""
        memory = self.executor.workers.memory_per_thread
        return self.executor.workers.map if memory is None or memory >= _MEMORY_FOR_GX else map

    @contextmanager
    def _batches(self, suite: Suite, positions: list[int]) -> Iterator[tuple[Build, Batches]]:
        """Batches whose failures add up for these expectations, and how to compile those on one."""
        first = suite.expectations[positions[0]]
        if first.scope is Scope.EACH_ROW:
            yield partial(_only, self.build, positions), self.executor.partitions(self.table)
        else:
            with self.executor.equal_rows(self.table.only(first.columns)) as batches:
                yield partial(_recompiled, first.recompile, suite.severity), batches

    def _gathered(self, suite: Suite, position: int) -> Suite:
        expectation = suite.expectations[position]
        columns = self.executor.gather(self.table.only(expectation.columns))
        return _recompiled(expectation.recompile, suite.severity, columns)

    def _in_batches(self, build: Build, batches: Batches) -> Iterator[Judged]:
        """Count the failures in each batch, and hold their sum to the expectation's limit."""
        by_batch = list(self._map(partial(_evaluate, build, batches), range(len(batches))))
        # A failure is put into words by the first batch that shows it.
        compiled_on = cache(lambda number: build(batches.load(number)).expectations)
        for at, results in enumerate(zip(*by_batch, strict=True)):
            counts = [each["result"].get("unexpected_count") for each in results]
            first = next((number for number, count in enumerate(counts) if count), 0)
            compiled, raised = compiled_on(first)[at], next(filter(raised_in, results), None)
            yield compiled, raised or _added_up(compiled, results[first], results)


def _only(build: Build, positions: list[int], table: Table) -> Suite:
    suite = build(table)
    return replace(suite, expectations=[suite.expectations[at] for at in positions])


def _recompiled(
    recompile: Callable[[Table], CompiledExpectation] | None, severity: str, table: Table
) -> Suite:
    assert recompile is not None
    return Suite("", table, severity, [recompile(table)])


def _without_cells(build: Build, meta: Table, rows: int) -> list[GxResult]:
    """Evaluate the expectations that see only the names and the number of rows."""
    return replace(build(meta), table=replace(meta, row_ids=np.broadcast_to(0, rows))).evaluate()


def _evaluate(build: Build, batches: Batches, number: int) -> list[GxResult]:
    return build(batches.load(number)).evaluate()


def _failing_rows(build: Build, batches: Batches, number: int) -> Rows:
    return build(batches.load(number)).failing_rows(0)


def _added_up(
    expectation: CompiledExpectation, example: GxResult, results: Sequence[GxResult]
) -> GxResult:
    metrics = {name: value for name, value in example["result"].items() if "percent" not in name}
    for name in metrics.keys() & {"element_count", "unexpected_count", "missing_count"}:
        metrics[name] = sum(each["result"].get(name) or 0 for each in results)
    if "mostly" in (arguments := example["expectation_config"]["kwargs"]):
        arguments["mostly"] = as_mostly(expectation.tolerance, metrics["element_count"])
    success = metrics["unexpected_count"] <= expectation.tolerance * metrics["element_count"]
    return example | {"success": success, "result": metrics}
