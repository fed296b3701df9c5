"""Generated tables for timing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet


def make_table(shape: str, rows: int, columns: int, seed: int = 1) -> pd.DataFrame:
    """`numbers` follow three factors and `noise` none; in `mixed`, a third are categories.

    Each column has a tenth of its cells hidden.
    """
    random = np.random.default_rng(seed)
    factors = {"noise": 0, "rank 6": 6}.get(shape, 3)
    values = random.normal(size=(rows, factors)) @ random.normal(size=(factors, columns))
    values += random.normal(scale=0.5, size=(rows, columns))
    frame = pd.DataFrame(values).add_prefix("x")
    for position in range({"mixed": columns // 3, "categories": columns}.get(shape, 0)):
        levels = [f"level{i}" for i in range(2 + position % 4)]
        frame[f"x{position}"] = pd.qcut(values[:, position], len(levels), levels).astype("str")
    return frame.mask(random.random(frame.shape) < 0.1)


def make_sales(rows: int, seed: int = 0) -> pa.Table:
    """12 float, 4 integer and 4 string columns. One is 80% missing; all but two others, 10%."""
    random = np.random.default_rng(seed)
    columns = {f"x{i}": random.normal(50, 20, rows).round(2 + i % 5) for i in range(12)}
    columns |= {f"n{i}": random.integers(0, 10 ** (i + 2), rows) for i in range(4)}
    for name, levels in {"region": 8, "product": 40, "channel": 5, "city": 300}.items():
        labels = pa.array([f"{name}_{i}" for i in range(levels)])
        columns[name] = labels.take(random.integers(levels, size=rows))
    shares = {"x11": 0.8, "region": 0, "product": 0}
    return pa.table(
        {
            name: pa.array(values).take(
                pa.array(np.arange(rows), mask=random.random(rows) < shares.get(name, 0.1))
            )
            for name, values in columns.items()
        }
    )


def write_sales(path: Path, rows: int, batch: int = 500_000) -> None:
    """As CSV or Parquet, a batch at a time."""
    schema = make_sales(1).schema
    if path.suffix == ".csv":
        plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
        writer = pyarrow.csv.CSVWriter(path, schema, write_options=plain)
    else:
        writer = pyarrow.parquet.ParquetWriter(path, schema)
    with writer:
        for first in range(0, rows, batch):
            writer.write_table(make_sales(min(batch, rows - first), seed=first))
