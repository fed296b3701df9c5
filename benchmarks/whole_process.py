"""Gapwright against plain_script.py, from the start of the process to its end.

Usage: uv run benchmarks/whole_process.py [--rows N] [--repeats N]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from measuring import measure_process, print_heading, print_row, reference_folder
from synthetic import write_sales

from gapwright._utils.telemetry import TELEMETRY_OFF

CONFIG = """
source: {source}
steps:
  - drop_columns: {{missing_above: 70%}}
  - impute:
      <categorical>: mode
      <numeric>: {{method: median, by: [{by}]}}
output: {output}
"""
PYTHON = "import sys, gapwright; gapwright.run(sys.argv[1])"
FLOW = "import sys; from gapwright.flows import build_flow; build_flow(sys.argv[1])()"


def compare(job: str, source: Path, output: Path, by: list[str], repeats: int) -> None:
    config, theirs = output.with_suffix(".yaml"), output.with_stem("peer")
    config.write_text(CONFIG.format(source=source, output=output, by=", ".join(by)))
    commands = {
        "peer": [Path(__file__).with_name("plain_script.py"), source, theirs, *by],
        "gapwright run": ["-m", "gapwright", "run", config],
        "gapwright.run()": ["-c", PYTHON, config],
        "build_flow()()": ["-c", FLOW, config],
        "--no-prefect": ["-m", "gapwright", "run", config, "--no-prefect"],
    }
    rounds = [
        {name: measure_process([sys.executable, *command]) for name, command in commands.items()}
        for _ in range(repeats)
    ]
    read = pd.read_parquet if output.suffix == ".parquet" else pd.read_csv
    # The peer fills integers with halves, which Gapwright rounds.
    pd.testing.assert_frame_equal(read(output), read(theirs), check_dtype=False, atol=0.5)

    seconds = {name: median(costs[name].seconds for costs in rounds) for name in commands}
    memory = {name: max(costs[name].megabytes for costs in rounds) for name in commands}
    for name in commands:
        speed, share = seconds["peer"] / seconds[name], memory[name] / memory["peer"]
        print_row(
            [
                job,
                name,
                f"{seconds[name]:.1f}",
                f"{speed:.1f}x",
                f"{memory[name]:,.0f}",
                f"{share:.2f}",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, titanic = Path(scratch), reference_folder() / "titanic.csv"
        os.environ.pop("PREFECT_API_URL", None)
        os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(folder / "prefect"))
        # Both sides then find Prefect's database made, and their bytecode compiled.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        measure_process([sys.executable, "-m", "gapwright", "demo", folder / "demo"])
        write_sales(folder / "large.csv", options.rows)

        print_heading("Job", "Interface", "Seconds", "Speed", "Peak MB", "Memory")
        compare("Titanic", titanic, folder / "out.csv", ["Pclass", "Sex"], options.repeats)
        for name, suffix in (("CSV", ".csv"), ("Parquet", ".parquet")):
            job, output = f"{options.rows:,} x 20 to {name}", folder / f"out{suffix}"
            compare(job, folder / "large.csv", output, ["region", "product"], options.repeats)


if __name__ == "__main__":
    main()
