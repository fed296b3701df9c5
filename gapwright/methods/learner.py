"""The base of `linear`, `forest`, `boost` and `mixture`, which fit one estimator per column."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.warning_filters import ignoring_warnings
from gapwright.methods.predictive import EncodedRows, FitResult, Predictive
from gapwright.numeric.feature_builder import MAX_CLASSES, FeatureBuilder, ModelInputs, PreparedRows
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@dataclass(frozen=True)
class TrainingSet:
    """The rows from which one column's estimator learns."""

    inputs: ModelInputs
    outcomes: Floats
    """Standardised numbers, or classes from 0 up, each of which occurs."""
    codes: Rows | None
    """For a category, the level that each class stands for."""
    seed: int

    @property
    def is_category(self) -> bool:
        return self.codes is not None

    def for_trees(self) -> tuple[Floats, Floats]:
        """Return the trees' inputs and outcomes: classes, or the base prediction's residuals."""
        offset = 0 if self.is_category else self.inputs.base_prediction[:, 0]
        return self.inputs.tree_matrix(), self.outcomes - offset


class Estimator(Protocol):
    """A storable model of one column."""

    def predict(self, inputs: ModelInputs) -> Floats:
        """Return rows by one standardised number, or by a probability for each class."""


@storable(tag="Baseline")
class DummyModel:
    """An estimator that predicts the mean, or the classes' shares, whatever the inputs."""

    prediction: Floats

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        if training.is_category:
            return cls(np.bincount(training.outcomes.astype(np.intp)) / len(training.outcomes))
        return cls(training.outcomes.mean(keepdims=True))

    def predict(self, inputs: ModelInputs) -> Floats:
        return np.tile(self.prediction, (len(inputs.predictors), 1))


@storable(tag="ColumnModels")
class ColumnModels:
    """One column's estimators: a `DummyModel` as the baseline, and then each learner's."""

    codes: Rows | None
    """For a category, the level that each of the estimators' classes stands for."""
    estimators: list[Estimator]


@storable(tag="Panel")
class FoldModels:
    """Every target's estimators, fitted to one set of rows: a fold in `auto`, and else them all."""

    feature_builder: FeatureBuilder
    columns: dict[int, ColumnModels]

    @classmethod
    def fit(cls, learners: Sequence["Learner"], data: EncodedRows, clusters: list[int]) -> Self:
        """Fit each learner to each target. `clusters` has the size of each Gaussian mixture."""
        design, stream = data.design, data.random_stream
        # The label seeds the draws, so another one would change every fill.
        builder = FeatureBuilder.fit(design, clusters, stream.spawn("clues").generator())
        prepared = builder.prepare(design.values)

        def fit_column(target: int) -> tuple[int, ColumnModels]:
            feature, values = design.features[target], design.values[:, target]
            rows = np.flatnonzero(design.known[:, target])
            outcomes: Floats | Rows
            if feature.is_category:
                rows = rows[values[rows] < max(MAX_CLASSES, values[rows].min() + 1)]
                capped = np.minimum(values[rows], MAX_CLASSES - 1).astype(np.intp)
                codes, outcomes = np.unique(capped, return_inverse=True)
            else:
                codes, outcomes = None, builder.scaler.transform_feature(target, values[rows])[:, 0]
            inputs, seed = prepared.inputs(target, rows), stream.spawn(feature.name).seed % 2**31
            training = TrainingSet(inputs, outcomes.astype(float), codes, seed)
            can_learn = np.ptp(outcomes) > 0 and inputs.predictors.shape[1] > 0
            baseline = DummyModel.fit(training)
            estimators = [each.train(training) if can_learn else baseline for each in learners]
            return target, ColumnModels(codes, [baseline, *estimators])

        # scikit-learn's advice on convergence is nothing that a user could act on.
        with ignoring_warnings():
            return cls(builder, dict(map_in_threads(fit_column, data.targets)))

    def predict(self, prepared: PreparedRows, target: int, rows: Rows, which: list[int]) -> Floats:
        """Predict a target with the estimators at the positions `which`, where 0 is the baseline.

        The result is estimators by rows by levels, or by one number in the feature's own units.
        """
        scaler, inputs = self.feature_builder.scaler, prepared.inputs(target, rows)
        column = self.columns[target]
        predictions = np.array([column.estimators[index].predict(inputs) for index in which])
        if column.codes is None:
            return scaler.inverse_transform(target, predictions)
        by_level = np.zeros((len(which), len(rows), min(scaler.levels[target], MAX_CLASSES)))
        by_level[:, :, column.codes] = predictions
        return by_level


class Learner(Predictive):
    """A method that fits a supervised estimator to each column. A subclass implements `train`."""

    clusters: ClassVar[list[int]] = []
    """The sizes of the Gaussian mixtures whose average is its inputs' `mixture_mean`."""

    @abstractmethod
    def train(self, training: TrainingSet) -> Estimator:
        """Fit one column's estimator.

        Args:
            training: Complete rows, with at least one predictor and two different outcomes.

        Returns:
            The estimator, which must be storable.
        """

    def learn(self, data: EncodedRows) -> FitResult:
        return FitResult(FoldModels.fit([self], data, self.clusters))

    def predict(self, model: FoldModels, data: EncodedRows) -> Floats:
        prepared = model.feature_builder.prepare(data.design.values)
        return fill_targets(data, lambda at, gaps: model.predict(prepared, at, gaps, [1])[0])


def fill_targets(data: EncodedRows, predict: Callable[[int, Rows], Floats]) -> Floats:
    """Return a copy of the values, with each target's gaps filled from `predict(target, gaps)`."""
    values = data.design.values.copy()

    def fill_column(target: int) -> None:
        if len(gaps := data.gaps(target)):
            values[gaps, target] = data.design.features[target].point_estimate(
                predict(target, gaps)
            )

    map_in_threads(fill_column, data.targets)
    return values


def probabilities(log_odds: Floats) -> Floats:
    """Apply the softmax to each row. A single column is the second of two classes' log odds."""
    from scipy.special import softmax

    if log_odds.shape[1] == 1:
        log_odds = np.hstack([np.zeros_like(log_odds), log_odds])
    return np.asarray(softmax(log_odds, axis=1))
