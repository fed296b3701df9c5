"""What one part of a config requires of another, or takes from it."""

from collections.abc import Iterator

from gapwright._utils.settings import find_all
from gapwright.config.config import Config
from gapwright.config.rejects import owning_its_rows, rejects_problems
from gapwright.errors import ConfigError, Problem
from gapwright.io import Output
from gapwright.io.inference.column_selectors import ColumnEntries
from gapwright.methods import Method
from gapwright.methods.series import SeriesMethod
from gapwright.steps import Step
from gapwright.steps.check import Check
from gapwright.steps.drop_duplicates import DropDuplicates
from gapwright.steps.impute import Impute
from gapwright.table import Header
from gapwright.table.series import Series


def with_shared_settings(config: Config) -> Config:
    """Give steps and outputs what they take from the rest of the config.

    Raises:
        ConfigError: Two of its parts cannot work together.
    """
    problems = [*_upsert_problems(config), *_late_blanks(config)]
    problems += rejects_problems(config.rejects, config) if config.rejects else ()
    problems += ColumnEntries(config.columns, Header()).problems()
    if problems:
        raise ConfigError.listing(problems)
    steps = tuple(_in_series(step, config.series) for step in config.steps)
    rejects = config.rejects and owning_its_rows(config.rejects, config)
    return config.model_copy(
        update={"steps": steps, "output": _keeping_newer_rows(config), "rejects": rejects}
    )


def _upsert_problems(config: Config) -> Iterator[Problem]:
    address = config.output.address
    if config.output.is_upsert and not config.key:
        yield address.problem(
            "`replace: key` needs the columns that identify a row. Add them at the top of the "
            "config, as in `key: [order_id]`."
        )
    if config.output.is_upsert and config.imputations:
        yield address.problem(
            "Each key has a row in every imputation, so they cannot be upserted. Replace all rows "
            "or a partition."
        )


def _late_blanks(config: Config) -> Iterator[Problem]:
    has_imputed = False
    for step in config.steps:
        if has_imputed and isinstance(step, Check) and step.on_fail == "blank":
            yield Problem(
                "By now impute has learned from the values that this would blank. Move the check "
                "before the first impute.",
                step.place,
            )
        has_imputed |= step.imputes


def _keeping_newer_rows(config: Config) -> Output:
    """What picks the latest row of a key within a run also does so across runs."""
    if config.output.is_upsert and not config.output.order_by:
        for step in find_all(DropDuplicates, config.steps):
            is_by_key = _folded(step.by or config.key) == _folded(config.key)
            if is_by_key and step.keep == "last" and step.order_by:
                return config.output.model_copy(update={"order_by": step.order_by})
    return config.output


def _folded(names: tuple[str, ...]) -> set[str]:
    return {name.strip().casefold() for name in names}


def _in_series(step: Step, series: Series | None) -> Step:
    """The step with the series' columns in each ordered method that names none of its own."""
    if series is None or not isinstance(step, Impute):
        return step

    def in_series(method: Method) -> Method:
        if not isinstance(method, SeriesMethod):
            return method
        shared = {"order_by": series.time, "by": series.by}
        return method.model_copy(
            update={
                key: names for key, names in shared.items() if key not in method.model_fields_set
            }
        )

    rules = {
        label: rule.model_copy(update={"chain": tuple(map(in_series, rule.chain))})
        for label, rule in step.rules.items()
    }
    return step.model_copy(update={"rules": rules})
