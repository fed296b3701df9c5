"""What is missing from a table, and what the gaps have to do with the rest of it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Self

from gapwright._utils.notebook import as_iframe
from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import counted, listed, percent
from gapwright.explore.profiling.anomalies import Extremes, find_anomalies
from gapwright.explore.profiling.dataset import Dataset
from gapwright.explore.profiling.mcar import LittleTest, little_test
from gapwright.explore.profiling.patterns import Pattern, commonest_patterns, count_complete_rows
from gapwright.explore.profiling.predictors import GapPredictor, gap_predictors
from gapwright.explore.yaml_text import flow
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.report.distributions import summarise_values
from gapwright.report.figures import axis_limit
from gapwright.report.gap_map import GapMap
from gapwright.report.pages import render
from gapwright.report.sampling import TableSample, TableSampler, top_by_count
from gapwright.table import Column
from gapwright.table.column import is_infinite
from gapwright.table.lookalikes import category_labels, find_lookalikes

_MAX_COLUMNS_ON_PAGE = 500
_MAX_COLUMNS_IN_FILE_ORDER = 30


@dataclass(frozen=True)
class ColumnProfile:
    """The gaps and the suspicious values of one column.

    Attributes:
        name: The column's name.
        type: Its type as a config spells it, or `empty` if no value tells it.
        missing: The number of its gaps.
        share: Their share of the rows, from 0 to 1.
        predictors: The columns that predict where its gaps are, the strongest first.
        sentinels: The values that probably mean "missing", with their counts.
        extremes: Its outliers, if it has any.
        infinite: The number of its infinite values.
        lookalike_labels: Groups of labels that differ only in case, spaces or Unicode form.
        ambiguities: The ways in which its text could be read otherwise.
    """

    name: str
    type: str
    missing: int
    share: float
    predictors: list[GapPredictor]
    sentinels: dict[str, int]
    extremes: Extremes | None
    infinite: int
    lookalike_labels: list[list[str]]
    ambiguities: list[Ambiguity]

    @property
    def gaps(self) -> str:
        """The count and the share of its gaps, as text."""
        return f"{self.missing:,} ({percent(self.share)})" if self.missing else "0"

    def cautions(self) -> Iterator[str]:
        """Yield a sentence for each ambiguity and each kind of suspicious value."""
        yield from map(describe_ambiguity, self.ambiguities)
        if self.sentinels:
            yield describe_sentinels(self.sentinels)
        if extremes := self.extremes:
            count, (low, high) = counted(extremes.count, "extreme value"), extremes.usual
            yield f"{count}, out to {extremes.farthest}; nine in ten lie from {low} to {high}."
        if self.infinite:
            yield f"{counted(self.infinite, 'infinite value')}."
        if self.lookalike_labels:
            groups = [" and ".join(map(repr, group)) for group in self.lookalike_labels[:3]]
            yield f"Some labels differ only in case, spaces or Unicode form: {'; '.join(groups)}."


def describe_ambiguity(ambiguity: Ambiguity) -> str:
    """Say why a column was kept as written, and which settings would read it otherwise."""
    others = [flow(each) + " under source" * ("decimal" in each) for each in ambiguity.others]
    instead = f" Or else: {' or '.join(others)}." if others else ""
    return f"Kept as written, since {ambiguity.reason}.{instead}"


def describe_sentinels(sentinels: dict[str, int]) -> str:
    """Name a column's likely sentinels, and the setting that declares them missing."""
    found = listed([f"{value} in {counted(rows, 'row')}" for value, rows in sentinels.items()])
    return f"Has {found}. If that means missing, add missing: {flow(list(sentinels))}."


@dataclass(frozen=True, repr=False)
class Profile:
    """A table's gaps, their patterns, and whether they look random.

    `gapwright.profile` returns it, and a notebook shows it as a page.

    Attributes:
        name: The name of the file or the config, or `DataFrame`.
        rows: The number of rows.
        complete_rows: The number of rows without a gap.
        columns: Each column's profile, by name.
        patterns: The commonest missingness patterns.
        pattern_count: The number of distinct patterns.
        mcar: Little's test of whether the gaps are missing completely at random.
        sampled_rows: The rows behind `mcar` and the predictors. All else counts every row.
        notes: What was noticed while the source was read.
    """

    name: str
    rows: int
    complete_rows: int
    columns: dict[str, ColumnProfile]
    patterns: list[Pattern]
    pattern_count: int
    mcar: LittleTest
    sampled_rows: int
    notes: list[str]
    _sample: TableSample = field(compare=False)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Profile a table that has been read."""
        table, predictors = dataset.table, gap_predictors(dataset.sample)
        gap_counts = table.gap_counts()
        on_page = top_by_count(list(gap_counts), gap_counts, _MAX_COLUMNS_ON_PAGE)

        def describe(column: Column) -> ColumnProfile:
            anomalies = find_anomalies(column)
            return ColumnProfile(
                column.name,
                "empty" if column.is_untyped else column.kind.value,
                column.gap_count,
                column.gap_count / (len(table) or 1),
                predictors.get(column.name, []),
                anomalies.sentinels,
                anomalies.extremes,
                int(is_infinite(column.values).sum()),
                find_lookalikes(category_labels(column)),
                dataset.ambiguities.get(column.name, []),
            )

        return cls(
            dataset.name,
            len(table),
            count_complete_rows(table),
            {each.name: each for each in map_in_threads(describe, table, len(table))},
            *commonest_patterns(table),
            little_test(dataset.sample),
            len(dataset.sample),
            dataset.read.all_notes,
            TableSampler(len(table), gap_counts, dict.fromkeys(on_page, 0))(table, table),
        )

    @property
    def missing(self) -> int:
        """The number of gaps in the whole table."""
        return sum(column.missing for column in self.columns.values())

    @cached_property
    def cautions(self) -> list[tuple[str, str]]:
        """Every column's cautions, each with the name of its column."""
        return [(name, text) for name, each in self.columns.items() for text in each.cautions()]

    @property
    def randomness(self) -> tuple[str, str]:
        """A verdict on whether the gaps are random, and advice.

        Little's test compares only means, so a predictor can overrule it.
        """
        if self.mcar.rejects or not any(each.predictors for each in self.columns.values()):
            return self.mcar.verdict, self.mcar.advice
        return (
            "Some gaps follow other columns.",
            "Little's test, which compares only the means of numeric columns, does not show it. "
            "Weigh those links before dropping rows, or filling with one overall value.",
        )

    @property
    def summary(self) -> str:
        """The table's size and its gaps, in one sentence."""
        size = f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}"
        if not self.missing:
            return f"{size}, no gaps."
        incomplete = counted(sum(bool(each.missing) for each in self.columns.values()), "column")
        share = percent(self.missing, self.rows * len(self.columns))
        return f"{size}, {counted(self.missing, 'gap')} ({share} of the cells) in {incomplete}."

    def to_json(self, indent: int | None = 2) -> str:
        """Serialise the profile as `gapwright profile --json` does.

        Args:
            indent: The spaces for each level, or None for one line.

        Returns:
            A JSON object, with the attributes as its keys.
        """
        keys = ("name", "rows", "complete_rows", "missing", "columns", "patterns", "pattern_count")
        data = {key: getattr(self, key) for key in (*keys, "mcar", "sampled_rows", "notes")}
        data["mcar"] = asdict(self.mcar) | {"verdict": self.mcar.verdict}
        return json.dumps(data, indent=indent, default=asdict)

    def to_html(self) -> str:
        """Render the profile as `gapwright profile --html` does.

        Returns:
            One self-contained page, which shows some of the table's values.
        """
        columns, samples = list(self.columns.values()), self._sample.columns
        emptiest = sorted(columns, key=lambda column: -column.missing)
        is_narrow = len(columns) <= _MAX_COLUMNS_IN_FILE_ORDER
        shown = columns if is_narrow else emptiest[:_MAX_COLUMNS_ON_PAGE]
        incomplete = sum(bool(column.missing) for column in columns)
        cells, complete = self.rows * len(columns), self.complete_rows
        tiles = [
            ("Rows", f"{self.rows:,}", counted(cells, "cell")),
            ("Columns", f"{len(columns):,}", f"{incomplete:,} with gaps"),
            ("Gaps", f"{self.missing:,}", f"{percent(self.missing, cells)} of the cells"),
            ("Complete rows", f"{complete:,}", f"{percent(complete, self.rows)} of the rows"),
        ]
        return render(
            "profile.html",
            profile=self,
            tiles=tiles,
            lines=[(column, *summarise_values(samples.get(column.name))) for column in shown],
            is_sampled=any(each.is_sample for each in samples.values()),
            scale=axis_limit([column.share for column in columns]),
            gap_map=GapMap(self._sample, {}),
            predicted=[column for column in emptiest if column.predictors],
        )

    def _repr_html_(self) -> str:
        return as_iframe(self.to_html())

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {self.summary}>"
