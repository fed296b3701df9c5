"""Work on several columns at once. Arrow and NumPy release the interpreter while they compute."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS_WORTH_THREADS = 20_000


def core_count() -> int:
    """The cores that this process may use; `OMP_NUM_THREADS` lowers it."""
    return int(pa.cpu_count())


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], rows: int | None = None
) -> list[Result]:
    """Map in order. Give `rows`, the size of one item, to spare small work the threads."""
    if rows is not None and rows < _FEWEST_ROWS_WORTH_THREADS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(work, items))
