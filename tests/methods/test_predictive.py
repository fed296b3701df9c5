"""What every method that predicts from other columns must do."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import error, make_frame, table

from gapwright import ConfigError, Imputer
from gapwright._utils import parallel
from gapwright.methods import all_methods
from gapwright.methods.predictive import Predictive

pytestmark = pytest.mark.parametrize(
    "name", [name for name, method in all_methods().items() if issubclass(method, Predictive)]
)


def test_it_beats_the_plain_statistics_on_numbers_and_categories(name):
    truth, holed = make_frame()
    filled = Imputer(name).fit_transform(holed)
    assert filled.notna().all(axis=None)
    for column, limit in {"line": 0.6, "count": 0.6, "side": 0.2, "zone": 0.4}.items():
        assert error(filled, truth, holed, column) < limit, column


def test_only_the_rules_columns_are_filled(name):
    _, holed = make_frame()
    filled = Imputer({"line": name}).fit_transform(holed)
    assert filled.line.notna().all()
    pd.testing.assert_frame_equal(filled.drop(columns="line"), holed.drop(columns="line"))


@pytest.mark.parametrize("how", ["declared", "listed"])
def test_a_column_that_may_not_predict_has_no_influence(name, how):
    _, holed = make_frame()
    rule, columns = {"method": name}, {"twin": {"predictor": False}}
    if how == "listed":
        rule, columns = rule | {"predictors": ["line", "c*", "<categorical>"]}, None
    shuffled = holed.copy()
    observed = holed.twin.notna()
    shuffled.loc[observed, "twin"] = holed.twin[observed].to_numpy()[::-1]
    one, other = (
        Imputer({"*": rule}, columns, key="row").fit_transform(each.assign(row=range(300)))
        for each in (holed, shuffled)
    )
    assert one.twin.notna().all()
    pd.testing.assert_frame_equal(one.drop(columns="twin"), other.drop(columns="twin"))


def test_an_id_is_refused_as_a_predictor(name):
    frame = pd.DataFrame({"user_id": [1, 2, 3], "y": [1.0, 2, None]})
    with pytest.raises(ConfigError, match="cannot be a predictor"):
        Imputer({"y": {"method": name, "predictors": "user_id"}}).fit(frame)


def test_numbers_too_large_to_square_are_refused(name, project):
    data = table(x="1.7e308, 1, _", y="1, 2, 3")
    assert "too large" in project.refusal(data, f"[impute: {{x: {name}}}]")


def test_a_lone_or_constant_column(name):
    frame = pd.DataFrame({"x": [0.1, 0.1, 0.1, None], "c": ["a", None, "a", "a"]})
    for part in (frame[["x"]], frame[["c"]], frame):
        pd.testing.assert_frame_equal(
            Imputer(name).fit_transform(part), part.fillna({"x": 0.1, "c": "a"})
        )


def test_a_sample_is_recorded_and_still_holds_a_sparse_columns_cells(name, project):
    truth, _ = make_frame(rows=2000)
    sparse = truth.assign(line=truth.line.where(truth.index < 3))
    record = project.impute(pa.table(sparse), f"line: {{method: {name}, max_fit_rows: 50}}")
    assert record.filled == {"line": 1997}
    assert 50 <= record.learned["line"][name]["fit_rows"] <= 53
    assert any("seeded sample" in note for note in record.notes)


def test_a_category_with_many_levels(name):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"city": random.integers(150, size=400).astype(str), "x": random.normal(size=400)}
    )
    filled = Imputer(name).fit_transform(frame.mask(random.random(frame.shape) < 0.1))
    assert filled.notna().all(axis=None)
    assert set(filled.city) <= set(frame.city)


def test_fills_respect_min_and_max(name, project):
    data = table(x="1, 2, 3, 4, 5, 6, 7", y="10, 20, 30, 40, 50, 60, _")
    project.impute(data, f"y: {name}", "columns: {y: {max: 5}}")
    assert project.column("y") == "10, 20, 30, 40, 50, 60, 5"


def test_the_number_of_threads_makes_no_difference(name, monkeypatch):
    _, holed = make_frame(rows=1500)
    monkeypatch.setattr(parallel, "_MIN_ROWS_FOR_THREADS", 0)
    results = []
    for count in (1, 5):
        monkeypatch.setattr(pa, "cpu_count", lambda count=count: count)
        parallel._pool.cache_clear()
        results.append(Imputer(name).fit_transform(holed))
    parallel._pool.cache_clear()
    pd.testing.assert_frame_equal(*results, rtol=1e-9, atol=0)
