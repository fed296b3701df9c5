"""Keeping a run's peak memory near the size of its table."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa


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


def release_freed_memory(rows: int) -> None:
    """Worth its few milliseconds only after work on a large table."""
    if rows >= 250_000:
        pa.default_memory_pool().release_unused()
