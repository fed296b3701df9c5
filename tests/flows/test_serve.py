"""`gapwright serve` with its own server.

The tests share one service, which is started again whenever a test has stopped it. Each test that
runs a dataset has one of its own.
"""

import json
import os
import re
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from support import Project, finished, sales
from support.browser import chromium
from support.prefect_servers import Api, everything_in, make_overdue, wait_for, webhook
from support.services import free_ports
from support.serving import Service, is_alive
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals"),
]

BASE = """
steps:
  - check: {missing_drift: {above: 10%}, same_columns: true}
  - impute: {<numeric>: median}
notify: {webhook: "${env:HOOK}/${env:TOKEN}"}
runs: ../runs
"""
SALES = """
extends: base.yaml
description: Orders of the day.
tags: [nightly]
params: {shop: oslo, file: "day-${run_date}"}
source: ../in/${shop}-${run_date}.csv
output: ../out/NAME-${shop}.csv
schedule: {cron: "0 2 29 2 *", timezone: Pacific/Auckland}
"""
PLAIN = "extends: base.yaml\nsource: ../in/any.csv\noutput: ../out/NAME.csv\n"
# Reading a pipe that nobody writes to blocks for good.
STUCK = "extends: base.yaml\nsource: {path: ../in/pipe, format: csv}\noutput: ../out/NAME.csv"
DEPLOYED = {
    **dict.fromkeys(["sales", "drifting", "zoned", "missed", "remote"], SALES),
    **dict.fromkeys(["killed", "queued", "lost", "interrupted"], STUCK),
    **dict.fromkeys(["command", "python"], PLAIN),
    "ticking": PLAIN + "schedule: {interval: 4s}",
}
CONFIGS = DEPLOYED | {"base": BASE, "broken": PLAIN.replace("output", "outptu")}


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("serve"))
    for folder in ("configs", "in", "home", "tmp"):
        (project.folder / folder).mkdir()
    for name, text in CONFIGS.items():
        (project.folder / "configs" / f"{name}.yaml").write_text(text.replace("NAME", name))
    for name, share in {"any": 3, "oslo-2027-03-01": 3, "oslo-2027-03-02": 38}.items():
        (project.folder / "in" / f"{name}.csv").write_text(sales(share))
    os.mkfifo(project.folder / "in" / "pipe")
    home, temporary = project.folder / "home", project.folder / "tmp"
    home.chmod(0o755)
    (temporary / "runner_storage").touch()  # As unusable as another account's folder.
    with webhook() as (hook, received):
        env = {
            "PREFECT_HOME": str(home),
            "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
            "TMPDIR": str(temporary),
            "HOOK": hook,
            "TOKEN": "MARKEDSECRET",
        }
        service = Service(project, env, received)
        service.start()
        try:
            service.api.set_paused("ticking", True)
            yield service
        finally:
            if service.is_running:
                service.stop(signal.SIGTERM)


@pytest.fixture
def service(shared_service):
    """The service, running. Whatever a test does, no cell or secret may reach its database."""
    if not shared_service.is_running:
        shared_service.start()
    secret = shared_service.password.partition(":")[2]
    yield shared_service
    stored = everything_in(shared_service.home)
    assert ("MARKED" in stored, secret in stored) == (False, False)


@pytest.fixture
def drifted(service):
    """Tuesday's flow run, which drifted from Monday's, and the output as Monday left it."""
    if not hasattr(service, "drifted"):
        monday = Project(service.project.folder)
        monday.config = monday.folder / "configs" / "drifting.yaml"
        output = Path(monday.rerun(params={"run_date": "2027-03-01"}).output).read_bytes()
        service.drifted = service.api.start("drifting", run_date="2027-03-02"), output
        wait_for(lambda: service.notices("drifting"))
    return service.drifted


def test_a_scheduled_tick_publishes(service):
    api, output = service.api, service.project.folder / "out" / "ticking.csv"
    api.set_paused("ticking", False)
    try:
        tick = wait_for(lambda: [run for run in api.runs("ticking") if run["run_count"]])[0]
    finally:
        api.set_paused("ticking", True)
    assert (tick["auto_scheduled"], api.ending(tick["id"])["type"]) == (True, "COMPLETED")
    assert ",\n" not in output.read_text()
    assert "Succeeded" in everything_in(service.home)


def test_each_valid_config_is_a_deployment(service):
    assert {each["name"] for each in service.api.post("/deployments/filter")} == DEPLOYED.keys()
    assert "Serving sales: 0 2 29 2 * (Pacific/Auckland)" in service.greeting
    deployment = service.api.deployment("sales")
    assert (deployment["description"], deployment["tags"]) == ("Orders of the day.", ["nightly"])
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Pacific/Auckland"
    assert deployment["parameters"]["shop"] == "oslo"
    # Deployments that earlier releases stored hold this name too.
    assert deployment["entrypoint"] == "gapwright.flows.deployed.clean-shop-file"


def test_the_uis_form_has_each_parameter_with_its_type(service):
    schema = service.api.deployment("sales")["parameter_openapi_schema"]
    fields = sorted(schema["properties"].values(), key=lambda field: field["position"])
    assert [(field["title"], field["type"], field.get("default", "")) for field in fields] == [
        ("shop", "string", ""),
        ("file", "string", ""),
        ("run_date", "string", ""),
        ("accept_drift", "boolean", False),
        ("dry_run", "boolean", False),
        ("overwrite", "boolean", False),
        ("config_file", "string", ""),
    ]
    assert (schema["required"], "YYYY-MM-DD" in fields[2]["description"]) == (["config_file"], True)


def test_the_server_outlasts_a_sigterm_of_its_own(service):
    (server,) = [each for each, line in service.facts("cmdline") if "server_main" in str(line)]
    server.terminate()
    time.sleep(0.5)  # uvicorn looks ten times a second for whether it should stop.
    assert Api(service.api.address).get("/health") is True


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


def test_a_drifted_tuesday_keeps_mondays_output(service, drifted):
    tuesday, mondays_output = drifted
    state = service.api.ending(tuesday)
    reason = "'discount' is 38% missing, against a median of 3% in 1 recent run: up 35 points"
    assert (state["type"], reason in state["message"]) == ("FAILED", True)
    assert "38% missing" in everything_in(service.home)
    assert (service.project.folder / "out" / "drifting-oslo.csv").read_bytes() == mondays_output
    record = service.records("drifting")[-1]
    assert (record["filled"], record["params"]["file"]) == ({}, "day-2027-03-02")
    (notice,) = service.notices("drifting")
    assert (notice["state"], ("/MARKEDSECRET", notice) in service.received) == ("Failed", True)
    assert notice["message"].startswith(reason) and notice["url"].endswith(tuesday)


def test_the_ui_says_why(service, drifted):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        # The port is another if the service has been restarted since.
        page.goto(service.api.address + httpx.URL(service.notices("drifting")[0]["url"]).path)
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
    state = service.api.ending(service.api.start("zoned", {"state": due}))
    assert "oslo-2026-05-17.csv" in state["message"]
    assert service.records("zoned")[-1]["params"]["run_date"] == "2026-05-17"


def test_run_uses_the_server_while_it_is_up(service):
    result = service.call("run", "configs/command.yaml")
    assert result.returncode == 0, result.stderr
    link = re.search(r"Prefect (\S+)", result.stdout)[1]
    assert link.startswith(service.api.address)
    assert service.api.ending(link.rpartition("/")[2])["type"] == "COMPLETED"


def test_so_does_python_despite_a_proxy_and_another_servers_password(service):
    script = "import gapwright; print(gapwright.run('configs/python.yaml').flow_run_url)"
    dead = f"http://127.0.0.1:{free_ports(1)[0]}"
    result = service.call(code=script, PREFECT_API_AUTH_STRING="for:another", http_proxy=dead)
    assert service.api.ending(result.stdout.strip().rpartition("/")[2])["type"] == "COMPLETED"
    wanted = {"flows": {"name": {"any_": ["python"]}}}
    wanted["task_runs"] = {"state": {"type": {"any_": ["COMPLETED"]}}}
    assert wait_for(lambda: service.api.post("/task_runs/count", wanted) == 5)  # By websocket.


def test_so_does_deploy_with_or_without_its_address(service):
    address = service.api.address.replace("127.0.0.1", "localhost") + "/api"
    for env in ({}, {"PREFECT_API_URL": address}):
        result = service.call("deploy", "configs/sales.yaml", "--pool=x", **env)
        assert "Prefect has no work pool 'x'" in result.stderr


def test_a_password_in_the_servers_url_is_used_and_never_shown(service, tmp_path):
    def run(password):
        url = service.api.address.replace("//", f"//{password}@") + "/api"
        arguments = "run", "configs/remote.yaml", "--param=run_date=2027-03-09", "--verbose"
        result = service.call(*arguments, PREFECT_API_URL=url, PREFECT_HOME=str(tmp_path))
        return result.returncode, result.stdout + result.stderr

    _, shown = run(service.password)
    assert f"Prefect {service.api.address}/runs/flow-run/" in shown
    (notice,), (record,) = service.notices("remote"), service.records("remote")
    assert notice["url"] == record["flow_run_url"]
    assert service.password.partition(":")[2] not in f"{shown} {notice} {record}"
    for password, cause in [
        ("me:MARKED%zz@SECRET", "refuses the password"),
        ("me:1/MARKED", "PREFECT_API_AUTH_STRING instead"),
    ]:
        code, shown = run(password)
        assert (code, cause in shown, "MARKED" in shown) == (3, True, False), shown
        assert "MARKED" not in str(service.notices("remote"))


def test_a_killed_run_is_announced_and_blocks_nothing(service):
    with service.stuck_run("killed") as (killed, process):
        process.kill()
    assert service.api.ending(killed)["type"] == "CRASHED"
    assert [each["state"] for each in wait_for(lambda: service.notices("killed"))] == ["Crashed"]
    with service.stuck_run("killed") as (following, _):
        assert service.api.get(f"/flow_runs/{following}")["state_type"] == "RUNNING"


def test_runs_of_a_dataset_wait_for_each_other(service):
    def state():
        name = service.api.get(f"/flow_runs/{waiting}")["state_name"]
        return name not in ("Scheduled", "Late") and name

    with service.stuck_run("queued"):
        waiting = service.api.start("queued")
        try:
            assert wait_for(state) == "AwaitingConcurrencySlot"
        finally:
            service.api.client.delete(f"/flow_runs/{waiting}")


def test_a_restart_after_a_power_cut(service):
    api, password = service.api, service.password
    (schedule,) = (deployment := api.deployment("missed"))["schedules"]
    path = f"/deployments/{deployment['id']}/schedules/{schedule['id']}"
    api.client.patch(path, json={"active": False}).raise_for_status()
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    missed = [api.start("missed", {"state": later}) for _ in range(3)]
    with service.stuck_run("lost") as (lost, _):
        family = service.family()
        for process in (service.process, *family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert "Did you mean 'output'?" in finished(service.process).stderr
    wait_for(lambda: not any(map(is_alive, family)))
    for days, flow_run in enumerate(missed, start=1):
        make_overdue(service.home, flow_run, days)
    for name in ("prefect.db", "gapwright-server.url"):
        (service.home / name).chmod(0o664)

    service.start()
    assert (service.password, open_to_others(service.home)) == (password, set())
    api = service.api
    assert api.deployment("ticking")["paused"]
    assert [each["active"] for each in api.deployment("missed")["schedules"]] == [False]
    assert {api.get(f"/flow_runs/{each}")["state_name"] for each in missed} == {"Skipped"}
    assert api.ending(lost)["type"] == "CRASHED"
    assert [notice["state"] for notice in service.notices("lost")] == ["Crashed"]
    with service.stuck_run("lost") as (following, _):
        assert api.get(f"/flow_runs/{following}")["state_type"] == "RUNNING"


def test_sigterm_in_mid_run_leaves_nothing_running(service):
    with service.stuck_run("interrupted"):
        result = service.stop(signal.SIGTERM)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False)
    assert service.records("interrupted")[-1]["error"] == "The run was interrupted."
    with pytest.raises(httpx.ConnectError):
        service.api.get("/health")


def test_the_users_own_password_wins_and_ctrl_c_stops_all(shared_service):
    service = shared_service
    if service.is_running:
        service.stop(signal.SIGTERM)
    generated = (service.home / "gapwright-server.password").read_text().strip()
    service.start(PREFECT_SERVER_API_AUTH_STRING="me:MARKEDOWN")
    try:
        assert "log in" not in service.greeting
        assert service.api.deployment("sales")["name"] == "sales"
        assert Api(service.api.address, generated).client.get("/hello").status_code == 401
        for env, answer in [
            ({}, "refuses the password"),
            ({"PREFECT_API_AUTH_STRING": "me:MARKEDOWN"}, "no work pool"),
        ]:
            assert answer in service.call("deploy", "configs/sales.yaml", "--pool=x", **env).stderr
    finally:
        result = service.stop(signal.SIGINT)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Stopped.")
    assert "MARKED" not in everything_in(service.home)


def test_a_port_that_is_taken(project):
    project.write(sales(3))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = project.call("serve", project.config, "--port", port)
    assert result.returncode == 3
    assert f"Port {port} cannot be used" in result.stderr and "--port" in result.stderr
