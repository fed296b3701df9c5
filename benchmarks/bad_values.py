"""Blanking and rejecting: what they add to a run, and against pandera's `drop_invalid_rows`.

Usage: uv run --with pandera benchmarks/bad_values.py [--rows N] [--repeats N]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import yaml
from measuring import measure_process, print_heading, print_row
from synthetic import make_sales

from gapwright._utils.telemetry import TELEMETRY_OFF
from gapwright.engines import InMemoryTable
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow
from gapwright.persistence import Recipe
from gapwright.pipeline import Pipeline

LEVELS = {"region": 8, "product": 40, "channel": 5, "city": 300}
MEASURES = {f"x{i}": {"between": [-100, 200]} for i in range(12)}
OTHERS = {f"n{i}": {"between": [0, 10**6]} for i in range(4)} | {
    name: {"in": [f"{name}_{i}" for i in range(count)]} for name, count in LEVELS.items()
}
REJECT = {"check": {"columns": OTHERS, "on_fail": "reject", "at_most": "10%"}}
BLANK = {"check": {"columns": MEASURES, "on_fail": "blank"}}
REJECT_ALL = {"check": {"columns": MEASURES | OTHERS, "on_fail": "reject", "at_most": "25%"}}
IMPUTE = {"impute": {"<categorical>": "mode", "<numeric>": {"method": "median", "by": "region"}}}


def with_bad_cells(table: pa.Table) -> pa.Table:
    """One cell in a hundred breaks its column's rule."""
    random, columns = np.random.default_rng(1), {}
    for name in table.column_names:
        bad = "oops" if name in LEVELS else -9999
        is_bad = random.random(len(table)) < 0.01
        columns[name] = pc.if_else(is_bad, pa.scalar(bad, table[name].type), table[name])
    return pa.table(columns)


def pandera_schema(pandera: Any) -> Any:
    def check(test: dict[str, Any]) -> Any:
        if "in" in test:
            return pandera.Check.isin(test["in"])
        return pandera.Check.in_range(*test["between"])

    rules = (MEASURES | OTHERS).items()
    columns = {name: pandera.Column(checks=check(test), nullable=True) for name, test in rules}
    return pandera.DataFrameSchema(columns, drop_invalid_rows=True)


def compare_steps(table: pa.Table, repeats: int) -> None:
    """From a table in memory to the cleaned one, with every library loaded."""
    import pandera.pandas
    import pandera.polars

    source = InMemoryTable(table_from_arrow(table, Declarations()))
    frame, polars_frame = table.to_pandas(), pl.from_arrow(table)

    def ours(*steps: Any) -> Callable[[], Any]:
        recipe = Recipe.parse({"reading": {}, "steps": list(steps)})
        return lambda: Pipeline(recipe.steps).start(source).run_steps()

    jobs = {
        "pandera on pandas": lambda: pandera_schema(pandera.pandas).validate(frame, lazy=True),
        "pandera on Polars": lambda: pandera_schema(pandera.polars).validate(
            polars_frame, lazy=True
        ),
        "reject on all 20": ours(REJECT_ALL),
        "reject on 8, blank 12": ours(REJECT, BLANK),
    }
    kept = {name: job() for name, job in jobs.items()}
    theirs = kept["pandera on pandas"].index
    assert np.array_equal(theirs, kept["reject on all 20"].collect().row_ids)
    assert len(theirs) == len(kept["pandera on Polars"])
    del kept

    def timed(job: Callable[[], Any]) -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    rounds = [{name: timed(job) for name, job in jobs.items()} for _ in range(repeats)]
    seconds = {name: median(each[name] for each in rounds) for name in jobs}
    peers = list(jobs)[:2]
    print_heading("Steps alone", "Seconds", *(f"Against {peer}" for peer in peers))
    for name, own in seconds.items():
        print_row([name, f"{own:.2f}", *(f"{seconds[peer] / own:.1f}x" for peer in peers)])


def compare_runs(folder: Path, suffix: str, repeats: int) -> None:
    """`gapwright run` as a cold process, without the two checks and with them."""
    variants = {
        "no checks": {"steps": [IMPUTE]},
        "reject and blank": {"steps": [REJECT, BLANK, IMPUTE]},
        "and publish rejects": {"steps": [REJECT, BLANK, IMPUTE], "rejects": f"bad{suffix}"},
    }
    commands = {}
    for number, (name, settings) in enumerate(variants.items()):
        config = folder / f"{number}.yaml"
        config.write_text(
            yaml.safe_dump({"source": "in.csv", "output": f"out{suffix}", **settings})
        )
        commands[name] = [sys.executable, "-m", "gapwright", "run", config]
    rounds = [{n: measure_process(each) for n, each in commands.items()} for _ in range(repeats)]
    seconds = {name: median(each[name].seconds for each in rounds) for name in commands}
    memory = {name: max(each[name].megabytes for each in rounds) for name in commands}
    for name in commands:
        ratios = (f"{each[name] / each['no checks']:.2f}" for each in (seconds, memory))
        print_row([f"CSV to {suffix[1:]}", name, f"{seconds[name]:.1f}", *ratios])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    table = with_bad_cells(make_sales(options.rows))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.pop("PREFECT_API_URL", None)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(folder / "prefect"))
        measure_process([sys.executable, "-m", "gapwright", "demo", folder / "demo"])
        plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        pyarrow.csv.write_csv(table, folder / "in.csv", plain)
        print_heading("Job", "Steps", "Seconds", "Time", "Memory")
        for suffix in (".csv", ".parquet"):
            compare_runs(folder, suffix, options.repeats)
    print()
    compare_steps(table, options.repeats)


if __name__ == "__main__":
    main()
