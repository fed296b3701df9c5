"""How finely a column can be stored, so that its fills are rounded before they are recorded."""

from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Precision:
    """The decimal places, or else the significant digits, that an output column can store."""

    decimals: int | None = None
    """Places after the point; for a time, of its seconds."""
    digits: int | None = None
    """Significant digits."""

    def round(self, values: pa.Array) -> pa.Array:
        """Round values to this precision, keeping their type.

        >>> Precision(decimals=1).round(pa.array([1.26, None])).to_pylist()
        [1.3, None]
        >>> Precision(decimals=0).round(pa.array([Decimal("9.9"), Decimal("1.6")])).to_pylist()
        [Decimal('9.0'), Decimal('2.0')]
        """
        arrow_type = values.type
        if pa.types.is_float32(arrow_type) and self.decimals is None:
            return values  # Any column of floats holds those.
        if pa.types.is_floating(arrow_type):
            # Through text, since scaling by a power of ten can miss the nearest float.
            style = f".{self.digits}g" if self.decimals is None else f".{self.decimals}f"
            rounded = [each and float(format(each, style)) for each in values.to_pylist()]
            return pc.add(pa.array(rounded, arrow_type), pa.scalar(0, arrow_type))  # No -0.0.
        if pa.types.is_decimal(arrow_type):
            nearest = [each and self._nearest(each, arrow_type) for each in values.to_pylist()]
            return pa.array(nearest, arrow_type)
        is_time = pa.types.is_timestamp(arrow_type) or pa.types.is_duration(arrow_type)
        if self.decimals is not None and is_time:
            ticks = values.view(pa.timestamp(arrow_type.unit))
            ticks = pc.round_temporal(ticks, 10 ** (6 - self.decimals), "microsecond")
            return ticks.view(arrow_type)
        return values

    def _nearest(self, number: Decimal, arrow_type: pa.DataType) -> Decimal:
        """Round a decimal; towards zero, if rounding up needs a digit more than the type has."""
        places = self.decimals
        if places is None:
            places = (self.digits or 0) - 1 - number.adjusted()
        step, wide = Decimal(1).scaleb(-min(places, arrow_type.scale)), Context(prec=100)
        nearest = number.quantize(step, context=wide)
        fits = nearest.adjusted() < arrow_type.precision - arrow_type.scale
        return nearest if fits else number.quantize(step, ROUND_DOWN, wide)
