"""The sizes past which an input is refused rather than allowed to exhaust the machine."""

CONFIG_BYTES = 1 << 20
CONFIG_VALUES = 200_000
"""After its aliases are expanded."""
CONFIG_DEPTH = 30
COLUMNS = 50_000
CELL_BYTES = 4 << 20
WORKBOOK_BYTES = 1 << 30
"""Unpacked."""
SHEET_CELLS = 50_000_000
"""Empty ones included, up to the last row and the last column in use."""


def megabytes(limit: int) -> str:
    return f"{limit >> 20:,} MiB"
