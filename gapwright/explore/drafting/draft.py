"""The config that `init` writes: it runs as it is, and changes no cell that it is unsure of."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import listed, percent
from gapwright.explore.drafting.suggestions import MethodSuggester, Suggestion
from gapwright.explore.profiling.anomalies import (
    find_anomalies,
    is_digits_of_dates,
    looks_like_codes,
    may_be_padded_codes,
)
from gapwright.explore.profiling.dataset import Dataset
from gapwright.explore.profiling.predictors import gap_predictors
from gapwright.explore.profiling.profile import describe_ambiguity, describe_sentinels
from gapwright.explore.yaml_text import comment, flow, key, scalar
from gapwright.io.inference.dates import proves_format
from gapwright.table import Column, Kind, as_text, parsing
from gapwright.table.column import CATEGORICAL, NUMERIC, is_text
from gapwright.table.keys import is_named_as_key, is_named_as_postcode

SCHEMA_FILE = "gapwright.schema.json"

_MOST_RULES_SPELLED_OUT = 30
_COMMENT_COLUMN = 42
_DEFAULTS = {"<numeric>": ("median", NUMERIC), "<categorical>": ("mode", CATEGORICAL)}


@dataclass(frozen=True)
class Draft:
    """A first config for a dataset, from what its profile shows."""

    dataset: Dataset
    source: Mapping[str, Any]
    """Its path, and the options that it was read with."""
    output: str

    def text(self) -> str:
        """The config as YAML, with comments."""
        body = "\n\n".join(
            "\n".join(part) for part in (self._places(), self._columns(), self._steps())
        )
        return (
            f"# yaml-language-server: $schema={SCHEMA_FILE}\n{body}\n\n"
            '# schedule: {cron: "0 2 * * *", timezone: UTC}\n'
        )

    @property
    def _is_text(self) -> bool:
        """Whether the source is a delimited file or a sheet, and so has no types of its own."""
        return self.dataset.table.hints.schema is None

    @cached_property
    def _drop_above(self) -> int:
        """The percentage of gaps above which a column is dropped. Some column must remain."""
        return 100 if len(self._emptier_than(50)) == len(self.dataset.table.columns) else 50

    @cached_property
    def dropped(self) -> list[str]:
        """The columns that the config would drop today."""
        return self._emptier_than(self._drop_above)

    def _emptier_than(self, limit: int) -> list[str]:
        table = self.dataset.table
        return [each.name for each in table if 100 * each.gap_count > limit * len(table)]

    @cached_property
    def sentinels(self) -> dict[str, dict[str, int]]:
        """By column, the values that look like sentinels, with their counts."""
        table = self.dataset.table
        found = zip(table.columns, map_in_threads(find_anomalies, table, len(table)), strict=True)
        return {name: each.sentinels for name, each in found if each.sentinels}

    @cached_property
    def advice(self) -> dict[str, Suggestion]:
        """The rule for each column that has gaps, and stays."""
        dropped = set(self.dropped)
        suggester = MethodSuggester(self.dataset, dropped)
        return {
            column.name: suggester.suggest(column)
            for column in self.dataset.table
            if column.gap_count and column.name not in dropped
        }

    @cached_property
    def skipped_where(self) -> dict[str, str]:
        """The columns that look like questions which some rows were never asked."""
        return {
            name: f"{each.column} {each.condition}"
            for name, predictors in gap_predictors(self.dataset.sample).items()
            for each in reversed(predictors)
            if each.share_there == 1 and each.condition != "is missing"
        }

    def _places(self) -> Iterator[str]:
        table, source = self.dataset.table, dict(self.source)
        # Tomorrow's numbers may not prove the mark, as today's did.
        hints = table.hints
        marks = {hints.layout.decimal, *(f.mark for f in hints.number_formats.values())} - {None}
        if len(marks) == 1 and (hints.number_formats or hints.layout.sep == ";"):
            source.setdefault("decimal", marks.pop())
        yield f"source: {flow(source if len(source) > 1 else source['path'])}"
        yield f"output: {scalar(self.output)}"
        ids = [each.name for each in table if each.kind is Kind.ID and not each.gap_count]
        if ids and len(table) > 1:
            yield _line(f"key: {scalar(ids[0])}", "must be there, and unique")

    def _columns(self) -> Iterator[str]:
        yield "# Spelled out, so that tomorrow's file is read the same way."
        is_typed = any(not column.is_untyped for column in self.dataset.table)
        yield "columns:" if is_typed else "columns: {}"
        for column in self.dataset.table:
            if column.is_untyped:
                yield "  " + comment(f"{scalar(column.name)} has no value to tell its type from.")
                continue
            for ambiguity in self.dataset.ambiguities.get(column.name, ()):
                yield "  " + comment(describe_ambiguity(ambiguity))
            if column.name in self.sentinels:
                yield "  " + comment(describe_sentinels(self.sentinels[column.name]))
            if where := self.skipped_where.get(column.name):
                yield "  " + comment(f"Always empty where {where}. If by design, add applies_when.")
            settings, remark = self._settings(column), ""
            if settings["type"] is Kind.INTEGER:
                if looks_like_codes(self.dataset.sample.columns[column.name]):
                    remark = "category, if these are codes"
                if self._is_text and may_be_padded_codes(column):
                    settings, remark = {}, "not integer, which would drop a code's leading zero"
            yield _line(f"{key(column.name, '  ')} {flow(settings)}", remark)

    def _settings(self, column: Column) -> dict[str, Any]:
        hints = self.dataset.table.hints
        settings: dict[str, Any] = {"type": column.kind}
        if column.is_flag:  # Declared as floats, its fills would be fractions.
            settings["type"] = Kind.INTEGER
        if column.kind is Kind.INTEGER and is_named_as_postcode(column.name):
            settings["type"] = Kind.CATEGORY  # Tomorrow's may begin with a zero.
        if column.levels is not None:
            settings["levels"] = as_text(column.levels).to_pylist()
        if is_digits_of_dates(column):
            as_dates = {"type": Kind.DATE, "format": "%Y%m%d"}
            settings = as_dates if self._is_text else {"type": Kind.CATEGORY}
        date_format = hints.date_formats.get(column.name)
        if date_format and proves_format(column.values, date_format):
            settings["format"] = date_format
        if self._is_text and _would_turn_into_numbers(column):
            settings["type"] = Kind.TEXT
        for ambiguity in self.dataset.ambiguities.get(column.name, ()):
            settings |= ambiguity.fallback
        return settings

    def _steps(self) -> Iterator[str]:
        table = self.dataset.table
        yield "steps:"
        yield "  # Refuse a bad delivery before anything is filled."
        yield "  - check:"
        yield _line(f"      rows: {{min: {_about_half(len(table))}}}", f"{len(table):,} today")
        yield _line("      missing_drift: {above: 10%, runs: 7}", "a sudden rise in gaps")
        yield _line("      same_columns: true", "a new, lost or retyped column")
        yield ""
        yield _line(
            f"  - drop_columns: {{missing_above: {self._drop_above}%}}",
            f"today: {listed(self.dropped, most=5) or 'none'}",
        )
        yield ""
        yield "  # `gapwright compare` on this file ranks other methods, such as knn and auto."
        yield "  - impute:"
        yield from self._rules()
        yield ""
        filled = [name for name, each in self.advice.items() if each.rule != "keep"]
        most = max((table.columns[name].gap_count for name in filled), default=0) / (
            len(table) or 1
        )
        limit = min(5 * math.ceil(20 * most) + 10, 100)
        yield "  - check:"
        yield "      columns:"
        yield _line(
            f"        {self._everything}: {{filled_at_most: {limit}%}}",
            f"at most {percent(most)} today",
        )

    def _rules(self) -> Iterator[str]:
        table = self.dataset.table
        # A column may really be called <numeric>, which then selects only that.
        defaults = {s: each for s, each in _DEFAULTS.items() if table.header.resolve(s) is None}
        is_long = len(self.advice) > _MOST_RULES_SPELLED_OUT
        for name, advice in self.advice.items():
            column = table.columns[name]
            is_default = not is_named_as_key(name) and any(
                advice.rule == method and column.kind in kinds
                for method, kinds in defaults.values()
            )
            if is_long and is_default:
                continue
            remark = f"{percent(column.gap_count, len(table))} missing"
            remark += f"; {advice.reason}" if advice.reason else ""
            if isinstance(advice.rule, list):
                yield _line(key(name, "      "), remark)
                yield from (f"        - {flow(method)}" for method in advice.rule)
            else:
                yield _line(f"{key(name, '      ')} {flow(advice.rule)}", remark)
        if self.advice:
            yield "      # Every other column."
        for selector, (method, _) in defaults.items():
            yield f"      {selector}: {method}"
        yield _line(f"      {self._everything}: keep", "ids, text and dates")

    @cached_property
    def _everything(self) -> str:
        pattern = "*"
        while self.dataset.table.header.resolve(pattern) is not None:
            pattern += "*"
        return scalar(pattern)


def _line(code: str, remark: str) -> str:
    return f"{code:<{_COMMENT_COLUMN}}  {comment(remark)}" if remark else code


def _would_turn_into_numbers(column: Column) -> bool:
    """Whether it is digits as text, which `type: category` would store as numbers."""
    values = column.values
    return (
        is_text(values.type)
        and parsing.first_parse(values, [parsing.numbers]) is not None
        and not parsing.has_leading_zeros(values)
    )


def _about_half(rows: int) -> int:
    """Half the rows, rounded down to one significant digit.

    >>> [_about_half(rows) for rows in (0, 1, 7, 891, 2_000_000)]
    [0, 1, 3, 400, 1000000]
    """
    half = str((rows // 2) or rows)
    return int(half[0].ljust(len(half), "0"))
