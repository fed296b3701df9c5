"""A finite mixture model for mixed columns with gaps, fitted by EM.

Each cluster is a multivariate normal over the numbers, times an independent categorical
distribution for each category. Relations are linear within a cluster, so together the clusters
follow curves and interactions. See Ghahramani and Jordan (1994), "Supervised learning from
incomplete data via an EM approach", NIPS 6.
"""

from typing import Self

import numpy as np

from gapwright.numeric.encoding import DesignMatrix
from gapwright.numeric.gaussian import Gaussian
from gapwright.storable import storable
from gapwright.table import Floats, Mask, Rows

_ITERATIONS = 8
_MAX_SKEW_WITHOUT_LOGARITHM = 0.4
_PRIOR_COVARIANCE_SCALE = 0.1
"""A cluster's covariance is shrunk towards the whole table's, times this."""
_PRIOR_ROWS_FOR_SHARES = 5
_ROWS_PER_BATCH = 4000


@storable(tag="Scale")
class LogScaler:
    """Standardises numbers, the right-skewed ones after a logarithm, which makes ratios linear."""

    is_logged: Mask
    shift: Floats
    """Added before the logarithm, to make a column positive."""
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        """Choose the columns to take logarithms of, and learn their means and deviations."""
        low, median, high = np.nanquantile(numbers, [0, 0.5, 1], axis=0).reshape(3, -1)
        centred = (numbers - np.nanmean(numbers, axis=0)) / np.where(high > low, high - low, 1)
        skew = np.nanmean(centred**3, axis=0) / np.maximum(np.nanstd(centred, axis=0), 1e-9) ** 3
        is_logged = (skew > _MAX_SKEW_WITHOUT_LOGARITHM) & (median > low)
        shift = np.where(low > 0, 0, (median - low) / 10 - low)
        unscaled = cls(is_logged, shift, np.zeros(1), np.ones(1), low, high).transform(numbers)
        deviation = np.where(high > low, np.nanstd(unscaled, axis=0), 1)
        return cls(is_logged, shift, np.nanmean(unscaled, axis=0), deviation, low, high)

    def transform(self, numbers: Floats) -> Floats:
        """Scale rows. In a logged column, a number below the fitted range is raised to it."""
        unscaled = np.array(numbers, order="C")
        floored = np.maximum(numbers, self.low) + self.shift
        unscaled[:, self.is_logged] = np.log(floored[:, self.is_logged])
        return (unscaled - self.mean) / self.deviation

    def expected_value(self, means: Floats, variances: Floats) -> Floats:
        """Return the means, in the original units, of normal distributions on this scale."""
        values, logged = means * self.deviation + self.mean, self.is_logged
        exponents = values[:, logged] + variances[:, logged] * self.deviation[logged] ** 2 / 2
        ceiling = np.log(self.high[logged] + self.shift[logged])
        values[:, logged] = np.exp(np.minimum(exponents, ceiling)) - self.shift[logged]
        return values


@storable(tag="Mixture")
class GaussianMixture:
    """A fitted mixture, which predicts every cell from the other cells of its row."""

    numbers: Rows
    """The positions of the numeric features."""
    categories: Rows
    """The positions of the categorical features."""
    scale: LogScaler
    clusters: list[Gaussian]
    log_sizes: Floats
    """The logarithms of the mixing weights, up to a constant."""
    log_shares: list[Floats]
    """For each category, levels by clusters; a last row of zeros stands for a gap."""

    @classmethod
    def fit(
        cls, design: DesignMatrix, count: int, max_classes: int, random: np.random.Generator
    ) -> Self:
        """Fit `count` clusters, from random centres, by a fixed number of EM steps."""
        from scipy.special import softmax

        values = design.known_values
        is_category = np.array([feature.is_category for feature in design.features])
        numbers = np.flatnonzero(~is_category & design.known.any(axis=0))
        categories = np.flatnonzero(is_category)
        sizes = [min(int(design.features[at].high) + 1, max_classes) for at in categories.tolist()]
        codes = _codes(values, categories, sizes)
        scale = LogScaler.fit(values[:, numbers])
        rows = scale.transform(values[:, numbers])

        pooled = Gaussian.fit(rows, prior_rows=1, tolerance=0.02, most_iterations=8)
        membership = softmax(_initial_log_odds(pooled.complete(rows), codes, count, random), axis=0)
        clusters, prior = [pooled] * len(membership), _PRIOR_COVARIANCE_SCALE * pooled.covariance
        for remaining in reversed(range(_ITERATIONS)):
            for i, weights in enumerate(membership):
                if len(own := np.flatnonzero(weights > 0.01)):
                    clusters[i] = clusters[i].em_step(rows[own], weights[own], len(numbers), prior)
            log_sizes = np.log(membership.sum(axis=1) + 1)
            log_shares = [_log_shares(*each, membership) for each in zip(codes, sizes, strict=True)]
            mixture = cls(numbers, categories, scale, clusters, log_sizes, log_shares)
            if remaining:
                densities = np.array([cluster.log_density(rows) for cluster in clusters])
                membership = softmax(mixture._log_odds(codes, len(rows)) + densities, axis=0)
        return mixture

    def predict(self, values: Floats) -> dict[int, Floats]:
        """Return, by feature, each cell's mean or its levels' shares given the rest of its row."""
        firsts = range(0, max(len(values), 1), _ROWS_PER_BATCH)
        batches = [self._predict(values[first : first + _ROWS_PER_BATCH]) for first in firsts]
        return {at: np.concatenate([batch[at] for batch in batches]) for at in batches[0]}

    def _predict(self, values: Floats) -> dict[int, Floats]:
        from scipy.special import softmax

        codes = _codes(values, self.categories, [len(shares) - 1 for shares in self.log_shares])
        rows = self.scale.transform(values[:, self.numbers])
        log_odds = self._log_odds(codes, len(rows))
        without_cell = np.empty((len(self.clusters), *rows.shape))
        expected = np.empty(without_cell.shape)
        for index, cluster in enumerate(self.clusters):
            density, means, variances = cluster.cell_conditionals(rows)
            log_odds[index] += density
            cell_density = np.nan_to_num(-(np.log(variances) + (rows - means) ** 2 / variances) / 2)
            without_cell[index] = log_odds[index, :, None] - cell_density
            expected[index] = self.scale.expected_value(means, variances)
        means = (softmax(without_cell, axis=0) * expected).sum(axis=0)
        predictions = {int(feature): means[:, [at]] for at, feature in enumerate(self.numbers)}
        for at, each, shares in zip(self.categories, codes, self.log_shares, strict=True):
            membership = softmax(log_odds - shares[each].T, axis=0)
            predictions[int(at)] = membership.T @ np.exp(shares[:-1]).T
        return predictions

    def _log_odds(self, codes: list[Rows], count: int) -> Floats:
        """Return the log odds of membership, clusters by rows, from the categories alone."""
        odds = np.tile(self.log_sizes, (count, 1))
        for each, shares in zip(codes, self.log_shares, strict=True):
            odds += shares[each]
        return np.ascontiguousarray(odds.T)


def _codes(values: Floats, categories: Rows, sizes: list[int]) -> list[Rows]:
    """Return each category's codes. A gap, a rare level and an unseen one all get its size."""
    pairs = zip(categories, sizes, strict=True)
    return [np.fmin(values[:, feature], size).astype(np.intp) for feature, size in pairs]


def _initial_log_odds(
    rows: Floats, codes: list[Rows], count: int, random: np.random.Generator
) -> Floats:
    """Assign rows softly to `count` random rows as centres, by their squared distances."""
    centres = random.permutation(len(rows))[:count]
    distances = np.array([np.square(rows - rows[centre]).sum(axis=1) for centre in centres])
    for each in codes:
        distances += 2 * (each[centres, None] != each)
    return np.asarray(-3 * distances / (np.median(distances.min(axis=0)) + 1e-9))


def _log_shares(codes: Rows, size: int, membership: Floats) -> Floats:
    """Estimate one category's shares in each cluster, smoothed towards its overall shares."""
    counts = np.array([np.bincount(codes, weights, size + 1)[:size] for weights in membership]).T
    overall = counts.sum(axis=1, keepdims=True) + 1e-3
    counts += _PRIOR_ROWS_FOR_SHARES * overall / overall.sum()
    return np.vstack([np.log(counts / counts.sum(axis=0)), np.zeros(len(membership))])
