"""Exact nearest neighbours under a mixed distance, for queries that may have gaps.

Single precision only shortlists; every candidate is measured again in double precision.
"""

from typing import Any, NamedTuple

import numpy as np

from gapwright._utils.parallel import core_count, map_in_threads
from gapwright.numeric import lanes
from gapwright.numeric.compiling import compiled, compiled_without_allocation, inlined
from gapwright.numeric.kd_tree import NO_CHILD, Singles, Tree, build_tree
from gapwright.numeric.lanes import WIDTH
from gapwright.table import Floats, Rows

_TIE = 1e-10
# Keeps the edges between ties off the round numbers that distances tend to be.
_OFF_ROUND_NUMBERS = 0.381966011
_SHORTLIST = 128
_SINGLE_ERROR = 2.0**-22


class Metric(NamedTuple):
    """The distance is the sum of the axes' terms, over the weights of those that a query has."""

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
    """For each query, its `k` nearest of `points[donors]` and their distances, nearest first.

    Coordinates are already weighted. A tie goes to the lower row, and `donors` is ascending.
    Each query needs a value on some axis.
    """
    k = min(k, len(donors))
    caps = np.where(np.arange(len(metric.axes)) < metric.uncapped, np.inf, metric.weights)
    tree = build_tree(points, donors, metric.axes, caps, k)
    homes = _home_leaves(tree, queries)
    order = np.argsort(tree.start[homes], kind="stable")
    found, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    groups = -(-len(queries) // WIDTH)
    share = max(groups // (16 * core_count()), 1) * WIDTH

    def search(first: int) -> None:
        part = order[first : first + share]
        _search(tree, points, metric, queries, homes, part, found, distances)

    map_in_threads(search, range(0, len(queries), share), rows=len(queries) * len(donors) // 50)
    return found, distances


@compiled
def _home_leaves(tree: Tree, queries: Floats) -> Rows:
    homes = np.zeros(len(queries), np.intp)
    for i, query in enumerate(queries):
        node = 0
        while tree.left[node] != NO_CHILD:
            node = tree.left[node] + (query[tree.axis[node]] >= tree.pivot[node])
        homes[i] = node
    return homes


class _Group(NamedTuple):
    """One query per lane. They lie near each other, and so visit much the same leaves."""

    exact: Floats
    across: Singles
    """Axes by queries, for testing a box against all of them at once."""
    coordinates: Singles
    present: Singles
    """Queries by axes: the value or else 0, and 1 where there is a value."""
    total_weight: Floats
    slack: Floats
    reach: Singles
    """In single precision, the sum of terms beyond which nothing can matter to a query."""
    rough_best: Singles
    """The k least such sums so far."""
    leaf_sums: Singles
    shortlist: Rows
    shortlist_sums: Singles
    shortlist_size: Rows
    """Candidates wait here, since most are out of reach by the time they would be measured."""
    best: Rows
    best_tier: Floats
    best_distance: Floats


@compiled
def _search(
    tree: Tree,
    points: Floats,
    metric: Metric,
    queries: Floats,
    homes: Rows,
    part: Rows,
    found: Rows,
    distances: Floats,
) -> None:
    stack = np.empty(len(tree.leaf) + 1, np.intp)
    for first in range(0, len(part), WIDTH):
        own = part[first : first + WIDTH]
        group = _gather(queries, own, metric, found.shape[1])
        for lane, query in enumerate(own):
            _scan(tree, points, metric, group, homes[query], np.int64(1) << lane)
        middle = tree.start[homes[own[len(own) // 2]]]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            in_reach = _in_reach(tree, metric, group, node)
            child = tree.left[node]
            if in_reach and child != NO_CHILD:
                is_right_nearer = middle >= tree.start[child + 1]
                stack[depth], stack[depth + 1] = (
                    child + 1 - is_right_nearer,
                    child + is_right_nearer,
                )
                depth += 2
            elif in_reach:
                at_home = np.int64(0)
                for lane, query in enumerate(own):
                    at_home |= np.int64(homes[query] == node) << lane
                _scan(tree, points, metric, group, node, in_reach & ~at_home)
        for lane, query in enumerate(own):
            _measure_shortlist(points, metric, group, lane)
            for i in range(found.shape[1]):
                found[query, i] = group.best[lane, i]
                distances[query, i] = group.best_distance[lane, i]


@compiled
def _gather(queries: Floats, own: Rows, metric: Metric, k: int) -> _Group:
    width = len(metric.axes)
    group = _Group(
        np.zeros((WIDTH, width)),
        np.zeros((width, WIDTH), np.float32),
        np.zeros((WIDTH, width), np.float32),
        np.zeros((WIDTH, width), np.float32),
        np.zeros(WIDTH),
        np.zeros(WIDTH),
        np.full((1, WIDTH), -1, np.float32),
        np.full((WIDTH, k), np.inf, np.float32),
        np.zeros((1, WIDTH), np.float32),
        np.empty((WIDTH, _SHORTLIST), np.intp),
        np.empty((WIDTH, _SHORTLIST), np.float32),
        np.zeros(WIDTH, np.intp),
        np.full((WIDTH, k), np.iinfo(np.intp).max, np.intp),
        np.full((WIDTH, k), np.inf),
        np.full((WIDTH, k), np.inf),
    )
    for lane, query in enumerate(own):
        for i, axis in enumerate(metric.axes):
            value = group.exact[lane, i] = group.across[i, lane] = queries[query, axis]
            if not np.isnan(value):
                group.coordinates[lane, i], group.present[lane, i] = value, 1
                group.total_weight[lane] += metric.weights[i]
                group.slack[lane] += 2 * _SINGLE_ERROR * abs(value) * (i < metric.uncapped)
        group.slack[lane] += 2 * _TIE * group.total_weight[lane]
        group.reach[0, lane] = np.inf
    return group


@compiled_without_allocation
def _in_reach(tree: Tree, metric: Metric, group: _Group, node: int) -> Any:
    """A bit for each query to which the node's box is near enough to matter."""
    zero = total = lanes.repeat(0)
    for i in range(len(metric.axes)):
        position = lanes.load(group.across, i)
        below, above = lanes.repeat(tree.low[node, i]), lanes.repeat(tree.high[node, i])
        gap = lanes.larger(lanes.larger(below - position, position - above), zero)
        if i < metric.squared:
            total = total + gap * gap
            if i == metric.squared - 1:
                total = lanes.root(total)
        elif i < metric.uncapped:
            total = total + gap
        else:
            total = total + lanes.smaller(gap, lanes.repeat(metric.weights[i]))
    return lanes.at_most(total, lanes.load(group.reach, 0))


@compiled_without_allocation
def _scan(tree: Tree, points: Floats, metric: Metric, group: _Group, node: int, who: Any) -> None:
    """Sum the terms to a leaf's points from each of the queries in the bits of `who`."""
    # `max` tells the compiler that no index is negative.
    width, squared, uncapped = len(metric.axes), max(metric.squared, 0), max(metric.uncapped, 0)
    block = tree.blocks[tree.leaf[node] * width :]
    occupied = ~(np.int64(-2) << (tree.size[node] - 1))
    while who:
        lane = lanes.lowest_bit(who)
        who &= who - 1
        coordinates, present = group.coordinates[lane], group.present[lane]

        # Multiplying a missing axis by 0 is faster than skipping it.
        total = lanes.repeat(0)
        for i in range(squared):
            gap = (lanes.load(block, i) - lanes.repeat(coordinates[i])) * lanes.repeat(present[i])
            total = total + gap * gap
        if squared:
            total = lanes.root(total)
        for i in range(squared, uncapped):
            gap = lanes.absolute(lanes.load(block, i) - lanes.repeat(coordinates[i]))
            total = total + gap * lanes.repeat(present[i])
        for i in range(uncapped, width):
            gap = lanes.absolute(lanes.load(block, i) - lanes.repeat(coordinates[i]))
            total = total + lanes.smaller(gap, lanes.repeat(metric.weights[i] * present[i]))

        near = lanes.at_most(total, lanes.repeat(group.reach[0, lane])) & occupied
        if near:
            lanes.store(group.leaf_sums, 0, total)
            _shortlist(tree.members[tree.start[node] :], points, metric, group, lane, near)


@inlined
def _shortlist(
    members: Rows, points: Floats, metric: Metric, group: _Group, lane: int, near: Any
) -> None:
    """Note the points in the bits of `near`, and draw the query's reach in."""
    rough = group.rough_best
    while near:
        point = lanes.lowest_bit(near)
        near &= near - 1
        total = group.leaf_sums[0, point]
        if total > group.reach[0, lane]:
            continue
        size = group.shortlist_size[lane]
        group.shortlist[lane, size], group.shortlist_sums[lane, size] = members[point], total
        group.shortlist_size[lane] += 1
        for i in range(rough.shape[1]):
            rough[lane, i], total = min(rough[lane, i], total), max(rough[lane, i], total)
        # The rounding of the k-th sum, and that of any other, may both work against a candidate.
        stretch = 1 + 2 * (len(metric.axes) + 4) * _SINGLE_ERROR
        group.reach[0, lane] = rough[lane, -1] * stretch + group.slack[lane]
        if size + 1 == _SHORTLIST:
            _measure_shortlist(points, metric, group, lane)


@compiled_without_allocation
def _measure_shortlist(points: Floats, metric: Metric, group: _Group, lane: int) -> None:
    best, tiers, distances = group.best[lane], group.best_tier[lane], group.best_distance[lane]
    for candidate in range(group.shortlist_size[lane]):
        if group.shortlist_sums[lane, candidate] > group.reach[0, lane]:
            continue
        row, squares, others = group.shortlist[lane, candidate], 0.0, 0.0
        for i, axis in enumerate(metric.axes):
            term = abs(points[row, axis] - group.exact[lane, i])
            if group.present[lane, i] and i < metric.squared:
                squares += term * term
            elif group.present[lane, i]:
                others += term if i < metric.uncapped else min(term, metric.weights[i])
        distance = (np.sqrt(squares) + others) / group.total_weight[lane]
        tier = np.floor(distance / _TIE + _OFF_ROUND_NUMBERS)
        for i in range(len(best)):
            if (tier, row) < (tiers[i], best[i]):
                tiers[i], tier = tier, tiers[i]
                best[i], row = row, best[i]
                distances[i], distance = distance, distances[i]
    group.shortlist_size[lane] = 0
