"""Tables as pandas DataFrames."""

import pandas as pd
import pyarrow as pa

from gapwright.io.tables import table_to_arrow
from gapwright.table import Table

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
