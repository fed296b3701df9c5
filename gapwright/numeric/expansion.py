"""Features as standardised dimensions: one for a number, and indicators for a category."""

from functools import cached_property
from typing import Self

import numpy as np

from gapwright.numeric.encoding import Design
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@storable(tag="Expansion")
class Expansion:
    """A category has an indicator for each of its commonest levels but the first.

    Rarer levels share one more, which tells a model something but is never a fill.
    """

    classes: Rows
    """For each feature, how many levels can be predicted; 0 for a number."""
    levels: Rows
    """For each feature, how many levels there were at fit."""
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, design: Design, most_levels: int, standardise: bool = True) -> Self:
        levels = np.array([len(each.levels or ()) for each in design.features], dtype=np.intp)
        plain = cls(np.minimum(levels, most_levels), levels, np.zeros(1), np.ones(1))
        width = plain.starts[-1]
        if not standardise:
            return cls(plain.classes, levels, np.zeros(width), np.ones(width))
        dimensions = plain.expand(design.known_values)
        present = ~np.isnan(dimensions)
        counts = present.sum(axis=0)
        mean = dimensions.sum(axis=0, where=present) / np.maximum(counts, 1)
        squares = np.square(dimensions - mean).sum(axis=0, where=present)
        scale = np.sqrt(squares / np.maximum(counts - 1, 1))
        # A constant column's deviation is rounding error, which must not be magnified.
        return cls(plain.classes, levels, mean, np.where(scale > 1e-14 * np.abs(mean), scale, 1))

    @cached_property
    def starts(self) -> Rows:
        has_rare = self.levels > self.classes
        widths = np.where(self.levels > 0, np.maximum(self.classes - 1 + has_rare, 1), 1)
        return np.concatenate([[0], np.cumsum(widths)])

    def span(self, feature: int) -> slice:
        return slice(self.starts[feature], self.starts[feature + 1])

    def expand(self, values: Floats) -> Floats:
        """NaN stays NaN, and a level that was unseen at fit becomes NaN."""
        dimensions = np.repeat(values, np.diff(self.starts), axis=1)
        for feature in np.flatnonzero(self.levels).tolist():
            dimensions[:, self.span(feature)] = self._indicators(feature, values[:, feature])
        dimensions -= self.mean
        dimensions /= self.scale
        return np.ascontiguousarray(dimensions)

    def expand_one(self, feature: int, values: Floats) -> Floats:
        span = self.span(feature)
        plain = self._indicators(feature, values) if self.levels[feature] else values[:, None]
        return np.asarray((plain - self.mean[span]) / self.scale[span])

    def _indicators(self, feature: int, codes: Floats) -> Floats:
        width = self.starts[feature + 1] - self.starts[feature]
        indicators: Floats = (np.minimum(codes, width)[:, None] == np.arange(1, width + 1)).astype(
            float
        )
        indicators[~(codes < self.levels[feature])] = np.nan
        return indicators

    def scores(self, feature: int, dimensions: Floats) -> Floats:
        """A feature's own dimensions as its value, or as a share for each predictable level."""
        span = self.span(feature)
        plain: Floats = dimensions * self.scale[span] + self.mean[span]
        if not self.levels[feature]:
            return plain
        return np.column_stack([1 - plain.sum(axis=1), plain])[:, : self.classes[feature]]

    def best_guess(self, feature: int, scores: Floats) -> Floats:
        return scores.argmax(axis=1).astype(float) if self.levels[feature] else scores[:, 0]

    def fill_in(self, values: Floats, completed: Floats, features: list[int]) -> Floats:
        """Fill the features' gaps in `values`, in place, from completed dimensions."""
        for feature in features:
            gaps = np.flatnonzero(np.isnan(values[:, feature]))
            scores = self.scores(feature, completed[gaps, self.span(feature)])
            values[gaps, feature] = self.best_guess(feature, scores)
        return values

    def closest(self, feature: int, covariance: Floats, most: int) -> Rows:
        """The dimensions of the `most` other features that are most correlated with one."""
        deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
        span = self.span(feature)
        strength = np.abs(covariance[span] / deviations / deviations[span, None]).max(axis=0)
        by_feature = np.maximum.reduceat(strength, self.starts[:-1])
        ranked = np.argsort(-by_feature, kind="stable")
        chosen = np.zeros(len(ranked), dtype=bool)
        chosen[ranked[ranked != feature][:most]] = True
        return np.flatnonzero(np.repeat(chosen, np.diff(self.starts)))
