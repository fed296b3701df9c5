"""Running one rule's chain of methods, and holding every method to the same promises."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.dates import round_to_format
from gapwright.io.inference.markers import blank_sentinels, blank_where, is_among
from gapwright.methods import Fills, Method, RandomStream, Request
from gapwright.methods.keep import Keep
from gapwright.steps.base import Context
from gapwright.steps.cell_records import KeyCells, fill_lines
from gapwright.steps.events import CellsFilled, Event, MethodFitted, MethodsAssigned, Noted
from gapwright.steps.partitioned_table import Filler, FitTask, PartitionedTable
from gapwright.storable import storable
from gapwright.table import Column, Field, Table
from gapwright.table.applicability import refuse_undecided, with_applicability
from gapwright.table.column import as_mask, is_infinite, is_text
from gapwright.table.number_line import beyond_bounds, clip_to_bounds

_Accepted = tuple[Column, Fills]
"""A column with a method's fills in it, and those fills."""


@storable(tag="FittedMethod")
class FittedMethod:
    """What one method of a chain learned, and for which columns."""

    targets: list[str]
    learned: Any


@storable(tag="FittedChain")
class FittedChain:
    """What one rule learned."""

    columns: list[str]
    methods: list[FittedMethod]


def fit_chain(
    chain: Sequence[Method], names: list[str], table: PartitionedTable, context: Context
) -> FittedChain:
    columns = [table.columns[name] for name in names]
    if len(table) and all(method.needs_observations for method in chain):
        for column in columns:
            if column.gap_count and not column.usable_count:
                raise _nothing_to_learn_from(column, chain)

    fitted = []
    for position, method in enumerate(chain):
        able = [
            column.name
            for column in columns
            if method.can_fill(column) and (not method.needs_observations or column.usable_count)
        ]
        targets = [name for name in able if context.for_reuse or table.columns[name].gap_count]
        stream = context.random_stream.spawn(position)
        task = FitTask(able, targets, context.for_reuse, stream, len(table))
        fitted.append(FittedMethod(targets, table.fit(method, task) if targets else None))
    return FittedChain(names, fitted)


def _nothing_to_learn_from(column: Field, chain: Sequence[Method]) -> DataError:
    return DataError(
        f"Column '{column.name}' has no observed value for {chain[0].name} to learn from. "
        "Check the source; or drop the column; or end its chain in keep or a constant, as in "
        f"`{as_yaml(column.name)}: [{chain[0].name}, keep]`."
    )


def apply_chain(
    chain: Sequence[Method], fitted: FittedChain, table: PartitionedTable, context: Context
) -> PartitionedTable:
    """Fill a rule's columns. Each method sees the table as the rule found it."""
    fillers = [
        table.filler(method, part.learned, part.targets)
        for method, part in zip(chain, fitted.methods, strict=True)
    ]
    able = {
        name: [method for method in chain if method.can_fill(table.columns[name])]
        for name in fitted.columns
        if name in table.columns
    }
    context.events.append(MethodsAssigned({name: list(map(str, able[name])) for name in able}))
    targets = [part.targets for part in fitted.methods]
    stream, imputation = context.random_stream, context.imputation
    work = _ChainFill(chain, fillers, targets, able, stream, imputation, context.key)
    table = table.transform(work, context.events)
    context.events.extend(describe_fit(chain, fitted))
    return table


@dataclass(frozen=True)
class _ChainFill:
    """Fills one partition, asking each method for the gaps that are still open."""

    chain: Sequence[Method]
    fillers: list[Filler]
    targets: list[list[str]]
    able: dict[str, list[Method]]
    """The rule's columns, each with the methods that can fill it."""
    random_stream: RandomStream
    imputation: int | None
    key: tuple[str, ...]

    def __call__(self, table: Table, events: list[Event]) -> Table:
        columns = {name: self._covered(table.columns[name]) for name in self.able}
        for position, method in enumerate(self.chain):
            gaps = {
                name: np.flatnonzero(columns[name].gaps)
                for name in self.targets[position]
                if name in columns and columns[name].gap_count
            }
            if not gaps or isinstance(method, Keep):
                continue
            for name in gaps:
                refuse_undecided(columns[name], table)
                _refuse_guessing_for_upsert(method, columns[name], table)
            request = Request(table, gaps, self.random_stream.spawn(position))
            accept = partial(_accepted, method, columns, table)
            accepted = map_in_threads(accept, self.fillers[position](request), len(table))
            columns |= {column.name: column for column, _ in accepted}
            events.append(self._event(position, accepted, table))
        return with_applicability(table.with_columns(columns.values()))

    def _covered(self, column: Column) -> Column:
        methods = tuple(method.name for method in self.able[column.name])
        is_covered = column.is_covered or not isinstance(self.chain[0], Keep)
        return replace(column, methods=methods, is_covered=is_covered)

    def _event(self, position: int, accepted: list[_Accepted], table: Table) -> CellsFilled:
        method, earlier = self.chain[position], self.chain[:position]
        cells, filled, fallbacks, clipped = [], Counter[str](), Counter[str](), Counter[str]()
        for column, fills in sorted(accepted, key=lambda each: each[0].name):
            assert fills.fallback is not None
            fallback = fills.fallback | any(each.can_fill(column) for each in earlier)
            cells.append((replace(fills, fallback=fallback), column.before))
            filled[column.name] += len(fills.rows)
            fallbacks[column.name] += int(fallback.sum())
            clipped[column.name] += fills.clipped
        keys = KeyCells(table, self.key)
        lines = partial(starmap, partial(fill_lines, method.name, self.imputation, keys), cells)
        return CellsFilled(lines, filled, fallbacks, clipped)


def _refuse_guessing_for_upsert(method: Method, column: Column, table: Table) -> None:
    if column.decides_upsert and method.needs_observations:
        raise DataError(
            f"'{column.name}' has a gap at {table.locate(int(column.gaps.argmax()))}, and decides "
            f"which stored row an upsert replaces, so {method.name} may not guess it. Reject such "
            "rows with `not_null` and `on_fail: reject`, or give the column keep or a constant."
        )


def describe_fit(chain: Sequence[Method], fitted: FittedChain) -> Iterator[Event]:
    for method, part in zip(chain, fitted.methods, strict=True):
        findings = method.describe(part.learned) if part.targets else {}
        yield MethodFitted(method.name, findings)
        for rows in (each["fit_rows"] for each in findings.values() if each.get("is_sample")):
            sample = f"a seeded sample of {rows:,} rows"
            yield Noted(f"{method.name} learned from {sample}; max_fit_rows sets its size.")


def needed_columns(chain: Sequence[Method], fitted: FittedChain) -> Iterator[str]:
    for method, part in zip(chain, fitted.methods, strict=True):
        if part.targets:
            yield from method.needed_columns(part.learned)


def _accepted(method: Method, columns: dict[str, Column], table: Table, answer: Fills) -> _Accepted:
    """Take the finite answers, in row order, within the bounds and as the output will hold them."""
    column = columns[answer.column]
    usable = np.flatnonzero(as_mask(answer.values.is_valid()) & ~is_infinite(answer.values))
    usable = usable[answer.rows[usable].argsort(kind="stable")]
    values = answer.values.take(usable)
    beyond = int(beyond_bounds(column, values).sum())
    if beyond:
        values = clip_to_bounds(column, values)
    if method.needs_observations:  # A constant is the user's own word.
        values = _rounded(values, column, table.hints.date_formats.get(column.name))
    if column.sentinels:  # It would be read as a gap again, so it is left to the next method.
        values = _without_sentinels(values, column.sentinels)
        usable, values = usable[as_mask(values.is_valid())], values.drop_null()
    rows = answer.rows[usable]
    fallback = np.zeros(len(rows), bool) if answer.fallback is None else answer.fallback[usable]
    fills = Fills(column.name, rows, values, fallback, answer.clipped + beyond)
    return column.with_fills(rows, values), fills


def _rounded(values: pa.Array, column: Column, date_format: str | None) -> pa.Array:
    if column.is_flag:
        values = pc.greater(values, 0.5).cast(values.type)
    if date_format:
        values = round_to_format(values, date_format)
    return column.precision.round(values) if column.precision else values


def _without_sentinels(values: pa.Array, sentinels: Sequence[str]) -> pa.Array:
    if is_text(values.type):
        return blank_where(values, is_among(values, sentinels))
    return blank_sentinels(values, sentinels)
