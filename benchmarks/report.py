"""What the report adds to a run, and how long `profile` and `init` take.

Usage: uv run benchmarks/report.py [--rows N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import measure_process, print_heading, print_row, reference_folder
from synthetic import make_table, write_sales
from whole_process import CONFIG

# Timed inside the process, imports and template compilation included: the difference between two
# whole runs would be lost in their noise.
TIMED_RUN = """
import sys, time, gapwright
from gapwright.runs import Run

report = Run._report
def timed(run):
    started = time.perf_counter()
    report(run)
    print(time.perf_counter() - started, (run.folder / "report.html").stat().st_size)
Run._report = timed
gapwright.run(sys.argv[1])
"""


def measure(label: str, source: Path, by: str, folder: Path) -> None:
    config = folder / f"{source.stem}.yaml"
    config.write_text(CONFIG.format(source=source, output=folder / "out.parquet", by=by))
    run = measure_process([sys.executable, "-c", TIMED_RUN, config])
    seconds, size = map(float, next(filter(is_timing, run.output.splitlines())).split())
    command = [sys.executable, "-m", "gapwright"]
    profile = measure_process([*command, "profile", source, "--html", folder / "profile.html"])
    init = measure_process([*command, "init", source, "-o", config.with_suffix(".yml")])
    print_row(
        [
            label,
            f"{run.seconds:.1f} s",
            f"{seconds:.2f} s ({seconds / run.seconds:.1%})",
            f"{size / 1000:,.0f} kB",
            f"{profile.seconds:.1f} s",
            f"{init.seconds:.1f} s",
        ]
    )


def is_timing(line: str) -> bool:
    return line.replace(".", "").replace(" ", "").isdigit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    print_heading("Table", "Whole run", "Of it, the report", "Its size", "`profile`", "`init`")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure("Titanic", reference_folder() / "titanic.csv", "Pclass, Sex", folder)
        write_sales(folder / "long.csv", rows)
        measure(f"{rows:,} x 20", folder / "long.csv", "region, product", folder)
        make_table("mixed", 1000, 2000).round(3).to_csv(folder / "wide.csv", index=False)
        measure("1,000 x 2,000", folder / "wide.csv", "x0", folder)


if __name__ == "__main__":
    main()
