import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import table


@pytest.mark.parametrize(
    ("cells", "method", "expected"),
    [
        ("_, 5, _", "forward", "_, 5, 5"),
        ("_, 5, _", "backward", "5, 5, _"),
        ("_, 0, _, _, 9, _", "interpolate", "_, 0, 3, 6, 9, _"),
        ("0, _, _, _, _, 10", "interpolate, max_gap: 2", "0, _, _, _, _, 10"),
        ("1, _, 2, _, _", "forward, max_gap: 1", "1, 1, 2, _, _"),
        ("1.5, inf, _, 2.5", "forward", "1.5, inf, _, 2.5"),
        ("1.5, inf, _, 2.5", "interpolate", "1.5, inf, _, 2.5"),
        (
            "9007199254740993, _, 9007199254740997",
            "interpolate",
            "9007199254740993, 9007199254740995, 9007199254740997",
        ),
    ],
)
def test_in_file_order(project, cells, method, expected):
    project.impute(table(x=cells), f"x: [{{method: {method}}}, keep]")
    assert project.column("x") == expected


def test_a_leading_gap_is_never_filled_from_the_future(project):
    assert "forward could not fill" in project.refusal(table(x="_, 5, _"), "[impute: {x: forward}]")


def test_a_long_gap_goes_whole_to_the_fallback_which_ignores_fills(project):
    data = table(x="0, _, 2, _, _, _, 10")
    record = project.impute(data, "x: [{method: interpolate, max_gap: 2}, mean]")
    assert project.column("x") == "0, 1, 2, 4, 4, 4, 10"
    assert record.fallbacks == {"x": 3}


def test_interpolation_is_linear_in_time(project):
    data = table(t="2026-01-11T00:00Z, 2026-01-01T00:00Z, 2026-01-02T00:00Z, _", x="100, 0, _, _")
    project.impute(data, "x: [{method: interpolate, order_by: t}, keep], t: keep")
    assert project.column("x") == "100, 0, 10, _"


def test_a_repeated_time_stops_the_run_and_suggests_by(project):
    data = table(t="1, 1, 2", x="1, 2, _")
    message = project.refusal(data, "[impute: {x: {method: forward, order_by: t}}]")
    assert all(part in message for part in ("line 2 and line 3", "`by`"))


def test_words_have_no_order(project):
    steps = "[impute: {x: {method: forward, order_by: month}}]"
    assert "ordinal" in project.refusal(table(month="Jan, Feb", x="1, _"), steps, status=2)


@pytest.mark.parametrize(
    ("method", "in_pandas"),
    [
        ("forward", pd.Series.ffill),
        ("backward", pd.Series.bfill),
        ("interpolate", lambda series: series.interpolate("index", limit_area="inside")),
    ],
)
def test_shuffled_series_agree_with_pandas(project, method, in_pandas):
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"g": random.integers(20, size=400), "t": random.permutation(400)})
    frame["x"] = np.where(random.random(400) < 0.5, np.nan, random.normal(size=400))
    rule = f"x: [{{method: {method}, order_by: t, by: g}}, keep]"
    project.impute(pa.table(frame), rule, output="o.parquet")
    expected = frame.set_index("t").sort_index().groupby("g").x.transform(in_pandas)
    np.testing.assert_allclose(project.arrow()["x"].to_numpy(), expected[frame.t])
