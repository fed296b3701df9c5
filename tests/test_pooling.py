import numpy as np
import pandas as pd
import pytest

from gapwright import pool


def test_it_equals_mices_pool(reference):
    folder = reference / "expected/pooling"
    long = pd.read_csv(folder / "mice_nhanes_estimates.csv")
    estimates, variances = (
        long.pivot(index="imputation", columns="term", values=each)
        for each in ("estimate", "variance")
    )
    expected = pd.read_csv(folder / "mice_nhanes_pooled.csv", index_col="term").drop(
        columns="dfcom"
    )
    pooled = pool(estimates, variances.iloc[:, ::-1], df_complete=22)
    np.testing.assert_allclose(pooled.loc[expected.index, expected.columns], expected, rtol=1e-9)


def test_identical_estimates_give_the_complete_data_interval():
    pooled = pool([5, 5, 5], [4, 4, 4]).iloc[0]
    assert (pooled.ci_low, pooled.fmi) == (pytest.approx(5 - 1.959964 * 2), 0)


def test_a_list_of_series_keeps_its_terms():
    terms = [pd.Series({"a": 1.0, "b": 2}), pd.Series({"b": 4, "a": 3.0})]
    assert pool(terms, terms).estimate.to_dict() == {"a": 2, "b": 3}


@pytest.mark.parametrize(
    "arguments",
    [
        ([1], [1]),
        ([1, 2], [1, 2, 3]),
        ([1, np.nan], [1, 1]),
        ([1, 2], [1, -1]),
        ([1, 2], [1, 1], 0),
    ],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(ValueError, match=r"pool needs|must"):
        pool(*arguments)
