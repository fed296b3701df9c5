"""A shared thread pool for work on columns. Arrow and NumPy release the GIL as they compute."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "gapwright-worker"
_MIN_ROWS_FOR_THREADS = 20_000


def core_count() -> int:
    """Return how many cores this process may use; `OMP_NUM_THREADS` lowers it."""
    return int(pa.cpu_count())


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], rows: int | None = None
) -> list[Result]:
    """Apply `work` to each item in the pool, and return the results in order.

    A nested call stays in the calling thread. So does small work, if `rows` gives an item's size.
    """
    is_small = rows is not None and rows < _MIN_ROWS_FOR_THREADS
    if is_small or threading.current_thread().name.startswith(_THREAD_NAME):
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """Return this process's pool; a fork needs its own. Lasting threads reuse freed memory."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix=_THREAD_NAME)
