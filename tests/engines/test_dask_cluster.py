"""Dask with a scheduler and two workers in processes of their own; and what it refuses."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import finished, make_frame, table
from support.prefect_servers import everything_in
from support.services import free_ports

from gapwright.runs import Job, Run, execute

pytestmark = pytest.mark.slow

STEPS = """
  - impute:
      line: [interpolate, median]
      <numeric>: {method: median, by: zone}
      <categorical>: sample
"""


@contextmanager
def cluster(folder):
    """Yields the scheduler's address, its process, and the workers'."""
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    dask, quiet = (
        [sys.executable, "-m", "dask"],
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    local = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    scheduler = subprocess.Popen(
        [*dask, "scheduler", f"--host={address}", *local], cwd=folder, **quiet
    )
    worker = [*dask, "worker", address, "--host=127.0.0.1", "--nthreads=1", "--no-nanny", *local]
    worker.append("--memory-limit=800MB")  # Too little for GX, which the local cluster runs.
    workers = [subprocess.Popen(worker, cwd=folder, **quiet) for _ in range(2)]
    try:
        from distributed import Client

        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, scheduler, workers
    finally:
        for process in (scheduler, *workers):
            process.kill()
            process.wait()


PAUSING = """
import os, time
from gapwright.cli import main
from gapwright.engines.dask.workers import Workers

def pausing(self, work, items, real=Workers.map):
    for number, result in enumerate(real(self, work, items)):
        if number == 2 and os.environ["PAUSE_IN"] in repr(work) and not os.path.exists("go-on"):
            print("paused", flush=True)
            while not os.path.exists("go-on"):
                time.sleep(0.05)
        yield result

Workers.map = pausing
main()
"""


def run_and_kill(project, victim, during):
    """Kill a process while the workers are in the middle of one kind of task."""
    (project.folder / "go-on").unlink(missing_ok=True)
    running = project.start(
        "run", project.config, "--no-prefect", code=PAUSING, env={"PAUSE_IN": during}
    )
    assert running.stdout.readline() == "paused\n"
    victim.kill()
    victim.wait()
    (project.folder / "go-on").touch()
    return finished(running)


def scratch_files(project):
    return list(project.folder.glob("runs/.state/*scratch*/*"))


def test_a_killed_worker_changes_nothing_and_a_killed_scheduler_publishes_nothing(project):
    data = make_frame(6000)[1].to_csv(index=False)
    expected = project.run(data, STEPS, output="expected.parquet")
    with cluster(project.folder) as (address, scheduler, workers):
        project.write(data, STEPS, f"engine: {{dask: '{address}', partition_size: 20kB}}", "out/")
        result = run_and_kill(project, workers[0], during="_rewritten")
        assert (result.returncode, result.stderr) == (0, "")
        assert project.records()[-1]["hashes"]["output"] == expected.hashes["output"]
        good = pd.read_parquet(project.output)
        pd.testing.assert_frame_equal(good, pd.read_parquet(expected.output))
        parts = sorted(project.output.iterdir())
        assert len(parts) > 10

        result = run_and_kill(project, scheduler, during="_write_part")
    assert result.returncode == 3 and "The Dask cluster at" in result.stderr
    assert "Traceback" not in result.stderr
    assert sorted(project.output.iterdir()) == parts
    pd.testing.assert_frame_equal(pd.read_parquet(project.output), good)
    assert (list(project.folder.glob(".gapwright/*/")), scratch_files(project)) == ([], [])


def test_through_prefect_with_a_report_and_no_cell(project):
    steps = "[impute: {x: mode}, check: {columns: {x: {in: [a]}}}]"
    project.write(table(x="MARKEDCELL, _, MARKEDCELL"), steps, "engine: dask")
    home = project.folder / "home"
    result = project.call("run", project.config, env={"PREFECT_HOME": str(home)})
    assert result.stderr.splitlines()[1:] == [
        "  'x' has 3 values not in [a].",
        "  x: found 'MARKEDCELL'",
        "  'x' not in [a]: line 2, line 3, line 4",
    ]
    assert "MARKEDCELL" not in everything_in(home)
    assert "MARKEDCELL" in Path(project.records()[0]["run_dir"], "report.html").read_text()


def test_the_local_cluster_listens_on_loopback_only(project):
    project.write(table(x="1, _"), "[impute: {x: mean}]", "engine: dask")
    listening = set()

    def look(_):
        sockets = psutil.Process().net_connections()
        listening.update(each.laddr.ip for each in sockets if each.status == "LISTEN")

    execute(Run(Job.load(project.config), look))
    assert listening == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"source": "in.xlsx"}, "source: Dask takes CSV, Parquet and Delta, not xlsx"),
        ({"source": "{url: 'sqlite:///a.db', table: t}"}, "not a database"),
        ({"source": "lines"}, "not jsonl"),
        ({"output": "out.feather"}, "output: Dask takes CSV, Parquet and Delta, not feather"),
        ({"extra": "engine: dask\nimputations: 2"}, "Dask does not make imputations"),
        ({"extra": "engine: desk"}, "Did you mean 'dask'?"),
        ({"extra": "engine: {partition_size: big}"}, "Expected a size such as 32MB"),
    ],
)
def test_refusals(project, options, complaint):
    (project.folder / "lines").mkdir()
    (project.folder / "lines" / "a.jsonl").write_text('{"x": 1}')
    options = {"extra": "engine: dask"} | options
    assert complaint in project.refusal(table(x="1"), "[impute: {x: mice}]", status=2, **options)


def test_without_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in project.refusal(table(x="1"), extra="engine: dask", status=2)


def test_a_cluster_that_is_down(project, monkeypatch):
    monkeypatch.setattr("gapwright.engines.dask.workers._SECONDS_TO_CONNECT", 1)
    engine = f"engine: {{dask: 'tcp://127.0.0.1:{free_ports(1)[0]}'}}"
    assert "does not answer" in project.refusal(table(x="1"), extra=engine, status=3)
