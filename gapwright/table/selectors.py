"""How a config picks columns: by name, by glob or by type."""

from fnmatch import fnmatchcase

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Text
from gapwright.table.column import CATEGORICAL, NUMERIC, Field
from gapwright.table.header import Header
from gapwright.table.schema import AnyField, Schema

TYPE_SELECTORS = {"<numeric>": NUMERIC, "<categorical>": CATEGORICAL}


class Selector(Text):
    """A column's name, a glob such as `sensor_*`, `<numeric>` or `<categorical>`."""

    @property
    def looks_like_a_pattern(self) -> bool:
        return self in TYPE_SELECTORS or any(mark in self for mark in "*?[")

    def is_pattern(self, table: Schema[Field]) -> bool:
        """Whether it matches rather than names: a column may really be called `mass [g]`."""
        return self.looks_like_a_pattern and table.header.resolve(self) is None

    def select(self, table: Schema[AnyField]) -> list[AnyField]:
        """The table's columns that this picks, in the table's order."""
        if not self.is_pattern(table):
            named = table.find(self)
            return [] if named is None else [named]
        if kinds := TYPE_SELECTORS.get(self):
            # A column without any value could be of either type.
            return [column for column in table if column.kind in kinds or column.is_untyped]
        return [column for column in table if fnmatchcase(column.name, self)]


def no_such_column(name: str, header: Header) -> str:
    choices = TYPE_SELECTORS if name.startswith("<") else header.names
    return f"The source has no column '{name}'. {suggestion(name, choices)}"
