"""The `indicators` option."""

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.steps.base import Context
from gapwright.table import Column, Kind, Table


def add_indicators(table: Table, _: Context) -> Table:
    """Append `<column>_imp` for each column under a rule that fills, whether or not it had gaps."""
    indicators = [
        Column(f"{column.name}_imp", Kind.BOOLEAN, pa.array(column.filled, pa.bool_()))
        for column in table
        if column.filled is not None
    ]
    for indicator in indicators:
        if indicator.name in table.origin.names:
            raise DataError(
                f"The source already has a column '{indicator.name}', the name of an indicator. "
                "Rename it in the source, or remove `indicators: true`."
            )
    return table.with_columns(indicators)
