"""The method `auto`: cross-validated stacking of the other predictive methods."""

from dataclasses import replace
from typing import Any

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright.methods.forest import Forest
from gapwright.methods.learner import FoldModels, fill_targets
from gapwright.methods.linear import Linear
from gapwright.methods.mixture import Mixture
from gapwright.methods.predictive import EncodedRows, FitResult, Predictive, RowLimit
from gapwright.numeric.encoding import DesignMatrix
from gapwright.numeric.stacking import OutOfFoldPredictions, missingness_odds
from gapwright.storable import storable
from gapwright.table import Floats, Mask, Rows

_LEARNERS = (Linear(), Mixture(), Forest(trees=9))
_FOLDS = 4
_CLUSTERS = [12, 24]
"""The sizes of each fold's mixtures. As with its trees, few will do, since folds are averaged."""


@storable(tag="Blend")
class Blend:
    """One column's stacking weights, and the errors estimated from its held-out cells."""

    weights: Floats
    """Of the baseline, and then of each learner."""
    names: list[str]
    error: float | None
    baseline_error: float | None
    held_out_cells: int


@storable(tag="Committee")
class StackedEnsemble:
    """The models fitted without each fold of the rows, and each target's weights for them."""

    folds: list[FoldModels]
    blends: dict[int, Blend]


class Auto(Predictive):
    """A stacked ensemble for each column: a blend of `linear`, `mixture`, `forest` and the mean or
    mode, weighted by four-fold cross-validation on the observed cells. The run's record gives the
    blend and its estimated error.

    Not where the fills feed a statistical analysis, as predictions shrink the variance: use `mice`.
    """

    name = "auto"

    max_fit_rows: RowLimit = 25_000

    def learn(self, data: EncodedRows) -> FitResult:
        design, stream = data.design, data.random_stream
        fold_of_row = stream.spawn("folds").generator().permutation(len(design)) % _FOLDS
        folds, held_out, predictions = [], [], []
        for fold in range(_FOLDS):
            is_held_out = _spare_last_observations(fold_of_row == fold, design)
            rest = design.take(np.flatnonzero(~is_held_out))
            training = replace(data, design=rest, random_stream=stream.spawn(fold))
            folds.append(FoldModels.fit(_LEARNERS, training, _CLUSTERS))
            held_out.append(np.flatnonzero(is_held_out))
            predictions.append(_predict_known(folds[-1], design.take(held_out[-1]), data.targets))
        builder, rows = folds[0].feature_builder, np.concatenate(held_out)
        dimensions = np.nan_to_num(builder.scaler.transform(design.values))

        def fit_blend(target: int) -> tuple[int, Blend]:
            is_category, known = design.features[target].is_category, design.known[:, target]
            predictors = builder.scaler.most_correlated(target, builder.gaussian.covariance, 20)
            odds = missingness_odds(dimensions[:, predictors], ~known)
            cells, values = rows[known[rows]], design.values[:, target]
            predicted = np.concatenate([each[target] for each in predictions], axis=1)
            out_of_fold = OutOfFoldPredictions(
                predicted, values[cells], odds[cells], is_category, int(np.sum(~known))
            )
            return target, _blend(out_of_fold, unit=1 if is_category else values[known].std() or 1)

        return FitResult(StackedEnsemble(folds, dict(map_in_threads(fit_blend, data.targets))))

    def predict(self, model: StackedEnsemble, data: EncodedRows) -> Floats:
        folds = [(fold, fold.feature_builder.prepare(data.design.values)) for fold in model.folds]

        def predict_blend(target: int, gaps: Rows) -> Floats:
            feature, weights = data.design.features[target], model.blends[target].weights
            used = np.flatnonzero(weights).tolist()
            by_fold = np.array([fold.predict(rows, target, gaps, used) for fold, rows in folds])
            mean = np.mean(feature.clip(by_fold) if self.clip else by_fold, axis=0)
            return np.tensordot(weights[used], mean, 1)

        return fill_targets(data, predict_blend)

    def describe_target(self, model: StackedEnsemble, target: int) -> dict[str, Any]:
        blend = model.blends[target]
        weights = zip(blend.names, blend.weights.round(3).tolist(), strict=True)
        return {
            "blend": {name: weight for name, weight in weights if weight},
            "estimated_error": blend.error,
            "baseline_error": blend.baseline_error,
            "held_out_cells": blend.held_out_cells,
        }


def _spare_last_observations(held_out: Mask, design: DesignMatrix) -> Mask:
    """Return to training one row of any column that would otherwise have no known cell there."""
    for known in design.known.T:
        if not known[~held_out].any():
            held_out[known.argmax()] = False
    return held_out


def _predict_known(fold: FoldModels, design: DesignMatrix, targets: list[int]) -> dict[int, Floats]:
    """Return, by target, every estimator's predictions of the known cells of held-out rows."""
    prepared, every = fold.feature_builder.prepare(design.values), list(range(1 + len(_LEARNERS)))

    def predict_column(target: int) -> tuple[int, Floats]:
        rows = np.flatnonzero(design.known[:, target])
        return target, design.features[target].clip(fold.predict(prepared, target, rows, every))

    return dict(map_in_threads(predict_column, targets))


def _blend(out_of_fold: OutOfFoldPredictions, unit: float) -> Blend:
    """Find the stacking weights, and their error and the baseline's as multiples of `unit`."""
    weights, cells = out_of_fold.stacking_weights(), len(out_of_fold.truth)
    error, baseline_error = (
        round(out_of_fold.error(each) / float(unit), 4) if cells else None
        for each in (weights, np.eye(len(weights))[0])
    )
    names = ["mode" if out_of_fold.is_category else "mean", *(each.name for each in _LEARNERS)]
    return Blend(weights, names, error, baseline_error, cells)
