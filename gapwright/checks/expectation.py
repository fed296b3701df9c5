"""An entry of `expect`: any GX expectation, named in the config."""

from typing import Any, Self

import pyarrow as pa
from pydantic import ConfigDict, field_validator, model_validator

from gapwright._utils.phrases import counted, listed, suggestion
from gapwright._utils.settings import Settings, Text
from gapwright.checks.compiled import CompiledExpectation, Metrics, Scope
from gapwright.checks.gx import COLUMN_ARGUMENTS, expectation_types
from gapwright.table import Column, Table
from gapwright.table.parsing import parse_value

_TEXT_ARGUMENTS = {
    *COLUMN_ARGUMENTS,
    *("column_set", "regex", "regex_list", "strftime_format", "type_", "type_list"),
    *("description", "notes", "ignore_row_if", "match_on"),
}
_REFUSED_ARGUMENTS = {
    "row_condition": "GX runs a row_condition as code, so a config may not hold one. Remove it.",
    "severity": "Set severity on the check step, not on one expectation.",
}
_SQL_ONLY = {
    "like_pattern": "Use its counterpart for a regex, such as expect_column_values_to_match_regex.",
    "query_results": "Remove it.",
    "other_table": "Give limits with `rows`.",
}


class Expectation(Settings):
    """A GX expectation by its `type`. The other keys are its arguments."""

    model_config = ConfigDict(extra="allow")

    type: Text
    """Its name in snake case, such as expect_column_mean_to_be_between."""

    @field_validator("type")
    @classmethod
    def _is_known(cls, name: Text) -> Text:
        if name not in expectation_types():
            raise ValueError(
                f"Unknown expectation '{name}'. {suggestion(name, expectation_types())}"
            )
        for words, fix in _SQL_ONLY.items():
            if words in name:
                raise ValueError(f"GX runs {name} only inside a database. {fix}")
        return name

    @model_validator(mode="after")
    def _is_only_data(self) -> Self:
        for argument in self.arguments.keys() & _REFUSED_ARGUMENTS.keys():
            raise ValueError(_REFUSED_ARGUMENTS[argument])
        return self

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def judges_rows(self) -> bool:
        """Whether it passes or fails each row, as GX's map expectations do."""
        return self.type.startswith(_ROW_WISE) and "_type" not in self.type

    def column_names(self) -> list[str]:
        """The columns whose cells it reads."""
        if self.type in _ABOUT_NAMES or self.type.startswith("expect_table_"):
            return []
        given = [self.arguments[key] for key in COLUMN_ARGUMENTS if key in self.arguments]
        return [
            str(name) for each in given for name in (each if isinstance(each, list) else [each])
        ]

    def compile(self, table: Table) -> CompiledExpectation:
        columns = [table[name] for name in self.column_names()]
        arguments = {}
        for key, given in self.arguments.items():
            if key in COLUMN_ARGUMENTS and columns:
                arguments[key] = _each(given, lambda name: table[name].name)
            elif key in _TEXT_ARGUMENTS:
                arguments[key] = _each(given, str.__str__)
            else:
                arguments[key] = self._typed(key, given, columns)
        subject = f" on {listed([f'{column.name!r}' for column in columns])}" if columns else ""

        def explain(result: Metrics) -> str:
            count = result.get("unexpected_count")
            return f"{self.type}{subject} failed" + (
                f" for {counted(count, 'row')}." if count else "."
            )

        data = {column.name: self._cells(column.values) for column in columns}
        return CompiledExpectation(
            self.type,
            arguments,
            explain,
            data,
            self._scope,
            shows_values=True,
            fault=f"{self.type}{subject} failed" * self.judges_rows,
            columns=tuple(data),
            recompile=self.compile,
        )

    def _cells(self, values: pa.Array) -> pa.Array:
        """The values for GX, such that pandas' dtype for integers with gaps decides nothing."""
        if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
            if "_type" in self.type:
                return values.drop_null()
            if self.type.endswith(_ON_SPREAD):
                return values.cast(pa.float64(), safe=False)
        return values

    @property
    def _scope(self) -> Scope:
        if self.column_names():
            return Scope.WHOLE_COLUMNS
        return Scope.ROW_COUNT if "row_count" in self.type else Scope.COLUMN_NAMES

    def _typed(self, key: str, given: Any, columns: list[Column]) -> Any:
        if key == "value_pairs_set" and isinstance(given, list):
            return [tuple(map(_as_cell, pair, columns)) for pair in given]
        is_limit = key in ("min_value", "max_value") and self.type.endswith(_LIMITS_ON_CELLS)
        if columns and (
            key == "value_set" or (is_limit and pa.types.is_temporal(columns[0].values.type))
        ):
            return _each(given, lambda text: _as_cell(text, columns[0]))
        return _each(given, _as_plain_value)


_ROW_WISE = tuple(
    f"expect_{words}"
    for words in ("column_value", "column_pair_", "compound_", "multicolumn_", "select_column_")
)
_ABOUT_NAMES = ("expect_column_to_exist",)
_ON_SPREAD = ("_stdev_to_be_between", "_z_scores_to_be_less_than", "_to_not_be_outliers")
_LIMITS_ON_CELLS = ("_values_to_be_between", "_min_to_be_between", "_max_to_be_between")


def _each(given: Any, convert: Any) -> Any:
    if isinstance(given, dict):
        return {str.__str__(key): _each(value, convert) for key, value in given.items()}
    if isinstance(given, list):
        return [_each(item, convert) for item in given]
    return None if given is None else convert(given)


def _as_plain_value(text: str) -> Any:
    return None if text in ("null", "~") else parse_value(text, pa.null()).as_py()


def _as_cell(text: str, column: Column) -> Any:
    try:
        return parse_value(text, column.values.type).as_py()
    except ValueError:
        return _as_plain_value(text)
