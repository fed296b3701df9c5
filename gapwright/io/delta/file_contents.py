"""What a new data file holds: some of the incoming rows, or what stays of a stored file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gapwright.io.delta.incoming import within
from gapwright.io.delta.snapshot import DataFile, DataFileReader
from gapwright.table import Rows


@dataclass(frozen=True)
class NewRows:
    """The rows at these ascending positions."""

    rows: pa.Table
    positions: Rows
    partition: Mapping[str, pa.Array]

    def batches(self) -> Iterator[pa.Table]:
        first, count = self.positions[0], len(self.positions)
        is_stretch = self.positions[-1] - first == count - 1
        yield self.rows.slice(first, count) if is_stretch else self.rows.take(self.positions)


@dataclass
class KeptRows:
    """A stored file's live rows, but for those at the `replaced` positions."""

    reader: DataFileReader
    file: DataFile
    replaced: Rows
    count: int = field(default=0, init=False)
    last_row: pa.Table = field(init=False)
    """Like `count`, for the proof, once the rows have been read."""

    @property
    def partition(self) -> Mapping[str, pa.Array]:
        return self.file.partition

    def batches(self) -> Iterator[pa.Table]:
        first = 0
        for rows in self.reader.batches(self.file):
            is_kept = np.ones(len(rows), bool)
            is_kept[within(self.replaced, first, len(rows))] = False
            first += len(rows)
            if len(kept := rows.filter(is_kept)):
                self.count, self.last_row = self.count + len(kept), kept.take([len(kept) - 1])
                yield kept
