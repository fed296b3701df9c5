"""Runs through real Prefect servers. Each is another process, since Prefect's settings freeze."""

import base64
import os
import signal
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml
from support import Project, finished, table
from support.prefect_servers import (
    artifacts,
    everything_in,
    flow_log,
    flow_runs,
    task_runs,
    wait_for,
)
from support.services import free_ports

import gapwright
from gapwright._utils.examples import copy_examples

MEAN = "[impute: {x: mean}]"
ODD_NAME = "a|b *c* <i>{d} [e](f)"
AUDIT = """
import os, sys

def audit(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments
    else:
        return
    if isinstance(address, tuple):
        host = address[0].decode() if isinstance(address[0], bytes) else address[0]
        with open(os.environ["AUDIT_LOG"], "a") as log:
            print(os.getpid(), host, file=log)

sys.addaudithook(audit)
"""


@pytest.fixture
def home():
    return os.environ["PREFECT_HOME"]


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """One audited call, on a fresh machine, of configs that pass and fail in different ways."""
    project = Project(tmp_path_factory.mktemp("batch"))
    secrets = f'id,"{ODD_NAME}",word\n1,73313371,SECRETWORD\n2,,SECRETWORD\n3,73313371,\n'
    fill = f'impute: {{"{ODD_NAME}": mean, word: mode}}'
    configs = {
        "Sales_EU / 2027": (f"[{fill}]", "tags: [nightly]"),
        "long": (f"[{fill}{', check: {rows: {min: 1}}' * 40}]", ""),
        "checked": (f"[{fill}, check: {{columns: {{word: {{in: [a]}}}}}}]", ""),
        "unreadable": ("[]", "columns: {word: {type: float}}"),
    }
    paths = [
        project.write(secrets, steps, f"name: {name}\n{extra}", output=f"{i}.csv").rename(
            project.folder / f"{i}.yaml"
        )
        for i, (name, (steps, extra)) in enumerate(configs.items())
    ]
    (project.folder / "sitecustomize.py").write_text(AUDIT)
    project.home, project.audit = project.folder / "home", project.folder / "audit.log"
    env = {
        "PREFECT_HOME": str(project.home),
        "PYTHONPATH": str(project.folder),
        "AUDIT_LOG": str(project.audit),
        # The product must switch these off itself.
        "DO_NOT_TRACK": "",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "true",
    }
    # It does so before Prefect loads, which this proves before anything could be sent.
    probe = """
        import gapwright.flows, os, sys
        print("prefect" in sys.modules, os.environ["DO_NOT_TRACK"])
        print(os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"])
    """
    assert project.call(code=probe, env=env).stdout.split() == ["False", "1", "false"]
    project.result = project.call("run", *paths, env=env)
    return project


def test_each_dataset_is_a_flow_and_each_stage_a_task(batch):
    assert flow_runs(batch.home) == {
        "Sales_EU - 2027": ("COMPLETED", ["nightly"], False),
        "long": ("COMPLETED", [], False),
        "checked": ("FAILED", [], False),
        "unreadable": ("FAILED", [], False),
    }
    names = ["load", f"impute: {ODD_NAME} (mean), word (mode)", "final gate", "publish"]
    assert task_runs(batch.home, "Sales_EU - 2027") == [(name, "COMPLETED", 1) for name in names]


def test_the_log_reaches_prefect_to_its_last_line(batch):
    assert sum(line.startswith("Finished in state") for line in flow_log(batch.home)) == 4


def test_no_task_run_is_lost_at_exit(batch):
    assert [state for _, state, _ in task_runs(batch.home, "long")] == ["COMPLETED"] * 44


def test_bad_data_is_not_retried(batch):
    assert task_runs(batch.home, "unreadable") == [("load", "FAILED", 1)]


def test_the_terminal_has_the_verdicts_and_no_noise(batch):
    assert batch.result.returncode == 1
    headings = [line for line in batch.result.stderr.splitlines() if not line.startswith("  ")]
    assert headings == ["checked failed at 'check: word':", "unreadable failed at 'load':"]
    assert batch.result.stderr.count("SECRETWORD") == 2


def test_every_run_has_a_summary_with_its_verdict(batch):
    summaries = {key: (text, data) for key, text, data in artifacts(batch.home, "markdown")}
    assert len(summaries) == 4
    assert summaries["long-summary"][0] == "Succeeded. Filled 2 cells and published 3 rows."
    verdict, markdown = summaries["checked-summary"]
    assert verdict == r"Failed at 'check: word'. 'word' has 3 values not in \[a\]."
    assert r"| a\|b \*c\* \<i\>{d} \[e\](f) | 1 (33.3%) | 0 | mean |" in markdown


def test_no_cell_reaches_prefect(batch):
    stored = everything_in(batch.home)
    assert "3 values not in" in stored
    assert "SECRETWORD" not in stored
    assert "73313371" not in stored
    results = [file.read_bytes() for file in batch.home.glob("storage/*")]
    pickles = b"".join(map(base64.b64decode, results))
    assert b"3 values not in" in pickles
    assert b"SECRETWORD" not in pickles


def test_no_connection_leaves_loopback(batch):
    entries = [line.split() for line in batch.audit.read_text().splitlines()]
    assert {host for _, host in entries} <= {"127.0.0.1", "::1", "localhost"}
    assert len({process for process, _ in entries}) >= 2  # The server was watched too.


def test_a_configured_server_that_is_down(project):
    project.write(table(x="1, _"), MEAN)
    url = f"http://me:hunter2@127.0.0.1:{free_ports(1)[0]}/api"
    result = project.call("run", project.config, env={"PREFECT_API_URL": url})
    assert (result.returncode, "does not answer" in result.stderr) == (3, True)
    assert "hunter2" not in result.stderr


@pytest.mark.slow
def test_four_first_runs_at_once(project):
    project.write(table(x="1, _"), MEAN)
    fresh = project.folder / "fresh"
    started = [
        project.start("run", project.config, env={"PREFECT_HOME": str(fresh)}) for _ in range(4)
    ]
    assert [(each.returncode, each.stderr) for each in map(finished, started)] == [(0, "")] * 4
    assert [state for _, state, _ in task_runs(fresh, "job")] == ["COMPLETED"] * 16


@pytest.mark.slow
def test_from_python(project, home):
    project.write(table(x="1, _"), MEAN, "name: ${who}\nparams: {who: python}")
    script = """
        import errno, os, pathlib
        import httpx, gapwright
        from gapwright.flows.server import embedded_server
        from gapwright.io import reading
        from gapwright.methods.mean import Mean

        os.environ["http_proxy"] = os.environ["DEAD_PROXY"]
        print(gapwright.run("job.yaml").filled)
        url = embedded_server().url + "/flows/filter"
        print(httpx.post(url, json={}, trust_env=False).status_code)

        from gapwright.tasks import progress
        progress._DELAY_SECONDS = 0  # The next run waits a second for its retry.

        faults = [OSError(errno.ESTALE, "Stale file handle")]
        def flaky(*arguments, real=reading.read_bytes):
            with gapwright.errors.explaining_os_errors("read"):
                if faults:
                    raise faults.pop()
            return real(*arguments)
        reading.read_bytes = flaky
        print(gapwright.run("job.yaml", {"who": "flaky"}).status)

        Mean.fit = lambda *_: float("LEAKY" + "CELL")
        try:
            gapwright.run("job.yaml", {"who": "buggy"})
        except gapwright.GapwrightError as error:
            print("LEAKY" + "CELL" in str(error))
    """
    result = project.call(code=script, env={"DEAD_PROXY": f"http://127.0.0.1:{free_ports(1)[0]}"})
    assert result.stdout.splitlines() == ["{'x': 1}", "401", "succeeded", "True"], result.stderr
    assert task_runs(home, "flaky")[0] == ("load", "COMPLETED", 2)
    assert (None, "Finished", 100) in artifacts(home, "progress")
    assert "LEAKYCELL" not in everything_in(home)


@pytest.mark.slow
def test_build_flow_as_a_subflow(project, home):
    project.write(table(x="1, _"), MEAN, "name: child", output="${run_date}.csv")
    script = """
        from gapwright.flows import build_flow
        from prefect import flow

        @flow
        def parent():
            return build_flow("job.yaml")(params={"run_date": "2026-05-17"})

        print(parent().status)
    """
    result = project.call(
        code=script, env={"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120"}
    )
    assert result.stdout == "succeeded\n", result.stderr
    assert (project.folder / "2026-05-17.csv").exists()
    assert [state for _, state, _ in task_runs(home, "child")] == ["COMPLETED"] * 4
    assert flow_runs(home)["child"] == ("COMPLETED", [], True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_run_leaves_a_record_and_no_server(project, home, name):
    project.write(table(x="1, _"), MEAN, f"name: {name}")
    slow = """
        import time
        from gapwright.cli import main
        from gapwright.methods.mean import Mean
        Mean.fit = lambda *_: (print("fitting", flush=True), time.sleep(200))
        main()
    """
    process = project.start("run", project.config, code=slow)
    assert process.stdout.readline() == "fitting\n"
    (server,) = psutil.Process(process.pid).children()
    process.send_signal(getattr(signal, name))
    result = finished(process)
    with suppress(psutil.NoSuchProcess):
        wait_for(lambda: server.status() == psutil.STATUS_ZOMBIE, 30)
    assert result.returncode != 0 and "Traceback" not in result.stderr
    assert [record["status"] for record in project.records()] == ["failed"]
    assert not Path(project.output).exists()
    if name != "SIGKILL":
        assert [state for _, state, _ in task_runs(home, name)] == ["COMPLETED", "CRASHED"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.slow
def test_a_signal_while_prefect_sets_a_task_up(project, home):
    project.write(table(x="1, _"), MEAN, "name: unready")
    script = """
        import signal
        from gapwright.cli import main
        import gapwright.flows
        from prefect import task_engine
        task_engine._create_task_run_locally = lambda **_: signal.raise_signal(signal.SIGTERM)
        main()
    """
    result = project.call("run", project.config, code=script)
    assert (result.returncode, "Unexpected" in result.stderr) == (130, False)
    assert [record["error"] for record in project.records()] == ["The run was interrupted."]
    assert flow_runs(home)["unready"][0] == "CRASHED"


@pytest.mark.slow
def test_each_familys_example_fills_through_prefect_as_imputer_does(project):
    copy_examples(project.folder)
    names = ("penguins_knn", "penguins_joint", "bike_regression", "penguins_auto")
    paths = [project.folder / "configs" / f"{name}.yaml" for name in names]
    result = project.call("run", *paths, project.folder / "configs" / "penguins_multiple.yaml")
    assert (result.returncode, result.stderr) == (0, "")
    for path in paths:
        config = yaml.safe_load(path.read_text())
        frame = gapwright.read(path.parent / config["source"], config.get("columns"))
        expected = gapwright.Imputer(
            config["steps"][0]["impute"], config.get("columns")
        ).fit_transform(frame)
        output = gapwright.read(path.parent / config["output"])
        pd.testing.assert_frame_equal(output[frame.columns], expected, rtol=1e-9, atol=0)
