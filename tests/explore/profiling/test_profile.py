import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, table
from typer.testing import CliRunner

import gapwright
from gapwright.cli.commands import app

PENGUINS = ROOT / "data" / "penguins.csv"


def normal(rows, columns, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 1)) + random.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x"), random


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


def test_a_page_never_replaces_a_table(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(table(x="1, _"))
    assert CliRunner().invoke(app, ["profile", "in.csv", "--html", "in.csv"]).exit_code == 2
    assert project.source.read_text() == table(x="1, _")
