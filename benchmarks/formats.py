"""PostgreSQL and xlsx, beside pandas in the same process.

Usage: uv run benchmarks/formats.py
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import sqlalchemy
from measuring import print_heading, print_row
from synthetic import make_table

import gapwright
from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.frames import frame_to_arrow
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof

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
            f"{seconds[0]:.1f}",
            f"`{peer}`",
            f"{seconds[1]:.1f}",
            f"{seconds[1] / seconds[0]:.1f}x",
        ]
    )


def write(frame: pd.DataFrame, **output: str) -> None:
    table = table_from_arrow(frame_to_arrow(frame), Declarations())
    publish_output(table, Publication(Output.parse(output), Proof(len(table))))


def main() -> None:
    frame = make_table("mixed", 1_000_000, 12).round(4)
    print_heading("Job", "Seconds", "Peer", "Peer s", "Speed")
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


if __name__ == "__main__":
    main()
