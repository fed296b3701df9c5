"""The `drop_columns` step."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, Self

from pydantic import Field, model_validator

from gapwright._utils.phrases import listed, percent
from gapwright._utils.settings import OneOrMore, Ratio, ratio_text
from gapwright.steps.base import Context, Step
from gapwright.steps.events import Event, Noted, dropped_columns
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Selector

_BY_NAME = "named in drop_columns"


def dropped_by_name(events: Iterable[Event]) -> list[str]:
    """The columns that the config itself has dropped, rather than their gaps."""
    return [name for name, why in dropped_columns(events).items() if why == _BY_NAME]


class DropColumns(Step):
    """Drop columns by name, or for having too many gaps."""

    name = "drop_columns"

    missing_above: Ratio | None = None
    """Drop a column whose missing share is strictly above this."""
    names: OneOrMore[Selector] = ()
    """Drop these whatever their share."""
    except_: OneOrMore[Selector] = Field((), alias="except")
    """Never drop these."""

    @model_validator(mode="after")
    def _drops_something(self) -> Self:
        if self.missing_above is None and not self.names:
            raise ValueError("Say what to drop, with missing_above or names.")
        return self

    @property
    def title(self) -> str:
        ratio = self.missing_above
        parts = [*self.names, *([] if ratio is None else [f"missing above {ratio_text(ratio)}"])]
        return f"drop columns: {listed(parts, most=4)}"

    def fit(self, table: PartitionedTable, context: Context) -> dict[str, str]:
        """The columns to drop, each with the reason."""
        spared = {column.name for selector in self.except_ for column in selector.select(table)}
        reasons = {
            column.name: _BY_NAME
            for selector in self.names
            for column in selector.select(table)
            if column.name not in spared
        }
        if self.missing_above is None:
            return reasons
        structural = {table.header.resolve(name) for name in context.structural}
        for column in table:
            if column.name in spared or column.name in reasons:
                continue
            if column.gap_count > Fraction(self.missing_above) * len(table):
                share, limit = percent(column.gap_count, len(table)), ratio_text(self.missing_above)
                reason = f"{share} missing, above {limit}"
                if column.name in structural:
                    note = (
                        f"'{column.name}' is {reason}, but stays because the config relies on it."
                    )
                    context.events.append(Noted(note))
                else:
                    reasons[column.name] = reason
        return reasons

    def apply(self, learned: Any, table: PartitionedTable, context: Context) -> PartitionedTable:
        present = {name: learned[name] for name in table.columns if name in learned}
        return table.drop_columns(present, context.events)
