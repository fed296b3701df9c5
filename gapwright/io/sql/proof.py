"""The proof of a database's table, inside the transaction that wrote it.

A database keeps no order of rows, so those read back are compared with the table as a multiset.
"""

import time
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.cell_comparison import UnreadableCellError
from gapwright.io.proof import CELLS_ALWAYS_COMPARED, Proof, changed_cell
from gapwright.io.sql.output_tables import OutputTable
from gapwright.table import Column, Mask, Rows, Table
from gapwright.table.casting import equal_cells

Pair = tuple[pa.Array, pa.Array]
"""What a column should hold and what it does, in one type."""


def prove_rows(stored: OutputTable, table: Table, proof: Proof) -> None:
    """Stop unless the partition that was replaced now holds exactly the table's rows."""
    why = (
        "A trigger or a rule skips, keeps or adds rows. Change it, or write to another table."
        if stored.has_triggers
        else "If replace names a partition, check that its columns' types hold its values exactly."
    )
    proof.refuse_other_count(stored.count_rows(), len(table), why)
    inexact = [each.name for each in table if not stored.is_exact(each, table)]
    share = CELLS_ALWAYS_COMPARED / max(len(table) * len(table.columns), 1)
    if share < 1 and not stored.has_triggers and len(inexact) < len(table.columns):
        started = time.perf_counter()
        rows = _sampled_rows(stored, table, share, proof.seed)
        if rows is not None and not proof.can_afford((time.perf_counter() - started) / share):
            if inexact:
                _compare_all(stored, table.only(inexact), proof)
            proof.note_compared(table.take(rows))
            return
    _compare_all(stored, table, proof)
    proof.note_compared(table)


def _sampled_rows(stored: OutputTable, table: Table, share: float, seed: int) -> Rows | None:
    """The table's rows that a sample of the stored ones are; None unless it has them all."""
    found = stored.read_back(table, share, seed)
    pairs = (stored.comparable(c, table, cells) for c, cells in zip(table, found, strict=True))
    try:
        rows, _ = _matched(pairs, len(table), len(found[0]))
    except UnreadableCellError:
        return None
    return rows if 0 < len(rows) == len(found[0]) else None


def _compare_all(stored: OutputTable, table: Table, proof: Proof) -> None:
    found = dict(zip(table.columns, stored.read_back(table), strict=True))
    proof.refuse_other_count(len(next(iter(found.values()))), len(table))
    pairs: dict[str, Pair] = {}
    unreadable: dict[str, int] = {}
    for column in table:
        try:
            pairs[column.name] = stored.comparable(column, table, found[column.name])
        except UnreadableCellError as error:
            unreadable[column.name] = error.position

    def changed(name: str, row: int, position: int) -> DataError:
        column, cell = table.columns[name], found[name][position : position + 1]
        return changed_cell(column, table, row, cell, _fix(stored, column, table))

    for name, position in unreadable.items():
        agreements = _agreements(((b, a) for a, b in pairs.values()), position, len(table))
        raise changed(name, _best(agreements, position), position)
    if all(equal_cells(*pair).all() for pair in pairs.values()):  # Often they do come in order.
        return
    rows, is_matched = _matched(pairs.values(), len(table), len(table))
    if len(rows) < len(table):
        row = int(np.setdiff1d(np.arange(len(table)), rows)[0])
        position = _best(
            np.where(is_matched, -1, _agreements(pairs.values(), row, len(table))), row
        )
        raise changed(next(_differing(pairs, row, position)), row, position)


def _fix(stored: OutputTable, column: Column, table: Table) -> str:
    own = stored.columns[column.name]
    if own.is_generated:
        return "The database generates that column. Drop it with drop_columns."
    triggers = ", or change the trigger that alters it" * stored.has_triggers
    if getattr(column.values.type, "unit", None) == "ns" and not stored.is_exact(column, table):
        return f"PostgreSQL keeps no nanoseconds. Round them at the source{triggers}."
    return (
        f"That column is {own.declared or 'untyped'} in the database. Give it a type that holds "
        f"the value, or change the value at the source{triggers}."
    )


def _matched(pairs: Iterable[Pair], expected_rows: int, found_rows: int) -> tuple[Rows, Mask]:
    """Pair off equal rows. Returns the expected rows that got a partner, and the found that did."""
    rows = np.arange(expected_rows)
    ours, theirs = np.zeros(expected_rows, np.int64), np.zeros(found_rows, np.int64)
    for expected, found in pairs:
        # Rows that agree in all the columns so far share a code. Those like no found row drop out.
        found = _hashable(found)
        distinct = pc.unique(found)
        theirs, codes = pd.factorize(theirs * len(distinct) + _positions(found, distinct))
        own = _positions(_hashable(expected.take(rows)), distinct)
        ours = pd.Index(codes).get_indexer(
            pd.Index(np.where(own < 0, -1, ours * len(distinct) + own))
        )
        rows, ours = rows[ours >= 0], ours[ours >= 0]
    return rows[_has_partner(ours, theirs)], _has_partner(theirs, ours)


def _hashable(values: pa.Array) -> pa.Array:
    """With the same bits for equal values, which zeros and NaN need not have."""
    if pa.types.is_floating(values.type):
        plain = pc.add(values.cast(pa.float64()), 0.0)
        return pc.if_else(pc.is_nan(plain), float("nan"), plain)
    return values.cast(pa.bool_()) if pa.types.is_null(values.type) else values


def _positions(values: pa.Array, distinct: pa.Array) -> Rows:
    return np.asarray(pc.index_in(values, distinct).fill_null(-1), np.intp)


def _has_partner(codes: Rows, others: Rows) -> Mask:
    """The first rows of each code, as many as the others have of it."""
    repeats = pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()
    return np.asarray(repeats < np.bincount(others, minlength=codes.max(initial=0) + 1)[codes])


def _agreements(pairs: Iterable[Pair], row: int, rows: int) -> Rows:
    """In how many columns each row of the second arrays equals this row of the first."""
    counts = np.zeros(rows, np.intp)
    for first, second in pairs:
        counts += _positions(_hashable(second), _hashable(first[row : row + 1])) == 0
    return counts


def _best(agreements: Rows, near: int) -> int:
    candidates = np.flatnonzero(agreements == agreements.max())
    return int(candidates[np.abs(candidates - near).argmin()])


def _differing(pairs: dict[str, Pair], row: int, position: int) -> Iterator[str]:
    for name, (expected, found) in pairs.items():
        if not equal_cells(expected[row : row + 1], found[position : position + 1])[0]:
            yield name
