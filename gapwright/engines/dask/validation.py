"""A suite on a table in pieces. GX sees each claim on as much of the table as decides it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from gapwright.checks import Suite, Verdict
from gapwright.checks.claims import Claim, Scope
from gapwright.checks.column_tests import as_mostly
from gapwright.checks.suite import Outcome, raised_in
from gapwright.engines.dask.executor import Batches, Executor
from gapwright.engines.dask.partitions import Outline, unlisted_rows
from gapwright.table import Table

Build = Callable[[Table], Suite]
MakeClaims = Callable[[Table], list[Claim]]

_MEMORY_FOR_GX = 1_000_000_000


def validate_pieces(executor: Executor, build: Build, table: Outline) -> Verdict:
    suite = build(table.shape)
    positions: dict[Scope, list[int]] = {scope: [] for scope in Scope}
    for at, claim in enumerate(suite.claims):
        positions[claim.scope].append(at)
    judged: dict[int, tuple[Claim, Outcome]] = {}

    if row_wise := positions.pop(Scope.EACH_ROW):
        make = partial(_claims_at, build, row_wise)
        judged |= zip(
            row_wise, _in_batches(executor, make, suite, executor.partitions(table)), strict=True
        )
    for at in positions.pop(Scope.EQUAL_ROWS):
        claim = suite.claims[at]
        with executor.equal_rows(table.only(claim.columns)) as batches:
            (judged[at],) = _in_batches(executor, partial(_remade, claim.remake), suite, batches)
    for at in positions.pop(Scope.WHOLE_COLUMNS):
        claim = suite.claims[at]
        (outcome,) = suite.outcomes(
            _remade(claim.remake, executor.gather(table.only(claim.columns)))
        )
        judged[at] = claim, outcome
    rest = [at for each in positions.values() for at in each]
    (outcomes,) = _where_gx_fits(executor)(
        partial(_about_the_whole, build, rest, table.shape), [len(table)]
    )
    judged |= {at: (suite.claims[at], outcome) for at, outcome in zip(rest, outcomes, strict=True)}

    in_order = [judged[at] for at in sorted(judged)]
    for at, (_, outcome) in enumerate(in_order):
        outcome["expectation_config"]["meta"]["position"] = at
    return suite.verdict([claim for claim, _ in in_order], [outcome for _, outcome in in_order])


def _where_gx_fits(executor: Executor) -> Callable[..., Iterator[list[Outcome]]]:
    """Loading GX would fill a small worker, so this process then goes through the batches."""
    memory = executor.workers.memory_per_thread
    return executor.workers.map if memory is None or memory >= _MEMORY_FOR_GX else map


def _claims_at(build: Build, positions: list[int], table: Table) -> list[Claim]:
    claims = build(table).claims
    return [claims[at] for at in positions]


def _about_the_whole(build: Build, positions: list[int], shape: Table, rows: int) -> list[Outcome]:
    suite = build(shape)
    whole = Suite("", replace(shape, row_ids=unlisted_rows(rows)), suite.severity)
    return whole.outcomes([suite.claims[at] for at in positions])


def _remade(remake: Callable[[Table], Claim] | None, table: Table) -> list[Claim]:
    assert remake is not None
    return [remake(table)]


def _outcomes(make: MakeClaims, severity: str, batches: Batches, number: int) -> list[Outcome]:
    table = batches.load(number)
    return Suite("", table, severity).outcomes(make(table))


def _in_batches(
    executor: Executor, make: MakeClaims, suite: Suite, batches: Batches
) -> Iterator[tuple[Claim, Outcome]]:
    """GX counts the failures in each batch, and the claim's limit is on their sum."""
    by_batch = list(
        _where_gx_fits(executor)(
            partial(_outcomes, make, suite.severity, batches), range(len(batches))
        )
    )
    # A failure is put into words by the first batch that shows it.
    claims_about = cache(lambda number: make(batches.load(number)))
    for at, outcomes in enumerate(zip(*by_batch, strict=True)):
        first = next((number for number, each in enumerate(outcomes) if _shows_failure(each)), 0)
        claim, raised = claims_about(first)[at], [each for each in outcomes if raised_in(each)]
        yield claim, raised[0] if raised else _added_up(claim, outcomes[first], outcomes)


def _shows_failure(outcome: Outcome) -> bool:
    return bool(outcome["result"].get("unexpected_count"))


def _added_up(claim: Claim, example: Outcome, outcomes: Sequence[Outcome]) -> Outcome:
    result = {name: value for name, value in example["result"].items() if "percent" not in name}
    for name in result.keys() & {"element_count", "unexpected_count", "missing_count"}:
        result[name] = sum(each["result"].get(name) or 0 for each in outcomes)
    if "mostly" in (arguments := example["expectation_config"]["kwargs"]):
        arguments["mostly"] = as_mostly(claim.tolerance, result["element_count"])
    success = result["unexpected_count"] <= claim.tolerance * result["element_count"]
    return example | {"success": success, "result": result}
