import json

import numpy as np
import pandas as pd
import pytest
from support import table

from gapwright import Imputer
from gapwright.numeric.gaussian import Gaussian


@pytest.mark.parametrize(
    ("name", "deviations"),
    [("airquality", 1e-7), ("sleep_without_total", 1e-6), ("sleep_singular", 0.02)],
)
def test_it_equals_amelia(reference, name, deviations):
    facts = json.loads((reference / f"expected/em/{name}.json").read_text())
    frame = pd.read_csv(reference / facts["input"])[facts["columns"]].astype(float)
    filled = Imputer({"*": {"method": "em", "clip": False}}).fit_transform(frame)
    for cell in pd.read_csv(reference / f"expected/em/{name}_fills.csv").itertuples():
        assert filled.loc[cell.row, cell.column] == pytest.approx(
            cell.value, abs=deviations * frame[cell.column].std()
        )


def test_collinear_columns(project):
    project.impute(table(m="1, 2, 3, 4", cm="100, 200, _, 400"), "cm: em")
    assert project.column("cm") == "100, 200, 300, 400"


def test_conditional_moments_equal_the_textbook_formula():
    from scipy.stats import multivariate_normal

    random = np.random.default_rng(0)
    mean, covariance = random.normal(size=5), np.cov(random.normal(size=(5, 9)))
    row = np.array([0.3, np.nan, -1.0, np.nan, 2.0])
    (density,), (means,), (variances,) = Gaussian(mean, covariance).assess_cells(row[None])
    observed = [0, 2, 4]
    normal = multivariate_normal(mean[observed], covariance[np.ix_(observed, observed)])
    assert density == pytest.approx(normal.logpdf(row[observed]) + 1.5 * np.log(2 * np.pi))
    for cell in range(5):
        given = [other for other in observed if other != cell]
        slopes = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, cell])
        assert means[cell] == pytest.approx(mean[cell] + slopes @ (row - mean)[given])
        assert variances[cell] == pytest.approx(
            covariance[cell, cell] - slopes @ covariance[given, cell]
        )


def test_draws_keep_the_joint_distribution_and_are_not_clipped():
    random = np.random.default_rng(0)
    covariance = np.array([[1, 0.5, 0.3], [0.5, 1, 0.8], [0.3, 0.8, 1]])
    frame = pd.DataFrame(
        random.multivariate_normal([0, 0, 0], covariance, 20_000), columns=list("abc")
    )
    frame.loc[2000:, ["b", "c"]] = np.nan
    drawn = Imputer(
        {"*": {"method": "em", "draw": True}}, {"c": {"predictor": False}}
    ).fit_transform(frame)
    np.testing.assert_allclose(drawn[2000:].cov(), covariance, atol=0.12)
    assert drawn.b.max() > frame.b.max() or drawn.b.min() < frame.b.min()


@pytest.mark.parametrize("noise", [0.1, 0])
def test_a_wide_covariance_is_inverted_even_if_singular(noise):
    factors = np.random.default_rng(0).normal(size=(250, 40)) * 100
    covariance = factors @ factors.T + noise * np.eye(250)
    row = factors[:, :1].T.copy()
    holed = np.where(np.arange(250) < 5, np.nan, row)
    completed = Gaussian(np.zeros(250), covariance).complete(holed)
    np.testing.assert_allclose(completed, row, atol=0.01 if noise else 1)
