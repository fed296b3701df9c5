import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gapwright


def normal(rows, columns, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 1)) + random.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x"), random


def test_littles_test_matches_the_reference(reference):
    expected = json.loads((reference / "expected" / "mcar" / "airquality.json").read_text())
    found = gapwright.profile(reference / expected["input"]).mcar
    assert found.columns == expected["columns"]
    assert (found.df, found.patterns) == (expected["df"], expected["patterns"])
    assert found.statistic == pytest.approx(expected["statistic"], abs=1e-5)
    assert found.statistic == pytest.approx(expected["naniar"]["statistic"], abs=1e-3)
    assert found.p_value == pytest.approx(expected["p_value"], rel=1e-5)


def test_with_one_gappy_column_of_two_littles_statistic_is_an_anova():
    frame, random = normal(200, 2, seed=1)
    hidden = random.random(200) < 0.3
    frame.loc[hidden, "x1"] = np.nan
    f = stats.f_oneway(frame.x0[hidden], frame.x0[~hidden]).statistic
    found = gapwright.profile(frame).mcar
    assert (found.statistic, found.df) == (pytest.approx(200 * f / (198 + f), rel=1e-4), 1)
