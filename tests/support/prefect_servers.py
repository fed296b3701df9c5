"""Running a real Prefect server on loopback, and looking into its database.

All SQL on that database is here, since its schema is Prefect's own.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from uuid import uuid4

import httpx

from support.services import free_ports


def query(home, sql, *parameters):
    with closing(sqlite3.connect(Path(home, "prefect.db"), timeout=30)) as database, database:
        return database.execute(sql, parameters).fetchall()


def task_runs(home, flow_name):
    sql = """
        SELECT task_run.name, task_run.state_type, task_run.run_count FROM task_run
        JOIN flow_run ON flow_run.id = flow_run_id JOIN flow ON flow.id = flow_id
        WHERE flow.name = ? ORDER BY task_run.start_time
    """
    return query(home, sql, flow_name)


def flow_runs(home):
    """Each flow's last run, as its state, its tags and whether it is a subflow."""
    sql = """
        SELECT flow.name, state_type, flow_run.tags, parent_task_run_id IS NOT NULL
        FROM flow_run JOIN flow ON flow.id = flow_id ORDER BY flow_run.created
    """
    return {
        name: (state, json.loads(tags), bool(sub)) for name, state, tags, sub in query(home, sql)
    }


def flow_log(home):
    return [line for (line,) in query(home, "SELECT message FROM log WHERE task_run_id IS NULL")]


def artifacts(home, kind):
    """As (key, description, data)."""
    rows = query(home, "SELECT key, description, data FROM artifact WHERE type = ?", kind)
    return [(key, description, json.loads(str(data))) for key, description, data in rows]


def make_overdue(home, flow_run, days):
    """As a run of the scheduler's own would be, had the machine been off for days."""
    due = f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S.%f}"
    sql = """
        UPDATE flow_run SET auto_scheduled = 1, expected_start_time = ?,
        next_scheduled_start_time = ? WHERE id = ?
    """
    query(home, sql, due, due, flow_run)


def mark_as_tick(home, flow_run):
    """As if the scheduler had made it."""
    query(home, "UPDATE flow_run SET auto_scheduled = 1 WHERE id = ?", flow_run)


def everything_in(home):
    with closing(sqlite3.connect(Path(home, "prefect.db"), timeout=30)) as database:
        return "\n".join(database.iterdump())


@contextmanager
def prefect_server(home):
    """Yields the address of a server as a team would run it, on the database in `home`."""
    (port,) = free_ports(1)
    address = f"http://127.0.0.1:{port}"
    settings = {"PREFECT_HOME": str(home), "PREFECT_SERVER_UI_ENABLED": "false"}
    options = ["--host=127.0.0.1", f"--port={port}"]
    command = [sys.executable, "-m", "prefect", "server", "start", *options]
    server = subprocess.Popen(
        command,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    client = Api(address).client

    def is_ready():
        assert server.poll() is None, "Prefect's server did not start."
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    try:
        wait_for(is_ready, 120)
        yield address
    finally:
        server.terminate()
        server.wait(60)


def wait_for(find, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return found


class RetryingTransport(httpx.HTTPTransport):
    """A loaded server answers 503 while SQLite is locked, and drops connections that idle."""

    def handle_request(self, request):
        for attempt in range(1, 20):
            with suppress(httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
                response = super().handle_request(request)
                response.read()
                if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                    return response
            time.sleep(0.1 * attempt)
        return super().handle_request(request)


class Api:
    """Prefect's REST API, used as its UI uses it."""

    def __init__(self, address, password=None):
        self.address, auth = address, password and tuple(password.split(":", 1))
        self.client = httpx.Client(
            base_url=f"{address}/api",
            auth=auth,
            transport=RetryingTransport(),
            trust_env=False,
            timeout=60,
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
        once = {"idempotency_key": str(uuid4())}  # The request may be retried.
        return self.post(path, {"parameters": parameters, **once, **(body or {})})["id"]

    def ending(self, flow_run):
        def final_state():
            state = self.get(f"/flow_runs/{flow_run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return wait_for(final_state)

    def runs(self, name):
        wanted = {"flows": {"name": {"any_": [name]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return self.post("/flow_runs/filter", wanted)

    def set_paused(self, name, paused):
        action = "pause" if paused else "resume"
        self.post(f"/deployments/{self.deployment(name)['id']}/{action}_deployment")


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
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()
