"""Keeping a run's peak memory near the size of its table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from gapwright._utils.reference_counting import reference_counted
from gapwright.errors import ResourceError

_INITIAL_POOL = pa.default_memory_pool()


@reference_counted
@contextmanager
def using_system_allocator() -> Iterator[None]:
    """Make Arrow use the system allocator, so that it and NumPy reuse what the other frees."""
    previous = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(previous)


def csv_memory_pool(columns: int) -> pa.MemoryPool:
    """Return the memory pool in which to parse a CSV file of this many columns.

    Arrow reserves a whole block of text for each column, and the system allocator keeps it all.
    """
    return _INITIAL_POOL if columns > 100 else pa.default_memory_pool()


def refuse_beyond_memory(size: int, label: str) -> None:
    """Raise `ResourceError` if `size` bytes exceed the physical memory, where that is known."""
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise ResourceError(
            f"{label} unpacks to more than this machine's memory. Add `engine: dask`, which takes "
            "CSV, Parquet and Delta of any size."
        )


def release_freed_memory(rows: int) -> None:
    """Return Arrow's unused memory to the system, if the table is large enough to repay it."""
    if rows >= 250_000:
        pa.default_memory_pool().release_unused()
