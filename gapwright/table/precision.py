"""How finely a column can be stored, so that its fills are rounded before they are recorded."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Precision:
    decimals: int | None = None
    """Places after the point; for a time, of its seconds."""
    digits: int | None = None
    """Significant digits of a float."""

    def round(self, values: pa.Array) -> pa.Array:
        """The nearest values that have this precision, in the same type.

        >>> Precision(decimals=1).round(pa.array([1.26, None])).to_pylist()
        [1.3, None]
        """
        arrow_type = values.type
        if pa.types.is_floating(arrow_type):
            # Through text, since scaling by a power of ten can miss the nearest float.
            style = f".{self.digits}g" if self.decimals is None else f".{self.decimals}f"
            rounded = [each and float(format(each, style)) for each in values.to_pylist()]
            return pc.add(pa.array(rounded, arrow_type), pa.scalar(0, arrow_type))  # No -0.0.
        if self.decimals is not None and pa.types.is_decimal(arrow_type):
            return pc.round(values, self.decimals)
        if self.decimals is not None and pa.types.is_timestamp(arrow_type):
            in_utc = values.view(pa.timestamp(arrow_type.unit))
            step = 10 ** (6 - self.decimals)
            return pc.round_temporal(in_utc, step, "microsecond").view(arrow_type)
        return values
