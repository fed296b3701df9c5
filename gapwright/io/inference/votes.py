"""Choosing a column's notation when some cells may be wrong, so that none alone can prove it.

Cells are counted by how they can be read. The counts of partitions add up, so Dask reaches the
same choice without bringing the cells together.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

from gapwright.errors import DataError
from gapwright.io.inference.dates import is_day_first

_MOST_ODD_CELLS = Decimal("0.1")
"""More than this share of a column is evidence, however much may be unreadable."""
ISO, ISO_WITH_OFFSET, NO_CENTURY = "", "Z", "?"
"""The readings of dates that are no `strftime` format."""

Form = TypeVar("Form", bound=Hashable)


@dataclass(frozen=True)
class Vote(ABC, Generic[Form]):
    """How many rows have each form of cell, and the notation that follows from that."""

    rows: Counter[Form]
    unreadable: Decimal

    @classmethod
    def total(cls, votes: Sequence[Self]) -> Self:
        """The vote of all these partitions together."""
        return replace(votes[0], rows=sum((each.rows for each in votes), Counter()))

    @property
    def few(self) -> Decimal:
        """How many cells prove nothing, since they could all be wrong."""
        return min(self.unreadable, _MOST_ODD_CELLS) * self.rows.total()

    @property
    @abstractmethod
    def is_undecided(self) -> bool:
        """Whether two notations remain that give the column different values."""

    @abstractmethod
    def reading_of(self, form: Form) -> str | None:
        """The notation in which such cells are read; or None, if they are unreadable."""

    def agrees_with(self, whole: Self) -> bool:
        """Whether this partition's cells were read as the whole column's vote would read them."""
        is_decided = not (self.is_undecided or whole.is_undecided)
        return is_decided and all(self.reading_of(f) == whole.reading_of(f) for f in self.rows)


class UndecidedError(DataError):
    """A vote left two notations. With more rows, it might not."""

    vote: Vote[Any]


class NumberForm(NamedTuple):
    """How a number is written."""

    marks: str = ""
    """The decimal marks under which it is a number: none for bare digits, one, or both."""
    symbol: str = ""
    """Its currency or percent sign, with `#` for the digits."""
    depends_on_mark: bool = False
    """True of 1,234, but not of 1 234."""
    is_zero: bool = False
    shows: str = ""
    """The only mark that its digits allow, whichever the file has."""
    reads_both_ways: bool = False
    """As `depends_on_mark`, but true also where the rest of the file suggests a mark."""
    is_number: bool = True
    """False of a cell that only shows a mark, as 3,5 does among integers."""


@dataclass(frozen=True)
class NumberVote(Vote[NumberForm]):
    """Chooses a decimal mark, and a currency or percent sign."""

    has_mixed_origins: bool = False
    """Whether some cells say nothing of the others' mark: they are from files with different
    separators, or are stored numbers beside strings."""

    @cached_property
    def _lead_of_point(self) -> int:
        rows = self.rows.items()
        return sum(count * {".": 1, ",": -1}.get(form.marks, 0) for form, count in rows)

    @property
    def mark(self) -> str:
        return "." if self._lead_of_point >= 0 else ","

    @cached_property
    def _is_contested(self) -> bool:
        return self.has_mixed_origins or any(
            form.shows not in ("", self.mark) for form in self.rows
        )

    def is_in_doubt(self, form: NumberForm) -> bool:
        """Whether its value depends on a mark that too few cells prove, or that any contradicts."""
        if form.reads_both_ways and self.mark in form.marks and self._is_contested:
            return True
        return form.depends_on_mark and abs(self._lead_of_point) <= self.few

    @property
    def is_undecided(self) -> bool:
        return sum(count for form, count in self.rows.items() if self.is_in_doubt(form)) > self.few

    @cached_property
    def symbol(self) -> str:
        """The commonest sign, unless it is only that of a few cells among bare numbers."""
        counts = Counter[str]()
        for form, count in self.rows.items():
            counts[form.symbol] += count * bool(form.symbol or not form.is_zero) * form.is_number
        bare = counts.pop("", 0)
        symbol = max(sorted(counts), key=counts.__getitem__, default="")
        # Bare numbers are amounts among amounts, but are no percentages.
        needed = bare if symbol.endswith("%") else min(bare, int(self.few))
        return symbol if counts[symbol] > needed else ""

    def reading_of(self, form: NumberForm) -> str | None:
        may_be_bare = form.is_zero or not self.symbol.endswith("%")
        if not form.is_number or (form.symbol != self.symbol and (form.symbol or not may_be_bare)):
            return None
        if not form.marks:
            return ""
        return self.mark if self.mark in form.marks and not self.is_in_doubt(form) else None


DateForm = frozenset[frozenset[str]]
"""The formats that read a date, grouped by the value that they give it."""


class DateVote(Vote[DateForm]):
    """Chooses a format of dates."""

    @cached_property
    def _rows_by_format(self) -> Counter[str]:
        counts = Counter[str]()
        for form, count in self.rows.items():
            counts.update({each: count for group in form for each in group})
        return counts

    @cached_property
    def format(self) -> str:
        """The one that reads the most cells."""
        counts = self._rows_by_format
        # Such as that of 2027-1-5, which reads ISO dates too.
        wider = [each for each in counts if each.startswith("%Y-%m-%d") and counts[each] > self.few]
        best = max(sorted(counts), key=counts.__getitem__, default=ISO)
        return max(sorted(wider), key=counts.__getitem__) if wider and best == ISO else best

    @cached_property
    def rival(self) -> str | None:
        """A format that reads some cells as other dates.

        It reads nearly as many cells, or has an order of day and month that some cell requires.
        """
        counts = self._rows_by_format
        orders = [{is_day_first(each) for group in form for each in group} for form in self.rows]
        required = {each.pop() for each in orders if len(each) == 1}
        required -= {None, is_day_first(self.format)}
        rivals = [
            other
            for form in self.rows
            if any(self.format in group for group in form)
            for group in form
            if self.format not in group
            for other in group
            if counts[self.format] - counts[other] <= self.few or is_day_first(other) in required
        ]
        return min(rivals, default=None)

    @property
    def is_undecided(self) -> bool:
        return self.rival is not None or self.format == NO_CENTURY

    def reading_of(self, form: DateForm) -> str:
        return self.format
