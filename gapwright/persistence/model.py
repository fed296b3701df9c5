"""What a model holds, and whether it suits a config and a table."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import NonNegativeInt

from gapwright._utils.phrases import as_yaml
from gapwright._utils.settings import Settings
from gapwright.config import Config
from gapwright.errors import ConfigError, DataError
from gapwright.io import Declarations
from gapwright.io.inference.column_selectors import ColumnEntries
from gapwright.io.inference.declarations import ColumnType, columns_proving_date_format
from gapwright.steps import PartitionedTable, all_steps
from gapwright.steps.chain import FittedChain, needed_columns
from gapwright.steps.impute import Impute, Rule
from gapwright.steps.registry import StepEntry
from gapwright.storable import storable
from gapwright.table import Field, Header, Kind, Schema


class Recipe(Settings):
    """The part of a config that decides what is learned."""

    seed: NonNegativeInt = 0
    reading: Declarations
    steps: tuple[StepEntry, ...]

    @classmethod
    def of(cls, config: Config) -> "Recipe":
        learning = tuple(step for step in config.steps if step.learns)
        return cls.model_construct(seed=config.seed, reading=config.declarations, steps=learning)

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@storable(tag="Model")
class Model:
    """A recipe, the source's types, and what the steps learned."""

    written: dict[str, Any]
    """The recipe, as JSON."""
    types: dict[str, ColumnType]
    learned: list[list[Any]]
    """For each of the recipe's steps, what each of its operations learned."""

    @classmethod
    def of(cls, recipe: Recipe, source: PartitionedTable, learned: list[list[Any]]) -> Self:
        if not len(source):
            raise DataError("The source has no rows to learn from. Fit on a table that has some.")
        proven = set[str]().union(*source.map(columns_proving_date_format))
        formats = {name: source.hints.date_formats[name] for name in proven}
        types = {each.name: ColumnType.of(each, formats.get(each.name)) for each in source}
        return cls(recipe.as_written(), types, learned)

    @property
    def recipe(self) -> Recipe:
        return Recipe.parse(self.written)

    def refuse_other_recipe(self, config: Config) -> None:
        # Parsing the stored recipe again fills in any parameter that has been added since.
        ours, theirs = self.recipe.as_written(), Recipe.of(config).as_written()
        learning = " or ".join(name for name, step in all_steps().items() if step.learns)
        differing = {
            "columns": self._columns_under(self.recipe.reading)
            != self._columns_under(config.declarations),
            # Rules run in order, which comparing dictionaries would ignore.
            learning: _in_order(ours["steps"]) != _in_order(theirs["steps"]),
        }
        for what in filter(differing.__getitem__, differing):
            raise ConfigError(
                f"This config's {what} differ from those that {config.model} was fitted with. "
                "Undo the change, or refit with `gapwright fit`."
            )

    def _columns_under(self, reading: Declarations) -> tuple[set[str], dict[str, Any]]:
        """The keys of `columns`, and the settings that they give each fitted column."""
        entries = ColumnEntries(reading.columns, Header(tuple(self.types)))
        return set(reading.columns), {
            name: entries.settings_of(name, [Kind(each.kind)]).model_dump(exclude_defaults=True)
            for name, each in self.types.items()
        }

    def fitted_rules(self, recipe: Recipe) -> Iterator[tuple[Rule, FittedChain]]:
        for step, learned in zip(recipe.steps, self.learned, strict=True):
            if isinstance(step, Impute):
                yield from zip(step.rules.values(), learned, strict=True)

    def refuse_absent_predictors(self, recipe: Recipe, table: Schema[Field]) -> None:
        for rule, fitted in self.fitted_rules(recipe):
            is_in_use = any(name in table.columns for name in fitted.columns)
            for name in needed_columns(rule.chain, fitted) if is_in_use else ():
                if table.find(name) is None:
                    raise DataError(
                        f"The model fills '{rule.label}' from the column '{name}', which these "
                        "rows lack. Supply it; or remove it from the rule, declare "
                        f"`{as_yaml(name)}: {{predictor: false}}` under columns, and refit."
                    )


def _in_order(steps: list[dict[str, Any]]) -> list[Any]:
    return [(kind, list(body.items())) for step in steps for kind, body in step.items()]
