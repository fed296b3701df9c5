import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import make_frame

from gapwright import ConfigError, DataError, Imputer
from gapwright.io.frames import with_fills
from gapwright.table import CellState, Column, Kind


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
        pd.arrays.SparseArray([0.5, np.nan]),
        pd.arrays.SparseArray([0, np.nan], fill_value=0),
        pd.arrays.SparseArray([3, np.nan], dtype=pd.SparseDtype(int, np.nan)),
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
        (Imputer("mode"), {"x": [1j]}, DataError, "dtype complex128"),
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


PEOPLE = {"age": [20.0, 30.0, 40.0], "income": [1000.0, 2000.0, 3000.0]}
REORDERED = {"income": [None, 5.0], "age": [7.0, None]}
FILLED = {"age": [7, 30], "income": [2000, 5]}
ODD = 2**53 + 1
"""The first whole number that a float cannot hold."""


def test_columns_in_another_order_are_matched_by_name():
    imputer, rows = Imputer("median").fit(pd.DataFrame(PEOPLE)), pd.DataFrame(REORDERED)
    assert list(imputer.transform(rows).to_dict("list").items()) == list(FILLED.items())[::-1]
    with config_context(transform_output="pandas"):
        assert imputer.transform(rows).to_dict("list") == FILLED
    assert imputer.set_output(transform="pandas").transform(rows).to_dict("list") == FILLED
    as_polars = imputer.set_output(transform="polars").transform(rows)
    assert as_polars.to_dict(as_series=False) == FILLED


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_result_labelled_by_position_needs_the_fitted_columns(make):
    imputer = Imputer("median").set_output(transform="pandas").fit(make(PEOPLE))
    assert imputer.transform(make(REORDERED)).to_dict("list") == FILLED
    with pytest.raises(DataError, match="differ in height, income"):
        imputer.transform(make({"age": [1.0], "height": [2.0]}))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_polars_and_arrow_come_back_as_arrays_in_the_fitted_order(make):
    imputer = Imputer({"age": "median", "income": "median"}).fit(make(PEOPLE))
    filled = imputer.transform(make(REORDERED))
    assert (filled.tolist(), filled.dtype) == ([[7, 2000], [30, 5]], float)
    row = {"n": ODD, "x": 0.5, "c": "a", "day": date(2027, 1, 31)}
    mixed = make({name: [cell, None] for name, cell in row.items()} | {"list": [[ODD, None]] * 2})
    filled = Imputer(dict.fromkeys(row, "mode")).fit_transform(mixed)
    assert filled.tolist() == [[*row.values(), [ODD, None]]] * 2


def test_fitted_on_an_array_and_given_a_frame(tmp_path):
    imputer = Imputer("median").fit(pd.DataFrame(PEOPLE).to_numpy())
    imputer.save(tmp_path / "model.gw")
    for each in (imputer, Imputer.load(tmp_path / "model.gw")):
        for names in (["age", "income"], ["x1", "x2"]):
            with pytest.raises(DataError, match="fitted on an array"):
                each.transform(pd.DataFrame([[np.nan, 1]], columns=names))
        numbered = each.transform(pd.DataFrame([[np.nan, 1]]))
        assert numbered.to_dict("list") == {0: [30], 1: [1]}
        named = each.transform(pd.DataFrame({"x1": [np.nan], "x0": [1]}))
        assert named.to_dict("list") == {"x1": [2000], "x0": [1]}


def test_fitted_on_a_frame_and_given_no_names_or_others():
    imputer = Imputer("median").fit(pd.DataFrame(PEOPLE))
    assert imputer.transform([[np.nan, 1], [2, None]]).tolist() == [[30, 1], [2, 2000]]
    with pytest.raises(ValueError, match="X has 1 features"):
        imputer.transform([[np.nan]])
    for names in ([0, 1], ["Age", "Income"]):
        with pytest.raises(DataError, match="none of the columns"):
            imputer.transform(pd.DataFrame([[np.nan, 1]], columns=names))


@pytest.mark.parametrize("dtype", [np.float32, np.int64, object])
def test_a_masked_cell_is_a_gap(dtype):
    rows = np.ma.masked_equal(np.array([[1, 99], [99, 4], [3, 4]], dtype), 99)
    filled = Imputer("median").fit_transform(rows)
    assert filled.tolist() == [[1, 4], [2, 4], [3, 4]]
    assert dtype is object or filled.dtype == dtype
    kept = Imputer({"x0": "median"}).fit_transform(rows)
    np.testing.assert_array_equal(kept, [[1, np.nan], [2, 4], [3, 4]])
    assert rows.data[0, 1] == 99


@pytest.mark.parametrize(
    ("rows", "filled"),
    [
        ([[ODD, np.nan], [np.nan, 0.5]], [[ODD, 0.5]] * 2),
        (np.array([[ODD, None], [ODD, 0.5]], object), [[ODD, 0.5]] * 2),
        (np.ma.masked_equal([[ODD], [0]], 0), [[ODD]] * 2),
        ([["a", 1.5], [np.nan, np.nan]], [["a", 1.5]] * 2),
    ],
)
def test_an_arrays_values_are_not_forced_into_one_dtype(rows, filled):
    assert Imputer("mode").fit_transform(rows).tolist() == filled


@pytest.mark.parametrize("dtype", ["float64", "Float64", "double[pyarrow]", "object", "category"])
def test_a_float32_model_takes_float64_rows(dtype):
    fitted_on = pd.DataFrame({"x": [1, 2, 3]}, dtype="float32")
    imputer = Imputer("median", {"x": {"missing": [0, -9.9]}}).fit(fitted_on)
    rows = pd.DataFrame({"x": [0.1, 1e-60, 1e300, -9.90000001, -9.9, 0, None]}).astype(dtype)
    assert imputer.transform(rows).x.tolist() == [0.1, 1e-60, 1e300, -9.90000001, 2, 2, 2]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "int64[pyarrow]", "category", "Sparse[int]"])
def test_a_column_turns_float_only_if_no_observed_value_changes(dtype):
    imputer = Imputer("median", {"x": {"missing": -1}}).fit(pd.DataFrame({"x": [0.5]}))
    assert imputer.transform(pd.DataFrame({"x": [7, -1]}).astype(dtype)).x.tolist() == [7, 0.5]
    with pytest.raises(DataError, match="'x'"):
        imputer.transform(pd.DataFrame({"x": [ODD, -1]}).astype(dtype))
    assert second_filled([2**60, -1], dtype, 0.5) == [2**60, 0.5]
    assert second_filled([ODD, -1], dtype, 2) == [ODD, 2]
    with pytest.raises(DataError, match="would change an observed value"):
        second_filled([ODD, -1], dtype, 0.5)


def second_filled(cells, dtype, fill):
    column = Column(
        "x",
        Kind.FLOAT,
        pa.array([None, fill]),
    ).with_state([1], CellState.IMPUTED)
    return with_fills(pd.Series(cells).astype(dtype), column).tolist()


def test_a_fill_beyond_a_narrow_dtype_is_not_wrapped_around():
    imputer = Imputer("median").fit(pd.DataFrame({"x": [300, 300, 1]}))
    assert imputer.transform(pd.DataFrame({"x": [1, None]}, dtype="Int8")).x.tolist() == [1, 300]


def test_a_date_is_not_stored_as_a_number():
    with pytest.raises(DataError, match="do not fit its dtype"):
        second_filled([20270131, 0], "int64", date(2027, 1, 31))


def test_sparse_indicators_predict_and_stay_sparse():
    frame = pd.get_dummies(pd.Series(list("aabb")), sparse=True).assign(x=[1, None, 9, None])
    filled = Imputer({"x": {"method": "knn", "k": 1}}).fit_transform(frame)
    pd.testing.assert_frame_equal(filled, frame.assign(x=[1.0, 1, 9, 9]))
