"""Limiting BLAS and OpenMP to one thread each while Gapwright's own threads share the work.

Their sums then round the same way on any number of cores, which are not oversubscribed.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_open_blocks = 0
_limits = ExitStack()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a second BLAS, which must be found too)

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS to one thread in the block. Blocks may nest, and may overlap across threads.

    The limit is the whole process's, so the first block to open sets it and the last restores it.
    """
    global _open_blocks
    with _lock:
        if not _open_blocks:
            _limits.enter_context(_blas().limit(limits=1, user_api="blas"))
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _limits.close()


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def single_threaded_openmp() -> Iterator[None]:
    """Limit OpenMP to one thread in the block, for the calling thread only.

    Import scikit-learn first, since it brings the library.
    """
    with _openmp().limit(limits=1):
        yield
