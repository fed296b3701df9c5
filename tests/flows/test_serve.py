"""`gapwright serve` with its own server. The tests share it, and run in order."""

import json
import os
import re
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from support import Project, finished, sales
from support.browser import chromium
from support.prefect_servers import Api, everything_in, wait_for, webhook
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

BASE = """
steps:
  - check: {missing_drift: {above: 10%}, same_columns: true}
  - impute: {<numeric>: median}
notify: {webhook: "${env:HOOK}/${env:TOKEN}"}
runs: ../runs
"""
CONFIGS = {
    "base": BASE,
    "sales": """
extends: base.yaml
description: Orders of the day.
tags: [nightly]
params: {shop: oslo, file: "day-${run_date}"}
source: ../in/${shop}-${run_date}.csv
output: ../out/${shop}.csv
schedule: {cron: "0 2 29 2 *", timezone: Pacific/Auckland}
""",
    "ticking": "{extends: base.yaml, source: ../in/any.csv, output: ../out/ticking.csv,"
    " schedule: {interval: 5s}}",
    # Reading a pipe blocks until the test writes to it.
    "stuck": "{extends: base.yaml, source: {path: ../in/pipe, format: csv},"
    " output: ../out/stuck.csv}",
    "broken": "{extends: base.yaml, source: ../in/any.csv, outptu: x.csv}",
}


class Service:
    def __init__(self, project, env):
        self.project, self.env = project, env

    def start(self):
        self.process = self.project.start("serve", "configs", "--port", 0, env=self.env)
        self.greeting = ""
        while "Ctrl-C" not in self.greeting:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            self.greeting += line
        self.password = self.env.get("PREFECT_SERVER_API_AUTH_STRING") or (
            Path(re.search(r"log in, .* is in (.*)", self.greeting)[1]).read_text().strip()
        )
        self.api = Api(re.search(r"http://\S+", self.greeting)[0], self.password)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def facts(self, what):
        """About each of its processes, some of which may end meanwhile."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                yield process, getattr(process, what)()

    def notices(self, name):
        return [notice for _, notice in self.received if notice["dataset"] == name]

    def stop(self, how):
        family = self.family()
        self.process.send_signal(how)
        result = finished(self.process)
        assert self.password.partition(":")[2] not in self.greeting + result.stdout + result.stderr
        assert [each for each in family if is_alive(each)] == []
        return result

    def stuck_run(self):
        """A run that has reached its source, and the process that it is in."""
        known = len(self.records("stuck"))
        flow_run = self.api.start("stuck")
        wait_for(lambda: len(self.records("stuck")) > known)
        environments = self.facts("environ")
        return flow_run, next(each for each, env in environments if flow_run in env.values())

    def records(self, name):
        return [record for record in self.project.records() if record["name"] == name]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("serve"))
    for folder in ("configs", "in"):
        (project.folder / folder).mkdir()
    for name, text in CONFIGS.items():
        (project.folder / "configs" / f"{name}.yaml").write_text(text)
    for name, share in {"any": 3, "oslo-2027-03-01": 3, "oslo-2027-03-02": 38}.items():
        (project.folder / "in" / f"{name}.csv").write_text(sales(share))
    os.mkfifo(project.folder / "in" / "pipe")
    with ExitStack() as stack:
        hook, received = stack.enter_context(webhook())
        (home := project.folder / "home").mkdir()
        home.chmod(0o755)
        (temporary := project.folder / "tmp").mkdir()
        (temporary / "runner_storage").touch()  # As unusable as another account's folder.
        service = Service(
            project,
            {
                "PREFECT_HOME": str(home),
                "TMPDIR": str(temporary),
                "HOOK": hook,
                "TOKEN": "MARKEDSECRET",
            },
        )
        service.home, service.received = home, received
        service.start()
        yield service
        if service.process.poll() is None:
            service.stop(signal.SIGTERM)


def test_a_scheduled_tick_publishes(service):
    output = service.project.folder / "out" / "ticking.csv"
    wait_for(output.exists)
    service.api.post(f"/deployments/{service.api.deployment('ticking')['id']}/pause_deployment")
    assert ",\n" not in output.read_text()
    assert service.api.runs("ticking")[0]["auto_scheduled"]


def test_each_sound_config_is_a_deployment(service):
    names = {each["name"] for each in service.api.post("/deployments/filter")}
    assert names == {"sales", "stuck", "ticking"}
    assert "Serving sales: 0 2 29 2 * (Pacific/Auckland)" in service.greeting
    deployment = service.api.deployment("sales")
    assert (deployment["description"], deployment["tags"]) == ("Orders of the day.", ["nightly"])
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Pacific/Auckland"
    assert deployment["parameters"]["shop"] == "oslo"
    assert {"shop", "run_date", "accept_drift"} < set(
        deployment["parameter_openapi_schema"]["properties"]
    )


def test_the_server_is_for_this_machine_and_its_own_pages(service):
    sockets = [each for _, own in service.facts("net_connections") for each in own]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

    def status(**headers):
        return service.api.client.post("/flows/filter", json={}, headers=headers).status_code

    assert status(Origin=service.api.address) == 200
    assert status(Origin="http://elsewhere.example") == 403
    assert status(Origin="http://127.0.0.1:1") == 403
    assert status(Host="elsewhere.example") == 403


def test_the_api_refuses_a_client_without_the_password(service):
    for password in (None, "gapwright:", "gapwright:guess"):
        client = Api(service.api.address, password).client
        assert client.post("/deployments/filter", json={}).status_code == 401
        assert client.get("/admin/settings").status_code == 401


@pytest.mark.parametrize(
    "path", ["events/in", "events/out", "logs/out", "task_runs/subscriptions/scheduled"]
)
def test_so_do_its_websockets(service, path):
    def greeting(token, subprotocols=("prefect",)):
        url = f"{service.api.address.replace('http', 'ws')}/api/{path}"
        with (
            suppress(WebSocketException),
            connect(url, subprotocols=subprotocols, proxy=None) as ws,
        ):
            ws.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(ws.recv(timeout=30))["type"]
        return "refused"

    assert greeting(service.password) == "auth_success"
    assert {greeting(None), greeting("gapwright:guess"), greeting(None, None)} == {"refused"}


def open_to_others(home):
    """Prefect's own client keeps failures' messages in `storage`."""
    files = {path.name: path.stat().st_mode & 0o077 for path in home.iterdir()}
    assert {"prefect.db", "gapwright-server.password", "gapwright-server.url"} < files.keys()
    return {name for name, mode in files.items() if mode} - {"storage"}


def test_the_password_and_the_database_are_for_their_owner_alone(service):
    assert open_to_others(service.home) == set()
    secret = service.password.partition(":")[2]
    assert len(secret) >= 32
    assert not [line for _, line in service.facts("cmdline") if secret in " ".join(line)]
    assert secret not in service.api.client.get("/admin/settings").text


def test_a_drifted_tuesday_keeps_mondays_output(service):
    api, output = service.api, service.project.folder / "out" / "oslo.csv"
    assert api.ending(api.start("sales", run_date="2027-03-01"))["type"] == "COMPLETED"
    monday = output.read_bytes()
    service.tuesday = api.start("sales", run_date="2027-03-02")
    state = api.ending(service.tuesday)

    reason = "'discount' is 38% missing, against a median of 3% in 1 recent run: up 35 points"
    assert (state["type"], reason in state["message"]) == ("FAILED", True)
    assert output.read_bytes() == monday
    record = service.records("sales")[-1]
    assert (record["filled"], record["params"]["file"]) == ({}, "day-2027-03-02")
    ((path, notice),) = wait_for(lambda: service.received)
    assert (path, notice["dataset"], notice["state"]) == ("/MARKEDSECRET", "sales", "Failed")
    assert notice["message"].startswith(reason) and notice["url"].endswith(service.tuesday)


def test_the_ui_says_why(service):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.goto(service.received[0][1]["url"])
        page.get_by_placeholder("admin:pass").fill(service.password)
        page.get_by_role("button", name="Login").click()
        page.get_by_role("tab", name="Artifacts").click()
        verdict = page.get_by_text("Failed at 'check: missing_drift, same_columns'.").first
        expect(verdict).to_contain_text("'discount' is 38% missing", timeout=30_000)
        verdict.click()
        row = page.get_by_role("row").filter(has_text="76 (38%)")
        expect(row).to_contain_text("discount", timeout=30_000)
        expect(page.get_by_role("row").filter(has_text="2027-03-01")).to_contain_text("3%")
        for title in ("Missing shares before and after", "Missing shares over recent runs"):
            assert page.get_by_alt_text(title).evaluate("image => image.naturalWidth") == 600


def test_the_day_is_the_scheduled_one_in_the_schedules_zone(service):
    # Noon in UTC is the small hours of the next day in Auckland.
    due = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2026-05-16T12:30:00Z"}}
    (service.project.folder / "in" / "oslo-2026-05-17.csv").write_text(sales(3))
    state = service.api.ending(service.api.start("sales", {"state": due}))
    assert "was written for 2027-03-01, so a run for 2026-05-17 may not" in state["message"]


def test_run_uses_the_server_while_it_is_up(service):
    result = service.project.call(
        "run",
        "configs/sales.yaml",
        "--accept-drift",
        "--param",
        "run_date=2027-03-02",
        env=service.env,
    )
    assert result.returncode == 0, result.stderr
    link = re.search(r"Prefect (\S+)", result.stdout)[1]
    assert link.startswith(service.api.address)
    assert service.api.ending(link.rpartition("/")[2])["type"] == "COMPLETED"


def test_so_does_python_and_a_command_that_is_pointed_at_it(service):
    script = """
        import gapwright
        print(gapwright.run("configs/sales.yaml", {"run_date": "2027-03-02"}).flow_run_url)
    """
    other = {"PREFECT_API_AUTH_STRING": "for:another-server"}
    result = service.project.call(code=script, env=service.env | other)
    assert service.api.ending(result.stdout.strip().rpartition("/")[2])["type"] == "COMPLETED"
    pointed = {"PREFECT_API_URL": service.api.address.replace("127.0.0.1", "localhost") + "/api"}
    for env in (service.env, service.env | pointed):
        result = service.project.call("deploy", "configs/sales.yaml", "--pool=x", env=env)
        assert "Prefect has no work pool 'x'" in result.stderr


def test_a_password_in_the_servers_url_is_used_and_never_shown(service):
    def run(password):
        url = service.api.address.replace("//", f"//{password}@") + "/api"
        env = service.env | {"PREFECT_API_URL": url, "PREFECT_HOME": str(service.home) + "2"}
        result = service.project.call(
            "run", "configs/sales.yaml", "--param=run_date=2027-03-09", "--verbose", env=env
        )
        return result.returncode, result.stdout + result.stderr

    known, secret = len(service.notices("sales")), service.password.partition(":")[2]
    _, shown = run(service.password)
    assert f"Prefect {service.api.address}/runs/flow-run/" in shown
    notice = service.notices("sales")[known]
    assert notice["url"] == service.records("sales")[-1]["flow_run_url"]
    assert secret not in f"{shown} {notice} {service.records('sales')}"
    for password, cause in [
        ("me:MARKED%zz@SECRET", "refuses the password"),
        ("me:1/MARKED", "PREFECT_API_AUTH_STRING instead"),
    ]:
        code, shown = run(password)
        assert (code, cause in shown, "MARKED" in shown) == (3, True, False), shown
        assert "MARKED" not in str(service.notices("sales"))


def test_a_killed_run_is_announced_and_blocks_nothing(service):
    killed, process = service.stuck_run()
    process.kill()
    assert service.api.ending(killed)["type"] == "CRASHED"
    assert [notice["state"] for notice in wait_for(lambda: service.notices("stuck"))] == ["Crashed"]
    service.running, service.running_process = service.stuck_run()


def test_runs_of_a_dataset_wait_for_each_other_and_show_progress(service):
    waiting = service.api.start("stuck")
    wait_for(lambda: service.api.get(f"/flow_runs/{waiting}")["state_name"].startswith("Awaiting"))
    service.api.client.delete(f"/flow_runs/{waiting}")
    (bar,) = wait_for(lambda: service.api.artifacts(service.running))
    assert (bar["type"], bar["description"]) == ("progress", "load")


def test_a_restart_after_a_power_cut(service):
    api = service.api
    (schedule,) = (deployment := api.deployment("sales"))["schedules"]
    path = f"/deployments/{deployment['id']}/schedules/{schedule['id']}"
    api.client.patch(path, json={"active": False}).raise_for_status()
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    missed = [api.start("sales", {"state": later}) for _ in range(3)]
    family = service.family()
    for process in (service.process, *family):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert "Did you mean 'output'?" in finished(service.process).stderr
    wait_for(lambda: not any(map(is_alive, family)))
    _make_overdue(service.home, missed)

    service.received.clear()
    password = service.password
    for name in ("prefect.db", "gapwright-server.url"):
        (service.home / name).chmod(0o664)
    service.start()
    assert (service.password, open_to_others(service.home)) == (password, set())
    api = service.api
    assert api.deployment("ticking")["paused"]
    assert [each["active"] for each in api.deployment("sales")["schedules"]] == [False]
    assert {api.get(f"/flow_runs/{each}")["state_name"] for each in missed} == {"Skipped"}
    assert api.ending(service.running)["type"] == "CRASHED"
    assert [notice["state"] for notice in service.notices("stuck")] == ["Crashed"]
    service.running, _ = service.stuck_run()


def _make_overdue(home, flow_runs):
    """As the scheduler's own runs would be, had the machine been off for days."""
    with closing(sqlite3.connect(home / "prefect.db")) as database, database:
        for days, flow_run in enumerate(flow_runs, start=1):
            due = f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S.%f}"
            database.execute(
                "UPDATE flow_run SET auto_scheduled = 1, expected_start_time = ?,"
                " next_scheduled_start_time = ? WHERE id = ?",
                (due, due, flow_run),
            )


def test_sigterm_in_mid_run_leaves_nothing_running(service):
    result = service.stop(signal.SIGTERM)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False)
    assert service.records("stuck")[-1]["error"] == "The run was interrupted."
    with pytest.raises(httpx.ConnectError):
        service.api.get("/health")


def test_the_users_own_password_wins(service):
    service.generated, usual = service.password, service.env
    service.env = usual | {"PREFECT_SERVER_API_AUTH_STRING": "me:MARKEDOWN"}
    service.start()
    service.env = usual
    assert "log in" not in service.greeting
    assert service.api.deployment("sales")["name"] == "sales"
    assert Api(service.api.address, service.generated).client.get("/hello").status_code == 401
    for env, answer in [
        ({}, "refuses the password"),
        ({"PREFECT_API_AUTH_STRING": "me:MARKEDOWN"}, "no work pool"),
    ]:
        result = service.project.call("deploy", "configs/sales.yaml", "--pool=x", env=usual | env)
        assert answer in result.stderr


def test_ctrl_c_leaves_nothing_running_either(service):
    result = service.stop(signal.SIGINT)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Stopped.")


def test_no_cell_or_secret_is_in_prefects_database(service):
    stored = everything_in(service.home)
    assert "38% missing" in stored and "Succeeded" in stored
    assert "MARKED" not in stored
    assert service.generated.partition(":")[2] not in stored


def test_a_port_that_is_taken(service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = service.project.call(
            "serve", "configs/sales.yaml", "--port", port, env=service.env
        )
    assert result.returncode == 3
    assert f"Port {port} cannot be used" in result.stderr and "--port" in result.stderr
