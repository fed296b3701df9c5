"""One column: its values, its type, and what has been done to it."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright._utils.settings import Text
from gapwright.table.precision import Precision

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


class Kind(StrEnum):
    """A column's type, which decides how it is filled. Arrow's type decides how it is stored."""

    INTEGER = "integer"
    FLOAT = "float"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    ORDINAL = "ordinal"
    DATE = "date"
    DATETIME = "datetime"
    DURATION = "duration"
    TEXT = "text"
    ID = "id"


ALL_KINDS = frozenset(Kind)
NUMERIC = frozenset({Kind.INTEGER, Kind.FLOAT})
TEMPORAL = frozenset({Kind.DATE, Kind.DATETIME})
CATEGORICAL = frozenset({Kind.BOOLEAN, Kind.CATEGORY, Kind.ORDINAL})
MEASURED = NUMERIC | TEMPORAL | {Kind.DURATION}
ORDERED = MEASURED | {Kind.ORDINAL}
FREE_FORM = frozenset({Kind.TEXT, Kind.ID})


def as_mask(booleans: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow booleans as a NumPy mask, in which null is false."""
    if isinstance(booleans, pa.ChunkedArray):
        booleans = booleans.combine_chunks()
    if booleans.null_count:
        booleans = pc.and_kleene(booleans, booleans.is_valid())
    # Much faster than Arrow's own conversion, and called for every column at every step.
    bits = np.frombuffer(booleans.buffers()[1] or b"", dtype=np.uint8)
    unpacked = np.unpackbits(bits, count=booleans.offset + len(booleans), bitorder="little")
    return unpacked[booleans.offset :].view(bool)


def text_bytes(text: pa.Array) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Where each cell of a string array starts, the last end included, and the bytes."""
    _, offsets, data = text.buffers()
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    starts = np.frombuffer(offsets, width, text.offset + len(text) + 1)[text.offset :]
    content = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    return (starts - starts[0] if starts[0] else starts), content


def is_infinite(values: pa.Array) -> Mask:
    if pa.types.is_floating(values.type):
        return as_mask(pc.is_inf(values))
    return np.zeros(len(values), dtype=bool)


def is_text(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type))


def is_json(arrow_type: pa.DataType) -> bool:
    return isinstance(arrow_type, pa.JsonType)


def is_opaque(arrow_type: pa.DataType) -> bool:
    """Whether the cells are lists, records or the like, which are only passed through."""
    return pa.types.is_nested(arrow_type) or isinstance(arrow_type, pa.BaseExtensionType)


@dataclass(frozen=True)
class Condition:
    """One entry of `applies_when`: the values or the range that a deciding column must have."""

    column: Text
    values: tuple[str, ...] = ()
    min: str | None = None
    max: str | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """An immutable column. Steps return changed copies, which share what did not change."""

    name: str
    kind: Kind
    values: pa.Array
    levels: pa.Array | None = None
    """An ordinal's levels, lowest first."""
    bounds: tuple[float | None, float | None] = (None, None)
    """The least and greatest fill, on the column's number line."""
    predictor: bool = True
    filled: Mask | None = None
    """Which cells are fills; None until a rule that fills has covered the column."""
    applies_when: tuple[Condition, ...] = ()
    skipped: Mask | None = None
    """The rows in which those conditions are known not to hold."""
    methods: tuple[str, ...] = ()
    """The chain of the last rule that covered the column."""
    is_flag: bool = False
    """Whether it is floats that are all 0 or 1, as pandas stores booleans with gaps."""
    precision: Precision | None = None
    """How finely the output can store it."""
    sentinels: tuple[str, ...] = ()
    """The values that are declared to mean "missing", and so can be no fill."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_untyped(self) -> bool:
        """Whether the source gave no value from which to tell the type."""
        return bool(pa.types.is_null(self.values.type))

    @property
    def is_opaque(self) -> bool:
        return is_opaque(self.values.type)

    @property
    def is_measurable(self) -> bool:
        """Whether the cells are stored as numbers or dates, whatever their kind."""
        return kind_of(self.values.type) in MEASURED

    @property
    def nulls(self) -> Mask:
        return as_mask(self.values.is_null())

    @property
    def gaps(self) -> Mask:
        """The empty cells that ought to have a value."""
        return self.nulls if self.skipped is None else self.nulls & ~self.skipped

    @property
    def gap_count(self) -> int:
        return int(self.values.null_count if self.skipped is None else self.gaps.sum())

    @property
    def finite(self) -> Mask:
        return ~(self.nulls | is_infinite(self.values))

    @property
    def observed(self) -> Mask:
        """The cells that came from the source."""
        return ~self.nulls if self.filled is None else ~(self.nulls | self.filled)

    @property
    def usable(self) -> Mask:
        """The cells that a method may learn from: observed, and finite."""
        return self.observed & ~is_infinite(self.values)

    @property
    def usable_count(self) -> int:
        return int(np.count_nonzero(self.usable))

    def take(self, rows: Rows | slice) -> Self:
        filled, skipped = (
            None if mask is None else mask[rows] for mask in (self.filled, self.skipped)
        )
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows)
        return replace(self, values=values, filled=filled, skipped=skipped)

    def with_fills(self, rows: Rows, fills: pa.Array) -> Self:
        """Put `fills` in `rows`, which are in ascending order."""
        mask = np.zeros(len(self), dtype=bool)
        mask[rows] = True
        values = pa.nulls(len(self), fills.type) if self.is_untyped else self.values
        # Arrow replaces in integers, but not in durations.
        plain = pa.int64() if pa.types.is_duration(fills.type) else fills.type
        replaced = pc.replace_with_mask(values.view(plain), pa.array(mask), fills.view(plain))
        return replace(
            self,
            kind=kind_of(fills.type) if self.is_untyped else self.kind,
            values=replaced.view(fills.type),
            filled=mask if self.filled is None else mask | self.filled,
        )


def kind_of(arrow_type: pa.DataType) -> Kind:
    """The kind that a way of storing implies."""
    if pa.types.is_integer(arrow_type):
        return Kind.INTEGER
    if pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        return Kind.FLOAT
    if pa.types.is_boolean(arrow_type):
        return Kind.BOOLEAN
    if pa.types.is_date(arrow_type):
        return Kind.DATE
    if pa.types.is_timestamp(arrow_type):
        return Kind.DATETIME
    if pa.types.is_duration(arrow_type):
        return Kind.DURATION
    return Kind.CATEGORY if is_text(arrow_type) or pa.types.is_null(arrow_type) else Kind.TEXT
