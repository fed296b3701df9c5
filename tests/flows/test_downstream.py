"""`after` among the deployments of `gapwright serve`, whose runner has two slots."""

import os
import signal

import pytest
from support import Project, table
from support.prefect_servers import everything_in, mark_as_tick, wait_for, webhook
from support.serving import Service

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals"),
]

BASE = """
steps: [check: {columns: {word: {in: [a]}}, severity: warn}]
notify: {webhook: "${env:HOOK}", when: [failure, warning]}
"""
CONFIGS = {
    "north": "source: ../in/${run_date}.csv\noutput: ../out/${run_date}/north.csv",
    "south": "source: ../in/good.csv\noutput: ../out/${run_date}/south.csv",
    "both": "source: ../out/${run_date}/*.csv\noutput: ../both.csv\nafter: [north, south]\n"
    "schedule: {cron: 0 2 29 2 *, timezone: UTC}",
    "stuck": "source: {path: ../in/pipe, format: csv}\noutput: ../stuck.csv",
    "behind": "source: ../stuck.csv\noutput: ../behind.csv\nafter: stuck",
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("downstream"))
    project.put({"good.csv": table(word="a"), "2026-03-02.csv": table(word="MARKEDCELL")})
    os.mkfifo(project.folder / "in" / "pipe")
    (configs := project.folder / "configs").mkdir()
    (configs / "base.yaml").write_text(BASE)
    for name, text in CONFIGS.items():
        (configs / f"{name}.yaml").write_text(f"extends: base.yaml\nruns: ../runs\n{text}")
    with webhook() as (hook, received):
        env = {"PREFECT_HOME": str(project.folder / "home"), "PREFECT_RUNNER_PROCESS_LIMIT": "2"}
        service = Service(project, env | {"HOOK": hook}, received)
        service.start()
        try:
            yield service
        finally:
            service.stop(signal.SIGTERM)


def started(service, name, day):
    return [run["id"] for run in service.api.runs(name) if run["parameters"].get("run_date") == day]


def test_it_starts_once_when_all_have_published(service):
    api, day = service.api, "2026-03-02"
    upstream = [api.start(name, run_date=day) for name in ("north", "south")]
    assert [api.ending(each)["type"] for each in upstream] == ["COMPLETED"] * 2
    (downstream,) = started(service, "both", day)
    assert api.ending(downstream)["type"] == "COMPLETED"
    assert (service.project.folder / "both.csv").read_text() == "id,word\n0,MARKEDCELL\n0,a\n"
    (notice,) = service.notices("north")
    assert (notice["state"], notice["message"][:28]) == ("Warned", "'word' has 1 value not in [a")
    assert "MARKED" not in f"{notice} {everything_in(service.home)}"
    assert service.notices("south") == []


def test_a_tick_that_is_too_early_ends_quietly_and_frees_its_slot(service):
    api = service.api
    tick = api.start("both", {"state": {"type": "PAUSED"}}, run_date="2026-03-09")
    mark_as_tick(service.home, tick)
    due = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2026-03-09T02:00:00Z"}}
    api.post(f"/flow_runs/{tick}/set_state", {"state": due, "force": True})
    state = api.ending(tick)
    assert (state["name"], "'south' has not published" in state["message"]) == ("Deferred", True)
    wait_for(lambda: not api.deployment("both")["global_concurrency_limit"]["active_slots"])
    assert "Failed" not in [each["state"] for each in service.notices("both")]


def test_a_killed_run_holds_back_those_after_it(service):
    with service.stuck_run("stuck") as (_, process):
        process.kill()
    (held_back,) = wait_for(lambda: service.api.runs("behind"))
    state = service.api.ending(held_back["id"])
    assert (state["type"], "Held back: 'stuck' for" in state["message"]) == ("FAILED", True)
    assert [each["state"] for each in wait_for(lambda: service.notices("behind"))] == ["Failed"]
