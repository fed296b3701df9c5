"""`applies_when`: gaps that are there by design, such as a survey's skipped questions."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pyarrow.compute as pc

from gapwright.errors import ConfigError, DataError
from gapwright.table.column import CellState, Column, Condition, Mask, Rows, as_mask
from gapwright.table.number_line import parse_limit, to_numbers
from gapwright.table.parsing import parse_values
from gapwright.table.table import Table


def with_applicability(table: Table) -> Table:
    """Mark the empty cells that do not apply, given the deciding columns as they are."""
    for name in _deciders_first(table):
        column = table.columns[name]
        # A cell that was ruled out stays so, even if the deciding column is dropped.
        ruled_out = _ruled_out(column, table) & column.nulls
        was_blanked = ruled_out & column.changed
        column = column.with_state(ruled_out, CellState.NOT_APPLICABLE)
        column = column.with_state(was_blanked, CellState.BLANKED_NOT_APPLICABLE)
        table = table.with_columns([column])
    return table


def decided_anew(table: Table, blanked: Mapping[str, Rows]) -> Table:
    """Take back what the blanked cells had ruled out, and mark what does not apply now."""
    in_doubt: dict[str, Rows] = {}
    for name in _deciders_first(table):
        column, rows = table.columns[name], np.zeros(len(table), bool)
        for condition in column.applies_when:
            for cells in (blanked, in_doubt):
                rows[cells.get(condition.column, [])] = True
        rows &= column.not_applicable
        in_doubt[name], was_blanked = np.flatnonzero(rows), rows & column.changed
        column = column.with_state(rows, CellState.OBSERVED)
        table = table.with_columns([column.with_state(was_blanked, CellState.BLANKED)])
    return with_applicability(table)


def _deciders_first(table: Table) -> list[str]:
    """The columns that have conditions, each after those on which it depends."""
    deciders = {
        column.name: [condition.column for condition in column.applies_when]
        for column in table
        if column.applies_when
    }
    try:
        return [name for name in TopologicalSorter(deciders).static_order() if name in deciders]
    except CycleError as cycle:
        circle = " on ".join(cycle.args[1])
        raise ConfigError(f"applies_when goes in a circle: {circle}. Remove one.") from None


def _ruled_out(column: Column, table: Table) -> Mask:
    """The rows in which one of the column's conditions is known not to hold."""
    rows = np.zeros(len(table), bool)
    for condition in column.applies_when:
        if (decider := table.columns.get(condition.column)) is not None:
            rows |= ~(_holds(condition, decider) | decider.gaps)
    return rows


def _holds(condition: Condition, decider: Column) -> Mask:
    holds = ~decider.nulls
    if decider.is_untyped:
        return holds
    try:
        if condition.values:
            allowed = parse_values(condition.values, decider.values.type)
            if len(allowed) < len(condition.values):
                raise ValueError("not values of this column")
            return as_mask(pc.is_in(decider.values, allowed))
        if decider.levels is None and not decider.is_measurable:
            raise ValueError("no order")
        numbers = to_numbers(decider, decider.values.drop_null())
        low = -np.inf if condition.min is None else parse_limit(condition.min, decider, "min")
        high = np.inf if condition.max is None else parse_limit(condition.max, decider, "max")
    except ValueError:
        raise condition.column.error(
            f"'{decider.name}', of type {decider.kind}, cannot be compared with this. List values "
            "that it can hold, or give min and max for a number, a date or an ordinal."
        ) from None
    holds[holds] = (low <= numbers) & (numbers <= high)
    return holds


def where_conditions_hold(table: Table) -> dict[str, bool]:
    """For each column that has conditions and values: whether they hold for any of its values."""
    return {
        column.name: not _ruled_out(column, table)[column.observed].all()
        for column in table
        if column.applies_when and column.observed.any()
    }


def refuse_misspelled_conditions(batches: Sequence[dict[str, bool]]) -> None:
    """Stop if a condition holds for none of its column's values: it would excuse every gap."""
    for name in (name for batch in batches for name in batch):
        if not any(batch.get(name) for batch in batches):
            raise DataError(
                f"'{name}' has values only in rows to which its applies_when says that it "
                "does not apply. Check the spelling of the condition's values against the data."
            )


def refuse_undecided(column: Column, table: Table) -> None:
    """Stop if a cell is to be filled while a gap in its deciding column leaves it in doubt."""
    for condition in column.applies_when:
        decider = table.columns.get(condition.column)
        if decider is not None and (undecided := column.gaps & decider.gaps).any():
            raise DataError(
                f"Whether '{column.name}' applies at {table.locate(int(undecided.argmax()))} "
                f"depends on '{decider.name}', which has a gap there. Fill that in an earlier rule."
            )
