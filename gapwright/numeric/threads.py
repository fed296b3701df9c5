"""Limiting BLAS and OpenMP to one thread each while Gapwright's own threads share the work.

Their sums then round the same way on any number of cores, which are not oversubscribed.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, cast

from threadpoolctl import ThreadpoolController

from gapwright._utils.reference_counting import reference_counted


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a second BLAS, which must be found too)

    return ThreadpoolController()


@reference_counted
def single_threaded_blas() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread in the block. Blocks may nest, and may overlap across threads."""
    return cast(AbstractContextManager[Any], _blas().limit(limits=1, user_api="blas"))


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
