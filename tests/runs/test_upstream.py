import os
import signal
from pathlib import Path

import pytest
from support import table
from support.chains import HOURLY, MONDAY, TUESDAY, Chain
from typer.testing import CliRunner

from gapwright import DataError
from gapwright.cli.commands import app
from gapwright.runs import Job, Run, execute
from gapwright.runs.replay import replay


@pytest.fixture
def chain(tmp_path):
    return Chain(tmp_path)


def test_a_call_runs_them_in_order(chain):
    result, stages = chain.together()
    assert (result.exit_code, list(stages)) == (0, ["stage", "clean", "report"])
    assert (chain.folder / "report.csv").read_text() == table(x="1, 2")


def test_a_failure_holds_back_all_that_follow_and_no_other(chain):
    chain.add("other", "stage.csv")
    chain.together()
    chain.feed("3, _")
    result, stages = chain.together()
    assert stages == {"other": None, "stage": "final gate", "clean": "after", "report": "after"}
    assert (result.exit_code, "Held back: 'clean' did not succeed" in result.stderr) == (1, True)


@pytest.mark.parametrize("fault", ["sourse: a", "steps: [", "after: nobody"])
def test_so_does_a_config_that_does_not_load(chain, fault):
    chain.together()
    chain.add("stage", "in.csv", fault)
    result, stages = chain.together()
    assert (result.exit_code, stages) == (2, {"clean": "after", "report": "after"})
    assert "'stage' cannot run for" in chain.held_back("clean")


@pytest.mark.parametrize("command", ["lint", "run"])
@pytest.mark.parametrize(
    ("after", "complaint"),
    [
        ("report", "9.yaml:5: after: These wait for each other, so none can start: 'stage' after "
         "'report' after 'clean' after 'stage'. Remove one"),
        ("stage", "'stage' after 'stage'"),
        ("claen", "No dataset is named 'claen'. Its config must be in this one's folder, or be "
         "named in the same command. Did you mean 'clean'?"),
    ],
)  # fmt: skip
def test_a_cycle_or_an_unknown_name(chain, command, after, complaint):
    chain.add("stage", "in.csv", f"after: {after}")
    options = ["--no-prefect"] * (command == "run")
    result = CliRunner().invoke(app, [command, str(chain.folder), *options])
    assert (result.exit_code, complaint in result.stderr) == (2, True), result.stderr
    assert list(chain.folder.glob("*.csv")) == [chain.folder / "in.csv"]


def test_an_upstream_may_be_in_another_folder_of_the_call(chain):
    (elsewhere := chain.folder / "elsewhere").mkdir()
    chain.files["stage"].unlink()
    (elsewhere / "stage.yaml").write_text("source: ../in.csv\noutput: ../stage.csv\nsteps: []")
    assert chain.together(str(elsewhere))[0].exit_code == 0


def test_alone_it_needs_a_real_publication_for_its_date(chain):
    chain.alone("stage", MONDAY)
    chain.alone("stage", TUESDAY, dry_run=True)
    chain.alone("stage", TUESDAY, output=chain.folder / "aside.csv")
    assert f"'stage' has not published for {TUESDAY}" in chain.held_back("clean", TUESDAY)
    assert "would be held back" in chain.alone("clean", TUESDAY, dry_run=True).warnings[0]
    record = chain.alone("clean", MONDAY)
    chain.alone("stage", TUESDAY)
    assert f"has been replaced by that for {TUESDAY}" in chain.held_back("clean", MONDAY)
    assert replay(Path(record.run_dir), print).is_identical


def test_a_rerun_outdates_what_was_built_on_the_first_run(chain):
    for name in ("stage", "clean", "stage"):
        chain.alone(name)
    assert f"'clean' for {MONDAY} is older than" in chain.held_back("report")
    chain.feed("_")
    with pytest.raises(DataError):
        chain.alone("stage")
    assert f"'stage' for {MONDAY} failed" in chain.held_back("clean")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_an_upstream_that_is_running_or_was_killed(chain):
    chain.alone("stage")
    script = f"""
        import time
        from gapwright.runs import Job, Run, execute
        job = Job.load("9.yaml", {{"run_date": "{MONDAY}"}})
        execute(Run(job, lambda _: (print(flush=True), time.sleep(200))))
    """
    with chain.start(code=script) as process:
        try:
            assert process.stdout.readline() == "\n"
            assert "is still running" in chain.held_back("clean")
        finally:
            process.send_signal(signal.SIGKILL)
    assert "was killed" in chain.held_back("clean")


def test_an_upstream_that_is_replaced_as_it_is_read(chain):
    chain.alone("stage", MONDAY)
    job = Job.load(chain.files["clean"], {"run_date": MONDAY})
    with pytest.raises(DataError, match="has been replaced"):
        execute(Run(job, lambda doing: doing == "load" and chain.alone("stage", TUESDAY)))


def test_a_shared_parameter_selects_the_publication(chain):
    chain.add("stage", "in.csv", "params: {shop: oslo}", output="${shop}.csv")
    chain.add("clean", "${shop}.csv", "params: {shop: oslo}\nafter: stage")
    chain.alone("stage", params={"shop": "rome"})
    assert "has not published" in chain.held_back("clean")
    assert chain.alone("clean", params={"shop": "rome"}).published


def test_hours_follow_hours_and_a_day_needs_every_hour_that_ran(chain):
    chain.add("stage", "in.csv", HOURLY, output="hours/${run_time:%H}.csv")
    chain.add("clean", "hours/${run_time:%H}.csv", "after: stage")
    chain.add("report", "hours/*.csv", "after: stage")
    chain.feed("_")
    with pytest.raises(DataError):
        chain.alone("stage", f"{MONDAY}T22:00")
    chain.feed("1")
    chain.alone("stage", f"{MONDAY}T23:00")
    assert chain.alone("clean", f"{MONDAY}T14:30Z").params["run_time"].endswith("T23:00:00+09:00")
    assert "T22:00:00+09:00 failed" in chain.held_back("clean", f"{MONDAY}T22:00")
    assert "T22:00:00+09:00 did not publish" in chain.held_back("report")
    chain.alone("stage", f"{MONDAY}T22:00")
    assert chain.alone("report").rows_out == 2


def test_a_damaged_record_is_no_publication(chain):
    chain.alone("stage")
    (chain.folder / "runs" / ".state" / "stage.attempts" / f"{MONDAY}.json").write_text("{")
    result, stages = chain.together()
    assert (result.exit_code, "is damaged" in result.stderr, stages["clean"]) == (3, True, "after")
