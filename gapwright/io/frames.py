"""Tables as pandas DataFrames."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from gapwright.errors import DataError
from gapwright.io.raw import CellTypes, mixed_types
from gapwright.io.restoring import table_to_arrow
from gapwright.table import CellState, Column, Mask, Table, as_text, is_text

# NumPy's integers and booleans cannot be missing, and would pass through floats.
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    **{
        pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name)
        for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    },
}


def arrow_to_frame(arrow: pa.Table) -> pd.DataFrame:
    """Convert without changing a value: a type that NumPy would alter gets one of pandas' own."""

    def dtype_of(arrow_type: pa.DataType) -> Any:
        is_altered = pa.types.is_nested(arrow_type) or pa.types.is_date(arrow_type)
        return pd.ArrowDtype(arrow_type) if is_altered else _NULLABLE.get(arrow_type)

    frame: pd.DataFrame = arrow.to_pandas(types_mapper=dtype_of, ignore_metadata=True)
    return frame


def table_to_frame(table: Table) -> pd.DataFrame:
    """The table with nullable integers and booleans, and ordinals as ordered categories."""
    frame: pd.DataFrame = table_to_arrow(table).to_pandas(
        types_mapper=_NULLABLE.get, date_as_object=False
    )
    for column in table:
        if column.levels is not None:
            ordered = pd.CategoricalDtype(column.levels.to_pandas(), ordered=True)
            frame[column.name] = frame[column.name].astype(ordered)
    return frame


def frame_to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Convert a DataFrame without its index. Column labels become text."""
    return pa.Table.from_arrays(
        [_to_arrow(series) for _, series in frame.items()], names=list(map(str, frame.columns))
    )


def mixed_as_text(
    frame: pd.DataFrame, names: Sequence[str], allowed: Collection[str]
) -> tuple[pd.DataFrame, dict[str, CellTypes]]:
    """Spell as text those `allowed` columns that mix kinds of value. Also gives their cells' types.

    `names` are those of all the frame's columns.
    """
    frame, cell_types = frame.copy(deep=False), {}
    for position, name in enumerate(names):
        if name in allowed and (series := frame.iloc[:, position]).dtype == object:
            cells = series.where(series.notna(), None).tolist()
            if (mixed := mixed_types(cells)) is not None:
                cell_types[name] = mixed
                frame.isetitem(position, series.astype("str").array)
    return frame, cell_types


def _to_arrow(series: pd.Series) -> pa.Array:
    if _has_bands(series):
        series = series.cat.rename_categories(str)
    try:
        return pa.array(_dense(series), from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        cause = (
            "mixes kinds of value, such as numbers and strings"
            if series.dtype == object or isinstance(series.dtype, pd.CategoricalDtype)
            else f"has the dtype {series.dtype}, which Arrow cannot hold"
        )
        raise DataError(
            f"Column '{series.name}' {cause}. Convert it with pd.to_numeric or "
            '.astype("str"), or leave it out.',
            str(error),
        ) from None


def _has_bands(series: pd.Series) -> bool:
    """Whether it is categories of intervals, as `pd.cut` gives. They are filled as labels."""
    return isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex)


def _dense(series: pd.Series) -> pd.Series:
    cells: Any = series.array
    if not isinstance(cells, pd.arrays.SparseArray):
        return series
    dense = pd.Series(cells.sp_values, cells.sp_index.indices)
    if dense.dtype.kind in "iub" and pd.isna(cells.fill_value):
        dense = dense.convert_dtypes()  # pandas' own to_dense would pass these through floats.
    dense = dense.reindex(pd.RangeIndex(len(cells)), fill_value=cells.fill_value)
    return dense.set_axis(series.index).rename(series.name)


def array_to_frame(data: ArrayLike) -> pd.DataFrame:
    """A 2D array, or a list of rows, with each column in its own dtype. A masked cell is a gap."""
    # NumPy would give a list's numbers and strings one dtype.
    array = np.asarray(data, None if hasattr(data, "__array__") else object)
    if array.ndim != 2:
        raise ValueError(f"Expected a DataFrame or a 2D array, but got {array.ndim} dimensions.")
    frame = pd.DataFrame(array, dtype=object if array.dtype == object else None)
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        frame = frame.convert_dtypes() if array.dtype.kind in "iub" else frame
        frame = frame.mask(np.ma.getmaskarray(data))
    for position, cells in frame.items() if array.dtype == object else ():
        inferred = cells.infer_objects()
        if inferred.dtype.kind != "f" or _are_same(cells, inferred):
            frame[position] = inferred
    return frame


def frame_to_array(frame: pd.DataFrame) -> NDArray[Any]:
    """A new array in which a gap is NaN. It holds objects if no dtype holds every value."""
    dtypes = {
        getattr(dtype, "numpy_dtype", dtype) if dtype.kind in "iufb" else dtype
        for dtype in frame.dtypes
    }
    is_plain = all(isinstance(dtype, np.dtype) for dtype in frame.dtypes)
    if len(dtypes) == 1 and (is_plain or not frame.isna().any(axis=None)):
        (dtype,) = dtypes
        return frame.to_numpy(dtype if isinstance(dtype, np.dtype) else object, copy=True)
    are_floats = all(
        cells.dtype.kind == "f" or (cells.dtype.kind in "iu" and _fit_floats(cells))
        for _, cells in frame.items()
    )
    array = np.full(frame.shape, np.nan, float if are_floats else object)
    for position, (_, cells) in enumerate(frame.items()):
        is_known = cells.notna().to_numpy()
        known = cells[is_known]
        array[is_known, position] = known if are_floats else np.fromiter(known.tolist(), object)
    return array


def with_fills(series: pd.Series, column: Column) -> pd.Series:
    """A copy of the series that the column was read from, with its changed cells and no other.

    The dtype is kept, unless it cannot hold the fills.

    Raises:
        DataError: No dtype holds both the fills and the observed values exactly.
    """
    if isinstance(series.dtype, pd.SparseDtype):
        filled = with_fills(_dense(series), column)
        if filled.hasnans and not isinstance(filled.dtype, np.dtype):
            return filled
        sparse = pd.arrays.SparseArray(filled.to_numpy(), fill_value=series.dtype.fill_value)
        return pd.Series(sparse, series.index, name=series.name)
    if _has_bands(series):
        bands = {str(each): each for each in series.cat.categories}
        return with_fills(series.cat.rename_categories(str), column).cat.rename_categories(bands)
    stored = getattr(series.dtype, "categories", series).dtype
    if column.has_aliases and is_text(column.arrow_type) and stored.kind != "O":
        # Codes have become words.
        return pd.Series(column.values.to_pandas().array, series.index, name=series.name)
    if (is_blanked := column.changed & column.nulls).any():
        series = _with_gaps(series, is_blanked)
    if not len(rows := np.flatnonzero(column.changed & ~is_blanked)):
        return series
    fills, cells = column.values.take(rows), series.array.copy()
    if isinstance(cells, pd.Categorical):
        are_words = isinstance(cells.categories.dtype, pd.StringDtype)
        levels = pd.Index((as_text(fills) if are_words else fills).to_pandas())
        known = cells.categories
        if len(new := levels.difference(known)):
            cells = cells.add_categories(new)
        if not _are_same(known, cells.categories[: len(known)]):
            raise _no_dtype_holds(series)
        cells[rows] = levels
        if column.has_state(CellState.RELABELLED).any():
            cells = _without_aliases(cells, series, column)
    elif series.dtype == object:
        cells[rows] = fills.to_pylist()
    elif isinstance(series.dtype, pd.StringDtype):
        cells[rows] = as_text(fills).to_pylist()
    else:
        exact = fills.to_pandas(types_mapper=_NULLABLE.get, date_as_object=False)
        wide = _wide_enough(series, exact)
        cells = cells if wide is series else wide.array.copy()
        cells[rows] = exact.astype(wide.dtype).array
    return pd.Series(
        cells, series.index, series.dtype if series.dtype == object else None, series.name
    )


def _without_aliases(cells: pd.Categorical, given: pd.Series, column: Column) -> pd.Categorical:
    """Drop the categories that were relabelled, and put an ordinal's labels in their places."""
    aliases = pd.Index(given[column.has_state(CellState.RELABELLED)].dropna().unique().tolist())
    kept = cells.categories.difference(aliases, sort=False)
    if cells.ordered and column.levels is not None:
        levels = pd.Index(column.levels.to_pandas())
        kept = levels.intersection(kept, sort=False).union(kept, sort=False)
    return cells.set_categories(kept)


def _with_gaps(series: pd.Series, where: Mask) -> pd.Series:
    """A copy with these cells missing, in a nullable dtype if its own has no gap."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iub":
        series = series.convert_dtypes()
    return series.mask(where)


def _wide_enough(series: pd.Series, fills: pd.Series) -> pd.Series:
    """The same values, in a dtype that holds the fills too."""
    if series.dtype.kind not in "iuf":
        return series
    if fills.dtype.kind not in "iuf" and series.isna().all():
        # pandas calls any column of nothing but NaN floats.
        return fills[:0].reindex(pd.RangeIndex(len(series)))
    if fills.dtype.kind not in "iufb":
        if not isinstance(fills.iloc[0], Decimal):  # Such as 20270131, declared a date.
            raise _no_dtype_holds(series)
        fills = fills.astype(float)
    if series.dtype.kind == "f" or fills.dtype.kind == "b":
        return series
    numpy_dtype: Any = getattr(series.dtype, "numpy_dtype", series.dtype)
    limits = np.iinfo(numpy_dtype)
    are_whole = fills.dtype.kind != "f" or bool((fills % 1 == 0).all())
    if are_whole and limits.min <= int(fills.min()) and int(fills.max()) <= limits.max:
        return series
    if not (_fit_floats(series) and _fit_floats(fills)):
        raise _no_dtype_holds(series)
    return series.astype(float)


def _fit_floats(numbers: pd.Series) -> bool:
    """Whether float64 holds each exactly."""
    large = numbers.dropna()
    large = large[large.astype(float).abs() >= 2**53]
    return _are_same(large, large.astype(float))


def _are_same(before: pd.Series | pd.Index, after: pd.Series | pd.Index) -> bool:
    """Whether the values are equal, in Python: NumPy would round an integer to compare it."""
    return before.dropna().tolist() == after.dropna().tolist()


def _no_dtype_holds(series: pd.Series) -> DataError:
    return DataError(
        f"The fills of column '{series.name}' do not fit its dtype, {series.dtype}, and a dtype "
        "that holds them would change an observed value. Declare the type that the column has, "
        "or convert the column first."
    )
