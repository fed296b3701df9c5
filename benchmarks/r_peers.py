"""Calling the R peers. `GAPWRIGHT_RSCRIPT` lists the Rscript programs to try, like `PATH`."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd


@cache
def rscript_with(package: str) -> str:
    for program in os.environ.get("GAPWRIGHT_RSCRIPT", "Rscript").split(os.pathsep):
        probe = subprocess.run([program, "-e", f"library({package})"], capture_output=True)
        if probe.returncode == 0:
            return program
    raise SystemExit(f"No Rscript has the package {package}. See docs/design/benchmarks.md.")


def run_peer(package: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """The filled table, and the seconds spent in the peer's own call."""
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.csv"), Path(scratch, "out.csv")
        frame.to_csv(source, index=False)
        command = [
            rscript_with(package),
            Path(__file__).with_name("peers.R"),
            package,
            source,
            output,
        ]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return pd.read_csv(output), float(printed.split()[-1])
