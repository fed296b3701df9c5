"""PostgreSQL, xlsx and Delta Lake, beside pandas and Polars in the same process.

Usage: uv run benchmarks/formats.py [postgres] [xlsx] [delta]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import sqlalchemy
from deltalake import DeltaTable, write_deltalake
from measuring import print_heading, print_row
from synthetic import make_table

import gapwright
from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.frames import frame_to_arrow
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof
from gapwright.io.upsert import Upsert

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.services import PASSWORD, postgres_server


def compare(job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> None:
    seconds = []
    for work in (ours, theirs):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    print_row(
        [
            job,
            f"{seconds[0]:.2f}",
            f"`{peer}`",
            f"{seconds[1]:.2f}",
            f"{seconds[1] / seconds[0]:.1f}x",
        ]
    )


def write(frame: pd.DataFrame, upsert: Upsert | None = None, **output: str) -> None:
    table = table_from_arrow(frame_to_arrow(frame), Declarations())
    publish_output(table, Publication(Output.parse(output), Proof(len(table)), upsert=upsert))


def postgres(frame: pd.DataFrame) -> None:
    os.environ["TEST_PASSWORD"] = PASSWORD
    with postgres_server() as server:
        url = sqlalchemy.make_url(server.url)
        engine = sqlalchemy.create_engine(url.set("postgresql+psycopg", password=PASSWORD))
        compare(
            "Write 1,000,000 x 12 to PostgreSQL",
            lambda: write(frame, url=server.url, table="ours"),
            "to_sql",
            lambda: frame.to_sql("theirs", engine, index=False),
        )
        server.sql("VACUUM")  # Otherwise the first to read would pay for marking the rows visible.
        compare(
            "Read them",
            lambda: gapwright.read(server.url, table="ours"),
            "read_sql",
            lambda: pd.read_sql("SELECT * FROM ours", engine),
        )


def xlsx(frame: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sheet, ours, theirs = frame.head(50_000), f"{scratch}/ours.xlsx", f"{scratch}/theirs.xlsx"
        compare(
            "Write 50,000 x 12 to xlsx",
            lambda: write(sheet, path=ours),
            "to_excel",
            lambda: sheet.to_excel(theirs, index=False),
        )
        compare(
            "Read them",
            lambda: gapwright.read(theirs),
            "read_excel",
            lambda: pd.read_excel(theirs, engine="openpyxl"),
        )


def delta(frame: pd.DataFrame) -> None:
    frame = frame.assign(id=np.arange(len(frame)))
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = f"{scratch}/ours", f"{scratch}/theirs"
        # Each library loads a part of itself on first use.
        write(frame.head(), path=f"{scratch}/first", format="delta")
        merge(f"{scratch}/first", frame.head())
        gapwright.read(f"{scratch}/first")
        pl.read_delta(f"{scratch}/first").to_pandas()
        compare(
            "Write 1,000,000 x 13 to Delta",
            lambda: write(frame, path=ours, format="delta"),
            "write_deltalake",
            lambda: write_deltalake(theirs, frame),
        )
        compare(
            "Read them",
            lambda: gapwright.read(theirs),
            "read_delta().to_pandas",
            lambda: pl.read_delta(theirs).to_pandas(),
        )
        for table in (ours, theirs):
            for first in range(len(frame), 5 * len(frame), len(frame)):
                write_deltalake(table, frame.assign(id=frame["id"] + first), mode="append")
        for job, ids in {
            "Upsert 100,000 recent rows into 5,000,000": np.arange(4_950_000, 5_050_000),
            "Upsert 100,000 scattered rows": np.arange(100_000) * 50,
        }.items():
            rows = frame.head(100_000).assign(id=ids)
            compare(
                job,
                partial(write, rows, Upsert(("id",)), path=ours, format="delta", replace="key"),
                "DeltaTable.merge",
                partial(merge, theirs, rows),
            )
        assert pl.read_delta(ours).sort("id").equals(pl.read_delta(theirs).sort("id"))


def merge(table: str, rows: pd.DataFrame) -> None:
    merger = DeltaTable(table).merge(rows, "s.id = t.id", "s", "t", streamed_exec=False)
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


def main() -> None:
    frame = make_table("mixed", 1_000_000, 12).round(4)
    print_heading("Job", "Seconds", "Peer", "Peer s", "Speed")
    for benchmark in (postgres, xlsx, delta):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark(frame)


if __name__ == "__main__":
    main()
