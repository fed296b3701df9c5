"""Several imputations as one long table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapwright.errors import DataError
from gapwright.table import Column, Kind, Mask, Table


def stack(tables: Sequence[Table]) -> Table:
    """One after another, headed by `.imp` (from 1) and `.id` (the source row, from 0)."""
    first = tables[0]
    source_rows = np.tile(first.source_rows, len(tables))
    numbers = {".imp": np.repeat(np.arange(1, len(tables) + 1), len(first)), ".id": source_rows}
    for name in numbers.keys() & first.origin.names:
        raise DataError(f"The source has a column '{name}', which imputations needs. Rename it.")
    columns = {name: Column(name, Kind.ID, pa.array(each)) for name, each in numbers.items()}
    for name, column in first.columns.items():
        versions = [table.columns[name] for table in tables]
        columns[name] = replace(
            column,
            values=pa.concat_arrays([version.values for version in versions]),
            filled=_joined([version.filled for version in versions]),
            skipped=_joined([version.skipped for version in versions]),
        )
    return Table(columns, source_rows, first.origin)


def _joined(masks: list[Mask | None]) -> Mask | None:
    present = [mask for mask in masks if mask is not None]
    return np.concatenate(present) if present else None
