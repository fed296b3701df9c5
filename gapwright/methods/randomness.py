"""Random draws that belong to a row, whatever batch, order or thread it comes in."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gapwright.table import Column, Floats, Rows, Table
from gapwright.table.formatting import as_text

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class RandomStream:
    """A source of randomness, told apart from the others by its labels."""

    labels: tuple[int | str, ...]
    key: tuple[str, ...] = ()
    """The columns that identify a row."""

    def spawn(self, *labels: int | str) -> Self:
        """An independent source for one part of the work."""
        return replace(self, labels=(*self.labels, *labels))

    @property
    def seed(self) -> int:
        return _hash_of("\0".join(map(str, self.labels)))

    def generator(self) -> np.random.Generator:
        """For choices made once, at fit."""
        return np.random.default_rng(self.seed)

    def identities(self, table: Table, rows: Rows) -> Hashes:
        """A hash of each row's key; with no key, of its position and its observed cells."""
        if self.key:
            columns, hashes = [table[name] for name in self.key], np.zeros(len(rows), np.uint64)
        else:
            columns = [column for column in table if not column.is_opaque]
            hashes = _mixed(table.row_ids[rows].astype(np.uint64))
        for column in columns:
            observed = column.observed[rows]
            hashes[observed] += cell_hashes(column, rows[observed])
        return hashes

    def sample_keys(self, table: Table) -> Floats:
        """A number between 0 and 1 for each row. The lowest make a sample, in any batches."""
        keyed = self.identities(table, np.arange(len(table))) if self.key else table.row_ids
        return self.uniform(keyed.astype(np.uint64))

    def uniform(self, identities: Hashes) -> Floats:
        """One number strictly between 0 and 1 for each row."""
        bits = _mixed(_mixed(identities) ^ np.uint64(self.seed))
        return ((bits >> np.uint64(12)) + 0.5) / 2.0**52


def lowest(sample_keys: Floats, rows: Rows, count: int) -> Rows:
    """The `count` of these rows whose lots are lowest, in the order that they had."""
    if len(rows) <= count:
        return rows
    own = sample_keys[rows]
    return rows.compress(own <= np.partition(own, count - 1)[count - 1])


def _hash_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def cell_hashes(column: Column, rows: Rows) -> Hashes:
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
    return _mixed(bits ^ np.uint64(_hash_of(column.name)))


def _mixed(bits: Hashes) -> Hashes:
    return np.asarray(pd.util.hash_array(bits), dtype=np.uint64)
