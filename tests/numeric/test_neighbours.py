import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gapwright.numeric.neighbours import Metric, nearest


@given(
    seed=st.integers(0, 10**6),
    donors=st.sampled_from([1, 7, 48, 49, 400, 3000]),
    k=st.sampled_from([1, 5, 70]),
    kinds=st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 3)).filter(any),
    grain=st.sampled_from([2, 10, 10**9]),
    scale=st.sampled_from([1, 1e-6]),
)
def test_the_search_equals_brute_force(seed, donors, k, kinds, grain, scale):
    random = np.random.default_rng(seed)
    squared, plain, capped = kinds
    width, uncapped = sum(kinds), squared + plain
    weights = random.choice([0.5, 1.0], width)
    points = 0.3 + scale * random.integers(grain, size=(donors + 100, width)) / grain
    points[:, uncapped:] = 2 * random.integers(3, size=(donors + 100, capped))
    queries = points[donors:].copy()
    gaps = random.random(queries.shape) < 0.3
    queries[gaps & ~gaps.all(axis=1, keepdims=True)] = np.nan

    found, distances = nearest(
        points, np.arange(donors), queries, Metric(np.arange(width), weights, squared, uncapped), k
    )

    terms = np.nan_to_num(np.abs(queries[:, None] - points[:donors]))
    total = np.sqrt((terms[..., :squared] ** 2).sum(axis=2)) + terms[..., squared:uncapped].sum(
        axis=2
    )
    total += (terms[..., uncapped:] > 0) @ weights[uncapped:]
    exact = total / (~np.isnan(queries) @ weights)[:, None]
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], rtol=0, atol=1e-10)
    if scale == 1 and grain < 100:  # Distances are then either tied or far apart.
        np.testing.assert_array_equal(
            found, np.argsort((exact + 1e-11 / 3).round(9), kind="stable")[:, :k]
        )
