import pytest
from support import table


def test_draws_come_from_observed_values(project):
    project.impute(table(x="_, _, 880"), "x: sample")
    assert project.column("x") == "880, 880, 880"


def test_draws_follow_the_observed_shares_and_the_seed(project):
    data = table(x="a, a, a, b" + ", _" * 4000)
    project.impute(data, "x: sample")
    first = project.column("x")
    assert first.count("b") == pytest.approx(1000, abs=90)
    project.impute(data, "x: sample", "seed: 1")
    assert project.column("x") != first


def test_columns_are_drawn_independently(project):
    cells = "0, 1" + ", _" * 2000
    project.impute(table(x=cells, y=cells), '"*": sample')
    pairs = zip(project.column("x").split(", "), project.column("y").split(", "), strict=True)
    assert sum(x == y for x, y in pairs) == pytest.approx(1000, abs=90)


def test_together_takes_one_donor(project):
    data = table(a="70, 20, 55" + ", _" * 40, b="30, 80, _" + ", _" * 40)
    project.impute(
        data, "shares: {method: sample, together: true, columns: [a, b]}", output="o.parquet"
    )
    assert {(row["a"], row["b"]) for row in project.arrow().to_pylist()[3:]} == {(70, 30), (20, 80)}


def test_draws_stay_in_their_group_or_are_marked_as_fallbacks(project):
    data = table(g="a, b, c" + ", a" * 20, x="1, 2, _" + ", _" * 20)
    record = project.impute(data, "x: {method: sample, by: g}")
    assert set(project.column("x").split(", ")[3:]) == {"1"}
    assert record.fallbacks == {"x": 1}


def test_values_beyond_the_bounds_are_not_drawn(project):
    project.impute(table(x="5, 500" + ", _" * 20), "x: sample", "columns: {x: {max: 100}}")
    assert set(project.column("x").split(", ")[2:]) == {"5"}


def test_with_a_key_the_order_of_rows_does_not_matter(project):
    header, *rows = table(x="1, 2, 3, 4" + ", _" * 30).splitlines(keepends=True)
    project.impute(header + "".join(rows), "x: sample", "key: id")
    forwards = project.column("x").split(", ")
    project.impute(header + "".join(reversed(rows)), "x: sample", "key: id")
    assert project.column("x").split(", ") == forwards[::-1]
