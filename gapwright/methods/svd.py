from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from gapwright.methods.predictive import Lesson, Predictive, Query
from gapwright.numeric.expansion import Expansion
from gapwright.numeric.gaussian import complete, iteration_limit
from gapwright.storable import storable
from gapwright.table import Floats

_MOST_LEVELS = 30
_ROWS_TO_CHOOSE_A_RANK = 2000
_COLUMNS_PER_RANK, _MOST_PRODUCTS = 30, 10_000_000
_ALMOST_ONE = 1 + 1e-9
"""Keeps the system solvable for a row with fewer cells than the rank."""


@storable(tag="Basis")
class Basis:
    directions: Floats
    """The leading right singular vectors, as rows."""
    gains: Floats
    """What shrinkage leaves of each singular value, as a share."""

    @property
    def projection(self) -> Floats:
        return self.directions.T * self.gains @ self.directions

    def refill(self, rows: Floats, current: Floats) -> Floats:
        """One step: replace the gaps by the low-rank approximation of the current values."""
        approximation = current @ self.directions.T * self.gains @ self.directions
        return np.where(np.isnan(rows), approximation, rows)

    def settle(self, rows: Floats) -> Floats:
        """Where endless such steps would end, which is a small linear system for each row."""
        rank, width = self.directions.shape
        if width < _COLUMNS_PER_RANK * max(rank, 5) or rank**2 * width > _MOST_PRODUCTS:
            return complete(rows, np.zeros(width), _ALMOST_ONE * np.eye(width) - self.projection)
        # In a wide table, it is smaller to solve for the row's coordinates than for its gaps.
        scaled, gaps = self.directions.T * np.sqrt(self.gains), np.isnan(rows)
        products = (scaled[:, :, None] * scaled[:, None, :]).reshape(width, -1)
        systems = _ALMOST_ONE * np.eye(rank) - (gaps @ products).reshape(-1, rank, rank)
        coordinates = np.linalg.solve(systems, (np.nan_to_num(rows) @ scaled)[:, :, None])
        return np.where(gaps, coordinates[:, :, 0] @ scaled.T, rows)


@storable(tag="LowRankModel")
class LowRankModel:
    expansion: Expansion
    start: Floats
    """The column means."""
    bases: list[Basis]


class Svd(Predictive):
    """Refills the gaps from a low-rank approximation of the table, starting from column means.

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

    def learn(self, query: Query) -> Lesson:
        expansion = Expansion.fit(query.design, _MOST_LEVELS, standardise=self.scale)
        rows = expansion.expand(query.design.known_values)
        present = ~np.isnan(rows)
        start = rows.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        rank = self.rank or self._choose_rank(rows, start, expansion, query)
        bases = self._iterate(rows, start, rank, self.shrinkage, tolerance=1e-7, most=2000)
        return Lesson(LowRankModel(expansion, start, bases))

    def predict(self, model: LowRankModel, query: Query) -> Floats:
        rows = model.expansion.expand(query.design.values)
        completed = self._replay(model.bases, rows, model.start)
        return model.expansion.fill_in(query.design.values.copy(), completed, query.targets)

    def findings(self, model: LowRankModel, target: int) -> dict[str, Any]:
        return {"rank": int(np.count_nonzero(model.bases[-1].gains))}

    def _iterate(
        self, rows: Floats, start: Floats, rank: int, shrinkage: float, tolerance: float, most: int
    ) -> list[Basis]:
        bases = [_basis(current := np.where(np.isnan(rows), start, rows), rank, shrinkage)]
        if self.iterations:
            while len(bases) < self.iterations:
                current = bases[-1].refill(rows, current)
                bases.append(_basis(current, rank, shrinkage))
            return bases
        basis = bases[0]
        for _ in range(iteration_limit(rows, most)):
            previous, basis = basis, _basis(basis.settle(rows), rank, shrinkage)
            if np.abs(basis.projection - previous.projection).max() < tolerance:
                break
        return [basis]

    def _replay(self, bases: list[Basis], rows: Floats, start: Floats) -> Floats:
        current = np.where(np.isnan(rows), start, rows)
        if not self.iterations:
            # A row with nothing in it would settle at zero, which unscaled is not the mean.
            return np.where(np.isnan(rows).all(axis=1, keepdims=True), start, bases[0].settle(rows))
        for basis in bases:
            current = basis.refill(rows, current)
        return current

    def _choose_rank(self, rows: Floats, start: Floats, expansion: Expansion, query: Query) -> int:
        random = query.random_stream.spawn("rank").generator()
        truth = rows[random.permutation(len(rows))[:_ROWS_TO_CHOOSE_A_RANK]]
        by_feature = random.random((len(truth), len(expansion.levels))) < 0.1
        hidden = np.repeat(by_feature, np.diff(expansion.starts), axis=1) & ~np.isnan(truth)
        trial = np.where(hidden, np.nan, truth)
        shrinkage = self.shrinkage * np.sqrt(len(truth) / len(rows))
        errors: dict[int, float] = {}
        rank = 1
        while rank == 1 or rank < min(truth.shape):
            bases = self._iterate(trial, start, rank, shrinkage, tolerance=1e-3, most=15)
            errors[rank] = np.square(self._replay(bases, trial, start) - truth)[hidden].sum()
            if min(errors, key=errors.__getitem__) not in list(errors)[-2:]:
                break
            rank += max(rank // 4, 1)
        return min(errors, key=errors.__getitem__)


def _basis(current: Floats, rank: int, shrinkage: float) -> Basis:
    """For a tall table, the Gram matrix gives the same far more quickly than an SVD."""
    if len(current) < current.shape[1]:
        _, singular, directions = np.linalg.svd(current, full_matrices=False)
    else:
        squares, vectors = np.linalg.eigh(current.T @ current)
        singular, directions = np.sqrt(np.maximum(squares[::-1], 0)), vectors.T[::-1]
    singular = singular[:rank]
    gains = np.maximum(singular - shrinkage, 0) / np.maximum(singular, 1e-300)
    return Basis(np.ascontiguousarray(directions[:rank]), gains)
