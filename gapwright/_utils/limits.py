"""The sizes past which an input is refused rather than allowed to exhaust the machine."""

CONFIG_BYTES = 1 << 20
CONFIG_VALUES = 200_000
"""The values in a config, after its aliases are expanded."""
CONFIG_DEPTH = 30
COLUMNS = 50_000
CELL_BYTES = 4 << 20
ROW_BYTES = 2 * CELL_BYTES
WORKBOOK_BYTES = 1 << 30
"""The size of a workbook once it is unzipped."""
SHEET_CELLS = 50_000_000
"""The cells of a sheet, empty ones included, up to the last row and the last column in use."""
SPARSE_CELLS = 5_000_000
CELLS_PER_VALUE = 100
"""A sheet or JSON of over `SPARSE_CELLS` needs a value in one of this many."""


def is_too_sparse(cells: int, values: int) -> bool:
    """Whether laying out a few values as a full table would take memory out of all proportion."""
    return cells > max(SPARSE_CELLS, CELLS_PER_VALUE * values)


def megabytes(limit: int) -> str:
    """Format a limit in bytes as whole mebibytes."""
    return f"{limit >> 20:,} MiB"
