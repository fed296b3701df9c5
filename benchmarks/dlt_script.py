"""The peer of upsert.py: dlt merges a Parquet file into PostgreSQL by key, through Arrow.

Usage: python benchmarks/dlt_script.py FILE URL STRATEGY LOADER_FORMAT
"""

import os
import sys
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"
os.environ["RESTORE_FROM_DESTINATION"] = "false"  # Its state is at hand, so it need not ask.

import dlt
import pyarrow.parquet as pq


def merge(file: Path, url: str, strategy: str, loader_format: str) -> None:
    pipeline = dlt.pipeline(
        f"orders_{strategy}_{loader_format}".replace("-", "_"),
        pipelines_dir=str(file.parent / "dlt"),
        destination=dlt.destinations.postgres(url),
        dataset_name="shop",
    )
    pipeline.run(
        pq.read_table(file),
        table_name="orders",
        write_disposition={"disposition": "merge", "strategy": strategy},
        primary_key="id",
        loader_file_format=loader_format,
    )


if __name__ == "__main__":
    merge(Path(sys.argv[1]), *sys.argv[2:])
