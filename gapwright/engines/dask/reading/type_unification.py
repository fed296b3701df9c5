"""One type for each column, the same that reading the source whole would give.

Each partition is first typed alone. Nearly always they agree. Where they do not, the column's
distinct cells are brought together and typed as a whole, by the same reader.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.engines.dask.partitions import NO_ROWS
from gapwright.engines.dask.reading.blocks import Cells
from gapwright.io import ColumnSettings, Declarations
from gapwright.io.inference.dates import LOOKS_LIKE_A_DATE
from gapwright.io.inference.markers import shows_codes
from gapwright.io.inference.tables import read_column
from gapwright.table import Kind, Origin, Rows
from gapwright.table.column import as_mask, is_text, kind_of
from gapwright.table.formatting import as_text
from gapwright.table.origin import NumberFormat
from gapwright.table.parsing import LARGEST_EXACT_WHOLE_FLOAT
from gapwright.table.workable import workable

_CELLS_THAT_STAND_FOR_NUMBERS = 200


@dataclass(frozen=True)
class Reading:
    """How one partition read one column."""

    type: pa.DataType
    has_values: bool = True
    is_refused: bool = False
    number_format: NumberFormat | None = None
    date_format: str | None = None
    proves_format: bool = False
    """Only a day past the 12th cannot be a month."""
    exceeds_floats: bool = False
    needs_all_cells: bool = False
    """Whether other partitions could show its strings to be numbers, or their NA to be a code."""

    @classmethod
    def of(cls, name: str, values: pa.Array, origin: Origin) -> Self:
        has_values = values.null_count < len(values)
        exceeds_floats = needs_all_cells = False
        if has_values and values.type == pa.int64():
            least, most = pc.min_max(values).values()
            exceeds_floats = max(-least.as_py(), most.as_py()) >= LARGEST_EXACT_WHOLE_FLOAT
        elif has_values and is_text(values.type):
            needs_all_cells = name in origin.near_misses or shows_codes(values)
        number_format, date_format = origin.number_formats.get(name), origin.date_formats.get(name)
        proves_format = bool(date_format and has_values and pc.max(pc.day(values)).as_py() > 12)
        return cls(
            values.type,
            has_values,
            False,
            number_format,
            date_format,
            proves_format,
            exceeds_floats,
            needs_all_cells,
        )

    def differs_from(self, whole: "Reading") -> bool:
        ours, theirs = ((each.type, each.number_format, each.date_format) for each in (self, whole))
        return self.has_values and (self.is_refused or ours != theirs)

    @property
    def is_plain_numbers(self) -> bool:
        return (
            self.has_values and self.type in (pa.int64(), pa.float64()) and not self.number_format
        )


def refused(head: pa.ChunkedArray) -> Reading:
    """The reading of a partition that could not be typed alone."""
    has_dates = pc.any(pc.match_substring_regex(as_text(workable(head)), LOOKS_LIKE_A_DATE)).as_py()
    return Reading(pa.date32() if has_dates else pa.null(), is_refused=True)


def agreed(readings: Sequence[Reading], settings: ColumnSettings) -> Reading | None:
    """The whole column's reading, if the partitions' own leave no doubt."""
    telling = [each for each in readings if each.has_values]
    if not telling:
        return next((each for each in readings if each.type != pa.null()), readings[0])
    types = {each.type for each in telling}
    widest = max(telling, key=lambda each: (each.type == pa.float64(), bool(each.number_format)))
    is_fractional = kind_of(widest.type) is Kind.FLOAT
    formats = {each.number_format for each in telling}
    has_symbols = any(each and (each.prefix or each.suffix) for each in formats)
    if not has_symbols:  # Plain whole numbers suit any mark.
        formats = {
            each.number_format or NumberFormat()
            for each in telling
            if each.number_format or kind_of(each.type) is Kind.FLOAT
        }
    only_widens = types == {pa.int64(), pa.float64()} and not any(
        each.exceeds_floats for each in telling
    )
    is_in_doubt = (
        any(each.is_refused for each in telling)
        or (len(types) > 1 and not only_widens)
        or len(formats) > 1
        or len({each.date_format for each in telling}) > 1
        or any(each.needs_all_cells for each in telling)
        # As labels, 1.0 and 1.00 must stay apart.
        or (is_fractional and settings.kind in (Kind.CATEGORY, Kind.ORDINAL, Kind.ID))
    )
    number_format = next((each.number_format for each in telling if each.number_format), None)
    return None if is_in_doubt else replace(widest, number_format=number_format)


def proven_date_format(readings: Sequence[Reading]) -> Reading | None:
    """The reading of the partitions that prove one, if the others hold only dates."""
    proven = {each for each in readings if each.proves_format}
    are_dates = all(
        each.date_format or (each.is_refused and each.type != pa.null()) or not each.has_values
        for each in readings
    )
    return proven.pop() if len(proven) == 1 and are_dates else None


def tally(cells: pa.Array, start: int, is_sampled: bool) -> pa.Table:
    """Each distinct cell, how many rows have it, and the first that does."""
    rows = np.flatnonzero(as_mask(cells.is_valid()))
    counts = np.ones(len(rows), dtype=np.int64)
    if is_sampled and len(rows) > _CELLS_THAT_STAND_FOR_NUMBERS:
        counts = np.diff(np.linspace(0, len(rows), _CELLS_THAT_STAND_FOR_NUMBERS + 1).astype(int))
        rows = rows[:_CELLS_THAT_STAND_FOR_NUMBERS]
    return merged([pa.table({"cell": cells.take(rows), "count": counts, "row": start + rows})])


def merged(tallies: Sequence[pa.Table]) -> pa.Table:
    # Concatenating also aligns arrays that were sent, of which Arrow would complain aloud.
    whole = {
        name: pa.concat_arrays([each[name].combine_chunks() for each in tallies])
        for name in tallies[0].column_names
    }
    grouped = pa.table(whole).group_by("cell", use_threads=False)
    summed = grouped.aggregate([("count", "sum"), ("row", "min")])
    return summed.select(["cell", "count_sum", "row_min"]).rename_columns(["cell", "count", "row"])


@dataclass(frozen=True)
class _DistinctCells(Origin):
    first_rows: Rows = field(default_factory=lambda: NO_ROWS)

    def locate(self, row: int) -> str:
        return super().locate(int(self.first_rows[row]))


@dataclass(frozen=True)
class ValueMap:
    """What each distinct cell of a column stands for."""

    cells: pa.Array
    values: pa.Array
    reading: Reading

    @classmethod
    def of(
        cls,
        name: str,
        tallied: pa.Table,
        empty: Cells,
        settings: ColumnSettings,
        declarations: Declarations,
    ) -> Self:
        """`empty` has the whole source's origin, so that a refusal names the right line."""
        tallied = tallied.sort_by("row")
        facts = {each.name: getattr(empty.origin, each.name) for each in fields(Origin)}
        facts |= {"number_formats": {}, "date_formats": {}, "held": {}, "near_misses": set()}
        facts["repeats"] = np.asarray(tallied["count"])
        distinct = tallied["cell"].combine_chunks()
        cells = empty.with_only(
            name, distinct, _DistinctCells(**facts, first_rows=np.asarray(tallied["row"]))
        )
        values = read_column(cells.reader(keep_spelling=False), name, settings, declarations)
        return cls(distinct, values, Reading.of(name, values, cells.origin))

    def look_up(self, cells: pa.Array) -> pa.Array:
        return self.values.take(pc.index_in(cells, self.cells))
