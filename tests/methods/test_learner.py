import numpy as np
import pandas as pd
import pytest
from support import error, make_frame, table

from gapwright import Imputer


def test_a_line_is_clipped_to_the_observed_range_and_the_clip_is_counted(project):
    data = table(age="1, 2, 3, 4, 9", price="40, 30, 20, 10, _")
    assert project.impute(data, "price: linear").clipped == {"price": 1}
    assert project.column("price").endswith(", 10")
    project.impute(data, "price: {method: linear, clip: false}")
    assert project.column("price").endswith(", -40")
    project.impute(data, "price: linear", "columns: {price: {min: 0}}")
    assert project.column("price").endswith(", 0")


def test_an_exact_line_is_found(project):
    project.impute(table(m="1, 2, 3, 4", cm="100, 200, _, 400"), "cm: linear")
    assert project.column("cm") == "100, 200, 300, 400"


def test_linear_agrees_with_least_squares():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 3))
    outcome = inputs @ [1, -2, 0.5] + random.normal(0, 0.3, 2000)
    design = np.column_stack([np.ones(2000), inputs])
    expected = design[:100] @ np.linalg.lstsq(design[100:], outcome[100:])[0]
    frame = pd.DataFrame(inputs).assign(y=np.where(np.arange(2000) < 100, np.nan, outcome))
    filled = Imputer({"y": {"method": "linear", "clip": False}}).fit_transform(frame)
    np.testing.assert_allclose(filled.y[:100], expected, atol=0.01)


@pytest.mark.parametrize("name", ["forest", "boost", "mixture", "auto"])
def test_an_interaction_that_no_line_can_follow(name):
    random = np.random.default_rng(0)
    truth = pd.DataFrame(random.uniform(-1, 1, (1000, 2)), columns=["a", "b"]).eval("y = a * b")
    holed = truth.assign(y=truth.y.mask(truth.index < 200))
    assert error(Imputer({"y": "linear"}).fit_transform(holed), truth, holed, "y") > 0.9
    assert error(Imputer({"y": name}).fit_transform(holed), truth, holed, "y") < 0.3


def test_more_trees_change_the_fills():
    _, holed = make_frame()
    few, many = (
        Imputer({"line": {"method": "forest", "trees": n}}).fit_transform(holed) for n in (1, 50)
    )
    assert not few.equals(many)
