"""Looking into Prefect's database, and running a real server on loopback."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pytest

from support.services import free_ports


def query(home, sql, *parameters):
    with closing(sqlite3.connect(Path(home, "prefect.db"), timeout=30)) as database:
        return database.execute(sql, parameters).fetchall()


def task_runs(home, flow_name):
    sql = """
        SELECT task_run.name, task_run.state_type, task_run.run_count FROM task_run
        JOIN flow_run ON flow_run.id = flow_run_id JOIN flow ON flow.id = flow_id
        WHERE flow.name = ? ORDER BY task_run.start_time
    """
    return query(home, sql, flow_name)


def everything_in(home):
    with closing(sqlite3.connect(Path(home, "prefect.db"), timeout=30)) as database:
        return "\n".join(database.iterdump())


@contextmanager
def prefect_server(home):
    """Yields the address of a full server, with its UI, on the database in `home`."""
    (port,) = free_ports(1)
    address = f"http://127.0.0.1:{port}"
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(Path(home, "ui")),
        "PREFECT_UI_API_URL": f"{address}/api",
    }
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    server = subprocess.Popen(
        command,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        for _ in range(600):
            with suppress(httpx.TransportError):
                if httpx.get(f"{address}/api/health", trust_env=False).is_success:
                    break
            time.sleep(0.2)
        else:
            pytest.fail("Prefect's server did not start")
        yield address
    finally:
        server.terminate()
        server.wait(60)


def wait_for(find, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.2)
    return found


class Api:
    """Prefect's REST API, used as its UI uses it."""

    def __init__(self, address, password=None):
        self.address, auth = address, password and tuple(password.split(":", 1))
        self.client = httpx.Client(
            base_url=f"{address}/api", auth=auth, trust_env=False, timeout=60
        )

    def post(self, path, body=None):
        response = self.client.post(path, json=body or {}).raise_for_status()
        return response.json() if response.content else None

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def deployment(self, name):
        return self.get(f"/deployments/name/{name}/{name}")

    def start(self, name, body=None, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.post(path, {"parameters": parameters, **(body or {})})["id"]

    def ending(self, flow_run):
        def final_state():
            state = self.get(f"/flow_runs/{flow_run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return wait_for(final_state)

    def runs(self, name):
        wanted = {"flows": {"name": {"any_": [name]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return self.post("/flow_runs/filter", wanted)

    def artifacts(self, flow_run):
        return self.post("/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [flow_run]}}})


@contextmanager
def webhook(status=200):
    """Yields a URL on loopback, and the list of the (path, JSON) that are posted below it."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path, json.loads(body)))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()
