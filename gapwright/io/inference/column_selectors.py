"""Which entries under `columns` apply to a column: its own, and those of patterns."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

import pyarrow as pa

from gapwright._utils.phrases import listed
from gapwright._utils.settings import ColumnName
from gapwright.errors import Problem
from gapwright.io.inference.column_settings import ColumnSettings, merged
from gapwright.table import Header, Kind, Selector
from gapwright.table.parsing import parse_values
from gapwright.table.selectors import TYPE_SELECTORS, no_such_column

_SETTINGS_BY_TYPE = {
    "<numeric>": ("missing", "min", "max", "predictor", "applies_when"),
    "<categorical>": ("missing", "predictor", "applies_when"),
}
"""Those that can wait until a column's type is known."""


class ColumnEntries:
    """The entries under `columns`, matched to a source's header."""

    def __init__(self, entries: Mapping[ColumnName, ColumnSettings], header: Header) -> None:
        self._header, self._default = header, ColumnSettings()
        self._named: dict[str, ColumnSettings] = {}
        self._patterns: dict[ColumnName, ColumnSettings] = {}
        self._absent: list[ColumnName] = []
        # A wide table has thousands of columns that match the same patterns.
        self._shared: dict[tuple[str, ...], ColumnSettings] = {}
        for key, entry in entries.items():
            if (name := header.resolve(key)) is not None:
                self._named[name] = entry
            elif Selector(key).looks_like_a_pattern:
                self._patterns[key] = entry
            else:
                self._absent.append(key)

    def settings_of(self, name: str, kinds: Collection[Kind] = ()) -> ColumnSettings:
        """A column's settings. A type selector needs its declared kind, or one of these."""
        settings = self._merged(name, ())
        kinds = [settings.kind] if settings.kind else kinds
        return self._merged(name, kinds) if kinds else settings

    def _merged(self, name: str, kinds: Collection[Kind]) -> ColumnSettings:
        keys = tuple(key for key in self._patterns if _matches(key, name, kinds))
        patterns = [self._patterns[key] for key in keys]
        if name in self._named or any(each.applies_when for each in patterns):
            return merged(self._named.get(name, self._default), patterns, name)
        if keys not in self._shared:
            self._shared[keys] = merged(self._default, patterns, name)
        return self._shared[keys]

    def in_use(self) -> list[ColumnSettings]:
        """The entries that may apply to one of the source's columns."""
        patterns = [entry for key, entry in self._patterns.items() if self._may_match(key)]
        return [*self._named.values(), *patterns]

    def _may_match(self, key: str) -> bool:
        return key in TYPE_SELECTORS or any(fnmatchcase(name, key) for name in self._header.names)

    def unmatched(self) -> list[Problem]:
        """A problem for each name or glob that picks no column."""
        names = [key.problem(no_such_column(key, self._header)) for key in self._absent]
        return names + [
            key.problem(f"{no_such_column(key, self._header)} Nor does any match it as a pattern.")
            for key in self._patterns
            if not self._may_match(key)
        ]

    def problems(self) -> Iterator[Problem]:
        """What the patterns are asked to do, but cannot. Type selectors need no header."""
        earlier: dict[str, ColumnSettings] = {}
        for key, entry in self._patterns.items():
            if key in TYPE_SELECTORS:
                yield from map(key.problem, _unsound_settings(key, entry))
            if self._may_match(key):  # Without a header it may yet be a name, as `price*` is.
                for first, winner in earlier.items():
                    yield from map(key.problem, _conflicts(first, winner, key, entry))
                earlier[key] = entry


def covers(wide: str, narrow: str) -> bool:
    """Whether one pattern matches all that another does, whichever columns a source has."""
    if narrow in TYPE_SELECTORS:
        return wide == "*"
    is_only_stars = "*" in wide and not {"?", "["} & {*wide}
    return is_only_stars and fnmatchcase(re.sub(r"\[.+?\]", "?", narrow), wide)


def _conflicts(
    first: str, winner: ColumnSettings, key: str, entry: ColumnSettings
) -> Iterator[str]:
    """Why a pattern cannot come after another."""
    both = winner.model_fields_set & entry.model_fields_set
    lost = {each for each in both if getattr(winner, each) != getattr(entry, each)}
    if winner.missing and entry.missing:  # They add up.
        lost.discard("missing")
    if lost and covers(first, key):
        yield (
            f"'{first}' comes first and matches every column that '{key}' does, so "
            f"{listed(sorted(lost))} would have no effect here. Put '{key}' first."
        )
    elif (
        "missing" in lost
        and not winner.missing
        and first in TYPE_SELECTORS
        and key not in TYPE_SELECTORS
    ):
        yield (
            f"The missing of '{key}' is applied before any type is known, so {first} cannot be "
            "exempted from it. Name the columns, or use a glob."
        )


def _matches(pattern: str, name: str, kinds: Collection[Kind]) -> bool:
    if pattern in TYPE_SELECTORS:
        return not TYPE_SELECTORS[pattern].isdisjoint(kinds)
    return fnmatchcase(name, pattern)


def _unsound_settings(selector: str, entry: ColumnSettings) -> Iterator[str]:
    allowed = _SETTINGS_BY_TYPE[selector]
    if refused := sorted(entry.model_fields_set - {*allowed}):
        yield (
            f"{selector} cannot take {listed(refused)}. It is matched once the columns are read, "
            f'and takes {", ".join(allowed)}. Name the columns, or use a glob such as "sensor_*".'
        )
    for value in entry.missing if selector == "<numeric>" else ():
        if not len(parse_values([value], pa.float64())):
            yield (
                f"A column that holds '{value}' is not <numeric>, so this could never apply. List "
                'it under the source\'s missing, or under a pattern such as "*".'
            )
