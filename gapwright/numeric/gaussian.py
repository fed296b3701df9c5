"""A multivariate normal distribution, fitted by EM to rows with gaps.

See Schafer (1997), "Analysis of Incomplete Multivariate Data", chapter 5.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright.storable import storable
from gapwright.table import Floats, Rows

Result = TypeVar("Result")

_JITTER = 1e-10
"""Added to the variances, which are near 1, so that collinear columns can be inverted."""
_OPERATIONS_PER_CHUNK = 2_000_000
_OPERATIONS_PER_FIT = 2e9
_MAX_CELLS_OF_PARTIAL_SUMS = 10_000_000
_MAX_WIDTH_FOR_EIGH = 200
_NO_WEIGHTS, _NO_SCATTER = np.empty(0), np.empty((0, 0))


def _operations_per_pass(rows: Floats) -> float:
    """Estimate the arithmetic needed to condition on every row, from a sample of them."""
    gaps = np.isnan(rows[:: len(rows) // 500 + 1]).sum(axis=1) + 1.0
    return float(len(rows) * np.mean(rows.shape[1] * gaps + gaps**3 / 2 + 100)) if len(rows) else 0


def iteration_limit(rows: Floats, most: int) -> int:
    """Return how many passes over the rows to allow: `most` if they are cheap, else fewer."""
    return int(np.clip(_OPERATIONS_PER_FIT / _operations_per_pass(rows), min(20, most), most))


def _in_chunks(rows: Floats, work: Callable[[slice], Result]) -> list[Result]:
    """Run `work` on slices of the rows, in threads.

    The slices depend on the data alone, so sums are the same on any number of threads.
    """
    count = 1
    if rows.size * rows.shape[1] >= _OPERATIONS_PER_CHUNK / 4:
        most = int(np.clip(_MAX_CELLS_OF_PARTIAL_SUMS // max(rows.shape[1], 1) ** 2, 2, 32))
        count = int(np.clip(_operations_per_pass(rows) // _OPERATIONS_PER_CHUNK, 1, most))
    size = max(-(-len(rows) // (count + count % 2 * (count > 1))), 1)
    chunks = [slice(first, first + size) for first in range(0, len(rows), size)]
    return map_in_threads(work, chunks) if len(chunks) > 1 else list(map(work, chunks))


def complete(rows: Floats, mean: Floats, precision: Floats) -> Floats:
    """Return the rows with each NaN at its conditional mean."""
    from gapwright.numeric.conditioning import condition

    rows, completed = np.ascontiguousarray(rows), np.empty(rows.shape)

    def work(chunk: slice) -> None:
        condition(rows[chunk], mean, precision, completed[chunk], _NO_WEIGHTS, _NO_SCATTER)
        completed[chunk] += mean

    _in_chunks(rows, work)
    return completed


def _symmetric(matrix: Floats) -> Floats:
    """Return the symmetric matrix that has this one's lower half."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


@storable(tag="Gaussian")
class Gaussian:
    """A multivariate normal distribution. In the rows that it is given, NaN is a gap."""

    mean: Floats
    covariance: Floats

    @classmethod
    def fit(
        cls,
        rows: Floats,
        prior_rows: float,
        tolerance: float,
        most_iterations: int,
        weights: Floats | None = None,
    ) -> Self:
        """Fit standardised rows by EM.

        Args:
            rows: Rows by dimensions, each with a mean near 0 and a variance near 1.
            prior_rows: The weight, in rows, of a ridge prior that shrinks towards independence.
            tolerance: Stop once no parameter moves by this much.
            most_iterations: Stop after this many steps, or sooner on a large table.
            weights: Each row's weight; 1 by default.

        Returns:
            The fitted distribution.
        """
        rows, width = np.ascontiguousarray(rows), rows.shape[1]
        weights = np.ones(len(rows)) if weights is None else weights
        current = cls(np.zeros(width), np.eye(width))
        for _ in range(iteration_limit(rows, most_iterations)):
            previous, current = current, current.em_step(rows, weights, prior_rows, np.eye(width))
            moves = (current.mean - previous.mean, current.covariance - previous.covariance)
            if max(np.abs(move).max(initial=0) for move in moves) < tolerance:
                break
        return current

    def em_step(self, rows: Floats, weights: Floats, prior_rows: float, prior: Floats) -> Self:
        """Take one step of EM, with `prior_rows` imaginary rows whose covariance is `prior`."""
        from gapwright.numeric.conditioning import condition

        mean, precision = self.mean, self.precision

        def moments(chunk: slice) -> tuple[Floats, Floats]:
            own, own_weights = rows[chunk], weights[chunk]
            centred, gap_scatter = np.empty(own.shape), np.zeros(precision.shape)
            condition(own, mean, precision, centred, own_weights, gap_scatter)
            first = own_weights @ centred
            centred *= np.sqrt(own_weights)[:, None]
            return first, centred.T @ centred + gap_scatter

        firsts, seconds = zip(*_in_chunks(rows, moments), strict=True)
        total = weights.sum()
        shift = sum(firsts) / total
        scatter = _symmetric(np.sum(seconds, axis=0)) - total * np.outer(shift, shift)
        return type(self)(mean + shift, (scatter + prior_rows * prior) / (total + prior_rows))

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance, made finite where that is singular."""
        if len(self.mean) > _MAX_WIDTH_FOR_EIGH:
            from scipy.linalg import lapack

            jitter = _JITTER * np.eye(len(self.mean))
            factor, is_singular = lapack.dpotrf(self.covariance + jitter, lower=True)
            if not is_singular:
                return np.ascontiguousarray(_symmetric(lapack.dpotri(factor, lower=True)[0]))
        variances, directions = np.linalg.eigh(self.covariance)
        scaled = directions / (np.maximum(variances, 0) + _JITTER)
        return np.ascontiguousarray(scaled @ directions.T)

    def marginal(self, dimensions: Rows) -> Self:
        """Return the distribution of some of the dimensions."""
        return type(self)(self.mean[dimensions], self.covariance[np.ix_(dimensions, dimensions)])

    def complete(self, rows: Floats) -> Floats:
        """Return the rows with each NaN at its conditional mean."""
        return complete(rows, self.mean, self.precision)

    def log_density(self, rows: Floats) -> Floats:
        """Return the log density of each row's observed cells, up to a term for their number."""
        from gapwright.numeric.conditioning import conditional_moments

        return conditional_moments(rows, self.mean, self.precision, False)[0] + self._log_scale

    def cell_conditionals(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Return `log_density`, and each cell's mean and variance given the rest of its row."""
        from gapwright.numeric.conditioning import conditional_moments

        density, means, variances = conditional_moments(rows, self.mean, self.precision, True)
        return density + self._log_scale, means, variances

    @cached_property
    def _log_scale(self) -> float:
        return float(np.linalg.slogdet(self.precision)[1] / 2)
