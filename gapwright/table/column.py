"""One column: its type, its values, and the state of each cell."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from decimal import Decimal
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright._utils.settings import Text
from gapwright.table.keys import is_named_as_key
from gapwright.table.precision import Precision

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
BEFORE = pa.string()
"""The type of `Column.before`, whose offsets take half the memory of a large string's."""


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


def has_fractions(values: pa.Array) -> bool:
    """Whether any of the numbers is not whole. The first few mostly tell."""
    return any(pc.not_equal(some, pc.floor(some)).true_count for some in (values[:100], values))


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


class CellState(IntEnum):
    """Where a cell's content came from. The order counts: `Column` tests for ranges of them."""

    OBSERVED = 0
    """As the source gave it, with or without a value."""
    NOT_APPLICABLE = 1
    """Empty by design, as `applies_when` declares, and so no gap."""
    BLANKED_NOT_APPLICABLE = 2
    """Emptied in a row to which the column does not apply, and so no gap either."""
    BLANKED = 3
    """Emptied, because its value could not be true or could not be read."""
    RELABELLED = 4
    """Replaced by the label of which it is an alias, and as good as observed."""
    DEDUCED = 5
    """Determined by other cells, and so as good as observed to a method."""
    IMPUTED = 6


@dataclass(frozen=True, eq=False)
class Field(ABC):
    """A column's name, type, declarations and counts, without its cells."""

    name: str
    kind: Kind
    _: KW_ONLY
    levels: pa.Array | None = None
    """An ordinal's levels, lowest first."""
    bounds: tuple[float | None, float | None] = (None, None)
    """The least and greatest fill, on the column's number line."""
    predictor: bool = True
    applies_when: tuple[Condition, ...] = ()
    is_covered: bool = False
    """Whether a rule that fills has taken the column, even if it had no gap."""
    methods: tuple[str, ...] = ()
    """The chain of the last rule that took the column."""
    is_flag: bool = False
    """Whether it is floats that are all 0 or 1, as pandas stores booleans with gaps."""
    is_inferred_float: bool = False
    """Whether it is plain floats by its values alone, and not by a declaration or a model."""
    decides_upsert: bool = False
    """Whether it is of an upsert's key or `order_by`, where a guess would overwrite a row."""
    precision: Precision | None = None
    """How finely the output can store it."""
    sentinels: tuple[str, ...] = ()
    """The values that are declared to mean "missing", and so can be no fill."""
    unreadable: Decimal | None = None
    """The share of its cells that may be blanked for not being of its type."""
    has_aliases: bool = False

    @property
    @abstractmethod
    def arrow_type(self) -> pa.DataType: ...

    @property
    @abstractmethod
    def null_count(self) -> int:
        """The number of empty cells, whether or not they are gaps."""

    @property
    @abstractmethod
    def gap_count(self) -> int:
        """The number of empty cells that ought to have a value."""

    @property
    @abstractmethod
    def usable_count(self) -> int:
        """The number of cells that a method may learn from."""

    @property
    def is_untyped(self) -> bool:
        """Whether the source gave no value from which to tell the type."""
        return bool(pa.types.is_null(self.arrow_type))

    @property
    def is_never_invented(self) -> bool:
        """Whether patterns leave its gaps alone, as they do those of ids and free text."""
        return self.kind in FREE_FORM or is_named_as_key(self.name) or self.decides_upsert

    @property
    def is_opaque(self) -> bool:
        return is_opaque(self.arrow_type)

    @property
    def is_measurable(self) -> bool:
        """Whether the cells are stored as numbers or dates, whatever their kind."""
        return kind_of(self.arrow_type) in MEASURED


@dataclass(frozen=True, eq=False)
class Column(Field):
    """An immutable column. Steps return changed copies, which share what did not change."""

    values: pa.Array
    states: NDArray[np.uint8] | None = None
    """Each cell's `CellState`. None, which takes no memory, stands for all `OBSERVED`."""
    before: pa.Array | None = None
    """As text, what the source had in each cell that was read as a gap, blanked or relabelled.

    It is null in the other cells, and None stands for all null.
    """

    def __len__(self) -> int:
        return len(self.values)

    @property
    def arrow_type(self) -> pa.DataType:
        return self.values.type

    @property
    def all_states(self) -> NDArray[np.uint8]:
        """Each cell's `CellState`, whether or not they are stored."""
        return np.zeros(len(self), np.uint8) if self.states is None else self.states

    @property
    def all_before(self) -> pa.Array:
        """`before`, whether or not it is stored."""
        return pa.nulls(len(self), BEFORE) if self.before is None else self.before

    def has_state(self, state: CellState) -> Mask:
        return np.asarray(self.all_states == state.value)

    @property
    def nulls(self) -> Mask:
        return as_mask(self.values.is_null())

    @property
    def gaps(self) -> Mask:
        """The empty cells that ought to have a value."""
        if self.states is None:
            return self.nulls
        return self.nulls & ~self.not_applicable

    @property
    def not_applicable(self) -> Mask:
        """The empty cells that are no gaps."""
        states = self.all_states
        return (states > CellState.OBSERVED.value) & (states < CellState.BLANKED.value)

    @property
    def null_count(self) -> int:
        return int(self.values.null_count)

    @property
    def gap_count(self) -> int:
        nulls = self.null_count
        return int(np.count_nonzero(self.gaps)) if nulls and self.states is not None else nulls

    @property
    def filled(self) -> Mask:
        """The cells whose values were deduced or imputed."""
        return self._from_state(CellState.DEDUCED)

    @property
    def changed(self) -> Mask:
        """The cells that were blanked, relabelled or filled, and so have lost their spelling."""
        return self._from_state(CellState.BLANKED_NOT_APPLICABLE)

    def _from_state(self, first: CellState) -> Mask:
        return np.zeros(len(self), bool) if self.states is None else self.states >= first.value

    @property
    def finite(self) -> Mask:
        return ~(self.nulls | is_infinite(self.values))

    @property
    def observed(self) -> Mask:
        """The cells whose values came from the source, relabelled or not."""
        return ~self.nulls if self.states is None else ~(self.nulls | self.filled)

    @property
    def usable(self) -> Mask:
        """The cells that a method may learn from: finite, and not imputed."""
        return (
            self.finite if self.states is None else self.finite & ~self.has_state(CellState.IMPUTED)
        )

    @cached_property
    def usable_count(self) -> int:
        return int(np.count_nonzero(self.usable))

    def take(self, rows: Rows | slice) -> Self:
        def taken(cells: pa.Array) -> pa.Array:
            return cells[rows] if isinstance(rows, slice) else cells.take(rows)

        states = None if self.states is None else self.states[rows]
        before = None if self.before is None else taken(self.before)
        return replace(self, values=taken(self.values), states=states, before=before)

    def with_state(self, cells: Rows | Mask, state: CellState) -> Self:
        states = self.all_states.copy()
        states[cells] = state
        return replace(self, states=states)

    def with_blanks(self, rows: Rows, held: pa.Array) -> Self:
        """Empty `rows`, which are in ascending order. `held` are their values as text."""
        mask = np.zeros(len(self), dtype=bool)
        mask[rows] = True
        before = _scattered(held.cast(BEFORE), rows, mask)
        if self.before is not None:  # A relabelled cell keeps what the source had.
            before = pc.coalesce(self.before, before)
        values = _with_nulls(self.values, self.nulls | mask)
        return replace(self, values=values, before=before).with_state(rows, CellState.BLANKED)

    def with_fills(self, rows: Rows, fills: pa.Array, state: CellState = CellState.IMPUTED) -> Self:
        """Put `fills` in `rows`, which are in ascending order."""
        mask = np.zeros(len(self), dtype=bool)
        mask[rows] = True
        values = pa.nulls(len(self), fills.type) if self.is_untyped else self.values
        # Arrow replaces in integers, but not in durations.
        plain = pa.int64() if pa.types.is_duration(fills.type) else fills.type
        replaced = pc.replace_with_mask(values.view(plain), pa.array(mask), fills.view(plain))
        kind = kind_of(fills.type) if self.is_untyped else self.kind
        return replace(self, kind=kind, values=replaced.view(fills.type)).with_state(rows, state)


def _with_nulls(values: pa.Array, nulls: Mask) -> pa.Array:
    """The values with these nulls. Numbers and times get a new bitmap, and are not copied."""
    if not pa.types.is_primitive(values.type) or values.offset:
        return values.take(pa.array(np.arange(len(values)), mask=nulls))
    return pa.Array.from_buffers(values.type, len(values), [_bitmap(~nulls), values.buffers()[1]])


def _scattered(text: pa.Array, rows: Rows, mask: Mask) -> pa.Array:
    """Text in `rows`, which the mask marks, and null between. Arrow's kernel is far slower."""
    starts, content = text_bytes(text)
    offsets = starts.repeat(np.diff(rows, prepend=-1, append=len(mask)))
    buffers = [_bitmap(mask), pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(text.type, len(mask), buffers)


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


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
