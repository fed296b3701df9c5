"""A column of text that is being parsed, the result, and the errors that point to a cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.ambiguity import Ambiguity, AmbiguousColumnError
from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.markers import WORDS, blank_markers
from gapwright.io.inference.notation import assumed_mark
from gapwright.io.inference.votes import UndecidedError, Vote
from gapwright.io.raw import RawColumn
from gapwright.table import CellState, Kind, Mask, Rows, as_mask
from gapwright.table.writer_hints import Layout, NumberFormat, Spelling

_MOST_SENTINELS = 10


@dataclass(frozen=True)
class ParsedColumn:
    """A column's typed values, and what was found out about its cells on the way."""

    values: pa.Array
    number_format: NumberFormat | None = None
    date_format: str | None = None
    originals: pa.Array | None = None
    spelling: Spelling | None = None
    """These four go to the table's `WriterHints`."""
    states: NDArray[np.uint8] | None = None
    before: pa.Array | None = None
    """These two are as in `Column`."""
    may_be_near_miss: bool = False
    """Whether it is strings that, with more rows, could be numbers or dates with a marker."""
    may_merge_keys: bool = False
    """Whether it is a key's numbers, of which further rows could spell one in another way."""
    ambiguities: tuple[Ambiguity, ...] = ()
    """Those that a lenient parser passed."""
    vote: Vote[Any] | None = None
    """That which chose its notation, under `unreadable`."""

    def blanking(self, cells: Mask) -> Self:
        """With these cells, which are null by now, marked as unreadable."""
        return self.with_state(cells, CellState.BLANKED)

    def with_state(self, cells: Mask, state: CellState) -> Self:
        if not cells.any():
            return self
        states = np.zeros(len(cells), np.uint8) if self.states is None else self.states.copy()
        states[cells] = state
        return replace(self, states=states)

    def take(self, positions: pa.Array) -> Self:
        """The values and states at these positions, of which a null one gives a gap."""
        states = self.states
        if states is not None:
            states = pa.array(states).take(positions).fill_null(0).to_numpy()
        has_states = states is not None and states.any()
        return replace(
            self, values=self.values.take(positions), states=states if has_states else None
        )


@dataclass(frozen=True)
class TextColumn:
    """Text to be parsed, with what is needed to explain a refusal."""

    raw: RawColumn
    text: pa.Array
    settings: ColumnSettings
    has_fitted_type: bool
    """Whether the type in `settings` is a stored model's, which the config did not declare."""
    is_lenient: bool
    codes: pa.Array | None = None
    """Each row's position in `text`, when that holds each spelling only once."""

    @property
    def name(self) -> str:
        return self.raw.name

    @property
    def layout(self) -> Layout:
        return self.raw.origin.hints.layout

    def with_fallback(self, parse: Callable[[Self], ParsedColumn]) -> ParsedColumn:
        """Call `parse`; if it is ambiguous and this is lenient, again with the fallback."""
        try:
            return parse(self)
        except AmbiguousColumnError as error:
            if not self.is_lenient:
                raise
            settings = self.settings.model_copy(update=error.ambiguity.fallback)
            parsed = parse(replace(self, settings=settings))
            return replace(parsed, ambiguities=(error.ambiguity, *parsed.ambiguities))

    def without_markers(self, text: pa.Array) -> ParsedColumn:
        """The text with every marker and sentinel null."""
        return self.with_fallback(
            lambda own: ParsedColumn(
                blank_markers(own.name, text, own.settings, assumed_mark(own.layout))
            )
        )

    def present(self, text: pa.Array) -> pa.Array:
        """Trimmed cells that are declared to be no labels, with null for each that is missing."""
        # NA is no code here, whatever a few wrong cells look like.
        literal = self.settings.literal
        words = (*self.settings.missing, *({"NA", *WORDS} - {*literal}))
        settings = self.settings.model_copy(update={"missing": words})
        return blank_markers(
            self.name, pc.utf8_trim_whitespace(text), settings, assumed_mark(self.layout)
        )

    @property
    def tolerance(self) -> Decimal:
        return self.settings.unreadable or Decimal(0)

    @cached_property
    def row_weights(self) -> Rows | None:
        """How many of the source's rows each cell stands for, unless that is one."""
        counts = self.raw.row_counts
        if self.codes is None:
            return counts
        weights = None if counts is None else counts[as_mask(self.codes.is_valid())]
        return np.bincount(self.codes.drop_null(), weights, len(self.text)).astype(np.intp)

    def count_rows(self, cells: pa.Array | Mask | Rows) -> int:
        """How many of the source's rows the chosen cells stand for."""
        chosen = as_mask(cells) if isinstance(cells, pa.Array) else cells
        count = int(np.count_nonzero(chosen)) if chosen.dtype == bool else len(chosen)
        return (
            int(self.row_weights[chosen].sum()) if count and self.row_weights is not None else count
        )

    def numbers_or_text(self, position: int, claim: str, reason: str, kind: Kind) -> DataError:
        """The error for a column that could be numbers of this kind, or text."""
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, as at {{place}}. Under columns, write `{key}: {{type: {kind}}}` or "
            f"`{key}: {{type: text}}`.",
            Ambiguity.kept_as_text(reason, {"type": kind.value}),
        )

    def misfits(self, claim: str, cells: pa.Array, fits: pa.Array, reading: str) -> DataError:
        """The error for a column of which only some cells fit what it seems to be."""
        is_odd = pc.and_(cells.is_valid(), pc.invert(fits))
        odd = pc.unique(cells.filter(is_odd)).to_pylist()
        others = [{"missing": odd}] if 0 < len(odd) <= _MOST_SENTINELS else []
        return self.refusal(
            claim,
            max(pc.index(is_odd, True).as_py(), 0),
            Ambiguity.kept_as_text(f"it {claim}, but not every cell fits", *others),
            reading,
        )

    def refusal(
        self, claim: str, position: int, ambiguity: Ambiguity | None = None, reading: str = ""
    ) -> DataError:
        """The error for a cell that does not fit the column's type, or another `reading`."""
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, but {{place}} cannot be read that way. Correct the cell"
            f"{' or the format' * bool(self.settings.format)}; or under columns "
            f"write `{key}: {{missing: [THE VALUE]}}` if it means a gap, "
            f"{self.tolerating(reading)}, or `{key}: {{type: text}}` to keep the column as it is "
            "written.",
            ambiguity,
        )

    def tolerating(self, reading: str = "") -> str:
        """The fix that blanks the cells which do not fit the type, or another `reading`."""
        reading = reading or f"type: {self.settings.kind}"
        return f"`{as_yaml(self.name)}: {{{reading}, unreadable: 1%}}` to make gaps of such cells"

    def undecided(self, position: int, complaint: str, vote: Vote[Any]) -> UndecidedError:
        """The error for a vote that left this cell with two readings."""
        plain = self.error(position, complaint)
        error = UndecidedError(plain.message, plain.detail)
        error.vote = vote
        return error

    def error(self, position: int, complaint: str, ambiguity: Ambiguity | None = None) -> DataError:
        """An error about one cell, whose row replaces `{place}` in the complaint.

        It carries the ambiguity only if the config has not declared how to read the column.
        """
        row = position if self.codes is None else pc.index(self.codes, position).as_py()
        message = f"Column '{self.name}' " + complaint.replace("{place}", self.raw.locate(row), 1)
        is_undeclared = self.settings.kind is None and not self.settings.format
        error = ambiguity.error if ambiguity and is_undeclared else DataError
        return error(message, f"The value is '{self.text[position].as_py()[:200]}'.")
