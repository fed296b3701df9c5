"""Missingness patterns: which columns are missing together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gapwright.table import Rows, Table

_MAX_PATTERNS = 8


@dataclass(frozen=True)
class Pattern:
    """A set of columns, and the number of rows whose gaps are in exactly those."""

    missing: list[str]
    rows: int


def pattern_codes(table: Table) -> Rows:
    """Number each row's pattern from 0, in order of first appearance."""
    codes, free_bits = np.zeros(len(table), np.int64), 62
    for column in table:
        if column.gap_count:
            if not free_bits:  # Numbering the patterns so far frees bits for more columns.
                codes, free_bits = _factorize(codes), 62 - len(table).bit_length()
            codes <<= 1
            codes |= column.gaps
            free_bits -= 1
    return _factorize(codes)


def _factorize(codes: Rows) -> Rows:
    return np.array(pa.array(codes).dictionary_encode().indices, np.int64)


def count_complete_rows(table: Table) -> int:
    """Count the rows that have no gap."""
    has_gap = np.zeros(len(table), bool)
    for column in table:
        has_gap |= column.gaps
    return len(table) - int(has_gap.sum())


def commonest_patterns(table: Table) -> tuple[list[Pattern], int]:
    """Find the commonest patterns among all rows, and the number of distinct patterns."""
    codes = pattern_codes(table)
    counts = np.bincount(codes)
    top = np.argsort(-counts, kind="stable")[:_MAX_PATTERNS]
    examples = [int((codes == code).argmax()) for code in top]
    gaps = {column.name: column.gaps[examples] for column in table if column.gap_count}
    patterns = [
        Pattern([name for name in gaps if gaps[name][rank]], int(counts[code]))
        for rank, code in enumerate(top)
    ]
    return patterns, len(counts)
