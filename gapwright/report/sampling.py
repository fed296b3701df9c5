"""All that a page sees of a table's cells: counts and bounded samples, gathered batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gapwright.table import Column, Mask, Rows, Table

SAMPLE_CELLS = 10_000
_MOST_LANES = 600
_CELLS_IN_A_MAP = 24_000
_MOST_ROWS_DRAWN_SINGLY, _MOST_BANDS = 1000, 400
_GOLDEN = np.uint32(2654435769)

Tickets = NDArray[np.uint32]


def hash_row_ids(row_ids: Rows) -> Tickets:
    """Evenly scattered numbers that depend on the row alone, so batching changes no sample."""
    return row_ids.astype(np.uint32) * _GOLDEN


def sample_mask(tickets: Tickets, wanted: int, among: int) -> Mask:
    """About `wanted` of every `among` rows."""
    return tickets <= min(2**32 * wanted // max(among, 1), 2**32 - 1)


@dataclass(frozen=True)
class Cells:
    """Samples of one column's observed and filled cells, and how many there are in all."""

    observed: Column
    filled: Column
    observed_count: int
    filled_count: int

    @property
    def is_sample(self) -> bool:
        return len(self.observed) + len(self.filled) < self.observed_count + self.filled_count

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            _joined([part.observed for part in parts]),
            _joined([part.filled for part in parts]),
            sum(part.observed_count for part in parts),
            sum(part.filled_count for part in parts),
        )


def _joined(parts: list[Column]) -> Column:
    # A batch in which a column has no value may not know its type.
    typed = [part for part in parts if len(part)] or parts[:1]
    return _bare(typed[0], pa.concat_arrays([part.values for part in typed]))


def _bare(column: Column, values: pa.Array) -> Column:
    return Column(column.name, column.kind, values, levels=column.levels)


@dataclass(frozen=True)
class Glimpse:
    gaps: dict[str, Rows]
    """For each mapped column, the source's gaps in each band of rows."""
    rows_read: Rows
    rows_kept: Rows
    """In each band."""
    cells: dict[str, Cells]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sampled = dict.fromkeys(name for part in parts for name in part.cells)
        return cls(
            {name: np.sum([part.gaps[name] for part in parts], axis=0) for name in parts[0].gaps},
            np.sum([part.rows_read for part in parts], axis=0),
            np.sum([part.rows_kept for part in parts], axis=0),
            {
                name: Cells.joined([part.cells[name] for part in parts if name in part.cells])
                for name in sampled
            },
        )


@dataclass(frozen=True)
class Looking:
    """What to gather from each batch. It is decided from counts, before any cell is seen."""

    rows: int
    gap_counts: dict[str, int]
    fill_counts: dict[str, int]
    """The columns to sample."""

    def __call__(self, source: Table, now: Table) -> Glimpse:
        gappy = [name for name, count in self.gap_counts.items() if count]
        mapped = top_by_count(gappy, self.gap_counts, _MOST_LANES)
        finest = self.rows if self.rows <= _MOST_ROWS_DRAWN_SINGLY else _MOST_BANDS
        bands = max(min(finest, _CELLS_IN_A_MAP // max(len(mapped), 1)), 1)
        edges = np.arange(bands + 1) * self.rows // bands
        cuts = source.row_ids.searchsorted(edges)
        tickets = hash_row_ids(now.row_ids)
        return Glimpse(
            {name: _count_between(source.columns[name].gaps, cuts) for name in mapped},
            np.diff(cuts),
            np.diff(now.row_ids.searchsorted(edges)),
            {
                name: self._sample(now.columns[name], tickets)
                for name in self.fill_counts
                if name in now.columns and not now.columns[name].is_opaque
            },
        )

    def _sample(self, column: Column, tickets: Tickets) -> Cells:
        def some(cells: Mask, among: int) -> Column:
            rows = np.flatnonzero(cells & sample_mask(tickets, SAMPLE_CELLS, among))
            return _bare(column, column.values.take(rows))

        observed = column.observed
        filled = column.filled
        return Cells(
            some(observed, self.rows - self.gap_counts[column.name]),
            some(filled, self.fill_counts[column.name]),
            int(np.count_nonzero(observed)),
            int(np.count_nonzero(filled)),
        )


def _count_between(mask: Mask, cuts: Rows) -> Rows:
    return np.array([np.count_nonzero(mask[start:end]) for start, end in pairwise(cuts.tolist())])


def top_by_count(names: Sequence[str], counts: dict[str, int], most: int) -> list[str]:
    """Those with the highest counts, still in their order.

    >>> top_by_count(["a", "b", "c"], {"a": 2, "b": 1, "c": 3}, 2)
    ['a', 'c']
    """
    chosen = set(sorted(names, key=lambda name: -counts[name])[:most])
    return [name for name in names if name in chosen]
