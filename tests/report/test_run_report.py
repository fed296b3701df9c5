import html
import json
import pickle
import re
import shlex
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import ENGINES, ROOT, make_frame, table

from gapwright._utils.examples import copy_examples
from gapwright.report import run_report
from gapwright.runs import Run

PENGUINS = ROOT / "data" / "penguins.csv"


def page(project):
    return Path(project.record.run_dir, "report.html").read_text("utf-8")


def words(project):
    body = page(project).partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_the_verdict_comes_first_and_every_part_follows(project):
    steps = """
        - drop_columns: {missing_above: 50%}
        - drop_rows: {missing_in: [g]}
        - impute: {x: {method: mean, by: g}}
        - check: {columns: {x: {between: [0, 9], filled_at_most: 50%}}}
    """
    data = table(g="a, a, a, b, c, _", x="1, 3, _, 8, _, 2", empty="_, _, _, _, 1, 2")
    project.run(data, steps)
    parts = [
        "Published Filled 2 cells, dropped 1 column and 1 row, and published 5 rows.",
        "dropped above 50%",
        "x 2 (33.3%) 0 mean by g (1 by fallback)",
        "Where the gaps are",
        "dropped 1 row: with a gap in g line",
        "Dropped columns empty 66.7% missing, above 50%",
        "Filled with 2, 4 Fallbacks 1 cell",
        "Mean 4 observed, 3 filled",
        f"Variance {1 - np.var([1, 3, 2, 8, 4]) / np.var([1, 3, 8]):.1%} lower",
        "x at most 2 of 5 rows filled x values at least 0 and at most 9",
        "Recent runs",
        f"gapwright replay {project.record.run_dir}",
    ]
    assert re.search(".*".join(map(re.escape, parts)), words(project)), words(project)


def test_the_map_marks_each_gap_in_its_row(project):
    project.impute(table(x="_, 1, 1, _, _, 1", y="1, 1, _, 1, 1, 1"), "x: mean, y: keep")
    strokes = re.findall(r'<path class="(\w+)" opacity="1.0" d="([^"]*)"', page(project))
    assert strokes == [("filled", "M0 0h1M3 0h2"), ("missing", "M2 0h1")]


def test_a_failed_check_is_the_verdict(project):
    project.refusal(table(x="1, _, 30"), "[check: {columns: {x: {between: [0, 9]}}}]")
    assert "Failed Stopped at “check: x”. Nothing was published. 'x' has 1 value" in words(project)
    assert "Expectations met 0 of 1" in words(project)


def test_a_run_that_read_nothing_has_a_report(project):
    project.refusal("", source="absent.csv", status=2)
    assert "Stopped at “load”" in words(project)
    assert "There is no file at" in words(project)


def test_drift_is_worded(project):
    project.run(table(x="1, 2"), "[check: {missing_drift: {above: 10%}, same_columns: true}]")
    project.rerun()
    assert "no missing share has risen Against earlier runs no column has changed" in words(project)


def test_the_trend_shows_the_last_fourteen_runs(project):
    for day in range(1, 17):
        project.write(table(x=", ".join(["_"] * day + ["1"] * (20 - day))), "[impute: {x: mean}]")
        project.rerun(params={"run_date": f"2030-01-{day:02}"})
    tips = re.findall(r'title="2030-01-(\d\d): (\d+)%"', page(project))
    assert tips == [(f"{day:02}", str(5 * day)) for day in range(3, 17)]
    assert "x 80% Earlier: 15% to 75%" in words(project)


def test_what_a_model_learned_is_shown(project):
    record = project.impute(make_frame(80)[1].to_csv(index=False), 'line: auto, "*": knn')
    error = record.learned["line"]["auto"]["estimated_error"]
    assert f"Learned from 80 rows Error {error:.2f}, against" in words(project)
    assert f"Neighbours 5 Donors {80 - record.missing_before['twin']}" in words(project)


def test_several_imputations_show_the_first(project):
    project.impute(PENGUINS, '"*": mice', "imputations: 3")
    assert "This is the first imputation" in words(project)
    assert "sex 11 filled" in words(project)


def test_every_kind_of_column_can_be_drawn(project):
    source = pa.table(
        {
            "money": [Decimal("1.10"), None, Decimal("2.30")],
            "day": pa.array([0, None, 2], pa.date32()),
            "when": pa.array([0, None, 4000], pa.timestamp("ms", "UTC")),
            "size": pa.array(pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True)),
            "vast": [-1e308, None, 1e308],
            "endless": [np.inf, None, 1.0],
            "long": [2**63 - 1, None, 2**63 - 3],
            "flag": [True, None, True],
            "empty": pa.nulls(3),
        }
    )
    rules = 'flag: mode, vast: sample, empty: {method: constant, value: 7}, "*": median'
    assert project.impute(source, rules, output="out.parquet").notes == [
        "'endless' has 1 infinite value, as read; infinity is no gap."
    ]
    assert "1.1 2.3 Filled with 1.70" in words(project)
    assert "1970-01-01 1970-01-03 Filled with 1970-01-02" in words(project)


@pytest.fixture
def large():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.gamma(4, size=90_000), "c": random.choice(["a", "b"], 90_000)}
    )
    return frame.mask(random.random(frame.shape) < 0.3)


def test_a_large_table_is_sampled_and_says_so(project, large):
    project.impute(pa.Table.from_pandas(large), "x: mean, c: mode", output="out.parquet")
    change = float(re.search(r"Variance about ([\d.]+)% lower", words(project))[1])
    assert change == pytest.approx(100 * large.x.isna().mean(), abs=0.5)
    assert "samples of about 10,000 cells" in words(project)
    assert len(page(project)) < 50_000


def test_batches_give_the_same_pictures(project, large, monkeypatch):
    def pictures():
        steps = "[drop_rows: {missing_above: 50%}, impute: {'*': sample}]"
        project.run(pa.Table.from_pandas(large), steps, output="out.parquet")
        return re.search("Where the gaps are.*What was filled in.*<h2>Checks", page(project), re.S)[
            0
        ]

    def in_batches(run, work):
        for start, end in [(0, 1), (1, 1), (1, 33_333), (33_333, 90_000)]:
            batches = [
                each.take(np.flatnonzero((each.row_ids >= start) & (each.row_ids < end)))
                for each in (run.pipeline.source.collect(), run.pipeline.tables[0].collect())
            ]
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(*batches)))

    whole = pictures()
    monkeypatch.setattr(Run, "map_with_source", lambda run, work: list(in_batches(run, work)))
    assert pictures() == whole


@pytest.mark.parametrize(("broken", "has_page"), [("_sample_table", True), ("render", False)])
def test_a_broken_report_is_only_a_note(project, monkeypatch, broken, has_page):
    def fail(*args, **kwargs):
        raise ValueError("a private cell")

    monkeypatch.setattr(run_report, broken, fail)
    folder = Path(project.impute(table(x="1, _"), "x: mean").run_dir)
    record = json.loads((folder / "run.json").read_text())
    assert (record["status"], project.column("x")) == ("succeeded", "1, 1")
    assert "(ValueError). The data is not affected." in record["notes"][0]
    assert "private" not in str(record)
    assert (folder / "report.html").exists() == has_page


def test_the_command_to_reproduce_is_quoted(project):
    project.impute(table(x="1, _"), "x: mean", "runs: it's $(here)")
    command = html.unescape(re.search("<pre>(gapwright replay .*?)</pre>", page(project))[1])
    assert shlex.split(command) == ["gapwright", "replay", project.record.run_dir]


def test_a_webhook_is_left_out(project):
    project.impute(table(x="1, _"), "x: mean", "notify: {webhook: 'http://127.0.0.1/hook'}")
    assert "method: mean" in words(project)
    assert "/hook" not in page(project)


def test_the_readme_shows_a_real_before_and_after(project):
    readme = (ROOT / "README.md").read_text("utf-8")
    copy_examples(project.folder)
    project.config = project.folder / "configs" / "readme.yaml"
    project.config.write_text(re.search("```yaml\n(.*?)```", readme, re.S)[1])
    project.rerun()
    for word, folder in (("before", "data"), ("after", "out")):
        row = (project.folder / folder / "penguins.csv").read_text().splitlines()[4]
        assert f"{word:8}{row}\n" in readme


@ENGINES
def test_changes_and_warnings_show_their_first_rows_as_text(project, engine):
    steps = """
        - check: {columns: {word: {in: [a]}}, on_fail: blank, at_most: 1}
        - check: {columns: {x: {between: [0, 3]}}, on_fail: reject, at_most: 1}
        - check: {columns: {x: {between: [0, 1]}}, severity: warn}
        - impute: {word: mode}
    """
    project.run(table(word="a, <b>b, a, a", x="1, 1, 2, 9"), steps, f"key: id\n{engine}")
    text = words(project)
    assert "blanked 1 cell: 'word' not in [a] id=1 (line 3) <b>b" in text
    assert "rejected 1 row: 'x' outside [0, 3] id=3 (line 5) 9" in text
    assert "'x' outside [0, 1]: id=2 (line 4)" in text
