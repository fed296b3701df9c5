"""Columns that would be numbers or dates, were it not for a marker or a few odd cells."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.dates import LOOKS_LIKE_A_DATE
from gapwright.io.inference.markers import PLACEHOLDER, is_among
from gapwright.io.inference.notation import ANNOTATED_NUMBER, LOOKS_LIKE_A_NUMBER
from gapwright.table.parsing import has_leading_zeros

_LOOKS = {"dates": LOOKS_LIKE_A_DATE, "numbers": LOOKS_LIKE_A_NUMBER}
_ROWS_PER_MISFIT = 19
"""That is, 95% of the column."""
_MOST_WORDS = 10
_ERROR = r"^(?i:err(?:or)?)[ :_-]?\d*$"
_ERROR_OR_CODE = _ERROR + r"|^E-?\d{1,3}$"
_ROWS_PER_ERROR = 3


@dataclass(frozen=True)
class TypeMatch:
    """A column's numbers or dates, weighed against its other cells.

    A word weighs as one cell however often it comes, since it may stand for "missing"; unless the
    numbers are no more varied than the words, as in the labels `4`, `f` and `r`. A placeholder such
    as `?`, or a number with a remark, weighs nothing. Nor do `ERR` and the codes such as `E1`
    beside it, if the numbers are three times as many.
    """

    alike: pa.Array
    """Which cells look like numbers, or like dates."""
    rows: int
    """How many rows those are."""
    weight_of_words: int = 0
    other_rows: int = 0
    has_measurements: bool = False
    """Whether a number with a remark has decimals, as no label such as `<5` has."""
    error_rows: int = 0
    """How many rows have what may be an error code."""

    @classmethod
    def of(cls, cells: pa.Array, what: str, count_rows: Callable[[pa.Array], int]) -> Self:
        """Weigh cells against `what`: "numbers" or "dates"."""
        alike = pc.match_substring_regex(cells, _LOOKS[what])
        head = cells[:200]
        is_annotated = pc.match_substring_regex(head, ANNOTATED_NUMBER)
        has_measurements = what == "numbers" and bool(
            pc.match_substring_regex(head.filter(is_annotated), r"\d[.,]\d").true_count
        )
        if not (alike.true_count or has_measurements):
            return cls(alike, 0)
        if what == "numbers" and has_leading_zeros(cells):
            return cls(alike, 0)
        odd = pc.unique(cells.filter(pc.invert(alike)))
        weightless = PLACEHOLDER + (f"|{ANNOTATED_NUMBER}" if what == "numbers" else "")
        odd = odd.filter(pc.invert(pc.match_substring_regex(odd, weightless)))
        is_error = pc.match_substring_regex(odd, _ERROR_OR_CODE)
        errors = odd.filter(is_error)
        rows, error_rows = count_rows(alike), count_rows(is_among(cells, errors)) if errors else 0
        says_error = pc.match_substring_regex(errors, _ERROR).true_count
        if says_error and rows >= _ROWS_PER_ERROR * error_rows:
            odd = odd.filter(pc.invert(is_error))
        has_digit = pc.match_substring_regex(odd, r"\d")
        words = has_digit.false_count if has_digit.false_count <= _MOST_WORDS else 0
        others = odd.filter(has_digit) if words else odd
        other_rows = count_rows(is_among(cells, others)) if len(others) else 0
        if words and pc.count_distinct(cells.filter(alike)).as_py() <= words:
            words = count_rows(is_among(cells, odd.filter(pc.invert(has_digit))))
        return cls(alike, rows, words, other_rows, has_measurements, error_rows)

    @property
    def is_near_miss(self) -> bool:
        """Whether at least 95% of the column, by weight, is numbers or dates."""
        enough = _ROWS_PER_MISFIT * (self.weight_of_words + self.other_rows)
        return bool(self.rows or self.has_measurements) and self.rows >= enough

    @property
    def may_grow_into_a_near_miss(self) -> bool:
        """Whether it would be one with more rows like these, as other partitions may hold."""
        return self.rows > 0 and self.rows >= _ROWS_PER_MISFIT * (self.other_rows - self.error_rows)
