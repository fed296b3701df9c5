"""Compiled loops over rows, in which a row's result never depends on the batch that it is in."""

from typing import Any

import numpy as np

from gapwright.numeric.numba_adapter import compiled, inlined
from gapwright.table import Floats, Rows


@compiled
def row_products(rows: Floats, matrix: Floats) -> Floats:
    """Return `rows @ matrix.T`. BLAS would round differently by the batch's size."""
    products = np.empty((len(rows), len(matrix)))
    for row in range(len(rows)):
        for column in range(len(matrix)):
            products[row, column] = dot(rows, row, matrix, column)
    return products


@inlined
def dot(left: Floats, i: int, right: Floats, j: int) -> float:
    """Return `left[i] @ right[j]`, by four running sums whose order never varies."""
    a = b = c = d = 0.0
    width = left.shape[1]
    for k in range(0, width - 3, 4):
        a += left[i, k] * right[j, k]
        b += left[i, k + 1] * right[j, k + 1]
        c += left[i, k + 2] * right[j, k + 2]
        d += left[i, k + 3] * right[j, k + 3]
    for k in range(width - width % 4, width):
        a += left[i, k] * right[j, k]
    return (a + b) + (c + d)


@compiled
def walk_trees(roots: Any, feature: Any, threshold: Any, children: Any, inputs: Any) -> Rows:
    """Return the leaf of a `TreeEnsemble` that each row reaches, as trees by rows."""
    leaves = np.empty((len(roots), len(inputs)), np.intp)
    for tree in range(len(roots)):
        for row in range(len(inputs)):
            node = roots[tree]
            while node >= 0:
                node = children[node, np.intp(inputs[row, feature[node]] > threshold[node])]
            leaves[tree, row] = ~node
    return leaves
