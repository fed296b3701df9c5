"""What is missing from a table, and what the gaps have to do with the rest of it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from gapwright._utils.notebook import for_notebook
from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import counted, listed, percent
from gapwright.explore.drafting.yaml_text import flow
from gapwright.explore.profiling.anomalies import Extremes, find_anomalies
from gapwright.explore.profiling.loading import Reading
from gapwright.explore.profiling.mcar import LittleTest, little_test
from gapwright.explore.profiling.page import look_at, profile_page
from gapwright.explore.profiling.patterns import Pattern, commonest_patterns, count_complete_rows
from gapwright.explore.profiling.predictors import Predictor, gap_predictors
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.report.sampling import Glimpse
from gapwright.table import Column
from gapwright.table.column import is_infinite
from gapwright.table.lookalikes import category_labels, find_lookalikes


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: str
    missing: int
    share: float
    predictors: list[Predictor]
    """The columns that tell where this one's gaps are, the strongest first."""
    sentinels: dict[str, int]
    extremes: Extremes | None
    infinite: int
    lookalike_labels: list[list[str]]
    ambiguities: list[Ambiguity]

    @property
    def gaps(self) -> str:
        return f"{self.missing:,} ({percent(self.share)})" if self.missing else "0"

    def cautions(self) -> Iterator[str]:
        yield from map(describe_ambiguity, self.ambiguities)
        if self.sentinels:
            yield describe_sentinels(self.sentinels)
        if far := self.extremes:
            yield (
                f"{counted(far.count, 'extreme value')}, out to {far.farthest}; nine in ten lie "
                f"from {far.usual[0]} to {far.usual[1]}."
            )
        if self.infinite:
            yield f"{counted(self.infinite, 'infinite value')}."
        if self.lookalike_labels:
            groups = [" and ".join(map(repr, group)) for group in self.lookalike_labels[:3]]
            yield f"Some labels differ only in case, spaces or Unicode form: {'; '.join(groups)}."


def describe_ambiguity(doubt: Ambiguity) -> str:
    others = [flow(each) + " under source" * ("decimal" in each) for each in doubt.others]
    instead = f" Or else: {' or '.join(others)}." if others else ""
    return f"Kept as written, since {doubt.reason}.{instead}"


def describe_sentinels(sentinels: dict[str, int]) -> str:
    found = listed([f"{value} in {counted(rows, 'row')}" for value, rows in sentinels.items()])
    return f"Has {found}. If that means missing, add missing: {flow(list(sentinels))}."


@dataclass(frozen=True, repr=False)
class Profile:
    """`gapwright.profile` returns it. A notebook shows it as a page."""

    name: str
    rows: int
    complete_rows: int
    columns: dict[str, ColumnProfile]
    patterns: list[Pattern]
    """The commonest of `pattern_count`."""
    pattern_count: int
    mcar: LittleTest
    sampled_rows: int
    """The rows behind `mcar` and the predictors. All else is counted over every row."""
    notes: list[str]
    _glimpse: Glimpse = field(compare=False)

    @classmethod
    def of(cls, reading: Reading) -> Self:
        table, predictors = reading.table, gap_predictors(reading.sample)

        def describe(column: Column) -> ColumnProfile:
            oddities = find_anomalies(column)
            return ColumnProfile(
                column.name,
                "empty" if column.is_untyped else column.kind.value,
                column.gap_count,
                column.gap_count / (len(table) or 1),
                predictors.get(column.name, []),
                oddities.sentinels,
                oddities.extremes,
                int(is_infinite(column.values).sum()),
                find_lookalikes(category_labels(column)),
                reading.doubts.get(column.name, []),
            )

        return cls(
            reading.name,
            len(table),
            count_complete_rows(table),
            {each.name: each for each in map_in_threads(describe, table, len(table))},
            *commonest_patterns(table),
            little_test(reading.sample),
            len(reading.sample),
            table.origin.all_notes,
            look_at(table),
        )

    @property
    def missing(self) -> int:
        return sum(column.missing for column in self.columns.values())

    @cached_property
    def cautions(self) -> list[tuple[str, str]]:
        """What is worth a look, by column."""
        return [(name, text) for name, each in self.columns.items() for text in each.cautions()]

    @property
    def randomness(self) -> tuple[str, str]:
        """A verdict and advice. Little's test sees only means, so a predictor can overrule it."""
        if self.mcar.rejects or not any(each.predictors for each in self.columns.values()):
            return self.mcar.verdict, self.mcar.advice
        return (
            "Some gaps follow other columns.",
            "Little's test, which compares only the means of numeric columns, does not show it. "
            "Weigh those links before dropping rows, or filling with one overall value.",
        )

    @property
    def summary(self) -> str:
        size = f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}"
        if not self.missing:
            return f"{size}, no gaps."
        gappy = counted(sum(bool(each.missing) for each in self.columns.values()), "column")
        share = percent(self.missing, self.rows * len(self.columns))
        return f"{size}, {counted(self.missing, 'gap')} ({share} of the cells) in {gappy}."

    def to_json(self, indent: int | None = 2) -> str:
        data: dict[str, Any] = {
            "name": self.name,
            "rows": self.rows,
            "complete_rows": self.complete_rows,
            "missing": self.missing,
            "columns": {name: asdict(each) for name, each in self.columns.items()},
            "patterns": [asdict(each) for each in self.patterns],
            "pattern_count": self.pattern_count,
            "mcar": asdict(self.mcar) | {"verdict": self.mcar.verdict},
            "sampled_rows": self.sampled_rows,
            "notes": self.notes,
        }
        return json.dumps(data, indent=indent)

    def to_html(self) -> str:
        """One self-contained page."""
        return profile_page(self, self._glimpse)

    def _repr_html_(self) -> str:
        return for_notebook(self.to_html())

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {self.summary}>"
