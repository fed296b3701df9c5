"""`gapwright runs`, `gapwright replay` and `keep_runs`."""

import json
from pathlib import Path

import pytest
from support import sales, table
from typer.testing import CliRunner

from gapwright.cli.commands import app
from gapwright.runs.replay import replay

DRAW = '[check: {missing_drift: {above: 10%}}, impute: {"<numeric>": sample}]'


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_runs_lists_the_newest_first_with_the_reasons(project):
    project.write(sales(3), DRAW)
    assert "has not run yet" in call("runs", project.config).stdout
    first = project.rerun()
    project.refusal(sales(38), DRAW)
    lines = call("runs", project.config).stdout.splitlines()
    rows = [line.split() for line in lines if line.startswith(" 20")]
    assert [(row[0], *row[2:6]) for row in rows] == [
        (project.record.run_id, "failed", "200", "80", "0"),
        (first.run_id, "succeeded", "200", "10", "10"),
    ]
    assert "'discount' is 38% missing" in lines[-1]
    printed = call("runs", project.config, "--json", "--last", 1).stdout
    assert json.loads(printed)["run_id"] == project.record.run_id


def test_a_replay_uses_that_days_parameters_and_leaves_no_trace(project):
    project.write("", DRAW, source="${run_date}.csv")
    for day, share in (("2026-01-01", 38), ("2026-01-02", 3)):
        (project.folder / f"{day}.csv").write_text(sales(share))
        project.rerun(params={"run_date": day}, accept_drift=True)
    files = {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}
    result = call("replay", project.records()[0]["run_dir"])
    assert (result.exit_code, result.stdout.split(":")[0]) == (0, "The output is identical")
    assert files == {
        path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()
    }


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("../../../in.csv", "199,north", "199,south", "The input has changed."),
        ("../../../in.csv", "199,north,11,15\n", "", "from 200 rows to 199"),
        ("config.yaml", "seed: 0", "seed: 1", "The config has changed."),
    ],
)
def test_a_replay_says_what_changed(project, file, old, new, cause):
    folder = Path(project.run(sales(30), DRAW).run_dir)
    edit(folder / file, old, new)
    result = replay(folder, lambda _: None)
    assert not result.is_identical
    assert [cause in change for change in result.changes] == [True]


def test_a_replay_names_a_library_that_changed(project):
    folder = Path(project.run(sales(30), DRAW).run_dir)
    edit(folder / "run.json", project.record.versions["numpy"], "1.0")
    edit(folder / "run.json", project.record.hashes["output"], "0")
    result = call("replay", folder)
    assert result.exit_code == 1
    assert result.stdout.startswith("The output differs.\n  numpy has changed, from 1.0 to ")


def test_an_edited_config_file_is_noted_but_the_recorded_one_is_replayed(project):
    folder = Path(project.run(sales(30), DRAW, "columns: {units: {min: 0}}").run_dir)
    assert replay(folder, lambda _: None).notes == []
    edit(project.config, "sample", "mean")
    result = replay(folder, lambda _: None)
    assert result.is_identical and "has changed since" in result.notes[0]


def test_replaying_a_failed_run_or_no_run(project):
    project.refusal(table(x="1, _"))
    result = call("replay", project.record.run_dir)
    assert (result.exit_code, "fails too" in result.stdout) == (1, True)
    result = call("replay", project.folder)
    assert (result.exit_code, "no whole run.json" in result.stderr) == (2, True)


def test_folders_are_kept_unless_keep_runs_says_otherwise(project):
    ids = [project.run(sales(3), DRAW).run_id for _ in range(4)]
    assert [record["run_id"] for record in project.records()] == ids
    mine = project.folder / "runs" / "job" / ids[0] / "notes.txt"
    mine.write_text("mine")
    ids.append(project.run(sales(3), DRAW, "keep_runs: 2").run_id)
    assert [record["run_id"] for record in project.records()] == ids[-2:]
    assert sorted(path.name for path in mine.parents[1].iterdir()) == [ids[0], *ids[-2:]]
    assert list(mine.parent.iterdir()) == [mine]


def test_the_record_of_the_current_output_outlasts_failures_and_dry_runs(project):
    project.run(sales(3), DRAW, "keep_runs: 1")
    for _ in range(2):
        project.rerun(dry_run=True)
    for _ in range(2):
        project.refusal(sales(38), DRAW, "keep_runs: 1")
    left = [(record["status"], record["dry_run"]) for record in project.records()]
    assert left == [("succeeded", False), ("succeeded", True), ("failed", False)]


def kept(project):
    return [record["run_id"] for record in project.records()]


@pytest.mark.parametrize("output", ["out.csv", "out-${run_date}.csv"])
def test_the_live_outputs_record_outlasts_runs_that_publish_elsewhere(project, output):
    live = project.run(sales(3), DRAW, "keep_runs: 1", output=output).run_id
    other = project.folder / "out2.csv"
    project.rerun(output=other)
    last = project.rerun(source=project.source, output=other).run_id
    assert kept(project) == [live, last]
    other.unlink()
    live = project.rerun().run_id
    assert kept(project) == [live]


def test_dated_outputs_are_pruned_but_a_backfill_spares_the_latest_day(project):
    project.write(sales(3), DRAW, "keep_runs: 1", output="${run_date}/out.csv")
    ids = [project.rerun(params={"run_date": f"2026-03-0{day}"}).run_id for day in (4, 5, 5, 1, 2)]
    assert kept(project) == [ids[2], ids[4]]


def test_each_parameters_output_keeps_its_record(project):
    project.write(sales(3), DRAW, "keep_runs: 1\nparams: {shop: 1}", output="${shop}.csv")
    ids = [project.rerun(params={"shop": shop}).run_id for shop in (1, 2, 2)]
    assert kept(project) == [ids[0], ids[2]]


def test_a_name_that_looks_like_a_parameter_is_replayed(project):
    record = project.impute(table(**{"${x}": "1, _"}), '"$${x}": mean')
    assert record.filled == {"${x}": 1}
    assert replay(Path(record.run_dir), lambda _: None).is_identical
