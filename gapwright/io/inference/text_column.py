"""A column of text that is being parsed, the result, and the errors that point to a cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.ambiguity import Ambiguity, AmbiguousColumnError
from gapwright.io.inference.declarations import ColumnSettings
from gapwright.io.inference.markers import blank_markers
from gapwright.io.raw import RawColumn
from gapwright.table import Kind, as_mask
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
    ambiguities: tuple[Ambiguity, ...] = ()
    """Those that a lenient parser passed."""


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
            lambda own: ParsedColumn(blank_markers(own.name, text, own.settings))
        )

    def count_rows(self, mask: pa.Array) -> int:
        """How many of the source's rows the chosen cells stand for."""
        needs_expanding = self.codes is not None and mask.true_count
        rows, counts = mask.take(self.codes) if needs_expanding else mask, self.raw.row_counts
        if counts is None or not rows.true_count:
            return int(rows.true_count)
        return int(counts[as_mask(rows)].sum())

    def numbers_or_text(self, position: int, claim: str, reason: str, kind: Kind) -> DataError:
        """The error for a column that could be numbers of this kind, or text."""
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, as at {{place}}. Under columns, write `{key}: {{type: {kind}}}` or "
            f"`{key}: {{type: text}}`.",
            Ambiguity.kept_as_text(reason, {"type": kind.value}),
        )

    def misfits(self, claim: str, cells: pa.Array, fits: pa.Array) -> DataError:
        """The error for a column of which only some cells fit what it seems to be."""
        is_odd = pc.and_(cells.is_valid(), pc.invert(fits))
        odd = pc.unique(cells.filter(is_odd)).to_pylist()
        others = [{"missing": odd}] if 0 < len(odd) <= _MOST_SENTINELS else []
        return self.refusal(
            claim,
            max(pc.index(is_odd, True).as_py(), 0),
            Ambiguity.kept_as_text(f"it {claim}, but not every cell fits", *others),
        )

    def refusal(self, claim: str, position: int, ambiguity: Ambiguity | None = None) -> DataError:
        """The error for a cell that does not fit the column's type, with the usual fixes."""
        key = as_yaml(self.name)
        return self.error(
            position,
            f"{claim}, but {{place}} cannot be read that way. Correct the cell"
            f"{' or the format' * bool(self.settings.format)}; or under columns "
            f"write `{key}: {{missing: [THE VALUE]}}` if it means a gap, or `{key}: {{type: "
            "text}` to keep the column as it is written.",
            ambiguity,
        )

    def error(self, position: int, complaint: str, ambiguity: Ambiguity | None = None) -> DataError:
        """An error about one cell, whose row replaces `{place}` in the complaint.

        It carries the ambiguity only if the config has not declared how to read the column.
        """
        row = position if self.codes is None else pc.index(self.codes, position).as_py()
        message = f"Column '{self.name}' " + complaint.replace("{place}", self.raw.locate(row), 1)
        is_undeclared = self.settings.kind is None and not self.settings.format
        error = ambiguity.error if ambiguity and is_undeclared else DataError
        return error(message, f"The value is '{self.text[position].as_py()[:200]}'.")
