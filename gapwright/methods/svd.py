"""The method `svd`.

See Mazumder, Hastie and Tibshirani (2010), "Spectral regularization algorithms for learning large
incomplete matrices", Journal of Machine Learning Research 11.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from gapwright.methods.predictive import EncodedRows, FitResult, Predictive
from gapwright.numeric.gaussian import complete, iteration_limit
from gapwright.numeric.one_hot import OneHotScaler
from gapwright.storable import storable
from gapwright.table import Floats

_ROWS_TO_CHOOSE_A_RANK = 2000
_COLUMNS_PER_RANK, _MAX_PRODUCTS = 30, 10_000_000
_ALMOST_ONE = 1 + 1e-9
"""Keeps the system solvable for a row with fewer cells than the rank."""


@storable(tag="Basis")
class TruncatedSvd:
    """The leading components of a singular value decomposition, with soft thresholding."""

    components: Floats
    """The leading right singular vectors, as rows."""
    factors: Floats
    """What shrinkage leaves of each singular value, as a share."""

    @property
    def projection(self) -> Floats:
        """The matrix that takes a row to its low-rank approximation."""
        return self.components.T * self.factors @ self.components

    def refill(self, rows: Floats, current: Floats) -> Floats:
        """Take one step: replace the gaps by the low-rank approximation of the current values."""
        approximation = current @ self.components.T * self.factors @ self.components
        return np.where(np.isnan(rows), approximation, rows)

    def fixed_point(self, rows: Floats) -> Floats:
        """Return the limit of repeating `refill`, by solving a small linear system for each row."""
        rank, width = self.components.shape
        if width < _COLUMNS_PER_RANK * max(rank, 5) or rank**2 * width > _MAX_PRODUCTS:
            return complete(rows, np.zeros(width), _ALMOST_ONE * np.eye(width) - self.projection)
        # In a wide table, it is smaller to solve for the row's coordinates than for its gaps.
        scaled, gaps = self.components.T * np.sqrt(self.factors), np.isnan(rows)
        products = (scaled[:, :, None] * scaled[:, None, :]).reshape(width, -1)
        systems = _ALMOST_ONE * np.eye(rank) - (gaps @ products).reshape(-1, rank, rank)
        coordinates = np.linalg.solve(systems, (np.nan_to_num(rows) @ scaled)[:, :, None])
        return np.where(gaps, coordinates[:, :, 0] @ scaled.T, rows)


@storable(tag="LowRankModel")
class LowRankModel:
    """A fitted low-rank approximation of the scaled table."""

    scaler: OneHotScaler
    means: Floats
    """The column means, at which gaps start."""
    svds: list[TruncatedSvd]
    """The SVD of each iteration; or, run to convergence, only the last."""


class Svd(Predictive):
    """Iterative SVD imputation: refills the gaps from a low-rank approximation of the table,
    starting from the column means. With `shrinkage` it is Soft-Impute.

    Not for a few unrelated columns: it suits many that measure the same few things.
    """

    name = "svd"

    rank: PositiveInt | None = None
    """By default, the rank that best restores some hidden cells."""
    iterations: PositiveInt | None = None
    """Stop after this many, and replay them on new rows. By default, go on until converged."""
    shrinkage: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """Subtracted from each singular value, as softImpute's lambda is."""
    scale: bool = True
    """Centre and scale the columns first."""

    def learn(self, data: EncodedRows) -> FitResult:
        scaler = OneHotScaler.fit(data.design, standardise=self.scale)
        rows = scaler.transform(data.design.known_values)
        present = ~np.isnan(rows)
        means = rows.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        rank = self.rank or self._best_rank(rows, means, scaler, data)
        svds = self._iterate(rows, means, rank, self.shrinkage, tolerance=1e-7, most=2000)
        return FitResult(LowRankModel(scaler, means, svds))

    def predict(self, model: LowRankModel, data: EncodedRows) -> Floats:
        rows = model.scaler.transform(data.design.values)
        completed = self._replay(model.svds, rows, model.means)
        return model.scaler.fill_gaps(data.design, completed, data.targets)

    def describe_target(self, model: LowRankModel, target: int) -> dict[str, Any]:
        return {"rank": int(np.count_nonzero(model.svds[-1].factors))}

    def _iterate(
        self, rows: Floats, means: Floats, rank: int, shrinkage: float, tolerance: float, most: int
    ) -> list[TruncatedSvd]:
        """Alternate decomposing and refilling, and return the model's `svds`."""
        current = np.where(np.isnan(rows), means, rows)
        svds = [svd := _truncated_svd(current, rank, shrinkage)]
        if self.iterations:
            while len(svds) < self.iterations:
                current = svds[-1].refill(rows, current)
                svds.append(_truncated_svd(current, rank, shrinkage))
            return svds
        for _ in range(iteration_limit(rows, most)):
            previous, svd = svd, _truncated_svd(svd.fixed_point(rows), rank, shrinkage)
            if np.abs(svd.projection - previous.projection).max() < tolerance:
                break
        return [svd]

    def _replay(self, svds: list[TruncatedSvd], rows: Floats, means: Floats) -> Floats:
        """Complete rows by the fitted decompositions."""
        current = np.where(np.isnan(rows), means, rows)
        if not self.iterations:
            # A row with nothing in it would converge to zero, which unscaled is not the mean.
            is_empty = np.isnan(rows).all(axis=1, keepdims=True)
            return np.where(is_empty, means, svds[0].fixed_point(rows))
        for svd in svds:
            current = svd.refill(rows, current)
        return current

    def _best_rank(
        self, rows: Floats, means: Floats, scaler: OneHotScaler, data: EncodedRows
    ) -> int:
        """Find the rank that best restores hidden cells, stopping after two that do no better."""
        random = data.random_stream.spawn("rank").generator()
        truth = rows[random.permutation(len(rows))[:_ROWS_TO_CHOOSE_A_RANK]]
        by_feature = random.random((len(truth), len(scaler.levels))) < 0.1
        hidden = scaler.repeat(by_feature) & ~np.isnan(truth)
        masked = np.where(hidden, np.nan, truth)
        shrinkage = self.shrinkage * np.sqrt(len(truth) / len(rows))
        errors: dict[int, float] = {}
        rank = 1
        while rank == 1 or rank < min(truth.shape):
            svds = self._iterate(masked, means, rank, shrinkage, tolerance=1e-3, most=15)
            errors[rank] = np.square(self._replay(svds, masked, means) - truth)[hidden].sum()
            if min(errors, key=errors.__getitem__) not in list(errors)[-2:]:
                break
            rank += max(rank // 4, 1)
        return min(errors, key=errors.__getitem__)


def _truncated_svd(current: Floats, rank: int, shrinkage: float) -> TruncatedSvd:
    """Decompose complete rows. For a tall table, the Gram matrix's eigenvectors are far quicker."""
    if len(current) < current.shape[1]:
        _, singular, components = np.linalg.svd(current, full_matrices=False)
    else:
        squares, vectors = np.linalg.eigh(current.T @ current)
        singular, components = np.sqrt(np.maximum(squares[::-1], 0)), vectors.T[::-1]
    singular = singular[:rank]
    factors = np.maximum(singular - shrinkage, 0) / np.maximum(singular, 1e-300)
    return TruncatedSvd(np.ascontiguousarray(components[:rank]), factors)
