"""The proof of an output: it is read back, and compared with the table and the recorded fills.

The final gate has shown that the table's observed cells are the source's, so this completes the
chain from the source's cells to the output's bytes.
"""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.errors import DataError, GapwrightError
from gapwright.io.inference.markers import is_among
from gapwright.table import Column, Mask, Rows, Table, as_mask, as_text
from gapwright.table.normalizing import normalized

CELLS_ALWAYS_COMPARED = 1_000_000
_SHARE_OF_THE_RUN = 0.1
_OUR_FAULT = "Check the disk. If that is sound, this is a fault in Gapwright; please report it."

Difference = Callable[[Column, Table, pa.Array], int | None]
"""Finds the first row in which cells that were read back are not the column's."""


class Batch(NamedTuple):
    """Consecutive rows of a staged output, which are parsed only if they are to be compared."""

    rows: int
    read: Callable[[], pa.Table]


class ExpectedRows(NamedTuple):
    """Consecutive rows of the table that was written."""

    rows: int
    load: Callable[[], Table]


@dataclass
class Proof:
    """The comparison of a staged output with its table: its progress, and its time budget."""

    source_rows: int
    seed: int = 0
    imputations: int | None = None
    run_started: float = field(default_factory=time.perf_counter)
    rows: int = 0
    """Counted in the output."""
    rows_compared: int = 0
    _compared: Mask | None = None
    _fills: int = 0
    _columns: list[str] = field(default_factory=list)

    def can_afford(self, seconds: float) -> bool:
        """Whether that is under a tenth of the run so far."""
        return seconds <= _SHARE_OF_THE_RUN * (time.perf_counter() - self.run_started)

    def check_rows(
        self,
        read_back: Callable[[], Iterable[Batch]],
        meta: Table,
        partitions: Sequence[ExpectedRows],
        difference: Difference,
    ) -> None:
        """Count a file's rows, and compare a seeded sample of its batches; then, if cheap, all."""
        starts = [0, *accumulate(each.rows for each in partitions)]
        load = lru_cache(1)(lambda number: partitions[number].load())

        def compare(first: int, batch: Batch) -> None:
            found, done = _read_batch(batch, meta), 0
            while done < batch.rows:
                number = bisect_right(starts, first + done) - 1
                table = load(number).slice(first + done - starts[number], batch.rows - done)
                for column, cells in zip(table, found.columns, strict=True):
                    values = normalized(cells[done : done + len(table)])
                    if (row := difference(column, table, values)) is not None:
                        raise changed_cell(column, table, row, values[row : row + 1])
                self.note_compared(table)
                done += len(table)

        sampled, seconds, targets = set(), 0.0, None
        for first, batch in _with_first_rows(read_back):
            self.rows = first + batch.rows
            if targets is None:
                targets = self._sample(starts[-1], len(meta.columns), batch.rows)
            is_drawn = np.diff(targets.searchsorted([first, self.rows])).any() or not batch.rows
            if is_drawn and self.rows <= starts[-1]:
                started = time.perf_counter()
                compare(first, batch)
                seconds += time.perf_counter() - started
                sampled.add(first)
        self.refuse_other_count(self.rows, starts[-1])
        rest = self.rows - self.rows_compared
        if rest and self.can_afford(seconds * self.rows / max(self.rows_compared, 1)):
            for first, batch in _with_first_rows(read_back):
                if first not in sampled:
                    compare(first, batch)

    def _sample(self, rows: int, columns: int, rows_per_batch: int) -> Rows:
        """Rows whose batches make up about a million cells, one from each equal stretch."""
        if rows * columns <= CELLS_ALWAYS_COMPARED:
            return np.arange(rows)
        count = math.ceil(CELLS_ALWAYS_COMPARED / max(columns * rows_per_batch, 1))
        offsets = np.random.default_rng(self.seed).random(count)
        return ((np.arange(count) + offsets) * rows / count).astype(np.intp)

    def refuse_other_count(self, found: int, expected: int, why: str = "") -> None:
        """Record the output's number of rows, and stop unless it is the expected one."""
        self.rows = found
        if found != expected:
            raise DataError(
                f"The output holds {found:,} rows where {expected:,} were written, so nothing was "
                f"published. {why or _OUR_FAULT}"
            )

    def note_compared(self, table: Table) -> None:
        """Record that these rows of the output are the table's, and checksum their fills."""
        numbers = table.columns[".imp"].values.to_numpy() if self.imputations else 1
        places = table.row_ids + (numbers - 1) * self.source_rows
        if self._compared is None:
            self._compared = np.zeros(self.source_rows * (self.imputations or 1), bool)
            self._columns = list(table.columns)
        self._compared[places] = True
        self.rows_compared += len(table)
        for column in table:
            if (filled := column.filled).any():
                names = pa.repeat(pa.scalar(column.name), int(filled.sum()))
                values = column.values.filter(filled).dictionary_encode()
                self._fills += _checksum(places[filled], names, values)

    def check_fills(self, record: Path) -> None:
        """Stop unless the compared rows' fills are exactly those that `fills.parquet` has there."""
        if self._compared is None:
            return
        recorded = 0
        with pq.ParquetFile(record, read_dictionary=["column", "value"]) as file:
            wanted = ["row", "column", "value", *["imputation"] * bool(self.imputations)]
            for group in range(file.num_row_groups):
                fills = file.read_row_group(group, wanted)
                numbers = fills["imputation"].to_numpy() if self.imputations else 1
                places = fills["row"].to_numpy() + (numbers - 1) * self.source_rows
                rows = np.flatnonzero(self._compared[places])
                names, values = (normalized(fills[each].take(rows)) for each in wanted[1:3])
                stays = as_mask(is_among(names, self._columns))
                recorded += _checksum(
                    places[rows][stays], names.filter(stays), values.filter(stays)
                )
        if (recorded - self._fills) % 2**64:
            raise GapwrightError(
                "The output's fills are not those on record, so nothing was published. "
                + _OUR_FAULT
            )


def _checksum(places: Rows, names: pa.Array, values: pa.Array) -> int:
    """A sum of the fills' hashes, which neither their order nor their batches change."""
    product = pd.util.hash_array(places.astype(np.int64)) | np.uint64(1)
    for each in (names, values):
        encoded = each if pa.types.is_dictionary(each.type) else each.dictionary_encode()
        distinct = np.array(as_text(encoded.dictionary).to_pylist(), object)
        product *= (pd.util.hash_array(distinct, categorize=False) | np.uint64(1))[encoded.indices]
    return int(product.sum())


def _with_first_rows(read_back: Callable[[], Iterable[Batch]]) -> Iterator[tuple[int, Batch]]:
    first = 0
    with _explaining_damage():
        for batch in read_back():
            yield first, batch
            first += batch.rows


def _read_batch(batch: Batch, meta: Table) -> pa.Table:
    with _explaining_damage():
        found = batch.read()
        spellings = meta.hints.spellings
        is_alike = len(found) == batch.rows and len(found.columns) == len(meta.columns)
        if not is_alike or not all(
            theirs == ours or (ours in spellings and theirs == spellings[ours].heading)
            for theirs, ours in zip(found.column_names, meta.columns, strict=True)
        ):
            raise ValueError("It has other rows or column names than were written.")
    return found


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, pa.ArrowException, DataError, OSError) as error:
        if getattr(error, "errno", None):  # The storage is at fault, not the file.
            raise
        raise DataError(
            f"The output does not read back whole, so nothing was published. {_OUR_FAULT}",
            str(error),
        ) from None


def changed_cell(
    column: Column,
    table: Table,
    row: int,
    found: pa.Array | None = None,
    fix: str = "Write a format that can hold it, such as Parquet, or drop the column.",
) -> DataError:
    """The error for a cell that the output would change. `found` is what came back, if known."""
    was = "fill" if column.filled[row] else "cell"
    (ours,), (theirs,) = (
        [repr(cell)[:200] for cell in as_text(each).to_pylist()]
        for each in (column.values[row : row + 1], pa.nulls(1) if found is None else found)
    )
    return DataError(
        f"The output would change the {was} of '{column.name}' at {table.locate(row)}, so nothing "
        f"was published. {fix}",
        f"The value is {ours}" + ("." if found is None else f", and reads back as {theirs}."),
    )
