"""Finding the cells that are an alias's number in another spelling, as 99.0 is 99."""

import re
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference import notation
from gapwright.io.inference.column_settings import Aliases
from gapwright.table.writer_hints import Layout

_NUMBER = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
"""Without leading zeros, which make a code of it."""


@dataclass(frozen=True)
class NumericAliases:
    """Matches a column's cells to those of its aliases that are numbers."""

    aliases: Aliases
    layout: Layout
    are_codes: bool
    """Whether 250.10 differs from 250.1. A whole number equals itself with `.0` even then."""

    def labels_of(self, text: pa.Array) -> dict[str, str]:
        """The label of each distinct cell that has one."""
        pairs = [(a, label) for label, own in self.aliases.items() for a in own]
        if not (pairs := [pair for pair in pairs if _NUMBER.fullmatch(pair[0])]):
            return {}
        digits = "|".join(r"\D?".join(_significant_digits(alias)) for alias, _ in pairs)
        has_digits = pc.match_substring_regex(text, f"^[^1-9]*({digits})[^1-9]*([eE].*)?$")
        suspects = pc.unique(text.filter(has_digits)).cast(pa.large_string())
        found: dict[str, str] = {}
        for cell, number in zip(suspects.to_pylist(), self._plain(suspects), strict=True):
            if number is not None and _NUMBER.fullmatch(number):
                labels = {label for alias, label in pairs if alias == number} or {
                    label for alias, label in pairs if self._are_equal(number, alias, label)
                }
                if len(labels) == 1:
                    found[cell] = labels.pop()
        return found

    def _plain(self, cells: pa.Array) -> list[str | None]:
        """Each cell as a program writes it, or None where that is in doubt."""
        cells, layout = pc.utf8_trim_whitespace(cells), self.layout
        if not self.are_codes:
            bare, symbols = notation.split_symbols(cells)
            cells = pc.if_else(pc.ends_with(symbols, "%"), None, pc.ascii_ltrim(bare, "+"))
        readings = []
        for mark in layout.decimal or ".,":
            fits = notation.fits(cells, mark)
            if mark != notation.assumed_mark(layout):
                fits = pc.and_not(fits, pc.match_substring_regex(cells, notation.EITHER_WAY))
            readings.append(pc.if_else(fits, notation.with_point(cells, mark), None))
        return list(pc.coalesce(*readings).to_pylist())

    def _are_equal(self, number: str, alias: str, label: str) -> bool:
        if self.are_codes or not _NUMBER.fullmatch(label):
            return re.sub(r"\.0*$", "", number) == re.sub(r"\.0*$", "", alias)
        return Decimal(number) == Decimal(alias)


def _significant_digits(number: str) -> str:
    return "".join(map(str, Decimal(number).as_tuple().digits)).strip("0")
