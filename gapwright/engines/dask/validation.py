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
from gapwright.checks.suite import Verdict, raised_in
from gapwright.engines.dask.executor import Batches, Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.table import Table

Build = Callable[[Table], Suite]
Judged = tuple[CompiledExpectation, Verdict]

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
        for at, verdict in zip(rest, *self._map(without_cells, [len(self.table)]), strict=True):
            judged[at] = suite.expectations[at], verdict

        expectations = [judged[at][0] for at in sorted(judged)]
        verdicts = [judged[at][1] for at in sorted(judged)]
        for at, verdict in enumerate(verdicts):
            verdict.result["expectation_config"]["meta"]["position"] = at
        return suite.summarise(expectations, verdicts)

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
            needed = self.table.only(first.needed_columns)
            with self.executor.equal_rows(needed, first.by) as batches:
                yield _recompiling(suite, first), batches

    def _gathered(self, suite: Suite, position: int) -> Suite:
        expectation = suite.expectations[position]
        columns = self.executor.gather(self.table.only(expectation.needed_columns))
        return _recompiling(suite, expectation)(columns)

    def _in_batches(self, build: Build, batches: Batches) -> Iterator[Judged]:
        """Count the failures in each batch, and hold their sum to the expectation's limit."""
        by_batch = list(self._map(partial(_evaluate, build, batches), range(len(batches))))
        # A failure is put into words by the first batch that shows it.
        compiled_on = cache(lambda number: build(batches.load(number)).expectations)
        for at, verdicts in enumerate(zip(*by_batch, strict=True)):
            # After a shuffle, that is the batch with the earliest of the rows.
            first = min(range(len(verdicts)), key=lambda number: _first_failure(verdicts[number]))
            compiled = compiled_on(first)[at]
            raised = next((each for each in verdicts if raised_in(each.result)), None)
            yield compiled, raised or _added_up(compiled, verdicts[first], verdicts)


def _only(build: Build, positions: list[int], table: Table) -> Suite:
    suite = build(table)
    return replace(suite, expectations=[suite.expectations[at] for at in positions])


def _recompiling(suite: Suite, expectation: CompiledExpectation) -> Build:
    """Builds a suite of the one expectation, on a table of the columns that it needs."""
    assert expectation.recompile is not None
    return partial(_recompiled, expectation.recompile, suite.severity, suite.finds_rows)


def _recompiled(
    recompile: Callable[[Table], CompiledExpectation], severity: str, finds_rows: bool, table: Table
) -> Suite:
    return Suite("", table, severity, finds_rows, [recompile(table)])


def _without_cells(build: Build, meta: Table, rows: int) -> list[Verdict]:
    """Evaluate the expectations that see only the names and the number of rows."""
    return replace(build(meta), table=replace(meta, row_ids=np.broadcast_to(0, rows))).evaluate()


def _evaluate(build: Build, batches: Batches, number: int) -> list[Verdict]:
    return build(batches.load(number)).evaluate()


def _first_failure(verdict: Verdict) -> tuple[bool, float]:
    has_none = not verdict.result["result"].get("unexpected_count")
    return has_none, verdict.row_ids[0] if len(verdict.row_ids) else np.inf


def _added_up(
    expectation: CompiledExpectation, first: Verdict, verdicts: Sequence[Verdict]
) -> Verdict:
    example = first.result
    metrics = {name: value for name, value in example["result"].items() if "percent" not in name}
    for name in metrics.keys() & {"element_count", "unexpected_count", "missing_count"}:
        metrics[name] = sum(each.result["result"].get(name) or 0 for each in verdicts)
    if "mostly" in (arguments := example["expectation_config"]["kwargs"]):
        arguments["mostly"] = as_mostly(expectation.tolerance, metrics["element_count"])
    success = metrics["unexpected_count"] <= expectation.tolerance * metrics["element_count"]
    row_ids = np.sort(np.concatenate([each.row_ids for each in verdicts]))
    return Verdict(example | {"success": success, "result": metrics}, row_ids)
