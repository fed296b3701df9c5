from typing import Any

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright.methods.forest import Forest
from gapwright.methods.learner import Panel
from gapwright.methods.linear import Linear
from gapwright.methods.mixture import Mixture
from gapwright.methods.predictive import Lesson, Predictive, Query, RowLimit
from gapwright.numeric.blending import Trial, likeness_to_gaps
from gapwright.numeric.encoding import Design, Feature
from gapwright.storable import storable
from gapwright.table import Floats, Mask

_LEARNERS = (Linear(), Mixture(), Forest(trees=9))
_FOLDS = 4
_CLUSTERS = [12, 24]
"""With `trees`, what each fold's panel gets; the fills average over all the panels."""


@storable(tag="Blend")
class Blend:
    weights: Floats
    """Of the baseline, and then of each learner."""
    names: list[str]
    error: float | None
    baseline_error: float | None
    held_out_cells: int


@storable(tag="Committee")
class Committee:
    """Each panel was trained without one fold of the rows, and was judged on that fold."""

    panels: list[Panel]
    blends: dict[int, Blend]


class Auto(Predictive):
    """For each column, a blend of `linear`, `mixture`, `forest` and the mean or mode, weighted on
    held-out observed cells. The run's record gives the blend and its estimated error.

    Not where the fills feed a statistical analysis, as predictions shrink the variance: use `mice`.
    """

    name = "auto"

    max_fit_rows: RowLimit = 25_000

    def learn(self, query: Query) -> Lesson:
        design, targets = query.design, query.targets
        folds = query.random_stream.spawn("folds").generator().permutation(len(design)) % _FOLDS
        panels, held_out, scores = [], [], []
        for fold in range(_FOLDS):
            mask = _without_last_examples(folds == fold, design)
            training = design.take(np.flatnonzero(~mask))
            panels.append(
                Panel.train(
                    _LEARNERS, training, targets, _CLUSTERS, query.random_stream.spawn(fold)
                )
            )
            held_out.append(np.flatnonzero(mask))
            scores.append(_try_out(panels[-1], design.take(held_out[-1]), targets))
        clues, rows = panels[0].clues, np.concatenate(held_out)
        dimensions = np.nan_to_num(clues.expansion.expand(design.values))

        def weigh(target: int) -> Blend:
            feature, known = design.features[target], design.known[:, target]
            others = clues.expansion.closest(target, clues.gaussian.covariance, most=20)
            relevance = likeness_to_gaps(dimensions[:, others], ~known)
            cells, values = rows[known[rows]], design.values[:, target]
            tried = np.concatenate([each[target] for each in scores], axis=1)
            trial = Trial(
                tried, values[cells], relevance[cells], feature.is_category, int(np.sum(~known))
            )
            return _blend(trial, unit=1 if feature.is_category else values[known].std() or 1)

        return Lesson(
            Committee(panels, dict(zip(targets, map_in_threads(weigh, targets), strict=True)))
        )

    def predict(self, model: Committee, query: Query) -> Floats:
        values = query.design.values.copy()
        readings = [panel.clues.read(query.design.values) for panel in model.panels]

        def fill_column(target: int) -> None:
            if len(gaps := query.gaps(target)):
                weights = model.blends[target].weights
                wanted = np.flatnonzero(weights).tolist()
                scores = [
                    _within_range(
                        panel.scores(reading, target, gaps, wanted),
                        query.design.features[target],
                        self.clip,
                    )
                    for panel, reading in zip(model.panels, readings, strict=True)
                ]
                blended = np.tensordot(weights[wanted], np.mean(scores, axis=0), 1)
                values[gaps, target] = model.panels[0].clues.expansion.best_guess(target, blended)

        map_in_threads(fill_column, query.targets)
        return values

    def findings(self, model: Committee, target: int) -> dict[str, Any]:
        blend = model.blends[target]
        weights = zip(blend.names, blend.weights.round(3).tolist(), strict=True)
        return {
            "blend": {name: weight for name, weight in weights if weight},
            "estimated_error": blend.error,
            "baseline_error": blend.baseline_error,
            "held_out_cells": blend.held_out_cells,
        }


def _without_last_examples(held_out: Mask, design: Design) -> Mask:
    """Keep in training a row of any column that would otherwise have none."""
    for known in design.known.T:
        if not known[~held_out].any():
            held_out[known.argmax()] = False
    return held_out


def _within_range(scores: Floats, feature: Feature, clip: bool = True) -> Floats:
    return (
        np.clip(scores, feature.low, feature.high) if clip and not feature.is_category else scores
    )


def _try_out(panel: Panel, design: Design, targets: list[int]) -> dict[int, Floats]:
    """Every estimator's scores for the known cells of rows that the panel has not seen."""
    reading = panel.clues.read(design.values)

    def try_column(target: int) -> Floats:
        rows = np.flatnonzero(design.known[:, target])
        scores = panel.scores(reading, target, rows, range(1 + len(_LEARNERS)))
        return _within_range(scores, design.features[target])

    return dict(zip(targets, map_in_threads(try_column, targets), strict=True))


def _blend(trial: Trial, unit: float) -> Blend:
    weights, cells = trial.best_weights(), len(trial.truth)
    error, baseline_error = (
        round(trial.error(each) / float(unit), 4) if cells else None
        for each in (weights, np.eye(len(weights))[0])
    )
    names = ["mode" if trial.is_category else "mean", *(learner.name for learner in _LEARNERS)]
    return Blend(weights, names, error, baseline_error, cells)
