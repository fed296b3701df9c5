"""What the methods that predict a column from the others share."""

import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.settings import ColumnName, OneOrMore, explained
from gapwright.methods.base import Fills, Method, Request, Training
from gapwright.methods.randomness import Hashes, RandomStream, lowest
from gapwright.numeric.encoding import Design, Feature
from gapwright.numeric.threads import single_threaded_blas
from gapwright.storable import storable
from gapwright.table import Column, Floats, Rows, Selector, Table
from gapwright.table.column import ALL_KINDS, FREE_FORM

_FEWEST_EXAMPLES = 200
"""A sample is topped up to this many observed cells of each column, if the table has them."""
_CELLS_PER_BATCH = 5_000_000


class Predictor(Selector, ColumnName):
    """A selector whose column, if it names one, the ratio filter must spare."""


RowLimit = Annotated[
    PositiveInt | Literal["all"],
    explained("a number of rows or the word all"),
    Field(description="Beyond this many rows, learn from a seeded sample; `all` lifts the limit."),
]


@dataclass(frozen=True)
class Query:
    """Rows to fill, or to learn from, as numbers."""

    design: Design
    targets: list[int]
    """The features to fill."""
    random_stream: RandomStream
    identities: Callable[[], Hashes]

    def gaps(self, feature: int) -> Rows:
        return np.flatnonzero(np.isnan(self.design.values[:, feature]))

    def uniform(self, rows: Rows, *labels: int | str) -> Floats:
        return self.random_stream.spawn(*labels).uniform(self.identities()[rows])


@storable(tag="Part")
class Part:
    """One model, over some of the features."""

    features: list[int]
    targets: list[int]
    """Positions in `features`."""
    model: Any


@storable(tag="Prediction")
class Prediction:
    features: list[Feature]
    parts: list[Part]
    fit_rows: int
    source_rows: int


@dataclass(frozen=True)
class Lesson:
    """What `learn` returns. A method that had to fill its training rows hands those over too."""

    model: Any
    completed: Floats | None = None


# Spares a plain run from filling the same rows twice. It dies with the table, and is never stored.
_completed_at_fit: weakref.WeakKeyDictionary[Table, dict[Part, Floats]] = (
    weakref.WeakKeyDictionary()
)


class Predictive(Method):
    kinds = ALL_KINDS - FREE_FORM
    is_joint: ClassVar[bool] = True
    """Whether every feature in its model informs every other, whatever `is_predictor` says."""

    predictors: Annotated[OneOrMore[Predictor], Field(min_length=1)] | None = None
    """The columns to predict from. By default, all but ids, text and `predictor: false`."""
    clip: bool = True
    """Keep predictions within the observed range, where the column has no `min` or `max`."""
    max_fit_rows: RowLimit = 100_000

    @property
    def draws(self) -> bool:
        """Whether fills are random draws, which clipping would bias."""
        return False

    @abstractmethod
    def learn(self, query: Query) -> Lesson:
        """Learn to fill the query's targets."""

    @abstractmethod
    def predict(self, model: Any, query: Query) -> Floats:
        """The query's values with its targets' gaps filled."""

    def fit(self, training: Training) -> Prediction:
        rows, own = self.essential_rows(training), {column.name for column in training.columns}
        table = training.table if len(rows) == len(training.table) else training.table.take(rows)
        predictors = {column.name for column in self._predictors(table)}
        columns = [column for column in table if column.name in own | predictors]
        features = map_in_threads(
            lambda column: Feature.fit(column, column.name in predictors), columns, len(table)
        )
        whole = _query(features, table, np.arange(len(table)), own, training.random_stream)
        wanted = {column.name for column in training.targets}
        parts = []
        for part in self._parts(features, wanted):
            with single_threaded_blas():
                lesson = self.learn(_narrowed(whole, part))
            parts.append(replace(part, model=lesson.model))
            if lesson.completed is not None:
                _completed_at_fit.setdefault(table, {})[parts[-1]] = lesson.completed
        return Prediction(features, parts, len(table), training.row_count)

    def _predictors(self, table: Table) -> Iterator[Column]:
        for selector in self.predictors or [Predictor("*")]:
            for column in selector.select(table):
                if column.predictor and column.kind not in FREE_FORM:
                    if column.finite.any():
                        yield column
                elif not selector.is_pattern(table):
                    why = (
                        f"is of type {column.kind}" if column.predictor else "has predictor: false"
                    )
                    raise selector.error(
                        f"'{column.name}' {why}, so it cannot be a predictor. Remove it from "
                        "predictors, or change its entry under columns."
                    )

    def essential_rows(self, training: Training) -> Rows:
        table, size = training.table, self.max_fit_rows
        if size == "all" or training.row_count <= size:
            return np.arange(len(table))
        sample_keys = replace(training.random_stream, key=()).spawn("sample").sample_keys(table)
        # A batch need not offer the rows that have no real chance of being among the lowest.
        hopeful = np.flatnonzero(sample_keys < (size + 8 * size**0.5 + 30) / training.row_count)
        sample, enough = lowest(sample_keys, hopeful, size), min(_FEWEST_EXAMPLES, size)
        samples = [sample]
        for column in training.columns:
            if (usable := column.usable)[sample].sum() < enough:
                samples.append(lowest(sample_keys, np.flatnonzero(usable), enough))
        return np.unique(np.concatenate(samples))

    def _parts(self, features: list[Feature], wanted: set[str]) -> Iterator[Part]:
        """A target that may not predict others gets a joint model of its own."""
        shared = [i for i, each in enumerate(features) if each.is_predictor or not self.is_joint]
        if targets := [at for at, i in enumerate(shared) if features[i].name in wanted]:
            yield Part(shared, targets, None)
        for i, feature in enumerate(features):
            if feature.name in wanted and i not in shared:
                yield Part([*shared, i], [len(shared)], None)

    def fill(self, learned: Prediction, request: Request) -> Iterable[Fills]:
        table, rows = request.table, request.rows_with_gaps()
        at_fit = _completed_at_fit.pop(table, {})
        size = max(_CELLS_PER_BATCH // len(learned.features), 1)
        found: dict[int, list[Floats]] = {}
        blind = np.zeros(len(table), dtype=bool)
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            whole = _query(learned.features, table, batch, set(), request.random_stream)
            informative = [feature.is_predictor for feature in learned.features]
            blind[batch] = ~whole.design.known[:, informative].any(axis=1)
            for part in learned.parts:
                if part in at_fit:
                    completed = at_fit[part][batch]
                else:
                    with single_threaded_blas():
                        completed = self.predict(part.model, _narrowed(whole, part))
                for target in part.targets:
                    position = part.features[target]
                    found.setdefault(position, []).append(completed[:, target])
                    if self.draws:  # Later parts must agree with these draws.
                        whole.design.values[:, position] = completed[:, target]

        for position, batches in found.items():
            feature = learned.features[position]
            if (gaps := request.gaps.get(feature.name)) is not None:
                numbers = np.concatenate(batches)[rows.searchsorted(gaps)]
                column = table.columns[feature.name]
                numbers, clipped = self._clipped(numbers, feature, column)
                yield Fills(
                    column.name, gaps, feature.decode(column, numbers), blind[gaps], clipped
                )

    def _clipped(self, numbers: Floats, feature: Feature, column: Column) -> tuple[Floats, int]:
        if self.draws or not self.clip:
            return numbers, 0
        low = feature.low if column.bounds[0] is None else -np.inf
        high = feature.high if column.bounds[1] is None else np.inf
        clipped = np.clip(numbers, low, high)
        rounding = 0.5 if feature.is_whole else 1e-9 * feature.span
        return clipped, int(np.count_nonzero(np.abs(clipped - numbers) > rounding))

    def needed_columns(self, learned: Prediction) -> list[str]:
        return [feature.name for feature in learned.features if feature.is_predictor]

    def describe(self, learned: Prediction) -> dict[str, dict[str, Any]]:
        sample = {"fit_rows": learned.fit_rows, "is_sample": learned.fit_rows < learned.source_rows}
        return {
            learned.features[part.features[target]].name: sample | self.findings(part.model, target)
            for part in learned.parts
            for target in part.targets
        }

    def findings(self, model: Any, target: int) -> dict[str, Any]:
        """What the run's record should say about one target's model."""
        return {}


def _query(
    features: list[Feature], table: Table, rows: Rows, own: set[str], random_stream: RandomStream
) -> Query:
    values = np.full((len(features), len(rows)), np.nan)
    known = np.zeros(values.shape, dtype=bool)

    def encode(position: int) -> None:
        if (column := table.find(features[position].name)) is not None:
            values[position] = features[position].encode(column, rows)
            known[position] = (column.usable if column.name in own else column.finite)[rows]

    map_in_threads(encode, range(len(features)), len(rows))
    design = Design(features, np.ascontiguousarray(values.T), known.T)
    return Query(design, [], random_stream, cache(lambda: random_stream.identities(table, rows)))


def _narrowed(query: Query, part: Part) -> Query:
    is_whole = part.features == list(range(len(query.design.features)))
    design = query.design if is_whole else query.design.select(part.features)
    return replace(query, design=design, targets=part.targets)
