import json
import os
import subprocess
import sys

import pytest
from support import ROOT, table
from typer.testing import CliRunner

from gapwright.cli.commands import app

LOADED = """
    import atexit, sys
    from gapwright.cli import main
    heavy = {"prefect", "great_expectations", "sklearn", "numba"}
    atexit.register(lambda: print(sorted(heavy & sys.modules.keys())))
    main()
"""


@pytest.fixture
def cli(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("gapwright.cli.batch.prepare_process", lambda verbose: None)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    "arguments", [["--help"], ["lint", ROOT / "configs/titanic.yaml"], ["schema"]]
)
def test_quick_commands_load_no_heavy_library(project, arguments):
    result = project.call(*arguments, code=LOADED)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "[]")


def test_a_run_shows_before_and_after_and_where_the_files_went(project, cli):
    project.write(
        table(x="1, _", y="_, _"), "[drop_columns: {missing_above: 50%}, impute: {x: mean}]"
    )
    result = cli("run", "job.yaml", "--no-prefect")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines() if line.strip(" ─")]
    assert lines[:-2] == [
        "job: Filled 1 cell, dropped 1 column, and published 2 rows.",
        "Column Missing before Missing after What was done",
        "x 1 (50%) 0 mean",
        "y 2 (100%) dropped: 100% missing, above 50%",
        "Output out.csv",
    ]
    assert (project.folder / lines[-2].removeprefix("Report ")).is_file()
    assert (project.folder / lines[-1].removeprefix("Record ") / "run.json").exists()
    assert (result.exit_code, result.stderr) == (0, "")


def test_json_is_the_runs_record(project, cli):
    project.write(table(x="1, _"))
    result = cli("run", "job.yaml", "--no-prefect", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, project.records()[0])


@pytest.mark.parametrize(
    ("arguments", "status", "clue"),
    [
        (["job.yaml", "--param", "x"], 2, "NAME=VALUE"),
        (["absent.yaml"], 2, "Cannot read the config"),
        (["job.yaml", "--source", "absent.csv", "--dry-run"], 2, "There is no file"),
        (["job.yaml", "--output", "in.csv/out.csv"], 3, "Could not write"),
        (["job.yaml", "--output", "out.xyz"], 2, "Cannot tell the format"),
        (["job.yaml", "job.yaml"], 2, "Two configs are named"),
    ],
)
def test_exit_statuses(project, cli, arguments, status, clue):
    project.write(table(x="1"))
    result = cli("run", *arguments, "--no-prefect")
    assert result.exit_code == status
    assert clue in result.stderr
    assert "Traceback" not in result.stderr


def test_verbose_shows_the_traceback(project, cli):
    project.write(table(x="1, _"))
    assert "Traceback" in cli("run", "job.yaml", "--no-prefect", "--verbose").stderr


def test_two_configs_may_not_share_an_output(project, cli):
    (project.folder / "twin.yaml").write_text(project.write(table(x="1")).read_text())
    for command in (["lint"], ["run", "--no-prefect"]):
        result = cli(*command, "job.yaml", "twin.yaml")
        assert (result.exit_code, "its own output" in result.stderr) == (2, True)
    assert not project.output.exists()


def test_one_failure_does_not_stop_the_rest(project, cli):
    project.write(table(x="1"))
    (project.folder / "broken.yaml").write_text("steps: 3")
    (project.folder / "strict.yaml").write_text(
        "source: in.csv\noutput: b.csv\nsteps: [check: {rows: {min: 9}}]"
    )
    assert cli("run", "broken.yaml", "strict.yaml", "job.yaml", "--no-prefect").exit_code == 2
    assert project.output.exists()


def test_column_names_are_not_markup_or_control_codes(project, cli):
    project.write("[bold]a[/x],\x1b[2J:smile:\n1,1\n,\n2,\n,2\n", '[impute: {"*": mean}]')
    shown = cli("run", "job.yaml", "--no-prefect").stdout
    assert "[bold]a[/x]" in shown
    assert r"\x1b[2J:smile:" in shown


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress(project):
    import pty

    project.write(table(x="1"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gapwright", "run", project.config, "--no-prefect"]
    subprocess.run(
        command,
        stderr=theirs,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    os.close(theirs)
    assert b"job: " in os.read(ours, 1 << 16)
    os.close(ours)
