import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import table


@pytest.mark.parametrize(
    ("cells", "rule", "declared", "fill"),
    [
        ("1, 2, 2", "mean", "", "2"),
        ("1, 2", "mean", "type: float", "1.5"),
        ("10, 14, -999.0", "mean", "missing: [-999]", "12"),
        ("1.0, inf, 3.0", "mean", "", "2.0"),
        ("inf, inf, 3.5", "mode", "", "3.5"),
        ("9007199254740993", "mean", "", "9007199254740993"),
        ("9007199254740993, 9007199254740997", "median", "", "9007199254740995"),
        ("0.100000000000000000001, 0.100000000000000000003", "mean", "", "0.100000000000000000002"),
        ("2026-01-01, 2026-01-05", "median", "", "2026-01-03"),
        ("low, high, high, low, mid", "median", "levels: [low, mid, high]", "mid"),
        ("red, blue", "mode", "", "blue"),
        ("blue, red", "mode", "", "blue"),
        ("10, 9", "mode", "", "9"),
        ("high, low", "mode", "levels: [low, high]", "low"),
        ("110, 130", "mean", "max: 100.5", "100"),
    ],
)
def test_fill(project, cells, rule, declared, fill):
    project.impute(table(x=f"{cells}, _"), f"x: {rule}", f"columns: {{x: {{{declared}}}}}")
    assert project.column("x").split(", ")[-1] == fill


def test_a_clip_is_counted_and_leaves_observed_cells_alone(project):
    record = project.impute(table(x="110, 130, _"), "x: mean", "columns: {x: {max: 100}}")
    assert (project.column("x"), record.clipped) == ("110, 130, 100", {"x": 1})


def test_an_empty_group_falls_back_to_the_whole_column(project):
    data = table(g="a, a, b, _", x="4.5, _, _, 7.5")
    record = project.impute(data, "x: {method: median, by: g}, g: keep")
    assert project.column("x") == "4.5, 4.5, 6.0, 7.5"
    assert record.fallbacks == {"x": 1}


def test_by_columns_are_dropped_from_the_right(project):
    data = table(g="a, a, b, a, a", h="u, v, u, w, _", x="1, 3, 100, _, _")
    project.impute(data, "x: {method: mean, by: [g, h]}, h: keep")
    assert project.column("x") == "1, 3, 100, 2, 2"


def test_exact_integers_by_group(project):
    big = 2**60
    project.impute(
        table(g="a, a, b, c", x=f"{big + 1}, _, {big + 5}, _"), "x: {method: mean, by: g}"
    )
    assert project.column("x") == f"{big + 1}, {big + 1}, {big + 5}, {big + 3}"


@pytest.mark.parametrize("method", ["mean", "median", "mode"])
def test_groups_agree_with_plain_python(project, method):
    import statistics

    random = np.random.default_rng(1)
    frame = pd.DataFrame({"g": random.integers(9, size=600), "x": random.integers(9, size=600) / 4})
    frame.loc[random.random(600) < 0.3, "x"] = None
    project.impute(pa.table(frame), f"x: {{method: {method}, by: g}}", output="o.parquet")
    summary = {"mean": statistics.mean, "median": statistics.median}.get(
        method, lambda v: min(statistics.multimode(v))
    )
    by_group = {g: summary(list(rows.x.dropna())) for g, rows in frame.groupby("g")}
    assert project.arrow()["x"].to_pylist() == pytest.approx(
        list(frame.x.fillna(frame.g.map(by_group)))
    )


@pytest.mark.parametrize("rows", [5000, 5001])
def test_the_median_of_large_groups_in_order(project, rows):
    frame = pd.DataFrame({"x": np.random.default_rng(rows).normal(size=rows)})
    frame = frame.assign(g=np.arange(rows) // 2001)
    frame.loc[[7, 2500, 4500], "x"] = None
    project.impute(pa.Table.from_pandas(frame), "x: {method: median, by: g}", output="o.parquet")
    expected = frame["x"].fillna(frame.groupby("g")["x"].transform("median"))
    assert project.arrow()["x"].to_pylist() == expected.tolist()
