"""Keeping the numeric libraries on one thread each while Gapwright's own threads share the work.

Their sums then round the same way on any machine size, and the cores are not oversubscribed.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limits = ExitStack()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a second BLAS, which must be found too)

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so it lasts until its last user leaves."""
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def single_threaded_openmp() -> Iterator[None]:
    """For the calling thread only. Import scikit-learn first, since it brings the library."""
    with _openmp().limit(limits=1):
        yield
