import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import make_frame

from gapwright import ConfigError, DataError, Imputer


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([3, None], "Int8"),
        pd.array([2**64 - 1, None], "UInt64"),
        pd.array([0.1, None], "float32"),
        pd.array([0.1, None], "Float64"),
        pd.array([True, None], "boolean"),
        pd.array(["a", None], "str"),
        pd.array(["a", None], "string[python]"),
        pd.array([7, None], "int64[pyarrow]"),
        pd.Categorical(["b", None], ["b", "a"], ordered=True),
        pd.Categorical([5, None]),
        pd.to_datetime(["2026-01-01 00:00:00.000000001", None]).tz_localize("Europe/Oslo"),
        pd.to_timedelta(["1h", None]),
        *(
            np.array([value, None], object)
            for value in ("a", True, 3, date(2026, 1, 1), Decimal("1.10"))
        ),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_dtypes_the_index_and_the_input_are_kept(cells):
    index = pd.Index(["same", "same"], name="who")
    frame = pd.DataFrame(
        {0: pd.Series(cells, index, cells.dtype), "nested": [[1], []]}, index=index
    )
    before = frame.copy(deep=True)
    imputer = Imputer({0: "mode"})
    for filled in (imputer.fit_transform(frame), imputer.transform(frame)):
        pd.testing.assert_series_equal(filled[0], frame[0].iloc[[0, 0]])
        filled.iloc[0, 1] = None
    pd.testing.assert_frame_equal(frame, before)


def test_what_is_learned_at_fit_is_what_is_applied():
    imputer = Imputer("median").fit(pd.DataFrame({"x": [1, 2, 3]}))
    assert imputer.transform(pd.DataFrame({"x": [100, None]})).x.tolist() == [100, 2]


def test_a_single_row_with_an_unseen_level_or_nothing_at_all():
    imputer = Imputer("knn").fit(pd.DataFrame({"c": ["u", "v", "v"], "x": [1.0, 2, 3]}))
    assert imputer.transform(pd.DataFrame({"x": [None], "c": ["w"]})).to_dict("records") == [
        {"x": 2, "c": "w"}
    ]
    assert imputer.transform(pd.DataFrame({"c": [np.nan], "x": [np.nan]})).to_dict("records") == [
        {"c": "v", "x": 2}
    ]


def test_declared_types_and_sentinels():
    frame = pd.DataFrame(
        {"whole": [1, 2, -999], "wide": [1, 2, -999], "c": pd.Categorical(["a", "a", None])}
    )
    columns = {"whole": {"missing": -999}, "wide": {"missing": -999, "type": "float"}}
    filled = Imputer(
        {"c": {"method": "constant", "value": "new"}, "*": "mean"}, columns
    ).fit_transform(frame)
    assert (filled.iloc[2].tolist(), filled.whole.dtype) == ([2, 1.5, "new"], np.int64)


def test_in_a_pipeline_under_cross_validation():
    truth, holed = make_frame()
    inputs = holed[["twin", "curve", "count"]].astype(float)
    pipeline = make_pipeline(Imputer("mean"), LinearRegression())
    grid = {"imputer__rules": ["mean", {"*": {"method": "knn", "k": 3}}, "em"]}
    for data in (inputs, inputs.to_numpy()):
        search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(data, truth.line)
        assert search.best_params_["imputer__rules"] != "mean"
        assert search.best_score_ > 0.9


def test_scikit_learns_conventions():
    _, holed = make_frame()
    imputer = Imputer({"*": ["forest", "mode"]}, seed=3)
    with pytest.raises(NotFittedError):
        imputer.transform(holed)
    filled = imputer.fit_transform(holed)
    for twin in (clone(imputer).fit(holed), pickle.loads(pickle.dumps(imputer))):
        pd.testing.assert_frame_equal(twin.transform(holed), filled)
    assert list(imputer.get_feature_names_out()) == list(holed)
    as_frame = (
        Imputer("mean").set_output(transform="pandas").fit_transform(np.array([[1.0], [np.nan]]))
    )
    assert as_frame.to_dict("list") == {"x0": [1, 1]}


@pytest.mark.parametrize(
    ("imputer", "frame", "kind", "clue"),
    [
        (Imputer("knnn"), {"x": [1]}, ConfigError, "Did you mean 'knn'"),
        (Imputer({"y": "mean"}), {"x": [1]}, ConfigError, "no column 'y'"),
        (Imputer("mode"), {"x": [1, "a"]}, DataError, "mixes kinds"),
        (Imputer("mean"), {"x": []}, DataError, "no rows"),
    ],
)
def test_mistakes(imputer, frame, kind, clue):
    with pytest.raises(kind, match=clue):
        imputer.fit(pd.DataFrame(frame))


def test_it_loads_neither_prefect_nor_gx(project):
    script = """
        import sys, gapwright
        gapwright.Imputer("em").fit([[1.0, 2], [2, 4], [3, float("nan")]])
        print({"prefect", "great_expectations"} & sys.modules.keys())
    """
    assert project.call(code=script).stdout == "set()\n"
