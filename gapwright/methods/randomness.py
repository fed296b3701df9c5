"""Random numbers keyed by row, which are the same in any batch, order or thread."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gapwright.table import Column, Floats, Rows, Table, as_text

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class RandomStream:
    """A source of random numbers, seeded by its labels. It has no state."""

    labels: tuple[int | str, ...]
    key: tuple[str, ...] = ()
    """The columns that identify a row."""

    def spawn(self, *labels: int | str) -> Self:
        """Derive an independent stream for one part of the work.

        Args:
            labels: What tells it from its siblings. To change a label changes the draws.

        Returns:
            A stream with the same key.
        """
        return replace(self, labels=(*self.labels, *labels))

    @property
    def seed(self) -> int:
        """A 64-bit hash of the labels."""
        return _hash_text("\0".join(map(str, self.labels)))

    def generator(self) -> np.random.Generator:
        """Return a new NumPy generator with this seed, for choices that are made once, at fit."""
        return np.random.default_rng(self.seed)

    def identities(self, table: Table, rows: Rows) -> Hashes:
        """Hash each row's key; with no key, its position and its observed cells.

        Args:
            table: A table, or any batch of it.
            rows: The rows to hash.

        Returns:
            One hash for each of `rows`.
        """
        if self.key:
            columns, hashes = [table[name] for name in self.key], np.zeros(len(rows), np.uint64)
        else:
            columns = [column for column in table if not column.is_opaque]
            hashes = _scramble(table.row_ids[rows].astype(np.uint64))
        for column in columns:
            observed = column.observed[rows]
            hashes[observed] += cell_hashes(column, rows[observed])
        return hashes

    def sample_keys(self, table: Table) -> Floats:
        """Return a uniform number for each row, from which `bottom_k` takes a sample."""
        keyed = self.identities(table, np.arange(len(table))) if self.key else table.row_ids
        return self.uniform(keyed.astype(np.uint64))

    def uniform(self, identities: Hashes) -> Floats:
        """Draw a uniform number for each row.

        Args:
            identities: The rows' hashes, from `identities`.

        Returns:
            Numbers strictly between 0 and 1, which depend only on the hash and the labels.
        """
        bits = _scramble(_scramble(identities) ^ np.uint64(self.seed))
        return ((bits >> np.uint64(12)) + 0.5) / 2.0**52


def bottom_k(sample_keys: Floats, rows: Rows, count: int) -> Rows:
    """Sample the `count` of these rows whose keys are lowest, keeping their order.

    A sample of the samples of batches is the sample of the whole.
    """
    if len(rows) <= count:
        return rows
    own = sample_keys[rows]
    return rows.compress(own <= np.partition(own, count - 1)[count - 1])


def _hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def cell_hashes(column: Column, rows: Rows) -> Hashes:
    """Hash the observed cells in some rows of a column, together with the column's name."""
    values = column.values.take(rows)
    if pa.types.is_integer(values.type):
        bits = values.to_numpy().astype(np.uint64)
    elif pa.types.is_floating(values.type):
        # Whole numbers hash as integers do, since pandas turns one into the other at a gap.
        numbers = values.to_numpy().astype(np.float64)
        whole = np.clip(numbers, -(2.0**62), 2.0**62).astype(np.int64)
        bits = np.where(whole == numbers, whole.view(np.uint64), numbers.view(np.uint64))
    else:
        encoded = values.dictionary_encode()
        texts = as_text(encoded.dictionary).to_numpy(zero_copy_only=False)
        bits = pd.util.hash_array(texts, categorize=False)[encoded.indices]
    return _scramble(bits ^ np.uint64(_hash_text(column.name)))


def _scramble(bits: Hashes) -> Hashes:
    return np.asarray(pd.util.hash_array(bits), dtype=np.uint64)
