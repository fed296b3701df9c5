"""A multivariate normal distribution, fitted by EM to rows with gaps."""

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
_CELLS_OF_ALL_CHUNKS_SUMS = 10_000_000
_WIDEST_FOR_EIGENVALUES = 200
_NO_WEIGHTS, _NO_SPREAD = np.empty(0), np.empty((0, 0))


def operations_per_pass(rows: Floats) -> float:
    gaps = np.isnan(rows[:: len(rows) // 500 + 1]).sum(axis=1) + 1.0
    return float(len(rows) * np.mean(rows.shape[1] * gaps + gaps**3 / 2 + 100)) if len(rows) else 0


def iteration_limit(rows: Floats, most: int) -> int:
    """Many for a small table, where they are cheap, and fewer for a large one."""
    return int(np.clip(_OPERATIONS_PER_FIT / operations_per_pass(rows), min(20, most), most))


def _in_chunks(rows: Floats, work: Callable[[slice], Result]) -> list[Result]:
    """The chunks depend on the data alone, so sums are the same on any number of threads."""
    is_small = rows.size * rows.shape[1] < _OPERATIONS_PER_CHUNK / 4
    most = int(np.clip(_CELLS_OF_ALL_CHUNKS_SUMS // max(rows.shape[1], 1) ** 2, 2, 32))
    count = (
        1 if is_small else int(np.clip(operations_per_pass(rows) // _OPERATIONS_PER_CHUNK, 1, most))
    )
    size = max(-(-len(rows) // (count + count % 2 * (count > 1))), 1)
    chunks = [slice(first, first + size) for first in range(0, len(rows), size)]
    return map_in_threads(work, chunks) if len(chunks) > 1 else list(map(work, chunks))


def complete(rows: Floats, mean: Floats, precision: Floats) -> Floats:
    """The rows with each NaN at its conditional mean."""
    from gapwright.numeric.conditioning import condition

    rows, completed = np.ascontiguousarray(rows), np.empty(rows.shape)

    def work(chunk: slice) -> None:
        condition(rows[chunk], mean, precision, completed[chunk], _NO_WEIGHTS, _NO_SPREAD)
        completed[chunk] += mean

    _in_chunks(rows, work)
    return completed


def _mirrored(matrix: Floats) -> Floats:
    """The symmetric matrix that has this one's lower half."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


@storable(tag="Gaussian")
class Gaussian:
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
        """Fit standardised rows. `prior_rows` imaginary uncorrelated rows steady the estimate."""
        rows, width = np.ascontiguousarray(rows), rows.shape[1]
        weights = np.ones(len(rows)) if weights is None else weights
        current = cls(np.zeros(width), np.eye(width))
        for _ in range(iteration_limit(rows, most_iterations)):
            previous, current = current, current.improved(rows, weights, prior_rows, np.eye(width))
            moves = (current.mean - previous.mean, current.covariance - previous.covariance)
            if max(np.abs(move).max(initial=0) for move in moves) < tolerance:
                break
        return current

    def improved(self, rows: Floats, weights: Floats, prior_rows: float, prior: Floats) -> Self:
        """One step of EM."""
        from gapwright.numeric.conditioning import condition

        mean, precision = self.mean, self.precision

        def moments(chunk: slice) -> tuple[Floats, Floats]:
            own, share = rows[chunk], weights[chunk]
            centred, spread = np.empty(own.shape), np.zeros(precision.shape)
            condition(own, mean, precision, centred, share, spread)
            first = share @ centred
            centred *= np.sqrt(share)[:, None]
            return first, centred.T @ centred + spread

        firsts, seconds = zip(*_in_chunks(rows, moments), strict=True)
        total = weights.sum()
        shift = sum(firsts) / total
        scatter = _mirrored(np.sum(seconds, axis=0)) - total * np.outer(shift, shift)
        return type(self)(mean + shift, (scatter + prior_rows * prior) / (total + prior_rows))

    @cached_property
    def precision(self) -> Floats:
        if len(self.mean) > _WIDEST_FOR_EIGENVALUES:
            from scipy.linalg import lapack

            jitter = _JITTER * np.eye(len(self.mean))
            factor, is_singular = lapack.dpotrf(self.covariance + jitter, lower=True)
            if not is_singular:
                return np.ascontiguousarray(_mirrored(lapack.dpotri(factor, lower=True)[0]))
        variances, directions = np.linalg.eigh(self.covariance)
        scaled = directions / (np.maximum(variances, 0) + _JITTER)
        return np.ascontiguousarray(scaled @ directions.T)

    def marginal(self, dimensions: Rows) -> Self:
        return type(self)(self.mean[dimensions], self.covariance[np.ix_(dimensions, dimensions)])

    def complete(self, rows: Floats) -> Floats:
        return complete(rows, self.mean, self.precision)

    def log_density(self, rows: Floats) -> Floats:
        """Of each row's observed cells, up to a term for their number."""
        from gapwright.numeric.conditioning import assess

        return assess(rows, self.mean, self.precision, False)[0] + self._log_scale

    def assess_cells(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """That density, and each cell's mean and variance given the row's other observed cells."""
        from gapwright.numeric.conditioning import assess

        density, means, variances = assess(rows, self.mean, self.precision, True)
        return density + self._log_scale, means, variances

    @cached_property
    def _log_scale(self) -> float:
        return float(np.linalg.slogdet(self.precision)[1] / 2)
