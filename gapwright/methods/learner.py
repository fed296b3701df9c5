"""What `linear`, `forest`, `boost` and `mixture` share: one model per column, on shared clues."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.warning_filters import ignoring_warnings
from gapwright.methods.predictive import Lesson, Predictive, Query
from gapwright.methods.randomness import RandomStream
from gapwright.numeric.clues import MOST_CLASSES, Clues, Inputs, Reading
from gapwright.numeric.encoding import Design
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    outcomes: Floats
    """Standardised numbers, or codes from 0 up, each of which occurs."""
    codes: Rows | None
    """For a category, the level that each outcome stands for."""
    seed: int

    @property
    def is_category(self) -> bool:
        return self.codes is not None


class Estimator(Protocol):
    """A storable model of one column."""

    def scores(self, inputs: Inputs) -> Floats:
        """Rows by one standardised number, or by a probability for each code."""


@storable(tag="Baseline")
class Baseline:
    """The mean, or the levels' shares, whatever the inputs."""

    score: Floats

    @classmethod
    def of(cls, examples: Examples) -> "Baseline":
        if examples.is_category:
            return cls(np.bincount(examples.outcomes.astype(np.intp)) / len(examples.outcomes))
        return cls(examples.outcomes.mean(keepdims=True))

    def scores(self, inputs: Inputs) -> Floats:
        return np.tile(self.score, (len(inputs.others), 1))


@storable(tag="ColumnModels")
class ColumnModels:
    """The baseline and each learner's estimator, for one column."""

    codes: Rows | None
    """For a category, the levels that the estimators' scores stand for."""
    estimators: list[Estimator]

    def scores(self, inputs: Inputs, width: int, wanted: Sequence[int]) -> Floats:
        """Estimators by rows by levels, or by one number."""
        scores = np.zeros((len(wanted), len(inputs.others), width))
        for own, index in zip(scores, wanted, strict=True):
            own[:, slice(None) if self.codes is None else self.codes] = self.estimators[
                index
            ].scores(inputs)
        return scores


@storable(tag="Panel")
class Panel:
    """Several learners trained on the same clues."""

    clues: Clues
    columns: dict[int, ColumnModels]

    @classmethod
    def train(
        cls,
        learners: Sequence["Learner"],
        design: Design,
        targets: list[int],
        clusters: list[int],
        random_stream: RandomStream,
    ) -> "Panel":
        clues = Clues.fit(design, clusters, random_stream.spawn("clues").generator())
        reading = clues.read(design.values)

        def train_column(target: int) -> ColumnModels:
            feature, values = design.features[target], design.values[:, target]
            rows = np.flatnonzero(design.known[:, target])
            codes = None
            outcomes: Floats | Rows
            if feature.is_category:
                rows = rows[values[rows] < max(MOST_CLASSES, values[rows].min() + 1)]
                codes, outcomes = np.unique(
                    np.minimum(values[rows], MOST_CLASSES - 1).astype(np.intp), return_inverse=True
                )
            else:
                outcomes = clues.expansion.expand_one(target, values[rows])[:, 0]
            seed = random_stream.spawn(feature.name).seed % 2**31
            examples = Examples(reading.inputs(target, rows), outcomes.astype(float), codes, seed)
            can_learn = np.ptp(outcomes) > 0 and examples.inputs.others.shape[1] > 0
            baseline = Baseline.of(examples)
            return ColumnModels(
                codes,
                [baseline, *(each.train(examples) if can_learn else baseline for each in learners)],
            )

        # scikit-learn's advice on convergence is nothing that a user could act on.
        with ignoring_warnings():
            return cls(
                clues, dict(zip(targets, map_in_threads(train_column, targets), strict=True))
            )

    def scores(self, reading: Reading, target: int, rows: Rows, wanted: Sequence[int]) -> Floats:
        """Those of the `wanted` estimators, where 0 is the baseline, in the feature's own units."""
        expansion, inputs = self.clues.expansion, reading.inputs(target, rows)
        if levels := int(expansion.levels[target]):
            return self.columns[target].scores(inputs, min(levels, MOST_CLASSES), wanted)
        return expansion.scores(target, self.columns[target].scores(inputs, 1, wanted))


class Learner(Predictive):
    clusters: ClassVar[list[int]] = []
    """The mixtures whose guess is among its inputs."""

    @abstractmethod
    def train(self, examples: Examples) -> Estimator:
        """Fit one column, which has at least two different outcomes and one predictor."""

    def learn(self, query: Query) -> Lesson:
        return Lesson(
            Panel.train([self], query.design, query.targets, self.clusters, query.random_stream)
        )

    def predict(self, model: Panel, query: Query) -> Floats:
        values = query.design.values.copy()
        reading = model.clues.read(query.design.values)

        def fill_column(target: int) -> None:
            if len(gaps := query.gaps(target)):
                (scores,) = model.scores(reading, target, gaps, [1])
                values[gaps, target] = model.clues.expansion.best_guess(target, scores)

        map_in_threads(fill_column, query.targets)
        return values


def probabilities(log_odds: Floats) -> Floats:
    """From a score per level, or with two levels from the second one's score alone."""
    if log_odds.shape[1] == 1:
        log_odds = np.hstack([np.zeros_like(log_odds), log_odds])
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
