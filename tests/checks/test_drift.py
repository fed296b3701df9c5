"""`missing_drift`, `same_columns`, and the history that they compare with."""

import json
import statistics
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import sales, table

from gapwright import DataError
from gapwright.checks.drift import Baseline, MissingDrift, Snapshot

FILL = "impute: {<numeric>: median}"
DRIFT = f"[check: {{missing_drift: {{above: 10%}}}}, {FILL}]"
SAME = '[drop_columns: {missing_above: 70%}, check: {same_columns: true}, impute: {"*": keep}]'


def test_a_first_run_passes_and_says_that_nothing_was_compared(project):
    assert "no baseline" in project.run(sales(90), DRIFT).notes[0]


def test_drift_under_the_drop_threshold_fails_before_anything_is_filled(project):
    steps = (
        f"[check: {{missing_drift: {{above: 10%}}}}, drop_columns: {{missing_above: 40%}}, {FILL}]"
    )
    for _ in range(7):
        project.run(sales(2), steps)
    good = project.output.read_bytes()
    assert project.refusal(sales(35), steps).splitlines() == [
        "'discount' is 35% missing, against a median of 2% in 7 recent runs: up 33 points, and "
        "the limit is 10.",
        "Correct the source; or, if this is the new normal, run once with --accept-drift.",
    ]
    assert (project.output.read_bytes(), project.fills()) == (good, [])
    (suite,) = json.loads(Path(project.record.run_dir, "validation.json").read_text())["suites"]
    assert suite["results"][0]["result"]["unexpected_count"] == 1


@pytest.mark.parametrize("before", [FILL, "drop_columns: {missing_above: 20%}"])
def test_no_earlier_step_hides_a_drift(project, before):
    steps = f"[{before}, check: {{missing_drift: {{above: 10%}}}}, {FILL}]"
    project.run(sales(3), steps)
    assert "up 35 points" in project.refusal(sales(38), steps)


def test_a_column_that_is_dropped_by_name_may_drift(project):
    steps = f"[drop_columns: {{names: discount}}, check: {{missing_drift: {{above: 1%}}}}, {FILL}]"
    project.run(sales(3), steps)
    assert project.run(sales(38), steps).published


def test_the_limit_itself_passes(project):
    project.run(sales(3), DRIFT)
    project.write(sales(13), DRIFT)
    assert project.rerun(dry_run=True).status == "succeeded"
    assert "up 11 points" in project.refusal(sales(14), DRIFT)


def test_a_fall_is_a_warning(project):
    project.run(sales(38), DRIFT)
    (warning,) = project.run(sales(0), DRIFT).warnings
    assert "down 38 points" in warning


def test_failed_dry_and_foreign_runs_never_enter_the_baseline(project):
    project.run(sales(3), DRIFT)
    other = project.folder / "other.csv"
    other.write_text(sales(12))
    for _ in range(3):
        project.refusal(sales(38), DRIFT)
        project.write(sales(12), DRIFT)
        project.rerun(dry_run=True)
        project.rerun(source=other, output=project.folder / "elsewhere.csv")
    assert "median of 3% in 1 recent run" in project.refusal(sales(20), DRIFT)


def test_nor_do_empty_ones(project):
    steps = (
        f"[check: {{rows: {{min: 0}}, missing_drift: {{above: 10%}}, same_columns: true}}, {FILL}]"
    )
    project.run(sales(3), steps)
    assert project.run(sales(0, rows=0), steps).published
    assert "in 1 recent run" in project.refusal(sales(38), steps)


def test_accepting_drift_starts_a_new_baseline(project):
    for _ in range(3):
        project.run(sales(3), DRIFT)
    project.write(sales(38), DRIFT)
    assert project.call("run", project.config, "--no-prefect", "--accept-drift").returncode == 0
    assert project.run(sales(40), DRIFT).warnings == []
    assert "median of 39% in 2 recent runs" in project.refusal(sales(60), DRIFT)


def test_each_set_of_params_has_its_own_baseline_whatever_the_day(project):
    project.write("", DRIFT, "params: {shop: a}", "${shop}.csv", source="${shop}-${run_date}.csv")

    def run(shop, day, share):
        (project.folder / f"{shop}-{day}.csv").write_text(sales(share))
        return project.rerun(params={"shop": shop, "run_date": day})

    run("a", "2027-01-01", 3)
    run("b", "2027-01-01", 38)
    assert run("b", "2027-01-02", 38).published
    with pytest.raises(DataError, match="median of 3%"):
        run("a", "2027-01-02", 38)


def test_pruning_the_folders_keeps_the_baseline(project):
    project.run(sales(3), DRIFT, "keep_runs: 1")
    for _ in range(16):
        assert "up 35 points" in project.refusal(sales(38), DRIFT, "keep_runs: 1")


def test_a_damaged_history_stops_the_run(project):
    project.run(sales(3), DRIFT)
    (history,) = project.folder.glob("runs/.state/job-*.json")
    history.write_text("{")
    assert "is damaged" in project.refusal(sales(38), DRIFT, status=3)
    assert history.read_text() == "{"


@pytest.mark.parametrize(
    ("today", "complaint"),
    [
        (table(a="1, 2", b="x, y", c="1, 2"), "'c' is new since"),
        (table(a="1, 2"), "'b' was in the last successful run's source, but is absent now"),
        (table(a="p, q", b="x, y"), "'a' was integer in the last successful run, but is category"),
        (table(a="_, _", b="x, y"), "'a' was dropped, but the last successful run kept it"),
    ],
)
def test_same_columns(project, today, complaint):
    project.run(table(a="1, _", b="x, y"), SAME)
    assert project.run(table(b="z, _", a="5, 6"), SAME).published
    assert complaint in project.refusal(today, SAME)


def test_a_column_without_values_has_not_changed_type(project):
    steps = '[check: {same_columns: true}, impute: {"*": keep}]'
    for cells in ("1.5, 2", "_, _", "2.5, _"):
        assert project.run(table(a=cells), steps).published


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(50, 99)), min_size=2, max_size=12),
    st.integers(0, 60),
    st.integers(1, 9),
)
def test_drift_is_the_rise_over_the_median(days, limit, runs):
    *earlier, today = [Snapshot(rows, {"x": gaps}, {}, []) for gaps, rows in days]
    *shares, share = [Fraction(100 * gaps, rows) for gaps, rows in days]
    rises, _ = MissingDrift.parse({"above": f"{limit}%", "runs": runs}).moves(
        Baseline(today, earlier), []
    )
    assert ("x" in rises) == (share > statistics.median(shares[-runs:]) + limit)
