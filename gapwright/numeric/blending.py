"""Weighing several models by their predictions of held-out cells."""

from dataclasses import dataclass

import numpy as np

from gapwright.table import Floats, Mask

_FEWEST_CELLS = 5
_CELLS_RESAMPLED = 100_000
_CELLS_WORTH_OF_PULL = 20


def likeness_to_gaps(others: Floats, is_gap: Mask) -> Floats:
    """For each row, the odds that such a row has the gap, judged from the other columns.

    Where gaps gather in some rows, the held-out cells most like them should count most.
    """
    from sklearn.linear_model import RidgeCV

    share = is_gap.mean()
    if not (others.shape[1] and _FEWEST_CELLS <= is_gap.sum() < len(is_gap)):
        return np.ones(len(is_gap))
    model = RidgeCV(len(is_gap) * np.array([0.01, 0.3, 3, 1000])).fit(others, is_gap)
    random_stream = np.clip(model.predict(others), share / 5, min(5 * share, (1 + 2 * share) / 3))
    return np.asarray(random_stream / (1 - random_stream))


@dataclass(frozen=True)
class Trial:
    """What the models made of one column's held-out cells. The first model is the baseline."""

    scores: Floats
    """Models by cells by outputs."""
    truth: Floats
    relevance: Floats
    is_category: bool
    gap_count: int

    def error(self, weights: Floats) -> float:
        """A blend's expected share of wrong levels, or root mean squared error, on the gaps."""
        blended = np.tensordot(weights, self.scores, 1)
        if self.is_category:
            return float(np.average(blended.argmax(axis=1) != self.truth, weights=self.relevance))
        squares = (blended[:, 0] - self.truth) ** 2
        if not 0 < self.gap_count < len(squares):
            return float(np.average(squares, weights=self.relevance) ** 0.5)
        # A wild cell is seldom among a few gaps, so the root is averaged over sets of that size.
        random, sets = np.random.default_rng(0), max(_CELLS_RESAMPLED // self.gap_count, 20)
        drawn = random.integers(len(squares), size=(sets, self.gap_count))
        return float(np.sqrt(np.average(squares[drawn], 1, self.relevance[drawn])).mean())

    def best_weights(self) -> Floats:
        """Shares that sum to 1, and minimise the squared error."""
        from scipy.optimize import nnls

        models, cells, outputs = self.scores.shape
        baseline_alone: Floats = np.eye(models)[0]
        truth = self.truth[:, None]
        misses = self.scores - (truth == np.arange(outputs) if self.is_category else truth)
        if cells < _FEWEST_CELLS or not misses[0].any():
            return baseline_alone
        misses *= np.sqrt(self.relevance)[:, None] / np.abs(misses).max()
        products = misses.reshape(models, -1) @ misses.reshape(models, -1).T
        products /= max(np.diag(products).min(), 1e-12 * products.max())
        # Few cells cannot tell good models apart, so the weights lean towards being equal.
        products += np.eye(models) * _CELLS_WORTH_OF_PULL / cells
        # The last row asks for a sum near 1; scaling to exactly 1 keeps the best proportions.
        system = np.vstack([np.linalg.cholesky(products).T, np.ones(models)])
        weights = nnls(system, np.eye(models + 1)[-1])[0]
        weights[weights < 0.01 * weights.sum()] = 0
        weights /= weights.sum()

        # A gain over the baseline that chance could explain is trusted only in part.
        gains = (np.square(misses[0]) - np.square(np.tensordot(weights, misses, 1))).sum(axis=1)
        evidence = gains.mean() / (gains.std() / np.sqrt(cells) + 1e-300)
        trust = np.clip(evidence - 0.5, 0, 1)
        return np.asarray(trust * weights + (1 - trust) * baseline_alone)
