import json

import numpy as np
import pandas as pd
import pytest
from support import table

from gapwright import Imputer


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
