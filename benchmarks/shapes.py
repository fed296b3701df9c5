"""Every method, format and command on awkward shapes.

Usage: uv run benchmarks/shapes.py [methods] [formats] [commands] [--only NAME...]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure_process, print_heading, print_row
from synthetic import make_table

import gapwright
from gapwright._utils.telemetry import TELEMETRY_OFF
from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.frames import frame_to_arrow
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof
from gapwright.methods import all_methods


def with_labels(rows: int, levels: int, name: str, missing: float) -> pd.DataFrame:
    random = np.random.default_rng(2)
    labels = pd.Series(random.integers(levels, size=rows)).astype("str").radd("k")
    return make_table("mixed", rows, 6).assign(**{name: labels.mask(random.random(rows) < missing)})


def mostly_missing() -> pd.DataFrame:
    frame = make_table("mixed", 50_000, 12)
    return frame.mask(np.random.default_rng(2).random(frame.shape) < 8 / 9)


SHAPES: dict[str, Callable[[], pd.DataFrame]] = {
    "50 rows": partial(make_table, "mixed", 50, 6),
    "500,000 rows": partial(make_table, "mixed", 500_000, 6),
    "5M rows": partial(make_table, "mixed", 5_000_000, 6),
    "2,000 columns": partial(make_table, "numbers", 500, 2000),
    "100,000 groups": partial(with_labels, 500_000, 100_000, "group", 0),
    "50,000 levels": partial(with_labels, 200_000, 50_000, "label", 0.1),
    "90% missing": mostly_missing,
}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def shown(seconds: float) -> str:
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}"


def imputer_for(method: str, frame: pd.DataFrame) -> gapwright.Imputer:
    rule = {"method": method} | ({"value": 0} if method == "constant" else {})
    if "group" in frame and "by" in all_methods()[method].model_fields:
        rule["by"] = "group"
    return gapwright.Imputer({"*": rule})


def methods(frames: dict[str, pd.DataFrame], only: list[str]) -> None:
    print_heading("Method", *frames, "One row, ms")
    ordinary = make_table("mixed", 20_000, 12)
    row = ordinary[ordinary.isna().sum(axis=1) > 1][:1]
    for method in only or all_methods():
        with tempfile.TemporaryDirectory() as folder:
            imputer_for(method, ordinary).fit(ordinary).save(Path(folder, "model.gw"))
            stored = gapwright.Imputer.load(Path(folder, "model.gw"))
        single = min(seconds_of(partial(stored.transform, row)) for _ in range(5))
        times = [
            seconds_of(partial(imputer_for(method, each).fit_transform, each))
            for each in frames.values()
        ]
        print_row([f"`{method}`", *map(shown, times), f"{single * 1000:.0f}"])


def formats(frames: dict[str, pd.DataFrame], folder: Path) -> None:
    """Writing, and then reading."""
    print_heading("Format", *frames)
    tables = [table_from_arrow(frame_to_arrow(each), Declarations()) for each in frames.values()]
    for suffix in ("csv", "csv.gz", "parquet", "feather", "jsonl", "xlsx", "db"):
        cells = []
        for number, table in enumerate(tables):
            path = folder / f"{number}.{suffix}"
            place = (
                {"url": f"sqlite:///{path}", "table": "t"}
                if suffix == "db"
                else {"path": str(path)}
            )
            if (suffix, True) in (
                ("xlsx", len(table) > 1_000_000),
                ("db", len(table.columns) >= 2000),
            ):
                cells.append("past its limit")
                continue
            publication = Publication(Output.parse(place), Proof(len(table)))
            writing = seconds_of(partial(publish_output, table, publication))
            reading = seconds_of(
                partial(gapwright.read, place.pop("url", None) or place.pop("path"), **place)
            )
            cells.append(f"{shown(writing)} / {shown(reading)}")
            path.unlink()
        print_row(["SQLite" if suffix == "db" else suffix, *cells])


def commands(frames: dict[str, pd.DataFrame], folder: Path) -> None:
    """Whole processes, on a CSV file and the config that `init` drafts for it."""
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(folder / "prefect"))
    command = [sys.executable, "-m", "gapwright"]
    measure_process([*command, "demo", folder / "demo"])
    times: dict[str, list[str]] = {}

    def time_it(label: str, *arguments: str | Path) -> None:
        start = [sys.executable] if arguments[0] == "-c" else command
        times.setdefault(label, []).append(shown(measure_process([*start, *arguments]).seconds))

    for number, frame in enumerate(frames.values()):
        data, config, model = (folder / f"{number}.{suffix}" for suffix in ("csv", "yaml", "gw"))
        table = table_from_arrow(frame_to_arrow(frame), Declarations())
        publish_output(table, Publication(Output.parse({"path": str(data)}), Proof(len(table))))
        time_it("profile", "profile", data)
        time_it("init", "init", data, "-o", folder / f"draft{number}.yaml")
        by = "group" if "group" in frame else "[]"
        config.write_text(
            f"source: {data.name}\noutput: out.parquet\nsteps:\n"
            '  - check: {missing_drift: {above: 10%}, columns: {"*": {missing_at_most: 95%}}}\n'
            f'  - impute: {{<numeric>: {{method: median, by: {by}}}, "*": mode}}\n'
        )
        time_it("lint", "lint", folder / f"draft{number}.yaml")
        time_it("run", "run", config)
        time_it("run --no-prefect", "run", config, "--no-prefect")
        time_it(
            "build_flow",
            "-c",
            f"from gapwright.flows import build_flow; build_flow({str(config)!r})()",
        )
        time_it("runs", "runs", config)
        time_it("replay", "replay", max((folder / "runs" / str(number)).iterdir()))
        time_it("fit", "fit", config, "-o", model)
        time_it("compare", "compare", data)
        config.write_text(config.read_text() + "engine: dask\n")
        time_it("run, engine: dask", "run", config)
    print_heading("Command", *frames)
    for label, cells in times.items():
        print_row([f"`{label}`", *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["methods", "formats", "commands"])
    parser.add_argument("--only", nargs="+", default=[], help="Methods to time.")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    options = parser.parse_args()
    frames = {name: SHAPES[name]() for name in options.shapes}
    with tempfile.TemporaryDirectory() as scratch:
        if "methods" in options.parts:
            methods(frames, options.only)
        if "formats" in options.parts:
            formats(frames, Path(scratch))
        if "commands" in options.parts:
            commands(frames, Path(scratch))


if __name__ == "__main__":
    main()
