"""What a deployment's run decides, without a server."""

from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import table
from support.chains import HOURLY, MONDAY, Chain

from gapwright import DataError
from gapwright.runs import Job


@pytest.fixture
def chain(tmp_path):
    return Chain(tmp_path)


def flow_run(**facts):
    blank = dict.fromkeys(["idempotency_key", "expected_start_time", "auto_scheduled"])
    return SimpleNamespace(id="a-flow-run", **blank | facts)


def job_of(chain, name, when):
    return Job.load(chain.files[name], {"run_time" if "T" in when else "run_date": when})


def tick(chain, name, when):
    from gapwright.flows.downstream import early_ending

    ending = early_ending(job_of(chain, name, when), flow_run(auto_scheduled=True))
    return ending and ending.name


def starts(chain, ended, when, name="clean"):
    from gapwright.flows.downstream import runs_to_start

    defaults = {"config_file": chain.files[name], "upstream_files": chain.files.values()}
    return list(runs_to_start(job_of(chain, ended, when), defaults, flow_run()))


def test_both_upstreams_ask_for_the_same_run_and_a_rerun_for_another(chain):
    chain.add("other", "in.csv")
    chain.add("clean", "stage.csv", "after: [stage, other]")
    chain.alone("stage")
    assert starts(chain, "stage", MONDAY) == []
    chain.alone("other")
    ((parameters, cause),) = starts(chain, "stage", MONDAY)
    assert parameters == {"run_date": MONDAY}
    assert starts(chain, "other", MONDAY) == [(parameters, cause)]
    chain.alone("other")
    assert starts(chain, "other", MONDAY)[0][1] != cause


def test_a_tick_waits_runs_or_is_skipped(chain):
    chain.add("clean", "stage.csv", "after: stage\nschedule: {cron: '0 3,15 * * *'}")
    assert tick(chain, "clean", f"{MONDAY}T03:00") == "Deferred"
    chain.alone("stage")
    assert tick(chain, "clean", f"{MONDAY}T03:00") is None
    chain.alone("clean")
    assert [tick(chain, "clean", f"{MONDAY}T{at}:00") for at in ("03", "15")] == ["Skipped", None]
    chain.feed("_")
    with pytest.raises(DataError):
        chain.alone("stage")
    assert tick(chain, "clean", f"{MONDAY}T03:00") is None  # It runs, to be held back.


def test_each_hour_that_waited_for_a_late_day_is_started(chain):
    chain.add("clean", "stage.csv", f"after: stage\n{HOURLY}", output="${run_time:%H}.csv")
    chain.add("stage", "in.csv", "schedule: {cron: 0 2 * * *, timezone: Asia/Tokyo}")
    assert {tick(chain, "clean", f"{MONDAY}T0{hour}:00") for hour in "0123"} == {"Deferred"}
    chain.alone("stage")
    hours = [each["run_time"][11:13] for each, _ in starts(chain, "stage", f"{MONDAY}T02:00")]
    assert hours == ["00", "01", "02", "03"]


@pytest.mark.parametrize("own", [False, True])
def test_overwrite_is_an_option_unless_the_config_has_that_parameter(project, own):
    from gapwright.flows.deployed import _job_of

    file = project.write(table(x="1"), extra="params: {overwrite: never}" * own)
    job = _job_of(flow_run(), {"config_file": Path(file), "overwrite": "yes", "run_time": None})
    assert (job.overwrite, job.config.params.get("overwrite")) == (not own, "yes" if own else None)


@pytest.fixture
def windows(chain):
    """Two hourly datasets that read a window."""
    for name, source, after in [("stage", "in.csv", ""), ("clean", "stage.csv", "after: stage")]:
        chain.add(name, source, f"{HOURLY}\ndescription: ${{previous_time}}\n{after}")
    return chain


def test_a_window_of_many_ticks_is_passed_on(windows):
    from gapwright.flows.downstream import runs_to_start

    defaults = {"config_file": windows.files["clean"], "upstream_files": []}
    hours = {"previous_time": f"{MONDAY}T03:00:00+09:00", "run_time": f"{MONDAY}T09:00:00+09:00"}
    for params in (hours, {"run_date": MONDAY}):
        windows.config = windows.files["stage"]
        windows.rerun(params=params)
        asked = runs_to_start(Job.load(windows.config, params), defaults, flow_run())
        assert [parameters for parameters, _ in asked] == [params]


def test_a_restart_reads_all_that_was_missed_and_not_run_by_hand(windows):
    from gapwright.flows.runner import _missed_window

    job = job_of(windows, "stage", MONDAY)
    first_due, now = (datetime.fromisoformat(f"{MONDAY}T{at}+09") for at in ("05:00", "09:30"))

    def hours():
        return [time[11:16] for time in (_missed_window(job, first_due, now) or {}).values()]

    assert hours() == ["04:00", "09:00"]
    windows.alone("stage", f"{MONDAY}T03:00")
    assert hours() == ["03:00", "09:00"]
    windows.alone("stage", f"{MONDAY}T05:00")
    assert hours() == ["05:00", "09:00"]
    windows.alone("stage", f"{MONDAY}T09:00")
    assert hours() == []


def test_a_window_that_nobody_read_is_a_warning(windows):
    warnings = [windows.alone("stage", f"{MONDAY}T0{hour}:00").warnings for hour in "1256"]
    assert list(map(len, warnings)) == [0, 0, 1, 0]
    assert f"previous_time={MONDAY}T02:00:00+09:00 and run_time={MONDAY}T04:00" in warnings[2][0]


def test_a_rerun_of_yesterdays_tick_starts_the_roll_up_that_it_held_back(chain):
    chain.add("stage", "in.csv", HOURLY, output="${run_time:%dT%H}.csv")
    nightly = "after: stage\nschedule: {cron: 0 0 * * *, timezone: Asia/Tokyo}"
    chain.add("clean", "in.csv", nightly, output="clean-${previous_time:%F}.csv")
    late, midnight = f"{MONDAY}T23:00", "2026-03-03T00:00"
    chain.feed("_")
    with pytest.raises(DataError):
        chain.alone("stage", late)
    chain.feed("1")
    chain.alone("stage", midnight)
    assert "did not publish" in chain.held_back("clean", midnight)
    chain.alone("stage", late)
    assert [each["run_time"][:16] for each, _ in starts(chain, "stage", late)] == [midnight]
