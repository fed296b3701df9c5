"""The counts and bounded samples that pages are drawn from, gathered partition by partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gapwright.table import Column, Mask, Rows, Table

SAMPLE_CELLS = 10_000
_MAX_MAPPED_COLUMNS = 600
_MAX_MAP_CELLS = 24_000
_MAX_UNBINNED_ROWS, _MAX_BINS = 1000, 400
_FIBONACCI_MULTIPLIER = np.uint32(2654435769)

RowHashes = NDArray[np.uint32]


def hash_row_ids(row_ids: Rows) -> RowHashes:
    """Scatter row ids evenly over 32 bits, so that no sample depends on the partitions.

    This is Fibonacci hashing: Knuth, The Art of Computer Programming, volume 3, section 6.4.
    """
    return row_ids.astype(np.uint32) * _FIBONACCI_MULTIPLIER


def sample_mask(hashes: RowHashes, wanted: int, total: int) -> Mask:
    """Select about `wanted` of every `total` rows, by their hashes."""
    return hashes <= min(2**32 * wanted // max(total, 1), 2**32 - 1)


@dataclass(frozen=True)
class ColumnSample:
    """Samples of one column's observed and filled cells, and how many there are in all."""

    observed: Column
    filled: Column
    observed_count: int
    filled_count: int

    @property
    def is_sample(self) -> bool:
        """Whether any cell was left out."""
        return len(self.observed) + len(self.filled) < self.observed_count + self.filled_count

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Combine the samples of several partitions."""
        return cls(
            _concatenate([part.observed for part in parts]),
            _concatenate([part.filled for part in parts]),
            sum(part.observed_count for part in parts),
            sum(part.filled_count for part in parts),
        )


def _concatenate(parts: list[Column]) -> Column:
    # A batch in which a column has no value may not know its type.
    typed = [part for part in parts if len(part)] or parts[:1]
    return _with_values(typed[0], pa.concat_arrays([part.values for part in typed]))


def _with_values(column: Column, values: pa.Array) -> Column:
    """Make a column of the same type from other values, without cell states."""
    return Column(column.name, column.kind, values, levels=column.levels)


@dataclass(frozen=True)
class TableSample:
    """A table's gaps and rows, counted in bins of consecutive rows, and its column samples."""

    gaps: dict[str, Rows]
    """For each mapped column, the source's gaps in each bin of rows."""
    rows_read: Rows
    rows_kept: Rows
    """The rows of each bin that no step dropped."""
    columns: dict[str, ColumnSample]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Combine the samples of several partitions."""
        names = dict.fromkeys(name for part in parts for name in part.columns)
        samples = {name: [p.columns[name] for p in parts if name in p.columns] for name in names}
        return cls(
            {name: np.sum([part.gaps[name] for part in parts], axis=0) for name in parts[0].gaps},
            np.sum([part.rows_read for part in parts], axis=0),
            np.sum([part.rows_kept for part in parts], axis=0),
            {name: ColumnSample.concatenate(each) for name, each in samples.items()},
        )


@dataclass(frozen=True)
class TableSampler:
    """Takes the `TableSample` of a partition, given as it was read and as it is now.

    Bins and sampling rates come from the counts of the whole table, so partitions agree on them.
    """

    rows: int
    gap_counts: dict[str, int]
    fill_counts: dict[str, int]
    """The columns to sample, each with its number of filled cells."""

    def __call__(self, source: Table, current: Table) -> TableSample:
        incomplete = [name for name, count in self.gap_counts.items() if count]
        mapped = top_by_count(incomplete, self.gap_counts, _MAX_MAPPED_COLUMNS)
        finest = self.rows if self.rows <= _MAX_UNBINNED_ROWS else _MAX_BINS
        bins = max(min(finest, _MAX_MAP_CELLS // max(len(mapped), 1)), 1)
        edges = np.arange(bins + 1) * self.rows // bins
        cuts = source.row_ids.searchsorted(edges)
        hashes = hash_row_ids(current.row_ids)
        return TableSample(
            {name: _count_between(_own_gaps(source.columns[name]), cuts) for name in mapped},
            np.diff(cuts),
            np.diff(current.row_ids.searchsorted(edges)),
            {
                name: self._sample(current.columns[name], hashes)
                for name in self.fill_counts
                if name in current.columns and not current.columns[name].is_opaque
            },
        )

    def _sample(self, column: Column, hashes: RowHashes) -> ColumnSample:
        def draw(cells: Mask, total: int) -> Column:
            rows = np.flatnonzero(cells & sample_mask(hashes, SAMPLE_CELLS, total))
            return _with_values(column, column.values.take(rows))

        observed, filled = column.observed, column.filled
        return ColumnSample(
            draw(observed, self.rows - self.gap_counts[column.name]),
            draw(filled, self.fill_counts[column.name]),
            int(np.count_nonzero(observed)),
            int(np.count_nonzero(filled)),
        )


def _own_gaps(column: Column) -> Mask:
    """The source's gaps, without the cells that were unreadable."""
    return column.gaps if column.unreadable is None else column.gaps & ~column.changed


def _count_between(mask: Mask, cuts: Rows) -> Rows:
    return np.array([np.count_nonzero(mask[start:end]) for start, end in pairwise(cuts.tolist())])


def top_by_count(names: Sequence[str], counts: dict[str, int], limit: int) -> list[str]:
    """Keep the `limit` names with the highest counts, in their original order.

    >>> top_by_count(["a", "b", "c"], {"a": 2, "b": 1, "c": 3}, 2)
    ['a', 'c']
    """
    chosen = set(sorted(names, key=lambda name: -counts[name])[:limit])
    return [name for name in names if name in chosen]
