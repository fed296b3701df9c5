"""The `indicators` option."""

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.steps.base import Context, Step
from gapwright.steps.events import Event
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Column, Kind, Table


class AddIndicators(Step):
    """Append `<column>_imp` for each column under a rule that fills, whether or not it had gaps.

    It has no `name`, since a config asks for it by `indicators`, and not under `steps`.
    """

    @property
    def title(self) -> str:
        return "add indicators"

    def apply(self, learned: None, table: PartitionedTable, context: Context) -> PartitionedTable:
        return table.transform(_with_indicators, context.events)


def _with_indicators(table: Table, _: list[Event]) -> Table:
    indicators = [
        Column(f"{column.name}_imp", Kind.BOOLEAN, pa.array(column.filled, pa.bool_()))
        for column in table
        if column.is_covered
    ]
    for indicator in indicators:
        if indicator.name in table.header.names:
            raise DataError(
                f"The source already has a column '{indicator.name}', the name of an indicator. "
                "Rename it in the source, or remove `indicators: true`."
            )
    return table.with_columns(indicators)
