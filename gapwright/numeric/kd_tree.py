"""A k-d tree whose leaves are laid out so that SIMD instructions scan a whole leaf at once.

Where the data has structure, the bounding boxes prune most leaves. Where it has none, the search
becomes a blocked scan of them all. See Friedman, Bentley and Finkel (1977), "An algorithm for
finding best matches in logarithmic expected time", ACM Transactions on Mathematical Software 3.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapwright.numeric.numba_adapter import compiled
from gapwright.numeric.simd import WIDTH
from gapwright.table import Floats, Rows

Float32s = NDArray[np.float32]
NO_CHILD = 0
_PAIRS_SAMPLED = 24


class KdTree(NamedTuple):
    """A k-d tree as arrays by node. Node 0 is the root, and a right child follows its left one."""

    members: Rows
    """Rows of the points, leaf after leaf."""
    start: Rows
    size: Rows
    left: Rows
    axis: Rows
    pivot: Floats
    leaf: Rows
    low: Float32s
    high: Float32s
    """With `low`, each node's bounding box."""
    blocks: Float32s
    """Row `leaf * axes + axis` holds one coordinate of all of a leaf's points."""


@compiled
def build_tree(points: Floats, rows: Rows, axes: Rows, caps: Floats, k: int) -> KdTree:
    """Index `points[rows][:, axes]`, where a difference on an axis counts up to its cap.

    Of identical points only the first `k` are kept, since no others could be chosen.
    """
    members, most = rows.copy(), 2 * len(rows) + 1
    start, size = np.empty(most, np.intp), np.empty(most, np.intp)
    left, axis, pivot = np.empty(most, np.intp), np.empty(most, np.intp), np.empty(most)
    start[0], size[0] = 0, len(rows)
    node, count = 0, 1
    while node < count:
        left[node], axis[node], pivot[node] = NO_CHILD, 0, 0.0
        own = members[start[node] : start[node] + size[node]]
        if len(own) > WIDTH:
            best = _widest_axis(points, own, axes, caps)
            if best >= 0:
                axis[node] = axes[best]
                below, pivot[node] = _split(points, own, axes[best])
            else:
                size[node] = min(len(own), k)
                below = size[node] // 2
            if size[node] > WIDTH:
                left[node] = count
                start[count], size[count] = start[node], below
                start[count + 1], size[count + 1] = start[node] + below, size[node] - below
                count += 2
        node += 1
    leaf, low, high, blocks = _lay_out(points, axes, members, start, size, left[:count])
    return KdTree(members, start, size, left, axis, pivot, leaf, low, high, blocks)


@compiled
def _widest_axis(points: Floats, own: Rows, axes: Rows, caps: Floats) -> int:
    """Return the axis that adds most to a node's distances; -1 if its points are identical."""
    for pairs in (_PAIRS_SAMPLED, len(own) - 1):
        spread, stride = np.zeros(len(axes)), (len(own) - 1) // pairs
        for pair in range(pairs):
            one, other = own[pair * stride], own[(pair + 1) * stride]
            for i, each in enumerate(axes):
                spread[i] += min(abs(points[one, each] - points[other, each]), caps[i])
        best = 0
        for i in range(len(axes)):
            best = i if spread[i] > spread[best] else best
        if spread[best] > 0:
            return best
    return -1


@compiled
def _split(points: Floats, own: Rows, axis: int) -> tuple[int, float]:
    """Reorder `own` stably around a pivot, into full leaves where ties allow.

    Returns the size of the lower side, and the value from which a query belongs to the upper.
    """
    values = np.empty(len(own))
    for i, row in enumerate(own):
        values[i] = points[row, axis]
    wanted = (len(own) + WIDTH - 1) // WIDTH // 2 * WIDTH
    pivot = _select(values.copy(), wanted)
    less = up_to = 0
    for value in values:
        less += int(value < pivot)
        up_to += int(value <= pivot)
    # A few ties, such as the stand-ins for gaps, are shared out. Many stay together, to be pruned.
    lower_size = wanted
    if up_to - less > len(own) // 3:
        is_nearer_above = up_to < len(own) and up_to - wanted < wanted - less
        lower_size = up_to if less == 0 or is_nearer_above else less
    unsorted, lower, upper, ties = own.copy(), 0, lower_size, lower_size - less
    for i, value in enumerate(values):
        is_lower = int(value < pivot) | int(value == pivot) & int(ties > 0)
        own[lower if is_lower else upper] = unsorted[i]
        ties -= int(value == pivot)
        lower += is_lower
        upper += 1 - is_lower
    return lower_size, np.nextafter(pivot, np.inf) if lower_size == up_to else pivot


@compiled
def _select(values: Floats, rank: int) -> float:
    """Return the value of a rank, by a branchless quickselect. numba's `np.partition` is slower."""
    spare = np.empty(len(values))
    while True:
        pivot = values[len(values) // 2]
        below, above = 0, len(values)
        for value in values:
            spare[below] = spare[above - 1] = value
            below += value < pivot
            above -= value > pivot
        if below <= rank < above:
            return float(pivot)
        if rank < below:
            values, spare = spare[:below], values[:below]
        else:
            values, spare, rank = spare[above : len(values)], values[above:], rank - above


@compiled
def _lay_out(
    points: Floats, axes: Rows, members: Rows, start: Rows, size: Rows, left: Rows
) -> tuple[Rows, Float32s, Float32s, Float32s]:
    """Compute the tree's `leaf`, `low`, `high` and `blocks`, from the leaves upwards."""
    nodes, width = len(left), len(axes)
    leaf = np.zeros(nodes, np.intp)
    low, high = np.empty((nodes, width), np.float32), np.empty((nodes, width), np.float32)
    blocks = np.zeros(((nodes + 1) // 2 * width, WIDTH), np.float32)
    leaves = 0
    for node in range(nodes - 1, -1, -1):
        child = left[node]
        if child != NO_CHILD:
            for i in range(width):
                low[node, i] = min(low[child, i], low[child + 1, i])
                high[node, i] = max(high[child, i], high[child + 1, i])
            continue
        leaf[node] = leaves
        for i in range(width):
            low[node, i], high[node, i] = np.inf, -np.inf
        for lane in range(size[node]):
            row = members[start[node] + lane]
            for i in range(width):
                value = np.float32(points[row, axes[i]])
                blocks[leaves * width + i, lane] = value
                low[node, i], high[node, i] = min(low[node, i], value), max(high[node, i], value)
        leaves += 1
    return leaf, low, high, blocks
