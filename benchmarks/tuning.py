"""What each piece of process tuning earns: a whole process with it, and on a copy without it.

Usage: uv run benchmarks/tuning.py [--repeats N] [WORD ...]
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import measure_process, print_heading, print_row, reference_folder
from synthetic import make_table, write_sales
from whole_process import CONFIG, PYTHON

from gapwright._utils.telemetry import TELEMETRY_OFF

ROOT = Path(__file__).parents[1]
IMPUTER = """
import gapwright, pandas
frame = pandas.read_parquet("mixed.parquet")
for _ in range(100):
    gapwright.Imputer("median").fit_transform(frame)
"""
TUNINGS = {
    # Name: the job that it is for, its file, its text, and what turns it off.
    "Seldom collecting garbage": ("small", "cli/process.py", "gc.set_threshold(5_000_000)", ""),
    "Exiting without teardown": ("small", "cli/process.py", '"prefect" not in sys.modules', "True"),
    "No collection during imports": ("Python", "_utils/garbage_collector.py", "gc.disable()", ""),
    "Starting the server early": (
        "small",
        "flows/server.py",
        "        embedded_server()\n",
        "        pass\n",
    ),
    "Importing GX meanwhile": (
        "small",
        "flows/connection.py",
        "start_server is embedded_server",
        "False",
    ),
    "No collection as the server starts": ("small", "flows/server_main.py", "gc.disable()", ""),
    "`TCP_NODELAY`": ("small", "flows/server_main.py", "TCP_NODELAY, 1", "TCP_NODELAY, 0"),
    "Warming the server up": ("small", "flows/server_main.py", "await _warm_up(app, url)", ""),
    "One allocator": (
        "large",
        "_utils/memory.py",
        "pa.set_memory_pool(pa.system_memory_pool())",
        "",
    ),
    "Releasing freed memory": ("large", "_utils/memory.py", "rows >= 250_000", "False"),
    "Lasting threads": ("Imputer", "_utils/parallel.py", "@cache\n", ""),
    "Arrow's pool for a wide file": ("wide", "_utils/memory.py", "columns > 100", "False"),
    "Collecting between configs": ("two large", "cli/batch.py", "job is not jobs[0]", "False"),
}


def copy_of_package(folder: Path, file: str = "", text: str = "", instead: str = "") -> Path:
    package = shutil.copytree(ROOT / "gapwright", folder / "gapwright")
    for name in ("flows", "tasks"):
        shutil.copytree(ROOT / name, package / name)
    if file:
        code = (package / file).read_text("utf-8")
        assert code.count(text) == 1, f"{file} has changed"
        (package / file).write_text(code.replace(text, instead), "utf-8")
    return folder


def write_jobs(folder: Path) -> dict[str, list[str | Path]]:
    write_sales(folder / "large.csv", 2_000_000)
    make_table("numbers", 5_000, 2_000).to_csv(folder / "wide.csv", index=False)
    make_table("mixed", 500_000, 6).to_parquet(folder / "mixed.parquet")
    sources = {
        "small": (reference_folder() / "titanic.csv", "Pclass, Sex"),
        "large": ("large.csv", "region, product"),
        "other": ("large.csv", "region"),
        "wide": ("wide.csv", ""),
    }
    for name, (source, by) in sources.items():
        config = CONFIG.format(source=source, output=f"out/{name}.csv", by=by)
        (folder / f"{name}.yaml").write_text(config)
    run = ["-m", "gapwright", "run"]
    return {
        "small": [*run, "small.yaml"],
        "Python": ["-c", PYTHON, "small.yaml"],
        "Imputer": ["-c", IMPUTER],
        "large": [*run, "--no-prefect", "large.yaml"],
        "wide": [*run, "--no-prefect", "wide.yaml"],
        "two large": [*run, "--no-prefect", "large.yaml", "other.yaml"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="Only the rows whose names hold one of these.")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(folder := Path(scratch))
        for name in ("PREFECT_API_URL", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(folder / "prefect"))
        jobs, tuned = write_jobs(folder), copy_of_package(folder / "tuned")

        def cost(package: Path, job: str):
            os.environ["PYTHONPATH"] = str(package)
            return measure_process([sys.executable, *jobs[job]])

        cost(tuned, "small")  # Makes Prefect's database.
        print_heading("Tuning", "Job", "Time without it", "Memory without it")
        for number, (name, (job, *edit)) in enumerate(TUNINGS.items()):
            if options.words and not any(word in name for word in options.words):
                continue
            plain = copy_of_package(folder / str(number), *edit)
            pairs = [(cost(plain, job), cost(tuned, job)) for _ in range(options.repeats)]
            seconds = median(off.seconds / on.seconds for off, on in pairs)
            memory = median(off.megabytes / on.megabytes for off, on in pairs)
            print_row([name, job, f"{seconds:.2f}x", f"{memory:.2f}x"])


if __name__ == "__main__":
    main()
