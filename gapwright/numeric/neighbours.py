"""Exact k-nearest-neighbour search under a mixed distance, for queries that may have gaps.

It is a branch-and-bound search of a k-d tree, for a SIMD vector of queries at a time. Single
precision only shortlists; every candidate is measured again in double precision.
"""

from typing import Any, NamedTuple

import numpy as np

from gapwright._utils.parallel import core_count, map_in_threads
from gapwright.numeric import simd
from gapwright.numeric.kd_tree import NO_CHILD, Float32s, KdTree, build_tree
from gapwright.numeric.numba_adapter import compiled, compiled_without_allocation, inlined
from gapwright.numeric.simd import WIDTH
from gapwright.table import Floats, Rows

_TIE_WIDTH = 1e-10
"""Distances in the same bin of this width are tied."""
_TIE_OFFSET = 0.381966011
"""Keeps the bins' edges off the round numbers that distances tend to be."""
_SHORTLIST_SIZE = 128
_FLOAT32_ERROR = 2.0**-22


class Metric(NamedTuple):
    """A distance: the sum of the axes' terms, over the weights of the axes that a query has."""

    axes: Rows
    """The columns that count: first the squared ones, then the plain ones, then the capped ones."""
    weights: Floats
    squared: int
    """How many terms are combined as the root of their summed squares."""
    uncapped: int
    """From here on, a term is at most its weight, which is how categories are compared."""


def nearest(
    points: Floats, donors: Rows, queries: Floats, metric: Metric, k: int
) -> tuple[Rows, Floats]:
    """Find each query's nearest donors.

    Args:
        points: Complete rows, whose coordinates are already weighted.
        donors: The ascending rows of `points` to search. A tie goes to the lower row.
        queries: Rows like those, with NaN for gaps. Each needs a value on one of the metric's axes.
        metric: The distance.
        k: How many to find, if there are so many.

    Returns:
        The donors' rows and their distances, each as queries by `k`, nearest first.
    """
    k = min(k, len(donors))
    caps = np.where(np.arange(len(metric.axes)) < metric.uncapped, np.inf, metric.weights)
    tree = build_tree(points, donors, metric.axes, caps, k)
    homes = _home_leaves(tree, queries)
    order = np.argsort(tree.start[homes], kind="stable")
    found, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    batches = -(-len(queries) // WIDTH)
    chunk_size = max(batches // (16 * core_count()), 1) * WIDTH

    def search(first: int) -> None:
        chunk = order[first : first + chunk_size]
        _search(tree, points, metric, queries, homes, chunk, found, distances)

    chunk_starts = range(0, len(queries), chunk_size)
    map_in_threads(search, chunk_starts, rows=len(queries) * len(donors) // 50)
    return found, distances


@compiled
def _home_leaves(tree: KdTree, queries: Floats) -> Rows:
    """Return the leaf in which each query falls."""
    homes = np.zeros(len(queries), np.intp)
    for i, query in enumerate(queries):
        node = 0
        while tree.left[node] != NO_CHILD:
            node = tree.left[node] + (query[tree.axis[node]] >= tree.pivot[node])
        homes[i] = node
    return homes


class _QueryBatch(NamedTuple):
    """The state of one query per SIMD lane. They lie close, so they visit similar leaves."""

    exact: Floats
    transposed: Float32s
    """Axes by queries, for testing a box against all of them at once."""
    coordinates: Float32s
    present: Float32s
    """Queries by axes: the value or else 0, and 1 where there is a value."""
    total_weight: Floats
    slack: Floats
    radius: Float32s
    """In single precision, the sum of terms beyond which nothing can matter to a query."""
    approximate_best: Float32s
    """The k least such sums so far."""
    leaf_sums: Float32s
    shortlist: Rows
    shortlist_sums: Float32s
    shortlist_size: Rows
    """Candidates wait here, since most fall outside the radius before they would be measured."""
    best: Rows
    best_bin: Floats
    best_distance: Floats


@compiled
def _search(
    tree: KdTree,
    points: Floats,
    metric: Metric,
    queries: Floats,
    homes: Rows,
    chunk: Rows,
    found: Rows,
    distances: Floats,
) -> None:
    """Search for the queries in `chunk`, and write their rows of `found` and `distances`.

    Each scans its home leaf first, which gives it a radius with which to prune the others.
    """
    stack = np.empty(len(tree.leaf) + 1, np.intp)
    for first in range(0, len(chunk), WIDTH):
        own = chunk[first : first + WIDTH]
        batch = _make_batch(queries, own, metric, found.shape[1])
        for lane, query in enumerate(own):
            _scan(tree, points, metric, batch, homes[query], np.int64(1) << lane)
        middle = tree.start[homes[own[len(own) // 2]]]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            active = _within_radius(tree, metric, batch, node)
            child = tree.left[node]
            if active and child != NO_CHILD:
                go_right = middle >= tree.start[child + 1]
                stack[depth], stack[depth + 1] = child + 1 - go_right, child + go_right
                depth += 2
            elif active:
                at_home = np.int64(0)
                for lane, query in enumerate(own):
                    at_home |= np.int64(homes[query] == node) << lane
                _scan(tree, points, metric, batch, node, active & ~at_home)
        for lane, query in enumerate(own):
            _rerank_shortlist(points, metric, batch, lane)
            for i in range(found.shape[1]):
                found[query, i] = batch.best[lane, i]
                distances[query, i] = batch.best_distance[lane, i]


@compiled
def _make_batch(queries: Floats, own: Rows, metric: Metric, k: int) -> _QueryBatch:
    """Set up the search for the queries `own`. A lane without a query has a negative radius."""
    width = len(metric.axes)
    batch = _QueryBatch(
        np.zeros((WIDTH, width)),
        np.zeros((width, WIDTH), np.float32),
        np.zeros((WIDTH, width), np.float32),
        np.zeros((WIDTH, width), np.float32),
        np.zeros(WIDTH),
        np.zeros(WIDTH),
        np.full((1, WIDTH), -1, np.float32),
        np.full((WIDTH, k), np.inf, np.float32),
        np.zeros((1, WIDTH), np.float32),
        np.empty((WIDTH, _SHORTLIST_SIZE), np.intp),
        np.empty((WIDTH, _SHORTLIST_SIZE), np.float32),
        np.zeros(WIDTH, np.intp),
        np.full((WIDTH, k), np.iinfo(np.intp).max, np.intp),
        np.full((WIDTH, k), np.inf),
        np.full((WIDTH, k), np.inf),
    )
    for lane, query in enumerate(own):
        for i, axis in enumerate(metric.axes):
            value = batch.exact[lane, i] = batch.transposed[i, lane] = queries[query, axis]
            if not np.isnan(value):
                batch.coordinates[lane, i], batch.present[lane, i] = value, 1
                batch.total_weight[lane] += metric.weights[i]
                batch.slack[lane] += 2 * _FLOAT32_ERROR * abs(value) * (i < metric.uncapped)
        batch.slack[lane] += 2 * _TIE_WIDTH * batch.total_weight[lane]
        batch.radius[0, lane] = np.inf
    return batch


@compiled_without_allocation
def _within_radius(tree: KdTree, metric: Metric, batch: _QueryBatch, node: int) -> Any:
    """Return a bit mask of the queries that have the node's box within their radius."""
    zero = total = simd.broadcast(0)
    for i in range(len(metric.axes)):
        position = simd.load(batch.transposed, i)
        below, above = simd.broadcast(tree.low[node, i]), simd.broadcast(tree.high[node, i])
        delta = simd.maximum(simd.maximum(below - position, position - above), zero)
        if i < metric.squared:
            total = total + delta * delta
            if i == metric.squared - 1:
                total = simd.sqrt(total)
        elif i < metric.uncapped:
            total = total + delta
        else:
            total = total + simd.minimum(delta, simd.broadcast(metric.weights[i]))
    return simd.less_equal(total, simd.load(batch.radius, 0))


@compiled_without_allocation
def _scan(
    tree: KdTree, points: Floats, metric: Metric, batch: _QueryBatch, node: int, lanes: Any
) -> None:
    """Shortlist a leaf's points for each of the queries in the bit mask `lanes`."""
    # `max` tells the compiler that no index is negative.
    width, squared, uncapped = len(metric.axes), max(metric.squared, 0), max(metric.uncapped, 0)
    block = tree.blocks[tree.leaf[node] * width :]
    occupied = ~(np.int64(-2) << (tree.size[node] - 1))
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        coordinates, present = batch.coordinates[lane], batch.present[lane]

        # Multiplying a missing axis by 0 is faster than skipping it.
        total = simd.broadcast(0)
        for i in range(squared):
            delta = simd.load(block, i) - simd.broadcast(coordinates[i])
            delta = delta * simd.broadcast(present[i])
            total = total + delta * delta
        if squared:
            total = simd.sqrt(total)
        for i in range(squared, uncapped):
            delta = simd.absolute(simd.load(block, i) - simd.broadcast(coordinates[i]))
            total = total + delta * simd.broadcast(present[i])
        for i in range(uncapped, width):
            delta = simd.absolute(simd.load(block, i) - simd.broadcast(coordinates[i]))
            total = total + simd.minimum(delta, simd.broadcast(metric.weights[i] * present[i]))

        near = simd.less_equal(total, simd.broadcast(batch.radius[0, lane])) & occupied
        if near:
            simd.store(batch.leaf_sums, 0, total)
            _shortlist(tree.members[tree.start[node] :], points, metric, batch, lane, near)


@inlined
def _shortlist(
    members: Rows, points: Floats, metric: Metric, batch: _QueryBatch, lane: int, near: Any
) -> None:
    """Add the points in the bit mask `near` to a query's shortlist, and shrink its radius."""
    best = batch.approximate_best
    while near:
        point = simd.lowest_bit(near)
        near &= near - 1
        total = batch.leaf_sums[0, point]
        if total > batch.radius[0, lane]:
            continue
        size = batch.shortlist_size[lane]
        batch.shortlist[lane, size], batch.shortlist_sums[lane, size] = members[point], total
        batch.shortlist_size[lane] += 1
        for i in range(best.shape[1]):
            best[lane, i], total = min(best[lane, i], total), max(best[lane, i], total)
        # The rounding of the k-th sum, and that of any other, may both work against a candidate.
        margin = 1 + 2 * (len(metric.axes) + 4) * _FLOAT32_ERROR
        batch.radius[0, lane] = best[lane, -1] * margin + batch.slack[lane]
        if size + 1 == _SHORTLIST_SIZE:
            _rerank_shortlist(points, metric, batch, lane)


@compiled_without_allocation
def _rerank_shortlist(points: Floats, metric: Metric, batch: _QueryBatch, lane: int) -> None:
    """Measure a query's shortlist in double precision, and merge it into the query's best."""
    best, bins, distances = batch.best[lane], batch.best_bin[lane], batch.best_distance[lane]
    for candidate in range(batch.shortlist_size[lane]):
        if batch.shortlist_sums[lane, candidate] > batch.radius[0, lane]:
            continue
        row, squares, others = batch.shortlist[lane, candidate], 0.0, 0.0
        for i, axis in enumerate(metric.axes):
            term = abs(points[row, axis] - batch.exact[lane, i])
            if batch.present[lane, i] and i < metric.squared:
                squares += term * term
            elif batch.present[lane, i]:
                others += term if i < metric.uncapped else min(term, metric.weights[i])
        distance = (np.sqrt(squares) + others) / batch.total_weight[lane]
        tie_bin = np.floor(distance / _TIE_WIDTH + _TIE_OFFSET)
        for i in range(len(best)):
            if (tie_bin, row) < (bins[i], best[i]):
                bins[i], tie_bin = tie_bin, bins[i]
                best[i], row = row, best[i]
                distances[i], distance = distance, distances[i]
    batch.shortlist_size[lane] = 0
