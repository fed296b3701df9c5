"""Running one rule's chain of methods, and holding every method to the same promises."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.dates import round_to_format
from gapwright.io.inference.markers import blank_sentinels, blank_where, is_among
from gapwright.methods import Fills, Method, Request, Training
from gapwright.methods.keep import Keep
from gapwright.steps.base import Context
from gapwright.steps.fills_file import FilledCells
from gapwright.steps.journal import Journal
from gapwright.storable import storable
from gapwright.table import Column, Table
from gapwright.table.applicability import refuse_undecided, with_applicability
from gapwright.table.column import as_mask, is_infinite, is_text
from gapwright.table.number_line import beyond_bounds, clip_to_bounds


@storable(tag="FittedMethod")
class FittedMethod:
    targets: list[str]
    learned: Any


@storable(tag="FittedChain")
class FittedChain:
    columns: list[str]
    methods: list[FittedMethod]


def fit_chain(
    chain: Sequence[Method], names: list[str], table: Table, context: Context
) -> FittedChain:
    columns = [table.columns[name] for name in names]
    if len(table) and all(method.needs_observations for method in chain):
        for column in columns:
            if column.gap_count and not column.usable_count:
                raise _nothing_to_learn_from(column, chain)

    fitted = []
    for position, method in enumerate(chain):
        able = [
            column
            for column in columns
            if method.can_fill(column) and (not method.needs_observations or column.usable_count)
        ]
        targets = [column for column in able if context.for_reuse or column.gap_count]
        training = Training(
            table,
            able,
            targets,
            context.for_reuse,
            context.random_stream.spawn(position),
            len(table),
        )
        learned = context.engine.learn(method, training) if targets else None
        fitted.append(FittedMethod([column.name for column in targets], learned))
    return FittedChain(names, fitted)


def _nothing_to_learn_from(column: Column, chain: Sequence[Method]) -> DataError:
    return DataError(
        f"Column '{column.name}' has no observed value for {chain[0].name} to learn from. "
        "Check the source; or drop the column; or end its chain in keep or a constant, as in "
        f"`{as_yaml(column.name)}: [{chain[0].name}, keep]`."
    )


def apply_chain(
    chain: Sequence[Method], fitted: FittedChain, table: Table, context: Context
) -> Table:
    """Every method sees the table as the rule found it, and is asked for the gaps still open."""
    columns = {
        name: _covered(table.columns[name], chain, context.journal)
        for name in fitted.columns
        if name in table.columns
    }
    for position, (method, part) in enumerate(zip(chain, fitted.methods, strict=True)):
        gaps = {
            name: np.flatnonzero(columns[name].gaps)
            for name in part.targets
            if name in columns and columns[name].gap_count
        }
        if not gaps:
            continue
        if not isinstance(method, Keep):
            for name in gaps:
                refuse_undecided(columns[name], table)
        answers = method.fill(
            part.learned, Request(table, gaps, context.random_stream.spawn(position))
        )
        results = map_in_threads(partial(_accepted, method, columns, table), answers, len(table))
        for column, fills in sorted(results, key=lambda result: result[0].name):
            assert fills.fallback is not None
            columns[column.name] = column
            is_first_choice = not any(each.can_fill(column) for each in chain[:position])
            fallback = fills.fallback | (not is_first_choice)
            row_ids = table.row_ids[fills.rows]
            context.journal.clipped[column.name] += fills.clipped
            context.journal.note_fills(
                FilledCells(
                    column.name,
                    row_ids,
                    fills.values,
                    method.name,
                    fallback,
                    context.imputation,
                )
            )
    note_findings(chain, fitted, context.journal)
    return with_applicability(table.with_columns(columns.values()))


def note_findings(chain: Sequence[Method], fitted: FittedChain, journal: Journal) -> None:
    for method, part in zip(chain, fitted.methods, strict=True):
        if part.targets:
            journal.note_findings(method.name, method.describe(part.learned))


def needed_columns(chain: Sequence[Method], fitted: FittedChain) -> Iterator[str]:
    for method, part in zip(chain, fitted.methods, strict=True):
        if part.targets:
            yield from method.needed_columns(part.learned)


def _covered(column: Column, chain: Sequence[Method], journal: Journal) -> Column:
    able = [method for method in chain if method.can_fill(column)]
    journal.methods[column.name] = list(
        dict.fromkeys([*journal.methods.get(column.name, ()), *map(str, able)])
    )
    filled = column.filled
    if filled is None and not isinstance(chain[0], Keep):
        filled = np.zeros(len(column), dtype=bool)
    return replace(column, filled=filled, methods=tuple(method.name for method in able))


def _accepted(
    method: Method, columns: dict[str, Column], table: Table, answer: Fills
) -> tuple[Column, Fills]:
    """Take the finite answers, in row order, within the bounds and as the output will hold them."""
    column = columns[answer.column]
    usable = np.flatnonzero(as_mask(answer.values.is_valid()) & ~is_infinite(answer.values))
    usable = usable[answer.rows[usable].argsort(kind="stable")]
    values = answer.values.take(usable)
    beyond = int(beyond_bounds(column, values).sum())
    if beyond:
        values = clip_to_bounds(column, values)
    if method.needs_observations:  # A constant is the user's own word.
        values = _rounded(values, column, table.origin.date_formats.get(column.name))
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
