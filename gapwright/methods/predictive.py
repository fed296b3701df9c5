"""The base class of the methods that predict a column from the other columns."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field, PositiveInt

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.settings import ColumnName, OneOrMore, expecting
from gapwright.methods.base import Fills, Method, Request, Training
from gapwright.methods.randomness import Hashes, RandomStream, bottom_k
from gapwright.numeric.encoding import DesignMatrix, Feature
from gapwright.numeric.threads import single_threaded_blas
from gapwright.storable import storable
from gapwright.table import ALL_KINDS, FREE_FORM, Column, Floats, Rows, Selector, Table

_MIN_OBSERVED_CELLS = 200
"""A sample is topped up to this many observed cells of each column, if the table has them."""
_CELLS_PER_BATCH = 5_000_000


class Predictor(Selector, ColumnName):
    """A selector of predictors. A column that it names is never dropped for its share of gaps."""


RowLimit = Annotated[
    PositiveInt | Literal["all"],
    expecting("a number of rows or the word all"),
    Field(description="Beyond this many rows, learn from a seeded sample; `all` lifts the limit."),
]


@dataclass(frozen=True)
class EncodedRows:
    """Rows to learn from or to fill, encoded as numbers."""

    design: DesignMatrix
    targets: list[int]
    """The positions of the features to fill."""
    random_stream: RandomStream
    identities: Callable[[], Hashes]
    """Returns each row's hash, which is computed only if a method draws."""

    def gaps(self, feature: int) -> Rows:
        """Return the rows in which a feature has a gap."""
        return np.flatnonzero(np.isnan(self.design.values[:, feature]))

    def uniforms(self, feature: int, rows: Rows, *labels: int | str) -> Floats:
        """Return a uniform number for each of a feature's cells, independent for other labels."""
        random_stream = self.random_stream.spawn(self.design.features[feature].name, *labels)
        return random_stream.uniform(self.identities()[rows])

    def select(self, features: list[int], targets: list[int]) -> "EncodedRows":
        """Keep some of the features. `targets` are positions among those kept."""
        return replace(self, design=self.design.select(features), targets=targets)


@dataclass(frozen=True)
class FitResult:
    """What `Predictive.learn` returns."""

    model: Any
    """What `predict` needs, which must be storable."""
    completed: Floats | None = None
    """What `predict` would return for the training rows, if learning had to compute that."""


@storable(tag="Part")
class Submodel:
    """One fitted model, over some of the features."""

    features: list[int]
    targets: list[int]
    """Positions in `features`."""
    model: Any


@storable(tag="Prediction")
class PredictiveModel:
    """All that a `Predictive` method has learned: the columns' encodings, and the models."""

    features: list[Feature]
    submodels: list[Submodel]
    fit_rows: int
    """How many rows were learned from, of the `source_rows` that there were."""
    source_rows: int

    @cached_property
    def completed_at_fit(self) -> WeakKeyDictionary[Table, dict[Submodel, Floats]]:
        """Each `FitResult.completed`, which spares `fill` from computing the same rows again.

        It is no field, so it is never stored or pickled. It goes at its first use, or with the
        training table, which it does not keep alive.
        """
        return WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


class Predictive(Method):
    """A method that predicts from other columns. A subclass implements `learn` and `predict`.

    This class selects the predictors, samples the training rows, encodes cells as numbers, fills
    in batches, and clips and decodes the predictions.
    """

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
    def learn(self, data: EncodedRows) -> FitResult:
        """Fit a model of the targets.

        Args:
            data: The training rows. Only the `known` cells of its design may be learned from.

        Returns:
            The model, and the completed training rows if those are at hand.
        """

    @abstractmethod
    def predict(self, model: Any, data: EncodedRows) -> Floats:
        """Fill the targets' gaps. A row's result must not depend on the other rows.

        Args:
            model: The model that `learn` returned.
            data: The rows to fill, which must not be altered.

        Returns:
            A copy of the design's values, with the targets' gaps filled.
        """

    def describe_target(self, model: Any, target: int) -> dict[str, Any]:
        """Describe one target's model for the run's record.

        Args:
            model: The model that `learn` returned.
            target: The target's position among that model's features.

        Returns:
            JSON values by name.
        """
        return {}

    def fit(self, training: Training) -> PredictiveModel:
        rows, own = self.essential_rows(training), {column.name for column in training.columns}
        table = training.table if len(rows) == len(training.table) else training.table.take(rows)
        predictors = {column.name for column in self._predictors(table)}
        columns = [column for column in table if column.name in own | predictors]
        features = map_in_threads(
            lambda column: Feature.fit(column, column.name in predictors), columns, len(table)
        )
        data = _encode(features, table, np.arange(len(table)), own, training.random_stream)
        learned = PredictiveModel(features, [], len(table), training.row_count)
        for positions, targets in self._split(features, {each.name for each in training.targets}):
            with single_threaded_blas():
                result = self.learn(data.select(positions, targets))
            learned.submodels.append(submodel := Submodel(positions, targets, result.model))
            if result.completed is not None:
                learned.completed_at_fit.setdefault(table, {})[submodel] = result.completed
        return learned

    def _predictors(self, table: Table) -> Iterator[Column]:
        """Yield the selected columns that can predict, and refuse a named one that cannot."""
        for selector in self.predictors or [Predictor("*")]:
            for column in selector.select(table):
                if column.predictor and column.kind not in FREE_FORM:
                    if column.finite.any():
                        yield column
                elif not selector.is_pattern(table):
                    kind = column.kind
                    reason = f"is of type {kind}" if column.predictor else "has predictor: false"
                    raise selector.error(
                        f"'{column.name}' {reason}, so it cannot be a predictor. Remove it from "
                        "predictors, or change its entry under columns."
                    )

    def essential_rows(self, training: Training) -> Rows:
        """Sample `max_fit_rows` rows by their keys, and add rows for any sparse column."""
        table, size = training.table, self.max_fit_rows
        if size == "all" or training.row_count <= size:
            return np.arange(len(table))
        sample_keys = replace(training.random_stream, key=()).spawn("sample").sample_keys(table)
        # A batch need not offer the rows that have no real chance of being among the lowest.
        candidates = np.flatnonzero(sample_keys < (size + 8 * size**0.5 + 30) / training.row_count)
        samples, enough = [bottom_k(sample_keys, candidates, size)], min(_MIN_OBSERVED_CELLS, size)
        for column in training.columns:
            if (usable := column.usable)[samples[0]].sum() < enough:
                samples.append(bottom_k(sample_keys, np.flatnonzero(usable), enough))
        return np.unique(np.concatenate(samples))

    def _split(self, features: list[Feature], names: set[str]) -> Iterator[tuple[list[int], ...]]:
        """Yield the features and targets of each submodel, given the names of all the targets.

        A target that may not predict others gets a joint model of its own.
        """
        shared = [i for i, each in enumerate(features) if each.is_predictor or not self.is_joint]
        if targets := [at for at, i in enumerate(shared) if features[i].name in names]:
            yield shared, targets
        for i, feature in enumerate(features):
            if feature.name in names and i not in shared:
                yield [*shared, i], [len(shared)]

    def fill(self, learned: PredictiveModel, request: Request) -> Iterable[Fills]:
        table, rows = request.table, request.rows_with_gaps()
        at_fit = learned.completed_at_fit.pop(table, {})
        size = max(_CELLS_PER_BATCH // len(learned.features), 1)
        is_predictor = [feature.is_predictor for feature in learned.features]
        predictions: dict[int, list[Floats]] = {}
        fallback = np.zeros(len(table), dtype=bool)
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            data = _encode(learned.features, table, batch, set(), request.random_stream)
            fallback[batch] = ~data.design.known[:, is_predictor].any(axis=1)
            for sub in learned.submodels:
                if sub in at_fit:
                    completed = at_fit[sub][batch]
                else:
                    with single_threaded_blas():
                        completed = self.predict(sub.model, data.select(sub.features, sub.targets))
                for target in sub.targets:
                    predictions.setdefault(sub.features[target], []).append(completed[:, target])
                    if self.draws:  # Later submodels must agree with these draws.
                        data.design.values[:, sub.features[target]] = completed[:, target]

        for position, batches in predictions.items():
            feature = learned.features[position]
            if (gaps := request.gaps.get(feature.name)) is not None:
                numbers = np.concatenate(batches)[rows.searchsorted(gaps)]
                column = table.columns[feature.name]
                numbers, clipped = self._clipped(numbers, feature, column)
                values = feature.decode(column, numbers)
                yield Fills(column.name, gaps, values, fallback[gaps], clipped)

    def _clipped(self, numbers: Floats, feature: Feature, column: Column) -> tuple[Floats, int]:
        """Clip to the observed range, and count the numbers that move by more than rounding."""
        if self.draws or not self.clip:
            return numbers, 0
        low = feature.low if column.bounds[0] is None else -np.inf
        high = feature.high if column.bounds[1] is None else np.inf
        clipped = np.clip(numbers, low, high)
        rounding = 0.5 if feature.is_whole else 1e-9 * feature.span
        return clipped, int(np.count_nonzero(np.abs(clipped - numbers) > rounding))

    def needed_columns(self, learned: PredictiveModel) -> list[str]:
        return [feature.name for feature in learned.features if feature.is_predictor]

    def describe(self, learned: PredictiveModel) -> dict[str, dict[str, Any]]:
        sample = {"fit_rows": learned.fit_rows, "is_sample": learned.fit_rows < learned.source_rows}
        return {
            learned.features[sub.features[at]].name: sample | self.describe_target(sub.model, at)
            for sub in learned.submodels
            for at in sub.targets
        }


def _encode(
    features: list[Feature], table: Table, rows: Rows, own: set[str], stream: RandomStream
) -> EncodedRows:
    """Encode rows, with no targets yet. Earlier fills in the columns named `own` are not known."""
    values = np.full((len(features), len(rows)), np.nan)
    known = np.zeros(values.shape, dtype=bool)

    def encode_feature(position: int) -> None:
        if (column := table.find(features[position].name)) is not None:
            values[position] = features[position].encode(column, rows)
            known[position] = (column.usable if column.name in own else column.finite)[rows]

    map_in_threads(encode_feature, range(len(features)), len(rows))
    design = DesignMatrix(features, np.ascontiguousarray(values.T), known.T)
    return EncodedRows(design, [], stream, cache(lambda: stream.identities(table, rows)))
