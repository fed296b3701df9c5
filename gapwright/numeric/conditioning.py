"""Compiled loops that condition a multivariate normal on each row's observed cells.

They work from the precision matrix, so a row costs only the Cholesky factorisation of its gaps'
block. See Rue and Held (2005), "Gaussian Markov Random Fields", chapter 2.
"""

import numpy as np

from gapwright.numeric.numba_adapter import compiled, inlined
from gapwright.numeric.row_kernels import dot
from gapwright.table import Floats, Rows


@inlined
def _solve_row(
    rows: Floats,
    row: int,
    mean: Floats,
    precision: Floats,
    centred: Floats,
    gaps: Rows,
    factor: Floats,
) -> int:
    """Write the row, less `mean`, to `centred`, with its gaps at their conditional means.

    Returns the number of gaps, and leaves their positions in `gaps`. `factor` is left with the
    Cholesky factor of their block of the precision, with reciprocals on its diagonal; its last
    row is workspace.
    """
    count, last = 0, len(mean)
    for i in range(len(mean)):
        is_gap = np.isnan(rows[row, i])
        centred[row, i] = 0.0 if is_gap else rows[row, i] - mean[i]
        gaps[count] = i
        count += is_gap
    for i in range(count):
        right_side = -dot(precision, gaps[i], centred, row)
        for j in range(i + 1):
            rest = precision[gaps[i], gaps[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest * factor[j, j]
                right_side -= factor[i, j] * factor[last, j]
            else:
                factor[i, i] = 1 / np.sqrt(max(rest, 1e-14 * precision[gaps[i], gaps[i]]))
        factor[last, i] = right_side * factor[i, i]
    for i in range(count - 1, -1, -1):
        centred[row, gaps[i]] = solved = factor[last, i] * factor[i, i]
        for j in range(i):
            factor[last, j] -= factor[i, j] * solved
    return count


@inlined
def _invert(factor: Floats, count: int, inverse: Floats) -> None:
    """Invert the Cholesky factor, writing column j of the result to row j of `inverse`."""
    for j in range(count):
        inverse[j, j] = factor[j, j]
        for i in range(j + 1, count):
            rest = 0.0
            for k in range(j, i):
                rest -= factor[i, k] * inverse[j, k]
            inverse[j, i] = rest * factor[i, i]


@inlined
def _covariance(inverse: Floats, count: int, i: int, j: int) -> float:
    """Return the conditional covariance of the gaps i and j, where j <= i."""
    total = 0.0
    for k in range(i, count):
        total += inverse[i, k] * inverse[j, k]
    return total


@compiled
def condition(
    rows: Floats, mean: Floats, precision: Floats, centred: Floats, weights: Floats, scatter: Floats
) -> None:
    """Write the rows, less `mean` and with gaps at their conditional means, to `centred`.

    Given weights, also add the gaps' weighted covariances to the lower half of `scatter`.
    """
    width = len(mean)
    gaps, factor = np.empty(width, np.intp), np.empty((width + 1, width))
    inverse = np.empty((width, width))
    for row in range(len(rows)):
        count = _solve_row(rows, row, mean, precision, centred, gaps, factor)
        if len(weights):
            _invert(factor, count, inverse)
            for i in range(count):
                for j in range(i + 1):
                    scatter[gaps[i], gaps[j]] += weights[row] * _covariance(inverse, count, i, j)


@compiled
def conditional_moments(
    rows: Floats, mean: Floats, precision: Floats, by_cell: bool
) -> tuple[Floats, Floats, Floats]:
    """Return each row's log density, without the term for the precision's determinant.

    With `by_cell`, the other two results are each cell's mean and variance given the row's other
    observed cells.
    """
    width = len(mean)
    gaps, factor = np.empty(width, np.intp), np.empty((width + 1, width))
    inverse, gradient = np.empty((width, width)), np.empty(width)
    density, means = np.empty(len(rows)), np.empty(rows.shape)
    variances = np.empty((len(rows) if by_cell else 0, width))
    for row in range(len(rows)):
        count = _solve_row(rows, row, mean, precision, means, gaps, factor)
        squares, determinant = 0.0, 1.0
        for i in range(width):
            gradient[i] = dot(precision, i, means, row)
            squares += means[row, i] * gradient[i]
        for i in range(count):
            determinant *= factor[i, i]
        density[row] = np.log(determinant) - squares / 2
        if not by_cell:
            continue

        _invert(factor, count, inverse)
        for cell in range(width):
            # What is left of the cell's precision once the gaps are integrated out.
            marginal = precision[cell, cell]
            for i in range(count):
                expecting = 0.0
                for j in range(i + 1):
                    expecting += inverse[j, i] * precision[cell, gaps[j]]
                marginal -= expecting * expecting
            variances[row, cell] = 1 / max(marginal, 1e-12)
        for i in range(count):
            gradient[gaps[i]], variances[row, gaps[i]] = 0.0, _covariance(inverse, count, i, i)
        for cell in range(width):
            means[row, cell] += mean[cell] - gradient[cell] * variances[row, cell]
    return density, means, variances
