"""The `drop_columns` step."""

from fractions import Fraction
from typing import Self

from pydantic import Field, model_validator

from gapwright._utils.phrases import listed, percent
from gapwright._utils.settings import OneOrMore, Ratio, Settings, ratio_text
from gapwright.steps.base import Context
from gapwright.table import Selector, Table

BY_NAME = "named in drop_columns"


class DropColumns(Settings):
    """Drop columns by name, or for having too many gaps."""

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

    def operations(self) -> list[Self]:
        return [self]

    def fit(self, table: Table, context: Context) -> dict[str, str]:
        """The columns to drop, each with the reason."""
        spared = {column.name for selector in self.except_ for column in selector.select(table)}
        reasons = {
            column.name: BY_NAME
            for selector in self.names
            for column in selector.select(table)
            if column.name not in spared
        }
        if self.missing_above is None:
            return reasons
        structural = {table.origin.resolve(name) for name in context.structural}
        for column in table:
            if column.name in spared or column.name in reasons:
                continue
            if column.gap_count > Fraction(self.missing_above) * len(table):
                share, limit = percent(column.gap_count, len(table)), ratio_text(self.missing_above)
                reason = f"{share} missing, above {limit}"
                if column.name in structural:
                    context.journal.notes.append(
                        f"'{column.name}' is {reason}, but stays because the config relies on it."
                    )
                else:
                    reasons[column.name] = reason
        return reasons

    def apply(self, learned: dict[str, str], table: Table, context: Context) -> Table:
        context.journal.dropped_columns |= {
            name: learned[name] for name in table.columns if name in learned
        }
        return table.without(learned)
