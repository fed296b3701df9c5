"""The proof of a database's table, inside the transaction that wrote it.

A database keeps no order of rows, so those read back are compared with the table as a multiset.
"""

import time
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.cell_comparison import UnreadableCellError
from gapwright.io.proof import CELLS_ALWAYS_COMPARED, Proof, changed_cell
from gapwright.io.sql.output_tables import OutputTable, WrittenRows
from gapwright.table import Column, Mask, Rows, Table
from gapwright.table.casting import equal_cells

ColumnPair = tuple[pa.Array, pa.Array]
"""What a column should hold and what it does, in one type."""


def prove_rows(stored: OutputTable, written: WrittenRows, table: Table, proof: Proof) -> None:
    """Stop unless the partition, or the rows with an upsert's keys, are now exactly the table's."""
    if stored.has_triggers:
        why = "A trigger or a rule skips, keeps or adds rows. Change it, or write to another table."
    elif written is stored:
        why = "If replace names a partition, check that its columns' types hold its values exactly."
    else:
        why = "Check that no other program writes those keys meanwhile."

    def compare_all(columns: Table) -> None:
        found = written.read_back(columns)
        proof.refuse_other_count(len(found[0]), len(table), why)
        prove_cells(stored, columns, found)

    inexact = [each.name for each in table if not stored.is_exact(each, table)]
    share = CELLS_ALWAYS_COMPARED / max(len(table) * len(table.columns), 1)
    # A count and a larger sample would cost as much as reading every row.
    if share < 0.5 and not stored.has_triggers and len(inexact) < len(table.columns):
        proof.refuse_other_count(written.count_rows(), len(table), why)
        started = time.perf_counter()
        rows = _match_sample(stored, table, written.read_back(table, share, proof.seed))
        if rows is not None and not proof.can_afford((time.perf_counter() - started) / share):
            if inexact:
                compare_all(table.only(inexact))
            proof.note_compared(table.take(rows))
            return
    compare_all(table)
    proof.note_compared(table)


def _match_sample(stored: OutputTable, table: Table, found: Sequence[pa.Array]) -> Rows | None:
    """The rows that match a sample of the stored ones; None if any is without a match."""
    pairs = (stored.comparable(c, table, cells) for c, cells in zip(table, found, strict=True))
    try:
        rows, _ = _match_rows(pairs, len(table), len(found[0]))
    except UnreadableCellError:
        return None
    return rows if 0 < len(rows) == len(found[0]) else None


def prove_cells(stored: OutputTable, table: Table, cells: Sequence[pa.Array]) -> None:
    """Stop at the first cell that changed. `cells` are as many rows, read back in any order."""
    found = dict(zip(table.columns, cells, strict=True))
    pairs: dict[str, ColumnPair] = {}
    unreadable: dict[str, int] = {}
    for column in table:
        try:
            pairs[column.name] = stored.comparable(column, table, found[column.name])
        except UnreadableCellError as error:
            unreadable[column.name] = error.position

    def changed(name: str, row: int, position: int) -> DataError:
        column, cell = table.columns[name], found[name][position : position + 1]
        return changed_cell(column, table, row, cell, _suggested_fix(stored, column, table))

    for name, position in unreadable.items():
        agreements = _count_equal_columns(((b, a) for a, b in pairs.values()), position, len(table))
        raise changed(name, _closest_match(agreements, position), position)
    if all(equal_cells(*pair).all() for pair in pairs.values()):  # Often they do come in order.
        return
    rows, is_matched = _match_rows(pairs.values(), len(table), len(table))
    if len(rows) < len(table):
        row = int(np.setdiff1d(np.arange(len(table)), rows)[0])
        equal_columns = _count_equal_columns(pairs.values(), row, len(table))
        position = _closest_match(np.where(is_matched, -1, equal_columns), row)
        cell, other = slice(row, row + 1), slice(position, position + 1)
        name = next(n for n, (a, b) in pairs.items() if not equal_cells(a[cell], b[other])[0])
        raise changed(name, row, position)


def _suggested_fix(stored: OutputTable, column: Column, table: Table) -> str:
    target = stored.columns[column.name]
    if target.is_generated or target.is_identity:
        return "The database generates that column. Drop it with drop_columns."
    triggers = ", or change the trigger that alters it" * stored.has_triggers
    if getattr(column.values.type, "unit", None) == "ns" and not stored.is_exact(column, table):
        return f"PostgreSQL keeps no nanoseconds. Round them at the source{triggers}."
    return (
        f"That column is {target.declared or 'untyped'} in the database. Give it a type that holds "
        f"the value, or change the value at the source{triggers}."
    )


def _match_rows(pairs: Iterable[ColumnPair], n_expected: int, n_found: int) -> tuple[Rows, Mask]:
    """Intersect two multisets of rows, by factorizing one column at a time.

    Returns the positions of the expected rows that have a match, and a mask of the found that do.
    """
    rows = np.arange(n_expected)
    left, right = np.zeros(n_expected, np.int64), np.zeros(n_found, np.int64)
    for expected, found in pairs:
        # Rows that agree in all the columns so far share a code. Those like no found row drop out.
        found = _hashable(found)
        distinct = pc.unique(found)
        right, codes = pd.factorize(right * len(distinct) + _positions(found, distinct))
        positions = _positions(_hashable(expected.take(rows)), distinct)
        left = np.where(positions < 0, -1, left * len(distinct) + positions)
        left = pd.Index(codes).get_indexer(pd.Index(left))
        rows, left = rows[left >= 0], left[left >= 0]
    return rows[_has_partner(left, right)], _has_partner(right, left)


def _hashable(values: pa.Array) -> pa.Array:
    """The values with the same bits wherever they are equal, which zeros and NaN need not have."""
    if pa.types.is_floating(values.type):
        plain = pc.add(values.cast(pa.float64()), 0.0)
        return pc.if_else(pc.is_nan(plain), float("nan"), plain)
    return values.cast(pa.bool_()) if pa.types.is_null(values.type) else values


def _positions(values: pa.Array, distinct: pa.Array) -> Rows:
    return np.asarray(pc.index_in(values, distinct).fill_null(-1), np.intp)


def _has_partner(codes: Rows, others: Rows) -> Mask:
    """A mask of the first rows of each code, as many as `others` has of it."""
    repeats = pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()
    return np.asarray(repeats < np.bincount(others, minlength=codes.max(initial=0) + 1)[codes])


def _count_equal_columns(pairs: Iterable[ColumnPair], row: int, rows: int) -> Rows:
    """In how many columns each row of the second arrays equals this row of the first."""
    counts = np.zeros(rows, np.intp)
    for first, second in pairs:
        counts += _positions(_hashable(second), _hashable(first[row : row + 1])) == 0
    return counts


def _closest_match(agreements: Rows, near: int) -> int:
    """The row with the most equal columns; of several, the nearest to `near`."""
    candidates = np.flatnonzero(agreements == agreements.max())
    return int(candidates[np.abs(candidates - near).argmin()])
