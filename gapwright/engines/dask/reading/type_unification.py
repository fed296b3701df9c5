"""Finding one type for each column: the same that reading the source whole would give.

Each partition is first typed alone. Nearly always they agree. Where they do not, the column's
distinct cells are brought together and typed as a whole, by the same reader.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io import ColumnParser, ColumnSettings
from gapwright.io.inference.dates import LOOKS_LIKE_A_DATE
from gapwright.io.inference.markers import shows_codes
from gapwright.io.inference.text_column import ParsedColumn
from gapwright.io.inference.votes import DateVote, UndecidedError, Vote
from gapwright.io.raw import RawColumn
from gapwright.table import Kind, as_mask, as_text, is_text, kind_of
from gapwright.table.normalizing import normalized
from gapwright.table.parsing import LARGEST_EXACT_WHOLE_FLOAT
from gapwright.table.writer_hints import NumberFormat

_CELLS_THAT_STAND_FOR_NUMBERS = 200


@dataclass(frozen=True)
class InferredType:
    """The type and format in which one partition, or a whole column, was parsed."""

    type: pa.DataType
    number_format: NumberFormat | None = None
    date_format: str | None = None
    has_values: bool = True
    is_refused: bool = False
    proves_format: bool = False
    """Whether a date has a day past the 12th, which cannot be a month."""
    exceeds_floats: bool = False
    needs_all_cells: bool = False
    """Whether other partitions could show its strings to be numbers, or its cells to be codes."""
    vote: Vote[Any] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, parsed: ParsedColumn) -> Self:
        values = parsed.values
        found = cls(values.type, parsed.number_format, parsed.date_format, vote=parsed.vote)
        found = replace(found, needs_all_cells=parsed.may_merge_keys)
        if values.null_count == len(values):
            return replace(found, has_values=False)
        if values.type == pa.int64():
            largest = max(map(abs, pc.min_max(values).as_py().values()))
            return replace(found, exceeds_floats=largest >= LARGEST_EXACT_WHOLE_FLOAT)
        if is_text(values.type):
            return replace(found, needs_all_cells=parsed.may_be_near_miss or shows_codes(values))
        proves_format = bool(parsed.date_format and pc.max(pc.day(values)).as_py() > 12)
        return replace(found, proves_format=proves_format)

    @classmethod
    def refused(cls, raw: RawColumn, error: DataError) -> Self:
        """That of a partition that could not be parsed alone: dates if any cell looks like one."""
        dates = pc.match_substring_regex(as_text(normalized(raw.cells[:1000])), LOOKS_LIKE_A_DATE)
        vote = error.vote if isinstance(error, UndecidedError) else None
        return cls(pa.date32() if dates.true_count else pa.null(), is_refused=True, vote=vote)

    def without_rows(self, meta: RawColumn) -> ParsedColumn:
        """An empty column of this type, which has the heading of `meta`."""
        values = pa.nulls(0, self.type)
        return ParsedColumn(values, self.number_format, self.date_format, spelling=meta.spelling)

    def differs_from(self, whole: Self) -> bool:
        """Whether this partition must be parsed again, as the whole column is."""
        ours, theirs = ((each.type, each.number_format, each.date_format) for each in (self, whole))
        is_outvoted = self.vote and whole.vote and not self.vote.agrees_with(whole.vote)
        return bool(is_outvoted) or (self.has_values and (self.is_refused or ours != theirs))

    @property
    def is_plain_numbers(self) -> bool:
        is_number = self.type in (pa.int64(), pa.float64())
        return self.has_values and is_number and not self.number_format and not self.vote


def agreed_type(inferred: Sequence[InferredType], settings: ColumnSettings) -> InferredType | None:
    """The whole column's type, if the partitions' own types determine it."""
    votes = [each.vote for each in inferred if each.vote]
    if votes and not all(map(partial(Vote.agrees_with, whole=Vote.total(votes)), votes)):
        return None
    with_values = [each for each in inferred if each.has_values]
    if not with_values:
        return next((each for each in inferred if each.type != pa.null()), inferred[0])
    types = {each.type for each in with_values}
    widest = max(
        with_values, key=lambda each: (each.type == pa.float64(), bool(each.number_format))
    )
    is_fractional = kind_of(widest.type) is Kind.FLOAT
    formats = {each.number_format for each in with_values}
    has_symbols = any(each and (each.prefix or each.suffix) for each in formats)
    if not has_symbols:  # Plain whole numbers suit any mark.
        formats = {
            each.number_format or NumberFormat()
            for each in with_values
            if each.number_format or kind_of(each.type) is Kind.FLOAT
        }
    only_widens = types == {pa.int64(), pa.float64()} and not any(
        each.exceeds_floats for each in with_values
    )
    needs_all_cells = (
        any(each.is_refused for each in with_values)
        or (len(types) > 1 and not only_widens)
        or len(formats) > 1
        or len({each.date_format for each in with_values}) > 1
        or any(each.needs_all_cells for each in with_values)
        # As labels, 1.0 and 1.00 must stay apart.
        or (is_fractional and settings.kind in (Kind.CATEGORY, Kind.ORDINAL, Kind.ID))
    )
    number_format = next((each.number_format for each in with_values if each.number_format), None)
    return None if needs_all_cells else replace(widest, number_format=number_format)


def proven_date_format(inferred: Sequence[InferredType]) -> InferredType | None:
    """The type of the partitions that prove a date format, if the others hold only dates."""
    if votes := [each.vote for each in inferred if each.vote]:
        whole = Vote.total(votes)
        if len(votes) < len(inferred) or not isinstance(whole, DateVote) or whole.is_undecided:
            return None
        chosen = {each.type: each for each in inferred if each.date_format == whole.format}
        return chosen.popitem()[1] if len(chosen) == 1 else None
    proven = {each for each in inferred if each.proves_format}
    are_dates = all(
        each.date_format or (each.is_refused and each.type != pa.null()) or not each.has_values
        for each in inferred
    )
    return proven.pop() if len(proven) == 1 and are_dates else None


def value_counts(cells: pa.Array, start: int, is_sampled: bool) -> pa.Table:
    """Each distinct cell, how many rows have it, and the first that does."""
    rows = np.flatnonzero(as_mask(cells.is_valid()))
    counts = np.ones(len(rows), dtype=np.int64)
    if is_sampled and len(rows) > _CELLS_THAT_STAND_FOR_NUMBERS:
        counts = np.diff(np.linspace(0, len(rows), _CELLS_THAT_STAND_FOR_NUMBERS + 1).astype(int))
        rows = rows[:_CELLS_THAT_STAND_FOR_NUMBERS]
    return merge_counts(
        [pa.table({"cell": cells.take(rows), "count": counts, "row": start + rows})]
    )


def merge_counts(counts: Sequence[pa.Table]) -> pa.Table:
    """Combine several results of `value_counts` into one."""
    # Concatenating also aligns arrays that were sent, of which Arrow would complain aloud.
    whole = {
        name: pa.concat_arrays([each[name].combine_chunks() for each in counts])
        for name in counts[0].column_names
    }
    grouped = pa.table(whole).group_by("cell", use_threads=False)
    summed = grouped.aggregate([("count", "sum"), ("row", "min")])
    return summed.select(["cell", "count_sum", "row_min"]).rename_columns(["cell", "count", "row"])


class ValueMap(NamedTuple):
    """What each distinct cell of a column stands for."""

    cells: pa.Array
    parsed: ParsedColumn

    @classmethod
    def of(
        cls, counts: pa.Table, meta: RawColumn, settings: ColumnSettings, parser: ColumnParser
    ) -> Self:
        """Parse the cells of `value_counts`. `meta` locates a row in the whole source."""
        cells, repeats, rows = counts.sort_by("row").columns
        raw = replace(meta, cells=cells, spelling=None)
        raw = replace(raw, first_rows=np.asarray(rows), row_counts=np.asarray(repeats))
        parsed = replace(parser.parse(raw, settings), originals=None, before=None)
        return cls(cells.combine_chunks(), parsed)

    def look_up(self, cells: pa.Array) -> ParsedColumn:
        """The value and the state of each of a partition's cells."""
        return self.parsed.take(pc.index_in(cells, self.cells))
