"""What workers do with a block of the source: type it, tally it, or type some of it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from gapwright.engines.dask.partitions import Partition, spelling_arrays
from gapwright.engines.dask.reading.blocks import Block, Cells
from gapwright.engines.dask.reading.type_unification import Reading, ValueMap, refused, tally
from gapwright.engines.dask.scratch import Arrays, Scratch
from gapwright.errors import DataError
from gapwright.io import ColumnSettings, Declarations
from gapwright.io.inference.tables import note_held, read_column, without_sentinels
from gapwright.io.inference.text import keeping_quoted_spaces


@dataclass(frozen=True)
class Survey:
    partition: Partition
    readings: dict[str, Reading]
    blank_rows: int
    dictionaries: dict[str, pa.Array]
    """The levels of a typed source's dictionary columns."""

    def reading(self, name: str) -> Reading:
        return self.readings.get(name, Reading(pa.null(), has_values=False))


Surveyed = tuple[Block, Sequence[Survey]]


@dataclass(frozen=True)
class Surveyor:
    scratch: Scratch
    declarations: Declarations
    keep_spelling: bool

    def survey(self, block: Block) -> list[Survey]:
        return list(map(self._survey, block.read()))

    def _survey(self, cells: Cells) -> Survey:
        origin, values_of = cells.origin, cells.reader(self.keep_spelling)
        arrays = {} if origin.lines is None else {"lines": pa.array(origin.lines)}
        readings = {}
        for name, settings in self.declarations.by_name(origin).items():
            head = cells.head(name)  # Reading the column lets go of its text.
            try:
                values = read_column(values_of, name, settings, self.declarations)
            except DataError:  # The other partitions may settle it.
                readings[name] = refused(head)
            else:
                readings[name], arrays[f"values {name}"] = Reading.of(name, values, origin), values
            if cells.typed is not None and name in origin.held:
                arrays[f"held {name}"] = origin.held[name]
            if self.keep_spelling and name in origin.spellings:
                arrays |= spelling_arrays(name, origin.spellings[name])
        dictionaries = {name: each.dictionary for name, each in origin.dictionaries.items()}
        partition = Partition((self.scratch.write(arrays),), cells.rows)
        return Survey(partition, readings, origin.blank_rows, dictionaries)

    def tally(
        self, names: Sequence[str], is_sampled: bool, surveyed: Surveyed
    ) -> list[dict[str, pa.Table]]:
        """If `is_sampled`, a few of a partition's plain numbers stand for them all."""
        block, surveys = surveyed
        return [
            {
                name: tally(
                    cells.column(name),
                    survey.partition.start,
                    is_sampled and survey.reading(name).is_plain_numbers,
                )
                for name in names
            }
            for cells, survey in zip(block.read(), surveys, strict=True)
        ]

    def retype(self, ways: Mapping[str, ValueMap | str], surveyed: Surveyed) -> list[Partition]:
        """Each of these columns, by a glossary or in a date format."""
        block, surveys = surveyed
        partitions = []
        for cells, survey in zip(block.read(), surveys, strict=True):
            arrays: Arrays = {}
            for name, settings in self.declarations.by_name(cells.origin).items():
                if name in ways:
                    arrays |= self._retyped(cells, name, settings, ways[name])
            partitions.append(
                replace(
                    survey.partition, layers=(self.scratch.write(arrays), *survey.partition.layers)
                )
            )
        return partitions

    def _retyped(
        self, cells: Cells, name: str, settings: ColumnSettings, way: ValueMap | str
    ) -> Arrays:
        if isinstance(way, str):
            in_format = settings.model_copy(update={"format": way})
            values = read_column(
                cells.reader(keep_spelling=True), name, in_format, self.declarations
            )
        else:
            raw = cells.column(name)
            values = keeping_quoted_spaces(name, raw, way.look_up(raw), cells.origin)
        if cells.typed is not None and name not in cells.untyped:
            note_held(name, cells.column(name), values, settings, cells.origin)
            if (held := cells.origin.held.get(name)) is not None:
                return {f"values {name}": values, f"held {name}": held}
        spelling = cells.origin.spellings.get(name)
        if spelling and self.keep_spelling and settings.missing:
            return {f"values {name}": values} | spelling_arrays(
                name, without_sentinels(spelling, values)
            )
        return {f"values {name}": values}
