"""The method `knn`.

See Gower (1971), "A general coefficient of similarity and some of its properties", Biometrics 27,
and Kowarik and Templ (2016), "Imputation with the R package VIM", Journal of Statistical
Software 74.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from gapwright._utils.settings import ColumnName
from gapwright.methods.predictive import EncodedRows, FitResult, Predictive, RowLimit
from gapwright.numeric.encoding import Feature
from gapwright.storable import storable
from gapwright.table import Floats, Mask, Rows
from gapwright.table.header import Header

if TYPE_CHECKING:
    from gapwright.numeric.neighbours import Metric


@storable(tag="Donors")
class KnnModel:
    """The donors: the training rows, shuffled to break ties, with the targets' gaps filled."""

    values: Floats
    present: Mask
    """The cells that had a value before that."""
    known: Mask
    """The cells that may be donated."""
    order: list[int]
    """The targets, from the fewest gaps to the most."""


class Knn(Predictive):
    """k-nearest neighbours: the median, mean or vote of the most similar rows, by Gower's distance
    over mixed columns.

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

    def learn(self, data: EncodedRows) -> FitResult:
        shuffled = data.random_stream.spawn("ties").generator().permutation(len(data.design))
        design = data.design.take(shuffled)
        gap_counts = (~design.known).sum(axis=0)
        order = sorted(data.targets, key=gap_counts.__getitem__)
        # The donors are their own recipients here, so each column's fills feed the next.
        donors = KnnModel(design.values, ~np.isnan(design.values), design.known, order)
        completed = np.empty_like(design.values)
        completed[shuffled] = self._fill(donors, design.features, donors.values)
        return FitResult(donors, completed)

    def predict(self, model: KnnModel, data: EncodedRows) -> Floats:
        return self._fill(model, data.design.features, data.design.values.copy())

    def describe_target(self, model: KnnModel, target: int) -> dict[str, Any]:
        return {"neighbours": self.k, "donors": int(model.known[:, target].sum())}

    def _fill(self, donors: KnnModel, features: Sequence[Feature], values: Floats) -> Floats:
        """Fill `values` in place from donors, and return a copy with the fallbacks too.

        Rows are scaled so that a difference of coordinates is a weighted term of the distance.
        """
        from gapwright.numeric.neighbours import nearest

        weights = self._weights_of(features)
        is_category = np.array([feature.is_category for feature in features])
        spans = np.array([feature.span for feature in features])
        # Two codes are then always further apart than the cap, in single precision too.
        scales = np.where(is_category, 2 * weights, weights / spans)
        centres = np.array([feature.centre for feature in features])
        points = np.where(donors.present, (donors.values - centres) * scales, 0.0)

        for target in donors.order:
            metric, feature = self._metric(features, weights, target), features[target]
            rows = np.flatnonzero(np.isnan(values[:, target]))
            queries = (values[rows] - centres) * scales
            can_compare = ~np.isnan(queries[:, metric.axes]).all(axis=1)
            if can_compare.any():
                known = np.flatnonzero(donors.known[:, target])
                found, distances = nearest(points, known, queries[can_compare], metric, self.k)
                fills = self._combine(feature, donors.values[found, target], distances)
                values[rows[can_compare], target] = np.rint(fills) if feature.is_whole else fills
            coordinates = (donors.values[:, target] - centres[target]) * scales[target]
            points[:, target] = np.nan_to_num(coordinates)

        completed: Floats = values.copy()
        for target in donors.order:
            feature, statistic = features[target], features[target].centre
            if self.aggregate == "mean" and not (feature.is_category or feature.is_ordinal):
                statistic = donors.values[donors.known[:, target], target].mean()
            completed[np.isnan(completed[:, target]), target] = statistic
        return completed

    def _weights_of(self, features: Sequence[Feature]) -> Floats:
        """Return each feature's weight in the distance, scaled so that the largest is 1."""
        names = Header(tuple(feature.name for feature in features))
        given = {names.resolve(name): weight for name, weight in self.column_weights.items()}
        weights = np.array([each.is_predictor * given.get(each.name, 1.0) for each in features])
        return np.asarray(weights / (weights.max() or 1.0))

    def _metric(self, features: Sequence[Feature], weights: Floats, target: int) -> "Metric":
        """Return the distance for one target, over numbers, then ordinals, then categories."""
        from gapwright.numeric.neighbours import Metric

        axes = np.flatnonzero(weights)
        axes = axes[axes != target]
        groups = np.array([2 * each.is_category + each.is_ordinal for each in features])[axes]
        axes = axes[np.argsort(groups, kind="stable")]
        squared = int(np.sum(groups == 0)) if self.distance == "euclidean" else 0
        return Metric(axes, weights[axes], squared, uncapped=int(np.sum(groups < 2)))

    def _combine(self, feature: Feature, values: Floats, distances: Floats) -> Floats:
        """Aggregate each row of donors' values, which come nearest first, into one value."""
        shares = self._shares(distances)
        if feature.is_category:
            return _at(values, _majority(values, shares))
        if feature.is_ordinal:
            by_level = values.argsort(axis=1, kind="stable")
            cumulative = np.take_along_axis(shares, by_level, axis=1).cumsum(axis=1)
            return _at(np.sort(values, axis=1), (cumulative >= 0.5 - 1e-12).argmax(axis=1))
        if self.weights == "uniform":
            return np.asarray((np.median if self.aggregate == "median" else np.mean)(values, 1))
        return np.asarray((values * shares).sum(axis=1))

    def _shares(self, distances: Floats) -> Floats:
        """Return each donor's weight, as a share of its row's total."""
        weights = np.ones_like(distances)
        if self.weights == "distance":
            is_zero = distances < 1e-10
            weights = np.where(is_zero[:, :1], is_zero, 1 / np.maximum(distances, 1e-10))
        elif self.weights == "similarity":
            # As in VIM, no donor counts for less than a tenth of the weakest similar one.
            weakest = (1 - distances).min(axis=1, keepdims=True, where=distances < 1, initial=1)
            weights = np.maximum(1 - distances, weakest / 10)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _majority(values: Floats, shares: Floats) -> Rows:
    """Return the position of the nearest donor whose level has the largest vote."""
    votes = np.column_stack([((values == own[:, None]) * shares).sum(axis=1) for own in values.T])
    return np.asarray((votes >= votes.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1))


def _at(matrix: Floats, columns: Rows) -> Floats:
    """Pick one column's entry from each row."""
    return matrix[np.arange(len(matrix)), columns]
