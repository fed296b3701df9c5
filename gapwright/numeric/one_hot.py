"""One-hot encoding and standardisation of features that have gaps."""

from functools import cached_property
from typing import Self

import numpy as np

from gapwright.numeric.encoding import DesignMatrix
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@storable(tag="Expansion")
class OneHotScaler:
    """Turns features into standardised dimensions: one for a number, indicators for a category.

    A category has an indicator for each of its commonest levels but the first. Its rarer levels
    share one more, which informs a model but is never predicted.
    """

    classes: Rows
    """For each feature, how many levels can be predicted; 0 for a number."""
    levels: Rows
    """For each feature, how many levels there were at fit."""
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, design: DesignMatrix, max_classes: int = 30, standardise: bool = True) -> Self:
        """Count the levels, and learn each dimension's mean and deviation from the known cells."""
        levels = np.array([len(each.levels or ()) for each in design.features], dtype=np.intp)
        classes = np.minimum(levels, max_classes)
        unscaled = cls(classes, levels, np.zeros(1), np.ones(1))
        if not standardise:
            return cls(classes, levels, np.zeros(unscaled.starts[-1]), np.ones(unscaled.starts[-1]))
        dimensions = unscaled.transform(design.known_values)
        present = ~np.isnan(dimensions)
        counts = present.sum(axis=0)
        mean = dimensions.sum(axis=0, where=present) / np.maximum(counts, 1)
        squares = np.square(dimensions - mean).sum(axis=0, where=present)
        scale = np.sqrt(squares / np.maximum(counts - 1, 1))
        # A constant column's deviation is rounding error, which must not be magnified.
        return cls(classes, levels, mean, np.where(scale > 1e-14 * np.abs(mean), scale, 1))

    @cached_property
    def starts(self) -> Rows:
        """Each feature's first dimension, and at the end the number of dimensions."""
        has_rare = self.levels > self.classes
        widths = np.where(self.levels > 0, np.maximum(self.classes - 1 + has_rare, 1), 1)
        return np.concatenate([[0], np.cumsum(widths)])

    def slice_of(self, feature: int) -> slice:
        """Return one feature's dimensions."""
        return slice(self.starts[feature], self.starts[feature + 1])

    def repeat(self, by_feature: np.ndarray) -> np.ndarray:
        """Repeat each feature's entry, along the last axis, for each of its dimensions."""
        return np.repeat(by_feature, np.diff(self.starts), axis=-1)

    def transform(self, values: Floats) -> Floats:
        """Encode and scale rows. NaN stays NaN, and a level that was unseen at fit becomes NaN."""
        dimensions = self.repeat(values)
        for feature in np.flatnonzero(self.levels).tolist():
            dimensions[:, self.slice_of(feature)] = self._indicators(feature, values[:, feature])
        dimensions -= self.mean
        dimensions /= self.scale
        return np.ascontiguousarray(dimensions)

    def transform_feature(self, feature: int, values: Floats) -> Floats:
        """Encode and scale one feature's values."""
        own = self.slice_of(feature)
        unscaled = self._indicators(feature, values) if self.levels[feature] else values[:, None]
        return np.asarray((unscaled - self.mean[own]) / self.scale[own])

    def _indicators(self, feature: int, codes: Floats) -> Floats:
        width = self.starts[feature + 1] - self.starts[feature]
        indicators = np.minimum(codes, width)[:, None] == np.arange(1, width + 1)
        return np.where(codes[:, None] < self.levels[feature], indicators, np.nan)

    def inverse_transform(self, feature: int, dimensions: Floats) -> Floats:
        """Turn one feature's dimensions into a prediction: its value, or a share per class."""
        own = self.slice_of(feature)
        unscaled: Floats = dimensions * self.scale[own] + self.mean[own]
        if not self.levels[feature]:
            return unscaled
        return np.column_stack([1 - unscaled.sum(axis=1), unscaled])[:, : self.classes[feature]]

    def fill_gaps(self, design: DesignMatrix, completed: Floats, targets: list[int]) -> Floats:
        """Return a copy of the values, with the targets' gaps filled from completed dimensions."""
        values = design.values.copy()
        for target in targets:
            gaps = np.flatnonzero(np.isnan(values[:, target]))
            prediction = self.inverse_transform(target, completed[gaps, self.slice_of(target)])
            values[gaps, target] = design.features[target].point_estimate(prediction)
        return values

    def most_correlated(self, feature: int, covariance: Floats, count: int) -> Rows:
        """Return the dimensions of the `count` other features most correlated with this one."""
        deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
        own = self.slice_of(feature)
        correlation = np.abs(covariance[own] / deviations / deviations[own, None]).max(axis=0)
        ranked = np.argsort(-np.maximum.reduceat(correlation, self.starts[:-1]), kind="stable")
        chosen = np.zeros(len(ranked), dtype=bool)
        chosen[ranked[ranked != feature][:count]] = True
        return np.flatnonzero(self.repeat(chosen))
