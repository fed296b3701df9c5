"""Looking into Prefect's database, and running a real server on loopback."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from services import free_ports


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
        command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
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
