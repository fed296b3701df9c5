"""Keeping a run's peak memory near the size of its table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from gapwright.errors import ResourceError

_ARROWS_OWN_POOL = pa.default_memory_pool()


@contextmanager
def sharing_one_heap() -> Iterator[None]:
    """Let Arrow allocate where NumPy does, so that each reuses what the other has freed.

    That saves a fifth of the peak, and makes the work about a fifth slower.
    """
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(usual)


def pool_for_splitting(columns: int) -> pa.MemoryPool:
    """Arrow reserves a whole block of text for each column, and the system's pool keeps it all."""
    return _ARROWS_OWN_POOL if columns > 100 else pa.default_memory_pool()


def refuse_beyond_memory(size: int, label: str) -> None:
    """Stop before unpacking what this machine cannot hold, where it tells how much it can."""
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
        raise ResourceError(
            f"{label} unpacks to more than this machine's memory. Add `engine: dask`, which takes "
            "CSV and Parquet of any size."
        )


def release_freed_memory(rows: int) -> None:
    """Worth its few milliseconds only after work on a large table."""
    if rows >= 250_000:
        pa.default_memory_pool().release_unused()
