"""Clusters of rows, each with a normal distribution over the numbers and shares for the levels.

Within a cluster the relations are straight lines, so together they follow curves and interactions.
"""

from typing import Self

import numpy as np

from gapwright.numeric.encoding import Design
from gapwright.numeric.gaussian import Gaussian
from gapwright.storable import storable
from gapwright.table import Floats, Mask, Rows

_ITERATIONS = 8
_SKEW_THAT_WANTS_A_LOGARITHM = 0.4
_PRIOR_SPREAD = 0.1
"""A cluster leans towards the whole table's covariance, scaled by this."""
_PRIOR_ROWS_FOR_SHARES = 5
_ROWS_AT_ONCE = 4000


@storable(tag="Scale")
class Scale:
    """Numbers standardised, the skewed ones after a logarithm, which makes ratios linear."""

    is_logged: Mask
    shift: Floats
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        low, middle, high = np.nanquantile(numbers, [0, 0.5, 1], axis=0).reshape(3, -1)
        centred = (numbers - np.nanmean(numbers, axis=0)) / np.where(high > low, high - low, 1)
        skew = np.nanmean(centred**3, axis=0) / np.maximum(np.nanstd(centred, axis=0), 1e-9) ** 3
        is_logged = (skew > _SKEW_THAT_WANTS_A_LOGARITHM) & (middle > low)
        shift = np.where(low > 0, 0, (middle - low) / 10 - low)
        warped = cls(is_logged, shift, np.zeros(1), np.ones(1), low, high).apply(numbers)
        deviation = np.where(high > low, np.nanstd(warped, axis=0), 1)
        return cls(is_logged, shift, np.nanmean(warped, axis=0), deviation, low, high)

    def apply(self, numbers: Floats) -> Floats:
        warped = np.array(numbers, order="C")
        floored = np.maximum(numbers, self.low) + self.shift
        warped[:, self.is_logged] = np.log(floored[:, self.is_logged])
        return (warped - self.mean) / self.deviation

    def expected(self, means: Floats, variances: Floats) -> Floats:
        """The mean, in the original units, of normal distributions on this scale."""
        values, logged = means * self.deviation + self.mean, self.is_logged
        exponents = values[:, logged] + variances[:, logged] * self.deviation[logged] ** 2 / 2
        ceiling = np.log(self.high[logged] + self.shift[logged])
        values[:, logged] = np.exp(np.minimum(exponents, ceiling)) - self.shift[logged]
        return values


@storable(tag="Mixture")
class Mixture:
    numbers: Rows
    categories: Rows
    """The features of each sort."""
    scale: Scale
    clusters: list[Gaussian]
    log_sizes: Floats
    log_shares: list[Floats]
    """For each category, levels by clusters; a last row of zeros stands for a gap."""

    @classmethod
    def fit(cls, design: Design, count: int, most_levels: int, random: np.random.Generator) -> Self:
        values = design.known_values
        is_category = np.array([feature.is_category for feature in design.features])
        numbers = np.flatnonzero(~is_category & design.known.any(axis=0))
        categories = np.flatnonzero(is_category)
        sizes = [
            min(int(design.features[each].high) + 1, most_levels) for each in categories.tolist()
        ]
        codes = _codes(values, categories, sizes)
        scale = Scale.fit(values[:, numbers])
        rows = scale.apply(values[:, numbers])

        whole = Gaussian.fit(rows, prior_rows=1, tolerance=0.02, most_iterations=8)
        membership = _around_random_rows(whole.complete(rows), codes, count, random)
        clusters, prior = [whole] * len(membership), _PRIOR_SPREAD * whole.covariance
        for remaining in reversed(range(_ITERATIONS)):
            for index, weights in enumerate(membership):
                if len(own := np.flatnonzero(weights > 0.01)):
                    clusters[index] = clusters[index].improved(
                        rows[own], weights[own], len(numbers), prior
                    )
            shares = [
                _log_shares(each, size, membership) for each, size in zip(codes, sizes, strict=True)
            ]
            mixture = cls(
                numbers, categories, scale, clusters, np.log(membership.sum(axis=1) + 1), shares
            )
            if remaining:
                densities = np.array([cluster.log_density(rows) for cluster in clusters])
                membership = _softmax(mixture._log_odds(codes, len(rows)) + densities)
        return mixture

    def predict(self, values: Floats) -> dict[int, Floats]:
        """Every cell's mean, or its levels' shares, given the other cells of its row."""
        firsts = range(0, max(len(values), 1), _ROWS_AT_ONCE)
        batches = [self._predict(values[first : first + _ROWS_AT_ONCE]) for first in firsts]
        return {
            feature: np.concatenate([each[feature] for each in batches]) for feature in batches[0]
        }

    def _predict(self, values: Floats) -> dict[int, Floats]:
        codes = _codes(values, self.categories, [len(shares) - 1 for shares in self.log_shares])
        rows = self.scale.apply(values[:, self.numbers])
        log_odds = self._log_odds(codes, len(rows))
        without_cell = np.empty((len(self.clusters), *rows.shape))
        expected = np.empty(without_cell.shape)
        for index, cluster in enumerate(self.clusters):
            density, means, variances = cluster.assess_cells(rows)
            log_odds[index] += density
            own_part = np.nan_to_num(-(np.log(variances) + (rows - means) ** 2 / variances) / 2)
            without_cell[index] = log_odds[index, :, None] - own_part
            expected[index] = self.scale.expected(means, variances)
        means = (_softmax(without_cell) * expected).sum(axis=0)
        scores = {int(feature): means[:, [at]] for at, feature in enumerate(self.numbers)}
        for feature, each, shares in zip(self.categories, codes, self.log_shares, strict=True):
            scores[int(feature)] = _softmax(log_odds - shares[each].T).T @ np.exp(shares[:-1]).T
        return scores

    def _log_odds(self, codes: list[Rows], count: int) -> Floats:
        """Clusters by rows, from the categories alone."""
        odds = np.tile(self.log_sizes, (count, 1))
        for each, shares in zip(codes, self.log_shares, strict=True):
            odds += shares[each]
        return np.ascontiguousarray(odds.T)


def _codes(values: Floats, categories: Rows, sizes: list[int]) -> list[Rows]:
    """A rare or unseen level counts as a gap."""
    pairs = zip(categories, sizes, strict=True)
    return [np.fmin(values[:, feature], size).astype(np.intp) for feature, size in pairs]


def _around_random_rows(
    rows: Floats, codes: list[Rows], count: int, random: np.random.Generator
) -> Floats:
    seeds = random.permutation(len(rows))[:count]
    distances = np.array([np.square(rows - rows[seed]).sum(axis=1) for seed in seeds])
    for each in codes:
        distances += 2 * (each[seeds, None] != each)
    return _softmax(-3 * distances / (np.median(distances.min(axis=0)) + 1e-9))


def _log_shares(codes: Rows, size: int, membership: Floats) -> Floats:
    counts = np.array([np.bincount(codes, weights, size + 1)[:size] for weights in membership]).T
    overall = counts.sum(axis=1, keepdims=True) + 1e-3
    counts += _PRIOR_ROWS_FOR_SHARES * overall / overall.sum()
    return np.vstack([np.log(counts / counts.sum(axis=0)), np.zeros(len(membership))])


def _softmax(log_odds: Floats) -> Floats:
    odds = np.exp(log_odds - log_odds.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))
