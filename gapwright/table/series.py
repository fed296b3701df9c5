"""The `series` key: what tells one series from another, and puts its rows in order."""

from typing import Annotated

from pydantic import Field

from gapwright._utils.settings import ColumnName, OneOrMore, Settings


class Series(Settings):
    """Says that the rows are readings in time."""

    time: Annotated[OneOrMore[ColumnName], Field(min_length=1)]
    """A column of times or numbers, or several such as `[year, month, day]`."""
    by: OneOrMore[ColumnName] = ()
    """The columns that tell one series from another."""
