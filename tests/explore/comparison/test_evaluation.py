import json

import numpy as np
import pandas as pd
import pytest
from support import make_frame, table
from typer.testing import CliRunner

from gapwright.cli.commands import app
from gapwright.explore.comparison import evaluation, load_table


def compare(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)])


def test_it_ranks_on_a_sample_and_its_step_runs(project):
    _, holed = make_frame(rows=5000)
    notes = [None, *(f"note {i}" for i in range(4999))]
    project.write(holed.assign(**{"a: b": notes}).to_csv(index=False))
    found = json.loads(compare(project.source, "--json", "--rows", 1200).stdout)
    assert (found["rows"], found["sampled_rows"], list(found["scores"])) == (
        5000,
        1200,
        list(holed),
    )

    scores = {score["method"]: score for score in found["scores"]["curve"]}
    errors = [score["error"] for score in scores.values()]
    assert errors == sorted(errors)
    assert scores["forest"]["error"] < 0.5 * scores["mean"]["error"]
    assert scores["mean"]["error"] == pytest.approx(1, abs=0.2)
    assert scores["sample"]["error"] == pytest.approx(2**0.5, abs=0.3)
    assert scores["sample"]["distortion"] < 0.25 and scores["mean"]["distortion"] >= 0.5
    assert "mean" not in {score["method"] for score in found["scores"]["side"]}

    project.config.write_text(f"source: in.csv\noutput: out.csv\nsteps:\n{found['impute']}")
    assert project.rerun().methods["curve"] == [next(iter(scores))]


def test_a_table_with_too_little_to_test_on(project):
    project.write(table(x="1, _"))
    result = compare(project.source)
    assert (result.exit_code, "larger table" in result.stderr) == (1, True)


def test_a_wide_table_keeps_the_predictor_that_matters(project):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 300))).add_prefix("x")
    frame["y"] = (2 * frame["x217"]).mask(frame.index % 5 == 0)
    project.write(frame.to_csv(index=False))
    table, random_stream = load_table(project.source, {})
    (scores,) = evaluation.compare(table, random_stream, 2000, lambda _: None).scores.values()
    assert scores[0].error < 0.3  # Without x217 it would be about 1.
