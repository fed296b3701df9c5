"""`engine: dask` on a scheduler and two workers in processes of their own.

Usage: uv run benchmarks/out_of_memory.py [peer] [growth] [--rows N]
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pyarrow.dataset
from distributed import Client
from measuring import Cost, measure_process, print_heading, print_row
from synthetic import write_sales

CONFIG = """
source: {source}
steps:
  - drop_columns: {{missing_above: 70%}}
  - impute:
      <numeric>: {{method: median, by: [region, product]}}
      "*": keep
output: ours/
engine: {engine}
"""
WORKER_MEGABYTES = 400


@contextmanager
def cluster(worker_megabytes: int) -> Iterator[tuple[str, list[psutil.Process]]]:
    """A nanny restarts a worker that passes its limit, and the run would then show it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    dask = [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    limits = ["--nworkers=2", "--nthreads=1", f"--memory-limit={worker_megabytes}MB"]
    started = [
        psutil.Popen([*dask, *command, *local], stderr=subprocess.DEVNULL)
        for command in (
            ["scheduler", f"--host={address}"],
            ["worker", address, "--host=127.0.0.1", *limits],
        )
    ]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2)
            workers = set(client.nthreads())
            family = [each for one in started for each in (one, *one.children(recursive=True))]
            yield address, family
            assert set(client.nthreads()) == workers, "A worker was restarted."
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


def clean(source: Path, engine: str, others: list[psutil.Process]) -> Cost:
    config = source.with_name("job.yaml")
    config.write_text(CONFIG.format(source=source.name, engine=engine))
    return measure_process(
        [sys.executable, "-m", "gapwright", "run", config, "--no-prefect"], others
    )


def beside_the_peer(folder: Path, rows: int) -> None:
    print_heading("Source", "Run", "Seconds", "Speed", "Peak MB")
    for suffix in ("parquet", "csv"):
        source, theirs = folder / f"in.{suffix}", folder / "theirs"
        write_sales(source, rows)
        script = [sys.executable, Path(__file__).with_name("dask_script.py")]
        write_sales(warm_up := folder / f"small.{suffix}", 100_000)
        costs = {}
        # A lasting cluster has long since loaded its libraries.
        with cluster(8000) as (address, family):
            for each in (warm_up, source):
                costs["dask.dataframe"] = measure_process([*script, address, each, theirs], family)
        with cluster(8000) as (address, family):
            for each in (warm_up, source):
                costs["Gapwright"] = clean(each, f"{{dask: '{address}'}}", family)
        costs["Gapwright, local cluster"] = clean(source, "dask", [])
        # The peer fills integers with halves, which Gapwright rounds.
        ours, peers = (
            pd.read_parquet(each, columns=["x0", "n3"]) for each in (folder / "ours", theirs)
        )
        pd.testing.assert_frame_equal(ours.mean().to_frame(), peers.mean().to_frame(), rtol=1e-5)
        for name, cost in costs.items():
            speed = costs["dask.dataframe"].seconds / cost.seconds
            print_row(
                [
                    f"{rows:,} x 20, {suffix}",
                    name,
                    f"{cost.seconds:.1f}",
                    f"{speed:.1f}x",
                    f"{cost.megabytes:,.0f}",
                ]
            )
        shutil.rmtree(theirs)
        source.unlink()


def growth(folder: Path) -> None:
    """The larger source of each format is over four times the workers' memory, as a file."""
    print_heading(
        "Source", "File MB", "File / workers' memory", "Seconds", "Growth", "Peak MB", "Growth"
    )
    for suffix, most_rows in (("parquet", 50_000_000), ("csv", 25_000_000)):
        first = None
        for rows in (most_rows // 5, most_rows):
            source = folder / f"in.{suffix}"
            write_sales(source, rows)
            with cluster(WORKER_MEGABYTES) as (address, family):
                cost = clean(source, f"{{dask: '{address}'}}", family)
            first, megabytes = first or cost, source.stat().st_size / 1e6
            assert pyarrow.dataset.dataset(folder / "ours").count_rows() == rows
            print_row(
                [
                    f"{rows:,} x 20, {suffix}",
                    f"{megabytes:,.0f}",
                    f"{megabytes / (2 * WORKER_MEGABYTES):.1f}",
                    f"{cost.seconds:.0f}",
                    f"{cost.seconds / first.seconds:.1f}x",
                    f"{cost.megabytes:,.0f}",
                    f"{cost.megabytes / first.megabytes:.2f}x",
                ]
            )
            source.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peer", "growth"])
    parser.add_argument("--rows", type=int, default=10_000_000, help="Beside the peer.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "peer" in options.parts:
            beside_the_peer(Path(scratch), options.rows)
        if "growth" in options.parts:
            growth(Path(scratch))


if __name__ == "__main__":
    main()
