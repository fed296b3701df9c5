"""Stacking: weighting several models by their out-of-fold predictions.

See Breiman (1996), "Stacked regressions", Machine Learning 24.
"""

from dataclasses import dataclass

import numpy as np

from gapwright.table import Floats, Mask

_MIN_CELLS = 5
_CELLS_RESAMPLED = 100_000
_PRIOR_CELLS = 20
"""The strength of the ridge that pulls weights towards being equal, as a number of cells."""


def missingness_odds(predictors: Floats, is_gap: Mask) -> Floats:
    """Estimate each row's odds of having the gap, by a ridge linear probability model.

    As importance weights, they make an error measured on observed cells stand for the error on the
    gaps, where those are missing at random (MAR).
    """
    from sklearn.linear_model import RidgeCV

    share = is_gap.mean()
    if not (predictors.shape[1] and _MIN_CELLS <= is_gap.sum() < len(is_gap)):
        return np.ones(len(is_gap))
    model = RidgeCV(len(is_gap) * np.array([0.01, 0.3, 3, 1000])).fit(predictors, is_gap)
    propensity = np.clip(model.predict(predictors), share / 5, min(5 * share, (1 + 2 * share) / 3))
    return np.asarray(propensity / (1 - propensity))


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Several models' predictions of one column's held-out cells. Model 0 is the baseline."""

    predictions: Floats
    """Models by cells by outputs."""
    truth: Floats
    sample_weight: Floats
    is_category: bool
    gap_count: int

    def error(self, weights: Floats) -> float:
        """Estimate a blend's misclassification rate, or root mean squared error, on the gaps."""
        blended = np.tensordot(weights, self.predictions, 1)
        if self.is_category:
            return float(np.average(blended.argmax(1) != self.truth, weights=self.sample_weight))
        squares = (blended[:, 0] - self.truth) ** 2
        if not 0 < self.gap_count < len(squares):
            return float(np.average(squares, weights=self.sample_weight) ** 0.5)
        # An outlier is seldom among a few gaps, so the root is averaged over samples of that size.
        random, samples = np.random.default_rng(0), max(_CELLS_RESAMPLED // self.gap_count, 20)
        drawn = random.integers(len(squares), size=(samples, self.gap_count))
        return float(np.sqrt(np.average(squares[drawn], 1, self.sample_weight[drawn])).mean())

    def stacking_weights(self) -> Floats:
        """Find weights that sum to 1 and minimise the squared error, by non-negative least squares.

        They are shrunk towards the baseline where the gain over it is under 1.5 standard errors.
        """
        from scipy.optimize import nnls

        models, cells, outputs = self.predictions.shape
        baseline_alone: Floats = np.eye(models)[0]
        truth = self.truth[:, None]
        errors = self.predictions - (truth == np.arange(outputs) if self.is_category else truth)
        if cells < _MIN_CELLS or not errors[0].any():
            return baseline_alone
        errors *= np.sqrt(self.sample_weight)[:, None] / np.abs(errors).max()
        gram = errors.reshape(models, -1) @ errors.reshape(models, -1).T
        gram /= max(np.diag(gram).min(), 1e-12 * gram.max())
        gram += np.eye(models) * _PRIOR_CELLS / cells
        # The last row asks for a sum near 1; scaling to exactly 1 keeps the best proportions.
        system = np.vstack([np.linalg.cholesky(gram).T, np.ones(models)])
        weights = nnls(system, np.eye(models + 1)[-1])[0]
        weights[weights < 0.01 * weights.sum()] = 0
        weights /= weights.sum()

        gains = (np.square(errors[0]) - np.square(np.tensordot(weights, errors, 1))).sum(axis=1)
        t_statistic = gains.mean() / (gains.std() / np.sqrt(cells) + 1e-300)
        share = np.clip(t_statistic - 0.5, 0, 1)
        return np.asarray(share * weights + (1 - share) * baseline_alone)
