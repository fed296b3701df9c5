import pytest
from support import table
from typer.testing import CliRunner

from gapwright import ConfigError
from gapwright.cli.commands import app
from gapwright.config import load_config

HOURLY = "schedule: {interval: 1h, timezone: Europe/Oslo}\ndescription: ${run_time}"


def test_an_earlier_hour_replaces_a_later_one_only_if_told_to(project):
    project.write(table(x="1"), extra=HOURLY)
    for time in ("02:00+02:00", "02:00+01:00", "02:30+01:00"):
        project.rerun(params={"run_time": f"2026-10-25T{time}"})
    project.write(table(x="2"), extra=HOURLY)
    command = ["run", str(project.config), "--no-prefect", "--param=run_time=2026-10-25T02:00"]
    refused = CliRunner().invoke(app, command)
    assert (refused.exit_code, project.column("x")) == (2, "1")
    assert "was written for 2026-10-25T02:00:00+01:00, so a run for 2026" in refused.stderr
    assert CliRunner().invoke(app, [*command, "--overwrite"]).exit_code == 0
    assert project.column("x") == "2"


def test_a_repeated_hour_does_not_take_the_first_ones_file(project):
    project.write(table(x="1"), extra=HOURLY, output="${run_time:%H}.csv")
    project.rerun(params={"run_time": "2026-10-25T00:00Z"})
    with pytest.raises(ConfigError, match="Add %z"):
        project.rerun(params={"run_time": "2026-10-25T01:00Z"})


@pytest.mark.parametrize(
    "output",
    [
        "{url: 'sqlite:///out.db', table: t, replace: key, order_by: x}",
        "{path: lake, format: delta, replace: key, order_by: x}",
        "{path: lake/, format: delta, replace: all, partition_by: x}",
    ],
)
def test_another_output_takes_no_table_options_and_leaves_the_rejects(project, output):
    steps = "[check: {columns: {x: {between: [0, 5]}}, on_fail: reject, at_most: 50%}]"
    project.write(
        table(x="1, 9"),
        steps,
        "key: id\nrejects: ${run_date:%F}.csv\nparams: {run_date: 2026-03-02}",
        output=output,
    )
    rejects = project.folder / "2026-03-02.csv"
    rejects.write_text("kept")
    assert project.rerun(output=project.folder / "aside.parquet").published
    assert ((project.folder / "aside.parquet").is_file(), rejects.read_text()) == (True, "kept")
    with pytest.raises(ConfigError, match="names the config's rejects"):
        load_config(project.config, output=rejects)


def test_a_rerun_does_not_shorten_the_window_of_its_file(project):
    project.write(table(x="1"), extra=HOURLY + " ${previous_time}", output="${run_time:%H}.csv")
    params = {"run_time": "2026-03-02T09:00"}
    project.rerun(params=params | {"previous_time": "2026-03-02T03:00"})
    with pytest.raises(ConfigError, match="Run with previous_time=2026-03-02T03:00:00"):
        project.rerun(params=params)


def test_keep_runs_prunes_outputs_with_any_format_of_date(project):
    project.write(table(x="1"), extra="keep_runs: 1", output="${run_date:%d-%b-%Y}.csv")
    for day in ("2026-03-31", "2026-04-01", "2026-03-30"):
        project.rerun(params={"run_date": day})
    assert [each["params"]["run_date"] for each in project.records()] == [
        "2026-04-01",
        "2026-03-30",
    ]


@pytest.mark.parametrize(
    ("replace", "cause"), [("key", "drop_duplicates"), ("{u: 1}", "partition")]
)
def test_a_dropped_column_that_the_output_needs(project, replace, cause):
    steps = "[drop_duplicates: {keep: last, order_by: u}, drop_columns: {names: u}]"
    output = f"{{url: 'sqlite:///out.db', table: t, replace: {replace}}}"
    message = project.refusal("id,u,v\n1,1,1\n", steps, "key: id", output=output)
    assert cause in message and "take it out of drop_columns" in message
