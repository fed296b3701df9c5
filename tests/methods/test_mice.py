import numpy as np
import pandas as pd
import pytest
from support import make_frame

import gapwright
from gapwright import Imputer

CART = {"method": "mice", "model": "cart"}


@pytest.mark.parametrize("rule", ["mice", CART])
def test_draws_are_observed_values_and_keep_spread_and_correlation(rule):
    truth, holed = make_frame(rows=2000, gap_share=0.3)
    filled = Imputer({"*": rule}).fit_transform(holed)
    assert set(filled.line) == set(holed.line.dropna())
    numbers = ["line", "twin", "count"]
    np.testing.assert_allclose(filled[numbers].cov(), truth[numbers].cov(), rtol=0.06)
    assert pd.crosstab(filled.side, filled.zone).loc["left", "c"] < 20


def test_tied_donors_all_get_their_turn():
    frame = pd.DataFrame({"g": ["a", "b"] * 1000, "y": [*range(1000), *[None] * 1000]})
    assert Imputer("mice").fit_transform(frame).y[1000:].nunique() > 300


@pytest.mark.parametrize("option", [{"iterations": 1}, {"donors": 20}, {"model": "cart"}])
def test_each_parameter_changes_the_draws(option):
    _, holed = make_frame()
    assert (
        not Imputer("mice")
        .fit_transform(holed)
        .equals(Imputer({"*": {"method": "mice", **option}}).fit_transform(holed))
    )


@pytest.mark.parametrize(
    "rule", [{"method": "mice", "iterations": 1}, {"method": "em", "draw": True}]
)
def test_pooled_intervals_cover_a_mean_that_the_complete_cases_miss(rule):
    random, covered, naive = np.random.default_rng(0), [], []
    for replicate in range(120):
        x = random.normal(size=150)
        frame = pd.DataFrame({"x": x, "y": x + random.normal(size=150)})
        frame["y"] = frame.y.mask(random.random(150) < 1 / (1 + np.exp(0.5 - x)))
        tables = [
            Imputer({"y": rule}, seed=5 * replicate + i).fit_transform(frame) for i in range(5)
        ]
        pooled = gapwright.pool(
            [t.y.mean() for t in tables], [t.y.var() / 150 for t in tables], 149
        )
        covered.append(pooled.ci_low[0] <= 0 <= pooled.ci_high[0])
        naive.append(abs(frame.y.mean()) <= 2 * frame.y.sem())
    assert np.mean(covered) >= 0.9 > 0.6 > np.mean(naive)
