"""Tables as pandas DataFrames."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.tables import table_to_arrow
from gapwright.table import Column, Table
from gapwright.table.formatting import as_text

# NumPy's integers and booleans cannot be missing, and would pass through floats.
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    **{
        pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name)
        for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    },
}


def table_to_frame(table: Table) -> pd.DataFrame:
    frame: pd.DataFrame = table_to_arrow(table).to_pandas(
        types_mapper=_NULLABLE.get, date_as_object=False
    )
    for column in table:
        if column.levels is not None:
            ordered = pd.CategoricalDtype(column.levels.to_pandas(), ordered=True)
            frame[column.name] = frame[column.name].astype(ordered)
    return frame


def frame_to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Column labels become text. The index is left out."""
    return pa.Table.from_arrays(
        [_to_arrow(series) for _, series in frame.items()], names=list(map(str, frame.columns))
    )


def _to_arrow(series: pd.Series) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DataError(
            f"Column '{series.name}' mixes kinds of value, such as numbers and strings. Convert it "
            'with pd.to_numeric or .astype("str"), or leave it out.',
            str(error),
        ) from None


def with_fills(series: pd.Series, column: Column) -> pd.Series:
    """A copy of the series that the column was read from, with its fills and its own dtype."""
    assert column.filled is not None
    rows = np.flatnonzero(column.filled)
    fills, cells = column.values.take(rows), series.array.copy()
    if isinstance(cells, pd.Categorical):
        levels = pd.Index(fills.to_pandas())
        cells = cells.add_categories(levels.difference(cells.categories))
        cells[rows] = levels
    elif series.dtype == object:
        cells[rows] = fills.to_pylist()
    elif isinstance(series.dtype, pd.StringDtype):
        cells[rows] = as_text(fills).to_pylist()
    else:
        exact = fills.to_pandas(types_mapper=_NULLABLE.get, date_as_object=False)
        if _outgrows_dtype(exact, series):
            return pd.Series(column.values.to_pandas().array, series.index, name=series.name)
        cells[rows] = exact.astype(series.dtype).array
    return pd.Series(
        cells, series.index, series.dtype if series.dtype == object else None, series.name
    )


def _outgrows_dtype(fills: pd.Series, series: pd.Series) -> bool:
    if series.dtype.kind == "f":  # pandas calls any column of nothing but NaN floats.
        return fills.dtype.kind not in "fiu" and bool(series.isna().all())
    # `type: float` on integers asks for fills that their dtype would cut short.
    return fills.dtype.kind == "f" and series.dtype.kind in "iu" and bool((fills % 1).any())
