"""The passes that workers make over a block: to parse it, count its cells, or parse it again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.partitions import Partition, hint_arrays
from gapwright.engines.dask.reading.type_unification import InferredType, ValueMap, value_counts
from gapwright.engines.dask.scratch import Arrays, Scratch
from gapwright.errors import DataError
from gapwright.io import ColumnParser, ColumnSettings
from gapwright.io.inference.text_column import ParsedColumn
from gapwright.io.raw import RawColumn, RawTable
from gapwright.io.storage import File
from gapwright.table.column import BEFORE
from gapwright.table.normalizing import normalized


class Block(Protocol):
    """As many consecutive rows of one file as one task reads."""

    @property
    def file(self) -> File: ...

    def read(self) -> Iterator[RawTable]:
        """The cells of each partition that it makes."""


SourceBlocks = tuple[Sequence[Block], RawTable]
"""A source's blocks; and its columns, layout and notes, without any row."""


@dataclass(frozen=True)
class Scan:
    """One partition as it was parsed alone."""

    partition: Partition
    types: dict[str, InferredType]
    blank_rows: int
    dictionaries: dict[str, pa.Array]
    """The levels of a typed source's dictionary columns."""
    stored: frozenset[str]
    """The names of its arrays."""

    def type_of(self, name: str) -> InferredType:
        """A column's type here. One that is absent has no values."""
        return self.types.get(name, InferredType(pa.null(), has_values=False))


ScannedBlock = tuple[Block, Sequence[Scan]]


@dataclass(frozen=True)
class Scanner:
    """Parses blocks into partitions in the scratch folder."""

    scratch: Scratch
    parser: ColumnParser

    def scan(self, block: Block) -> list[Scan]:
        """Parse each of the block's partitions alone."""
        return list(map(self._scan, block.read()))

    def _scan(self, table: RawTable) -> Scan:
        origin, types = table.origin, {}
        arrays = {} if origin.locator.lines is None else {"lines": pa.array(origin.locator.lines)}
        for name, settings in self.parser.declarations.by_name(origin.header).items():
            raw = table.take(name)
            try:
                parsed = self.parser.parse(raw, settings)
            except DataError as error:  # Together with the other partitions it may have a type.
                types[name] = InferredType.refused(raw, error)
                if self.parser.keep_spelling:
                    arrays |= hint_arrays(name, raw.spelling, None)
            else:
                types[name] = InferredType.of(parsed)
                arrays |= _arrays_of(raw, parsed)
        dictionaries = {name: each.dictionary for name, each in origin.hints.dictionaries.items()}
        partition = Partition((self.scratch.write(arrays),), table.rows)
        return Scan(partition, types, table.blank_rows, dictionaries, frozenset(arrays))

    def rescan(self, fixes: Mapping[str, ValueMap | str], block: ScannedBlock) -> list[Partition]:
        """Parse these columns again, each by the whole column's values or in its date format."""
        partitions = []
        for table, scan in zip(block[0].read(), block[1], strict=True):
            arrays: Arrays = {}
            for name, settings in self.parser.declarations.by_name(table.origin.header).items():
                if name in fixes:
                    raw = table.take(name)
                    arrays |= _arrays_of(raw, self._reparse(raw, settings, fixes[name]))
                    # A cell that was a gap in the partition alone may be a value in the column.
                    for stale in {f"before {name}"} & scan.stored - arrays.keys():
                        arrays[stale] = pa.nulls(table.rows, BEFORE)
                    for stale in {f"states {name}"} & scan.stored - arrays.keys():
                        arrays[stale] = pa.array(np.zeros(table.rows, np.uint8))
            layers = (self.scratch.write(arrays), *scan.partition.layers)
            partitions.append(replace(scan.partition, layers=layers))
        return partitions

    def _reparse(
        self, raw: RawColumn, settings: ColumnSettings, fix: ValueMap | str
    ) -> ParsedColumn:
        parser = replace(self.parser, keep_spelling=False)  # The first scan has stored it.
        if isinstance(fix, str):
            fitted = parser.declarations.fixed_type(raw.name)
            if not (fitted and fitted.date_format):
                settings = settings.model_copy(update={"format": fix})
            return parser.parse(raw, settings)
        cells = normalized(raw.cells)
        return parser.adopt(fix.look_up(cells), raw, cells, settings)


def _arrays_of(raw: RawColumn, parsed: ParsedColumn) -> Arrays:
    originals = parsed.originals if raw.is_typed else None  # No output of Dask's uses the others.
    states = None if parsed.states is None else pa.array(parsed.states)
    own = {"values": parsed.values, "states": states, "before": parsed.before}
    arrays = {f"{what} {raw.name}": array for what, array in own.items() if array is not None}
    return arrays | hint_arrays(raw.name, parsed.spelling, originals)


def count_cells(
    names: Sequence[str], is_sampled: bool, block: ScannedBlock
) -> list[dict[str, pa.Table]]:
    """Each partition's `value_counts`. If `is_sampled`, a few plain numbers stand for them all."""

    def counts(table: RawTable, scan: Scan, name: str) -> pa.Table:
        raw = table.columns.get(name)  # A column without a name is absent where it is empty.
        cells = normalized(raw.cells) if raw else pa.nulls(table.rows, pa.large_string())
        is_enough = is_sampled and scan.type_of(name).is_plain_numbers
        return value_counts(cells, scan.partition.start, is_enough)

    pairs = zip(block[0].read(), block[1], strict=True)
    return [{name: counts(*pair, name) for name in names} for pair in pairs]
