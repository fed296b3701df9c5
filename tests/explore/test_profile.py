import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, table

import gapwright

PENGUINS = ROOT / "data" / "penguins.csv"


def normal(rows, columns, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 1)) + random.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x"), random


def test_littles_test_matches_the_reference(reference):
    expected = json.loads((reference / "expected" / "mcar" / "airquality.json").read_text())
    found = gapwright.profile(reference / expected["input"]).mcar
    assert found.columns == expected["columns"]
    assert (found.df, found.patterns) == (expected["df"], expected["patterns"])
    assert found.statistic == pytest.approx(expected["statistic"], abs=1e-5)
    assert found.statistic == pytest.approx(expected["naniar"]["statistic"], abs=1e-3)
    assert found.p_value == pytest.approx(expected["p_value"], rel=1e-5)


def test_with_one_gappy_column_of_two_littles_statistic_is_an_anova():
    frame, random = normal(200, 2, seed=1)
    hidden = random.random(200) < 0.3
    frame.loc[hidden, "x1"] = np.nan
    f = stats.f_oneway(frame.x0[hidden], frame.x0[~hidden]).statistic
    found = gapwright.profile(frame).mcar
    assert (found.statistic, found.df) == (pytest.approx(200 * f / (198 + f), rel=1e-4), 1)


def test_random_gaps_are_seldom_called_otherwise():
    rejections = predicted = 0
    for seed in range(60):
        frame, random = normal(150, 4, seed)
        profile = gapwright.profile(frame.mask(random.random(frame.shape) < 0.15))
        rejections += profile.mcar.rejects
        predicted += sum(bool(column.predictors) for column in profile.columns.values())
    assert rejections <= stats.binom.ppf(0.99, 60, 0.05)
    assert predicted <= stats.binom.ppf(0.99, 240, 0.01)


def test_gaps_that_follow_a_number_are_traced_to_it():
    frame, _ = normal(500, 3, seed=0)
    frame["age"] = np.arange(500) % 100
    frame.loc[frame.age < 20, "x0"] = np.nan
    profile = gapwright.profile(frame)
    (found,) = profile.columns["x0"].predictors
    assert (found.column, found.condition) == ("age", "is up to 19")
    assert (found.share_there, found.share_elsewhere) == (1, 0)
    assert profile.mcar.verdict == "The gaps are not completely random."


def test_a_category_that_predicts_gaps_overrules_littles_test():
    frame, random = normal(600, 2, seed=0)
    frame["site"] = random.choice(["north", "south", "west"], 600)
    frame.loc[(frame.site == "west") & (random.random(600) < 0.5), "x0"] = np.nan
    profile = gapwright.profile(frame)
    (found,) = profile.columns["x0"].predictors
    crossed = pd.crosstab(frame.site, frame.x0.isna())
    assert found.strength == pytest.approx(stats.contingency.association(crossed.to_numpy()))
    assert found.share_there == pytest.approx(frame.x0[frame.site == "west"].isna().mean())
    assert not profile.mcar.rejects
    assert profile.randomness[0] == "Some gaps follow other columns."


@given(st.integers(1, 40), st.sampled_from([1, 3, 70, 140]), st.integers(0, 1000))
def test_patterns_are_counted_exactly(rows, columns, seed):
    random = np.random.default_rng(seed)
    templates = random.random((5, columns)) < 0.7
    templates[1, :-1] = templates[0, :-1]
    templates[2, 1:] = templates[0, 1:]
    gaps = templates[random.integers(5, size=rows)]
    frame = pd.DataFrame(np.where(gaps, np.nan, 1.0)).add_prefix("x")
    expected = Counter(tuple(frame.columns[row]) for row in gaps)
    profile = gapwright.profile(frame)
    assert {tuple(each.missing): each.rows for each in profile.patterns} == expected
    assert (profile.pattern_count, profile.complete_rows) == (len(expected), expected[()])


@pytest.mark.parametrize(
    ("values", "sentinels"),
    [
        ([*range(20, 80), -999, -999], {"-999": 2}),
        ([*range(20, 80), 9999.9], {"9999.9": 1}),
        ([*range(0, 500, 7), -1, -1], {"-1": 2}),
        ([1, 2, 3, 4, 5] * 9 + [97, 98, 99, 99], {"97": 1, "98": 1, "99": 2}),
        ([*range(60, 110), 0, 0], {"0": 2}),
        (["a", "b", "?", "Unknown"] * 3, {"?": 3, "Unknown": 3}),
        (pd.to_datetime(["2020-01-01", "2021-05-01", "1900-01-01"]).date, {"1900-01-01": 1}),
        ([*range(100), 99], {}),
        ([*range(-9, 10)] * 2, {}),
        ([-1, 0, 1] * 9, {}),
        ([-5, -2, 0] * 9, {}),
    ],
)
def test_sentinels(values, sentinels):
    assert gapwright.profile(pd.DataFrame({"x": values})).columns["x"].sentinels == sentinels


def test_extremes_are_counted_apart_from_sentinels_and_infinity():
    frame = pd.DataFrame({"x": [*range(100), 1500, 4000, -999, np.inf]})
    column = gapwright.profile(frame).columns["x"]
    assert (column.extremes.count, column.extremes.farthest) == (2, "4000")
    assert (column.sentinels, column.infinite) == ({"-999": 1}, 1)


@pytest.mark.parametrize(
    ("cells", "kind", "others"),
    [
        ("NO, NA, SE", "category", [{"missing": ["NA"]}]),
        ("01/02/2024, 03/04/2024, _", "text", [{"format": "%m/%d/%Y"}, {"format": "%d/%m/%Y"}]),
        ("1, 2, 3, 4, 5, " * 5 + "refused", "text", [{"missing": ["refused"]}]),
        ("555 123 456, 555 987 654, _", "text", [{"type": "integer"}]),
    ],
)
def test_an_ambiguous_column_stops_a_run_but_not_a_profile(project, cells, kind, others):
    project.refusal(table(x=cells))
    column = gapwright.profile(project.source).columns["x"]
    assert (column.type, column.missing) == (kind, cells.count("_"))
    assert [doubt.others for doubt in column.ambiguities] == [others]


def test_a_config_is_profiled_as_its_runs_read_it(project):
    project.write(table(x="1, -999, 3"), extra="columns: {x: {missing: [-999]}}")
    assert gapwright.profile(project.config).columns["x"].missing == 1
    project.write(table(x="1, two, 3"), extra="columns: {x: {type: integer}}")
    with pytest.raises(gapwright.DataError, match="declared as integer"):
        gapwright.profile(project.config)


def test_a_large_table_is_counted_whole_and_related_on_a_sample():
    frame, random = normal(60_000, 3, seed=0)
    frame = frame.mask(random.random(frame.shape) < 0.1)
    profile = gapwright.profile(frame)
    assert profile.missing == frame.isna().sum().sum()
    assert profile.complete_rows == len(frame.dropna())
    assert profile.mcar.rows == profile.sampled_rows == pytest.approx(20_000, abs=10)


def test_the_command_prints_json_and_a_page_without_the_heavy_libraries(project):
    result = project.call(
        code=f"""
        import sys
        from gapwright.cli.commands import app
        app(["profile", {str(PENGUINS)!r}, "--json", "--html", "page.html"], standalone_mode=False)
        app(["init", {str(PENGUINS)!r}], standalone_mode=False)
        assert not {{"prefect", "great_expectations", "sklearn"}} & sys.modules.keys()
        """
    )
    assert result.returncode == 0, result.stderr
    columns = json.loads(result.stdout.splitlines()[0])["columns"]
    expected = pd.read_csv(PENGUINS).isna().sum().to_dict()
    assert {name: column["missing"] for name, column in columns.items()} == expected
    assert "Gaps that go together" in (project.folder / "page.html").read_text("utf-8")


def test_the_command_shows_names_as_text_and_takes_the_keys_of_source(project):
    project.write("[red]a\x1b[2J,b\n1,\n2,5\n4,6\nTotal,11\n")
    refused = project.call("profile", "in.csv")
    assert refused.returncode == 1
    assert "--set KEY=VALUE" in refused.stderr
    shown = project.call("profile", "in.csv", "--set", "footer=1").stdout
    assert "3 rows, 2 columns, 1 gap" in shown
    assert r"[red]a\x1b[2J" in shown


def test_a_page_never_replaces_a_table(project):
    project.write(table(x="1, _"))
    assert project.call("profile", "in.csv", "--html", "in.csv").returncode == 2
    assert project.source.read_text() == table(x="1, _")
