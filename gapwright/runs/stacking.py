"""Several imputations as one long table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapwright.errors import DataError
from gapwright.table import Column, Kind, Table
from gapwright.table.table import concatenate


def stack(tables: Sequence[Table]) -> Table:
    """One after another, headed by `.imp` (from 1) and `.id` (the source row, from 0)."""
    whole = concatenate(tables)
    imputation = np.repeat(np.arange(1, len(tables) + 1), len(tables[0]))
    numbers = {".imp": imputation, ".id": whole.row_ids}
    for name in numbers.keys() & whole.origin.names:
        raise DataError(f"The source has a column '{name}', which imputations needs. Rename it.")
    columns = {name: Column(name, Kind.ID, pa.array(each)) for name, each in numbers.items()}
    return replace(whole, columns=columns | whole.columns)
