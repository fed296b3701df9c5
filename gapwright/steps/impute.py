"""The `impute` step: its rules, and which column goes to which."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import pydantic
from pydantic import PlainValidator, model_serializer, model_validator

from gapwright._utils.phrases import as_yaml, listed
from gapwright._utils.settings import OneOrMore, Settings, Text
from gapwright.errors import ConfigError, DataError, Problem
from gapwright.methods import Method
from gapwright.methods.keep import Keep
from gapwright.methods.registry import parse_method
from gapwright.steps.base import Context, Step
from gapwright.steps.chain import FittedChain, apply_chain, fit_chain
from gapwright.steps.events import Noted
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import NUMERIC, Field, Selector, Table, is_text, parsing


class Rule(Settings):
    """One entry of `impute`."""

    label: Text
    columns: Annotated[OneOrMore[Selector], pydantic.Field(min_length=1)]
    chain: Annotated[
        tuple[Annotated[Method, PlainValidator(parse_method)], ...], pydantic.Field(min_length=1)
    ]

    @model_validator(mode="after")
    def _keep_comes_last(self) -> Self:
        if any(isinstance(method, Keep) for method in self.chain[:-1]):
            raise ValueError("keep leaves the gaps for good. Put it last in the chain.")
        return self

    def takes_by_pattern(self, column: Field) -> bool:
        first = self.chain[0]
        return isinstance(first, Keep) or (not column.is_never_invented and first.can_fill(column))

    def as_written(self) -> Any:
        first, *rest = (
            {"method": method.name, **method.model_dump(mode="json", exclude_none=True)}
            for method in self.chain
        )
        if self.columns != (self.label,):
            first["columns"] = list(map(str.__str__, self.columns))
        return [first, *rest] if rest else first


def _spelled_out(label: Any, given: Any) -> dict[str, Any]:
    chain = list(given) if isinstance(given, list | tuple) else [given]
    if chain and isinstance(chain[0], dict) and "columns" in chain[0]:
        first = dict(chain[0])
        return {"label": label, "columns": first.pop("columns"), "chain": [first, *chain[1:]]}
    return {"label": label, "columns": label, "chain": chain}


class Impute(Step):
    """Fill gaps. Each entry maps a column selector to a method, or to a chain of fallbacks."""

    name = "impute"
    learns = True
    imputes = True

    rules: Annotated[dict[str, Rule], pydantic.Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _from_mapping(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError('Expected columns with their methods, such as `"*": median`.')
        return {"rules": {str(label): _spelled_out(label, rule) for label, rule in given.items()}}

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        names = [name for rule in self.rules.values() for name in rule.columns]
        literal = [name for name in names if not name.looks_like_a_pattern]
        if len(set(literal)) < len(literal):
            twice = next(name for name in literal if literal.count(name) > 1)
            raise ValueError(_named_twice(twice))
        return self

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        return {label: rule.as_written() for label, rule in self.rules.items()}

    @property
    def title(self) -> str:
        rules = [f"{label} ({rule.chain[0].name})" for label, rule in self.rules.items()]
        return f"impute: {listed(rules, most=3)}"

    def operations(self) -> Iterator["RuleOperation"]:
        assignment = _ColumnAssignment(self)
        return (RuleOperation(rule, assignment) for rule in self.rules.values())


def _named_twice(name: str) -> str:
    return f"Two rules name '{name}'. Join them into one chain, or use a second impute step."


class _ColumnAssignment:
    """Shares a table's columns among one step's rules, once, before any is filled."""

    def __init__(self, step: Impute) -> None:
        self._rules = list(step.rules.values())
        self._names: dict[str, list[str]] | None = None

    def of(self, rule: Rule, table: PartitionedTable) -> list[str]:
        if self._names is None:
            owners = self._owners(table)
            self._names = {each.label: [] for each in self._rules}
            for name in filter(owners.__contains__, table.columns):
                self._names[owners[name].label].append(name)
        return self._names[rule.label]

    def _owners(self, table: PartitionedTable) -> dict[str, Rule]:
        by_name: dict[str, Rule] = {}
        by_pattern: dict[str, Rule] = {}
        problems: list[Problem] = []
        for rule in self._rules:
            for selector in rule.columns:
                columns = selector.select(table)
                if selector.is_pattern(table):
                    for column in filter(rule.takes_by_pattern, columns):
                        by_pattern.setdefault(column.name, rule)
                    continue
                for column in columns:
                    if by_name.setdefault(column.name, rule) is not rule:
                        problems.append(selector.problem(_named_twice(column.name)))
                    problems += map(selector.problem, _type_mismatches(rule, column, table))
        if problems:
            raise ConfigError.listing(problems)
        return by_pattern | by_name


def _type_mismatches(rule: Rule, column: Field, table: PartitionedTable) -> Iterator[str]:
    for method in rule.chain:
        if not method.can_fill(column):
            if method.kinds >= NUMERIC and column.kind not in method.kinds:
                table.map(partial(_refuse_stray_word, method, column.name))
            yield f"{method.why_not(column)} Choose another method, or declare the column's type."


def _refuse_stray_word(method: Method, name: str, table: Table) -> None:
    """Stop at a word among numbers, which is the data's fault and not the config's."""
    text = table.columns[name].values
    if is_text(text.type) and parsing.is_partly_numbers(text):
        row, key = parsing.first_failure(text, parsing.numbers), as_yaml(name)
        raise DataError(
            f"{method.name} needs numbers, but {table.locate(row)} of column '{name}' is "
            f"not one. Correct the cell; or under columns write `{key}: {{missing: [THE VALUE]}}` "
            "if it means a gap; or fill the column with mode."
            + (
                ' If its commas are decimal marks, add `decimal: ","` to source.'
                * ("," in str(text[row]))
            ),
            f"The value is '{text[row]}'.",
        )


@dataclass(frozen=True)
class RuleOperation:
    """One rule, which is fitted on the table that the rules before it leave."""

    rule: Rule
    assignment: _ColumnAssignment

    def fit(self, table: PartitionedTable, context: Context) -> FittedChain:
        for selector in self.rule.columns:
            if not selector.select(table) and not selector.startswith("<"):
                why = (
                    "it matches no column"
                    if selector.is_pattern(table)
                    else "the column was dropped"
                )
                context.events.append(Noted(f"The rule for '{selector}' was skipped: {why}."))
        return fit_chain(self.rule.chain, self.assignment.of(self.rule, table), table, context)

    def apply(self, learned: Any, table: PartitionedTable, context: Context) -> PartitionedTable:
        return apply_chain(self.rule.chain, learned, table, context)
