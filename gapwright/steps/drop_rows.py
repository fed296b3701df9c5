"""The `drop_rows` step."""

from typing import Self

import numpy as np
from pydantic import field_validator, model_validator

from gapwright._utils.phrases import listed
from gapwright._utils.settings import OneOrMore, Ratio, Text, ratio_text
from gapwright.steps.base import Context, Step
from gapwright.steps.events import Noted
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Mask, Selector, Table


class DropRows(Step):
    """Drop the rows that meet either condition on their gaps. Nothing is learned."""

    name = "drop_rows"
    drops_rows = True

    missing_in: OneOrMore[Selector] = ()
    """Drop a row with a gap in one of these columns; `any` stands for all of them."""
    missing_above: Ratio | None = None
    """Drop a row whose share of missing cells is strictly above this."""

    @field_validator("missing_in", mode="before")
    @classmethod
    def _any_is_every_column(cls, given: object) -> object:
        return Text.at("*", getattr(given, "place", None)) if given == "any" else given

    @model_validator(mode="after")
    def _drops_something(self) -> Self:
        if self.missing_above is None and not self.missing_in:
            raise ValueError("Say which rows to drop, with missing_in or missing_above.")
        return self

    @property
    def title(self) -> str:
        return f"drop rows {self._condition}"

    @property
    def _condition(self) -> str:
        names = ["any column" if selector == "*" else selector for selector in self.missing_in]
        parts = [f"a gap in {listed(names, most=4)}"] if names else []
        if self.missing_above is not None:
            parts.append(f"over {ratio_text(self.missing_above)} missing")
        return f"with {' or '.join(parts)}"

    def apply(self, learned: None, table: PartitionedTable, context: Context) -> PartitionedTable:
        context.events.extend(
            Noted(f"drop_rows skipped '{selector}': no such column remains.")
            for selector in self.missing_in
            if not selector.select(table)
        )
        return table.drop_rows(self._is_dropped, self._condition, context.events)

    def _is_dropped(self, table: Table) -> Mask:
        rows = np.zeros(len(table), dtype=bool)
        for selector in self.missing_in:
            for column in selector.select(table):
                rows |= column.gaps
        if self.missing_above is not None:
            gaps = sum((column.gaps for column in table), np.zeros(len(table), dtype=np.int32))
            rows |= gaps > int(self.missing_above * len(table.columns))
        return rows
