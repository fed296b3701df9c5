"""Which columns are missing together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gapwright.table import Rows, Table

_MOST_PATTERNS = 8


@dataclass(frozen=True)
class Pattern:
    missing: list[str]
    rows: int


def pattern_codes(table: Table) -> Rows:
    """A number for each row, from 0, that rows share if their gaps are in the same columns."""
    codes, room = np.zeros(len(table), np.int64), 62
    for column in table:
        if column.gap_count:
            if not room:  # Numbering the patterns so far frees bits for more columns.
                codes, room = _numbered(codes), 62 - len(table).bit_length()
            codes <<= 1
            codes |= column.gaps
            room -= 1
    return _numbered(codes)


def _numbered(codes: Rows) -> Rows:
    return np.array(pa.array(codes).dictionary_encode().indices, np.int64)


def count_complete_rows(table: Table) -> int:
    has_gap = np.zeros(len(table), bool)
    for column in table:
        has_gap |= column.gaps
    return len(table) - int(has_gap.sum())


def commonest_patterns(table: Table) -> tuple[list[Pattern], int]:
    """Counted over every row. Also how many patterns there are."""
    codes = pattern_codes(table)
    counts = np.bincount(codes)
    top = np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]
    examples = [int((codes == code).argmax()) for code in top]
    gaps = {column.name: column.gaps[examples] for column in table if column.gap_count}
    patterns = [
        Pattern([name for name in gaps if gaps[name][rank]], int(counts[code]))
        for rank, code in enumerate(top)
    ]
    return patterns, len(counts)
