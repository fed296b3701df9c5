"""What the benchmarks share: timing a process with its children, and printing a table."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of the summed resident memory of the process and its children."""
    output: str


def reference_folder() -> Path:
    if "GAPWRIGHT_REFERENCE" not in os.environ:
        raise SystemExit("Set GAPWRIGHT_REFERENCE to the folder of reference tables.")
    return Path(os.environ["GAPWRIGHT_REFERENCE"]).resolve()


def measure_process(command: Sequence[str | Path], others: Sequence[psutil.Process] = ()) -> Cost:
    """`others` are processes that work for it, and whose memory counts too."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        family, looks = [process], 0
        while process.poll() is None:
            with suppress(psutil.Error):
                if looks % 25 == 0:  # Finding the children costs far more than weighing them.
                    family = [process, *process.children(recursive=True), *others]
                looks += 1
                peak = max(
                    peak, sum(each.memory_info().rss for each in family if each.is_running())
                )
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{output}")
    return Cost(seconds, peak / 1e6, output)


def print_heading(*headings: str) -> None:
    print_row(headings)
    print("|---" * len(headings) + "|")


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
