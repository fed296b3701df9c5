from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from gapwright._utils.settings import ColumnName
from gapwright.methods.predictive import Lesson, Predictive, Query, RowLimit
from gapwright.numeric.encoding import Feature
from gapwright.storable import storable
from gapwright.table import Floats, Mask, Rows
from gapwright.table.origin import Origin

if TYPE_CHECKING:
    from gapwright.numeric.neighbours import Metric


@storable(tag="Donors")
class Donors:
    """The training rows, shuffled, with the gaps that the rule itself could fill filled."""

    values: Floats
    present: Mask
    """The cells that were there before that."""
    known: Mask
    order: list[int]
    """The targets, from the fewest gaps to the most."""


@dataclass(frozen=True)
class _Space:
    """Coordinates in which a difference is already a weighted term of Gower's distance."""

    centres: Floats
    stretch: Floats

    def place(self, values: Floats, feature: int | slice = slice(None)) -> Floats:
        return (values - self.centres[feature]) * self.stretch[feature]


class Knn(Predictive):
    """The median, mean or vote of the most similar rows, by Gower's distance over mixed columns.

    Not with many irrelevant predictors, which drown the useful ones: list `predictors`, or use
    `forest`.
    """

    name = "knn"
    is_joint = False

    k: PositiveInt = 5
    """How many donors."""
    aggregate: Literal["median", "mean"] = "median"
    """How numbers are combined under uniform weights; with other weights, by their mean."""
    weights: Literal["uniform", "distance", "similarity"] = "uniform"
    """`distance` weighs a donor by 1 / d, and `similarity` by 1 - d."""
    distance: Literal["gower", "euclidean"] = "gower"
    """`euclidean` combines the terms of numbers and dates as the root of their summed squares."""
    column_weights: dict[ColumnName, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    """Each predictor's weight in the distance; 1 for those left out."""
    max_fit_rows: RowLimit = 200_000

    def learn(self, query: Query) -> Lesson:
        shuffled = query.random_stream.spawn("ties").generator().permutation(len(query.design))
        design = query.design.take(shuffled)
        gap_counts = (~design.known).sum(axis=0)
        order = sorted(query.targets, key=gap_counts.__getitem__)
        # The donors are their own recipients here, so each column's fills feed the next.
        donors = Donors(design.values, ~np.isnan(design.values), design.known, order)
        completed = np.empty_like(design.values)
        completed[shuffled] = self._fill(donors, design.features, donors.values)
        return Lesson(donors, completed)

    def predict(self, model: Donors, query: Query) -> Floats:
        return self._fill(model, query.design.features, query.design.values.copy())

    def findings(self, model: Donors, target: int) -> dict[str, Any]:
        return {"neighbours": self.k, "donors": int(model.known[:, target].sum())}

    def _fill(self, donors: Donors, features: Sequence[Feature], values: Floats) -> Floats:
        """Fill `values` in place from donors, and return a copy with the fallbacks too."""
        from gapwright.numeric.neighbours import nearest

        weights = self._weights_of(features)
        is_category = np.array([feature.is_category for feature in features])
        spans = np.array([feature.span for feature in features])
        # Two codes are then always further apart than the cap, in single precision too.
        stretch = np.where(is_category, 2 * weights, weights / spans)
        space = _Space(np.array([feature.centre for feature in features]), stretch)
        points = np.where(donors.present, space.place(donors.values), 0.0)

        for target in donors.order:
            metric, feature = self._metric(features, weights, target), features[target]
            rows = np.flatnonzero(np.isnan(values[:, target]))
            queries = space.place(values[rows])
            can_compare = ~np.isnan(queries[:, metric.axes]).all(axis=1)
            if can_compare.any():
                candidates = np.flatnonzero(donors.known[:, target])
                found, distances = nearest(points, candidates, queries[can_compare], metric, self.k)
                fills = self._combine(feature, donors.values[found, target], distances)
                values[rows[can_compare], target] = np.rint(fills) if feature.is_whole else fills
            points[:, target] = np.nan_to_num(space.place(donors.values[:, target], target))

        completed: Floats = values.copy()
        for target in donors.order:
            statistic = features[target].centre
            if self.aggregate == "mean" and _is_number(features[target]):
                statistic = donors.values[donors.known[:, target], target].mean()
            completed[np.isnan(completed[:, target]), target] = statistic
        return completed

    def _weights_of(self, features: Sequence[Feature]) -> Floats:
        names = Origin(tuple(feature.name for feature in features))
        given = {names.resolve(name): weight for name, weight in self.column_weights.items()}
        weights = np.array([each.is_predictor * given.get(each.name, 1.0) for each in features])
        return np.asarray(weights / (weights.max() or 1.0))

    def _metric(self, features: Sequence[Feature], weights: Floats, target: int) -> "Metric":
        from gapwright.numeric.neighbours import Metric

        axes = np.flatnonzero(weights)
        axes = axes[axes != target]
        groups = np.array([2 * each.is_category + each.is_ordinal for each in features])[axes]
        axes = axes[np.argsort(groups, kind="stable")]
        squared = int(np.sum(groups == 0)) if self.distance == "euclidean" else 0
        return Metric(axes, weights[axes], squared, uncapped=int(np.sum(groups < 2)))

    def _combine(self, feature: Feature, offers: Floats, distances: Floats) -> Floats:
        """One value from each row of donors' values, which come nearest first."""
        shares = self._shares(distances)
        if feature.is_category:
            return _at(offers, _largest_vote(offers, shares))
        if feature.is_ordinal:
            by_level = offers.argsort(axis=1, kind="stable")
            cumulative = np.take_along_axis(shares, by_level, axis=1).cumsum(axis=1)
            return _at(np.sort(offers, axis=1), (cumulative >= 0.5 - 1e-12).argmax(axis=1))
        if self.weights == "uniform" and self.aggregate == "median":
            return np.asarray(np.median(offers, axis=1))
        if self.weights == "uniform":
            return np.asarray(offers.mean(axis=1))
        return np.asarray((offers * shares).sum(axis=1))

    def _shares(self, distances: Floats) -> Floats:
        weights = np.ones_like(distances)
        if self.weights == "distance":
            is_zero = distances < 1e-10
            weights = np.where(is_zero[:, :1], is_zero, 1 / np.maximum(distances, 1e-10))
        elif self.weights == "similarity":
            # As in VIM, no donor counts for less than a tenth of the weakest similar one.
            weakest = (1 - distances).min(axis=1, keepdims=True, where=distances < 1, initial=1)
            weights = np.maximum(1 - distances, weakest / 10)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _is_number(feature: Feature) -> bool:
    return not (feature.is_category or feature.is_ordinal)


def _largest_vote(offers: Floats, shares: Floats) -> Rows:
    """The nearest donor whose level has the largest vote."""
    votes = np.column_stack([((offers == own[:, None]) * shares).sum(axis=1) for own in offers.T])
    return np.asarray((votes >= votes.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1))


def _at(matrix: Floats, columns: Rows) -> Floats:
    return matrix[np.arange(len(matrix)), columns]
