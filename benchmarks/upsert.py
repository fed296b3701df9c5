"""An upsert into PostgreSQL beside dlt's merge: half of the rows are new, half replace random ones.

Every trial starts from a fresh copy of one database, whose table has a primary key.

Usage: uv run --with 'dlt[postgres]' --with adbc-driver-postgresql benchmarks/upsert.py
"""

import argparse
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from urllib.parse import quote

import dlt_script
import numpy as np
import psutil
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import Cost, measure_process, print_heading, print_row
from pyarrow import csv as arrow_csv

from gapwright._utils.telemetry import TELEMETRY_OFF
from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof
from gapwright.io.upsert import Upsert

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.services import PASSWORD, PostgresServer, postgres_server

CONFIG = """
source: {source}
key: [id]
steps: []
output: {{url: "${{env:UPSERT_URL}}", table: shop.orders, replace: key}}
"""
DLT_SETUPS = list(product(["upsert", "delete-insert"], ["csv", "parquet"]))
"""Its merge strategies, and the loader formats that take Arrow and use COPY."""
STORED_ROWS = """
    INSERT INTO shop.orders
    SELECT id, id % 99991, 1 + id % 9, id % 50000 / 100.0, id % 30 / 100.0, id % 7001 / 10.0,
        'status_' || id % 5, 'city_' || id % 300, 'product_' || id % 40,
        timestamptz '2024-01-01 00:00Z' + id * interval '1 second'
    FROM generate_series(0::bigint, {rows} - 1) AS id
"""
CHECKSUM = "SELECT count(*), sum(hash_record_extended(orders, 0)) FROM shop.orders"


def make_orders(ids: np.ndarray) -> pa.Table:
    random, rows = np.random.default_rng(0), len(ids)
    columns = {"id": ids, "customer": random.integers(0, 99_991, rows)}
    columns["qty"] = random.integers(1, 10, rows)
    columns |= {name: random.gamma(2, 40, rows).round(2) for name in ("price", "fee", "weight")}
    for name, levels in {"status": 5, "city": 300, "product": 40}.items():
        labels = pa.array([f"{name}_{i}" for i in range(levels)])
        columns[name] = labels.take(random.integers(levels, size=rows))
    seconds = pa.array(random.integers(1_710_000_000, 1_710_086_400, rows), pa.timestamp("s"))
    return pa.table(columns | {"updated_at": seconds.cast(pa.timestamp("us", "UTC"))})


@dataclass
class Trials:
    """A database to copy for each trial, and the night's file to load into the copy."""

    server: PostgresServer
    folder: Path

    def __post_init__(self) -> None:
        login = f"cleaner:{quote(PASSWORD, safe='')}"
        self.url = f"postgresql://{login}@127.0.0.1:{self.server.port}/trial"
        self.file, self.config = self.folder / "night.parquet", self.folder / "orders.yaml"
        self.config.write_text(CONFIG.format(source=self.file))
        os.environ["UPSERT_URL"] = self.url

    def prepare(self, stored: int, rows: int) -> None:
        """Let each tool load a first night, so that none is timed setting up. Then fill up."""
        sql = self.server.sql
        for name in ("trial", "before"):
            sql(f"DROP DATABASE IF EXISTS {name}")
        sql("CREATE DATABASE trial")
        pq.write_table(make_orders(np.arange(100)), self.file)
        for setup in DLT_SETUPS:
            dlt_script.merge(self.file, self.url, *setup)
        self.upsert()
        sql(f"TRUNCATE shop.orders; {STORED_ROWS.format(rows=stored)}", "trial")
        sql("ALTER TABLE shop.orders ADD PRIMARY KEY (id)", "trial")
        sql("VACUUM ANALYZE", "trial")
        sql("ALTER DATABASE trial RENAME TO before")
        random = np.random.default_rng(0)
        ids = np.r_[random.choice(stored, rows // 2, replace=False), stored + np.arange(rows // 2)]
        pq.write_table(make_orders(random.permutation(ids)), self.file)

    def upsert(self) -> None:
        table = table_from_arrow(pq.read_table(self.file), Declarations())
        output = Output.parse(
            {"url": "${env:UPSERT_URL}", "table": "shop.orders", "replace": "key"}
        )
        publish_output(table, Publication(output, Proof(len(table)), upsert=Upsert(("id",))))

    def upsert_bare(self) -> None:
        """What PostgreSQL itself needs: COPY in key order and one statement, with no proof."""
        rows, text = pq.read_table(self.file).sort_by("id"), io.BytesIO()
        arrow_csv.write_csv(rows, text)
        values = ", ".join(f"{name} = excluded.{name}" for name in rows.column_names[1:])
        with psycopg.connect(self.url) as connection:
            connection.execute("CREATE TEMP TABLE night (LIKE shop.orders)")
            with connection.cursor().copy("COPY night FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text.getbuffer())
            connection.execute(
                f"INSERT INTO shop.orders TABLE night ON CONFLICT (id) DO UPDATE SET {values}"
            )

    def reset(self) -> None:
        self.server.sql("DROP DATABASE IF EXISTS trial")
        self.server.sql("CREATE DATABASE trial TEMPLATE before STRATEGY file_copy")

    def time_load(self, load: Callable[[], None]) -> tuple[float, float]:
        """The seconds that it takes, and the CPU seconds of this process and the server's."""
        self.reset()
        cpu, started = self._cpu_seconds(), time.perf_counter()
        load()
        return time.perf_counter() - started, self._cpu_seconds() - cpu

    def _cpu_seconds(self) -> float:
        ours = time.process_time()
        time.sleep(0.2)  # The server's time for a connection is told once that process has ended.
        pid = int((self.server.folder / "data" / "postmaster.pid").read_text().split()[0])
        server = psutil.Process(pid).cpu_times()
        return ours + server.children_user + server.children_system

    def measure(self, *arguments: str | Path) -> Cost:
        self.reset()
        return measure_process([sys.executable, *arguments])

    def run(self, *options: str) -> Cost:
        return self.measure("-m", "gapwright", "run", self.config, *options)

    def checksum(self) -> object:
        return self.server.sql(CHECKSUM, "trial")


def compare_loads(trials: Trials, repeats: int) -> tuple[str, str]:
    """Time each in this process, from the file to the commit. Returns dlt's fastest setup."""
    merges = {
        each: partial(dlt_script.merge, trials.file, trials.url, *each) for each in DLT_SETUPS
    }
    first = {setup: trials.time_load(merge) for setup, merge in merges.items()}
    fastest = min(first, key=first.__getitem__)
    loads = {
        f"dlt, {', '.join(fastest)}": merges[fastest],
        "Gapwright": trials.upsert,
        "COPY and ON CONFLICT alone": trials.upsert_bare,
    }
    rounds = [[trials.time_load(load) for load in loads.values()] for _ in range(repeats)]
    medians = np.median(rounds, axis=0)
    costs = {f"dlt, {', '.join(setup)}": each for setup, each in first.items()}
    print_heading("The load alone", "Seconds", "Speed", "CPU seconds")
    for name, (seconds, cpu) in (costs | dict(zip(loads, medians, strict=True))).items():
        print_row([name, f"{seconds:.1f}", f"{medians[0, 0] / seconds:.1f}x", f"{cpu:.1f}"])
    return fastest


def compare_processes(trials: Trials, setup: tuple[str, str], repeats: int) -> dict[str, Cost]:
    """Time cold processes, and stop unless they all leave the same table."""
    commands = {
        "dlt": partial(trials.measure, dlt_script.__file__, trials.file, trials.url, *setup),
        "gapwright run": trials.run,
        "--no-prefect": partial(trials.run, "--no-prefect"),
    }
    costs, checksums = {name: list[Cost]() for name in commands}, []
    for repeat, (name, command) in product(range(repeats), commands.items()):
        costs[name].append(command())
        if not repeat:
            checksums.append(trials.checksum())
    if any(each != checksums[0] for each in checksums):
        raise SystemExit(f"The tables differ: {checksums}")
    return {
        name: Cost(median(c.seconds for c in own), max(c.megabytes for c in own), "")
        for name, own in costs.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--stored", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, postgres_server() as server:
        folder = Path(scratch)
        os.environ.pop("PREFECT_API_URL", None)
        os.environ.update(TELEMETRY_OFF, PREFECT_HOME=str(folder / "prefect"))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        trials, few = Trials(server, folder), options.rows // 2

        trials.prepare(few, options.rows)
        trials.run()  # Later runs find Prefect's database made.
        results = {few: compare_processes(trials, DLT_SETUPS[0], 1)}
        trials.prepare(options.stored, options.rows)
        fastest = compare_loads(trials, options.repeats)
        results[options.stored] = compare_processes(trials, fastest, options.repeats)

    print()
    print_heading("Stored rows", "Whole process", "Seconds", "Speed", "Peak MB")
    for stored, costs in results.items():
        for name, cost in costs.items():
            speed = f"{costs['dlt'].seconds / cost.seconds:.1f}x"
            print_row([f"{stored:,}", name, f"{cost.seconds:.1f}", speed, f"{cost.megabytes:,.0f}"])


if __name__ == "__main__":
    main()
