import numpy as np
import pandas as pd
import pytest

import gapwright


@pytest.mark.parametrize(
    ("values", "sentinels"),
    [
        ([*range(20, 80), -999, -999], {"-999": 2}),
        ([*range(20, 80), 9999.9], {"9999.9": 1}),
        ([*range(0, 500, 7), -1, -1], {"-1": 2}),
        ([1, 2, 3, 4, 5] * 9 + [97, 98, 99, 99], {"97": 1, "98": 1, "99": 2}),
        ([*range(60, 110), 0, 0], {"0": 2}),
        (["a", "b", "?", "Unknown"] * 3, {"?": 3, "Unknown": 3}),
        (pd.to_datetime(["2020-01-01", "2021-05-01", "1900-01-01"]).date, {"1900-01-01": 1}),
        ([*range(100), 99], {}),
        ([*range(-9, 10)] * 2, {}),
        ([-1, 0, 1] * 9, {}),
        ([-5, -2, 0] * 9, {}),
    ],
)
def test_sentinels(values, sentinels):
    assert gapwright.profile(pd.DataFrame({"x": values})).columns["x"].sentinels == sentinels


def test_extremes_are_counted_apart_from_sentinels_and_infinity():
    frame = pd.DataFrame({"x": [*range(100), 1500, 4000, -999, np.inf]})
    column = gapwright.profile(frame).columns["x"]
    assert (column.extremes.count, column.extremes.farthest) == (2, "4000")
    assert (column.sentinels, column.infinite) == ({"-999": 1}, 1)
