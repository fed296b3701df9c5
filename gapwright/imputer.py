"""`gapwright.Imputer`: the flow's own steps as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gapwright._utils.phrases import listed
from gapwright.config.paths import refuse_url
from gapwright.engines import InMemoryTable
from gapwright.errors import ConfigError, DataError
from gapwright.io.frames import (
    array_to_frame,
    arrow_to_frame,
    frame_to_array,
    frame_to_arrow,
    mixed_as_text,
    with_fills,
)
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.raw import CellTypes
from gapwright.numeric.sklearn_adapter import relabels_output
from gapwright.persistence import Model, Recipe, read_model, write_model
from gapwright.pipeline import Pipeline
from gapwright.steps.chain import describe_fit
from gapwright.steps.events import findings_by_column
from gapwright.table import Header, Table

Data = pd.DataFrame | ArrayLike


class Imputer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill a DataFrame's gaps, keeping its index and dtypes. The input is never altered.

    There is no final gate here: a gap that no rule fills stays.
    An array is taken as columns `x0`, `x1` and so on, and comes back as an array.
    Named columns are matched by name, and an array's by position.

    Args:
        rules: Column selectors with their methods, or one method or chain for every column.
        columns: Declarations by column or selector, such as `type`, `missing` and `aliases`.
        key: The columns that identify a row, and so decide its draws.
        seed: Decides every draw.

    Attributes:
        learned_: After `fit`, what a run's record would say of each column's model.

    >>> frame = pd.DataFrame({"kg": [1, 1, 9, 9, 9], "kind": ["cat", "cat", "cow", "cow", None]})
    >>> Imputer({"kind": {"method": "knn", "k": 1}}).fit_transform(frame)["kind"].tolist()
    ['cat', 'cat', 'cow', 'cow', 'cow']
    """

    _was_fitted_on_array = False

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
        """Learn to fill every column that a rule covers, whether or not it has gaps now.

        Args:
            X: A DataFrame, an Arrow table or an array.
            y: Ignored.

        Returns:
            This imputer.

        Raises:
            ConfigError: If a rule or a declaration is wrong, or names an absent column.
            DataError: If a column has nothing to learn from, or cannot be read as declared.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Data, y: object = None) -> Any:  # noqa: N803
        """The same as `fit(X).transform(X)`, and often twice as fast."""
        frame = _as_frame(X)
        if not _has_names(X):
            frame.columns = pd.Index(_array_names(frame.shape[1]))
        rules = self.rules if isinstance(self.rules, Mapping) else {"*": self.rules}
        reading = {"columns": self.columns or {}, "key": self.key or ()}
        recipe = Recipe.parse({"seed": self.seed, "reading": reading, "steps": [{"impute": rules}]})
        arrow, cell_types = _as_arrow(frame, list(map(str, frame.columns)), recipe)
        source = InMemoryTable(table_from_arrow(arrow, recipe.reading, cell_types))
        pipeline = Pipeline(recipe.steps, recipe.seed, recipe.reading.key, for_reuse=True)
        table = pipeline.start(source).run_steps().collect()
        self._adopt(Model.of(recipe, source, pipeline.learned), recipe)
        self._is_kept = [name in table.columns for name in source.columns]
        self._was_fitted_on_array = not _has_names(X)
        return self._result(X, frame, table)

    def transform(self, X: Data) -> Any:  # noqa: N803
        """Fill the gaps with what `fit` learned.

        Args:
            X: Rows with the fitted columns, or at least those that the rules need.

        Returns:
            A DataFrame for a DataFrame, and otherwise an array.

        Raises:
            DataError: If a needed column is absent, or holds what its fitted type cannot.
            ValueError: If an array has another number of columns than at `fit`.
        """
        check_is_fitted(self)
        frame = _as_frame(X)
        arrow, cell_types = _as_arrow(frame, self._names_of(frame, _has_names(X)), self._recipe)
        return self._result(X, frame, self._apply(arrow, cell_types))

    def _apply(self, arrow: pa.Table, cell_types: Mapping[str, CellTypes] | None = None) -> Table:
        model, recipe = self.model_, self._recipe
        declarations = recipe.reading.fixing(model.types)
        source = table_from_arrow(_narrowed(arrow, model, recipe), declarations, cell_types)
        model.refuse_absent_predictors(recipe, source)
        pipeline = Pipeline(recipe.steps, recipe.seed, recipe.reading.key, stored=model.learned)
        return pipeline.start(InMemoryTable(source)).run_steps().collect()

    def _names_of(self, frame: pd.DataFrame, has_names: bool) -> list[str]:
        """What the model calls each of the frame's columns."""
        fitted, given = list(self.model_.types), list(map(str, frame.columns))
        numbers = pd.RangeIndex(len(given))
        if not has_names or (self._was_fitted_on_array and frame.columns.equals(numbers)):
            if len(given) != len(fitted):
                raise ValueError(
                    f"X has {len(given)} features, but Imputer is expecting {len(fitted)} "
                    "features as input."
                )
            return fitted
        if self._was_fitted_on_array and not set(fitted) <= set(given):
            raise DataError(
                "Imputer was fitted on an array, so it cannot match columns by name. Fit it on a "
                "DataFrame, or pass an array with the columns in the fitted order."
            )
        if set(fitted).isdisjoint(given):
            raise DataError(
                f"X has none of the columns that Imputer was fitted on: {listed(fitted)}. Rename "
                "its columns, or refit."
            )
        return given

    def _result(self, given: Data, frame: pd.DataFrame, table: Table) -> Any:
        """The frame with the table's fills, and without the columns that a step dropped."""
        if len(table) != len(frame):
            raise ConfigError("The model drops rows, which a transformer may not. Use it in a run.")
        result, positions = frame.copy(deep=False), {}  # pandas copies a column before a write.
        for position, name in enumerate(table.header.names):
            if (column := table.columns.get(name)) is not None:
                positions[name] = position
                if column.changed.any():
                    cells = frame.iloc[:, position].rename(name)
                    result.isetitem(position, with_fills(cells, column))  # type: ignore[arg-type]
        is_frame = isinstance(given, pd.DataFrame)
        names = list(positions)
        if not is_frame or relabels_output(self):
            names = list(self.get_feature_names_out())
            if differing := sorted(positions.keys() ^ set(names)):
                raise DataError(
                    "The result's columns go by position, so X needs exactly those that "
                    f"Imputer was fitted on, but they differ in {listed(differing)}. Select those "
                    "columns, or refit."
                )
        if (order := [positions[name] for name in names]) != list(range(frame.shape[1])):
            result = result.iloc[:, order]
        return result if is_frame else frame_to_array(result)

    def save(self, path: str | PathLike[str]) -> None:
        """Store the fitted model as JSON and plain arrays, for `load` or a config's `model`.

        Args:
            path: A local file, which may replace only another model.

        Raises:
            ConfigError: If another file is there, or a method learned what cannot be stored.
        """
        check_is_fitted(self)
        refuse_url(path, "A model's path")
        write_model(self.model_, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a model from `save` or from `gapwright fit`, without running any code from it.

        Args:
            path: The model file.

        Returns:
            An imputer that is ready to transform.

        Raises:
            ConfigError: If the file is absent, damaged, or of a newer format.
        """
        refuse_url(path, "A model's path")
        model = read_model(Path(path))
        reading, steps = model.written["reading"], model.written["steps"]
        rules = {label: rule for step in steps for label, rule in step.get("impute", {}).items()}
        imputer = cls(
            rules, reading["columns"] or None, reading["key"] or None, model.written["seed"]
        )
        imputer._adopt(model, model.recipe)
        imputer._was_fitted_on_array = list(model.types) == _array_names(len(model.types))
        return imputer

    def _adopt(self, model: Model, recipe: Recipe) -> None:
        self.model_, self._recipe = model, recipe
        self.feature_names_in_ = np.array(list(model.types), dtype=object)
        self.n_features_in_ = len(model.types)
        self.learned_ = findings_by_column(
            event
            for rule, fitted in model.fitted_rules(recipe)
            for event in describe_fit(rule.chain, fitted)
        )

    @cached_property
    def _is_kept(self) -> list[bool]:
        """Whether each fitted column is in the result. A loaded model is asked with no rows."""
        empty = pa.table({name: each.storage for name, each in self.model_.types.items()})
        return list(map(self._apply(empty).columns.__contains__, empty.column_names))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[Any]:
        """The names of the result's columns: the fitted ones that no step dropped."""
        check_is_fitted(self)
        names = self.feature_names_in_ if input_features is None else input_features
        return np.array(names, dtype=object)[self._is_kept]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _has_names(data: Data) -> bool:
    return hasattr(data, "columns")


def _array_names(width: int) -> list[str]:
    return [f"x{position}" for position in range(width)]


def _as_frame(data: Data) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not _has_names(data):
        return array_to_frame(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise ValueError(f"Cannot read a {type(data).__name__}. Convert it to a pandas DataFrame.")
    return arrow_to_frame(pa.table(data))


def _as_arrow(
    frame: pd.DataFrame, names: list[str], recipe: Recipe
) -> tuple[pa.Table, dict[str, CellTypes]]:
    """The frame under these names. `unreadable` and `aliases` let a column mix kinds of value."""
    settings = recipe.reading.for_names(Header(tuple(names)))
    may_mix = {name for name, each in settings.items() if each.is_tolerant or each.aliases}
    frame, cell_types = mixed_as_text(frame, names, may_mix)
    return frame_to_arrow(frame).rename_columns(names), cell_types


def _narrowed(arrow: pa.Table, model: Model, recipe: Recipe) -> pa.Table:
    """Float64 columns as float32 where the model has that. Only the methods see these values."""
    narrow_names = {name for name, each in model.types.items() if each.storage.type == pa.float32()}
    sentinels = []
    for text in recipe.reading.sentinels:
        with suppress(ValueError):
            sentinels.append(float(text))
    for position, (name, cells) in enumerate(zip(arrow.column_names, arrow.columns, strict=True)):
        stored = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if stored == pa.float64() and name in narrow_names:
            wide = cells.cast(pa.float64()).to_numpy()
            with np.errstate(over="ignore"):
                narrow = wide.astype(np.float32)
                # An observed value that is rounded to a sentinel would be filled over.
                collides = np.isin(narrow, np.array(sentinels, np.float32)) & (narrow != wide)
            collides &= ~np.isin(wide, sentinels)
            narrow[collides] = np.nextafter(narrow[collides], np.float32(np.inf))
            arrow = arrow.set_column(position, name, pa.array(narrow, from_pandas=True))
    return arrow
