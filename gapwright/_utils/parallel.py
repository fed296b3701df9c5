"""Work on several columns at once. Arrow and NumPy release the interpreter while they compute."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "gapwright-worker"
_FEWEST_ROWS_WORTH_THREADS = 20_000


def core_count() -> int:
    """The cores that this process may use; `OMP_NUM_THREADS` lowers it."""
    return int(pa.cpu_count())


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], rows: int | None = None
) -> list[Result]:
    """Map in order. Give `rows`, the size of one item, to spare small work the threads."""
    is_small = rows is not None and rows < _FEWEST_ROWS_WORTH_THREADS
    if is_small or threading.current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Lasting threads reuse the memory that they free. A forked process needs its own."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix=_WORKER)
