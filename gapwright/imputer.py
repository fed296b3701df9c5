"""`gapwright.Imputer`: the flow's own steps as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gapwright.config.model import step_chance
from gapwright.errors import ConfigError
from gapwright.io.frames import frame_to_arrow, with_fills
from gapwright.io.tables import table_from_arrow
from gapwright.steps import Context, Journal
from gapwright.steps.base import unknown_columns
from gapwright.steps.chain import note_findings
from gapwright.steps.running import run_step
from gapwright.stored import Model, Recipe, read_model, write_model
from gapwright.table import Table

Data = pd.DataFrame | ArrayLike


class Imputer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill a DataFrame's gaps, keeping its index and dtypes. The input is never altered.

    `rules` is a config's `impute` step; one method, or a list as a chain, stands for `"*"`.
    `columns`, `key` and `seed` are as in a config. There is no final gate here: a gap that no rule
    fills stays. An array is taken as columns `x0`, `x1` and so on, and comes back as an array.
    After `fit`, `learned_` has what a run's record would say of each column's model.

    >>> frame = pd.DataFrame({"kg": [1, 1, 9, 9, 9], "kind": ["cat", "cat", "cow", "cow", None]})
    >>> Imputer({"kind": {"method": "knn", "k": 1}}).fit_transform(frame)["kind"].tolist()
    ['cat', 'cat', 'cow', 'cow', 'cow']
    """

    def __init__(
        self,
        rules: Mapping[Any, Any] | Sequence[Any] | str = "auto",
        columns: Mapping[Any, Mapping[str, Any]] | None = None,
        key: Sequence[str] | str | None = None,
        seed: int = 0,
    ) -> None:
        self.rules = rules
        self.columns = columns
        self.key = key
        self.seed = seed

    def fit(self, X: Data, y: object = None) -> Self:  # noqa: N803
        """Learn to fill every column that a rule covers, whether or not it has gaps now."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Data, y: object = None) -> Any:  # noqa: N803
        """The same as `fit(X).transform(X)`, and often twice as fast."""
        frame = _as_frame(X)
        recipe = Recipe.parse(
            {
                "seed": self.seed,
                "reading": {"columns": self.columns or {}, "key": self.key or ()},
                "steps": [
                    {"impute": self.rules if isinstance(self.rules, Mapping) else {"*": self.rules}}
                ],
            }
        )
        source = table_from_arrow(frame_to_arrow(frame), recipe.reading)
        if problems := unknown_columns(recipe.steps, source.origin):
            raise ConfigError.listing(problems)
        table, learned = _run(recipe, source, None)
        self._adopt(Model.of(recipe, source, learned), recipe)
        return _like(X, frame, table)

    def transform(self, X: Data) -> Any:  # noqa: N803
        check_is_fitted(self)
        frame, recipe = _as_frame(X), self._recipe
        if not isinstance(X, pd.DataFrame):
            if frame.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {frame.shape[1]} features, but Imputer is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame.columns = pd.Index(self.feature_names_in_)
        source = table_from_arrow(frame_to_arrow(frame), recipe.reading.fixing(self.model_.types))
        self.model_.refuse_absent_predictors(recipe, source)
        return _like(X, frame, _run(recipe, source, self.model_.learned)[0])

    def save(self, path: str | PathLike[str]) -> None:
        """Store the fitted model as JSON and plain arrays, for `load` or a config's `model`."""
        check_is_fitted(self)
        write_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a model from `save` or from `gapwright fit`, ready to transform."""
        model = read_model(Path(path))
        reading, steps = model.written["reading"], model.written["steps"]
        rules = {label: rule for step in steps for label, rule in step.get("impute", {}).items()}
        imputer = cls(
            rules, reading["columns"] or None, reading["key"] or None, model.written["seed"]
        )
        imputer._adopt(model, model.recipe)
        return imputer

    def _adopt(self, model: Model, recipe: Recipe) -> None:
        self.model_, self._recipe = model, recipe
        self.feature_names_in_ = np.array(list(model.types), dtype=object)
        self.n_features_in_ = len(model.types)
        journal = Journal()
        for rule, fitted in model.fitted_rules(recipe):
            note_findings(rule.chain, fitted, journal)
        self.learned_ = journal.learned

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[Any]:
        check_is_fitted(self)
        steps = zip(self._recipe.steps, self.model_.learned, strict=True)
        dropped = [name for entry, learned in steps if entry.drop_columns for name in learned[0]]
        names = self.feature_names_in_ if input_features is None else input_features
        return np.array(names, dtype=object)[~np.isin(self.feature_names_in_, dropped)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _run(
    recipe: Recipe, table: Table, stored: list[list[Any]] | None
) -> tuple[Table, list[list[Any]]]:
    learned = []
    for position, entry in enumerate(recipe.steps):
        chance = step_chance(recipe.seed, recipe.reading.key, recipe.steps[:position])
        context = Context(chance, Journal(), for_reuse=True)
        table, lessons = run_step(entry.step, table, context, stored[position] if stored else None)
        learned.append(lessons)
    return table, learned


def _as_frame(data: Data) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    array = np.asarray(data)
    if array.ndim != 2:
        raise ValueError(f"Expected a DataFrame or a 2D array, but got {array.ndim} dimensions.")
    return pd.DataFrame(array).add_prefix("x").infer_objects()


def _like(given: Data, frame: pd.DataFrame, table: Table) -> Any:
    result = frame.copy(deep=False)  # pandas copies a column before anything writes to it.
    columns = [table.columns.get(str(label)) for label in frame.columns]
    for position, column in enumerate(columns):
        if column is not None and column.filled is not None and column.filled.any():
            result.isetitem(position, with_fills(frame.iloc[:, position], column))  # type: ignore[arg-type]
    if None in columns:
        result = result.loc[:, [column is not None for column in columns]]
    return result if isinstance(given, pd.DataFrame) else result.to_numpy(copy=True)
