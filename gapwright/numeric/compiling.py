"""How loops are compiled. numba is slow to load, so modules that use this are imported late."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Cached on disk, and free of the interpreter's lock, so that plain threads share the work.

    numba's own thread pool is avoided: its default one aborts when two threads call it at once.
    """
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def compiled_without_allocation(function: Function) -> Function:
    """For a function that makes no array, and so need not count references to any."""
    return cast(Function, numba.njit(function, cache=True, error_model="numpy", _nrt=False))


def inlined(function: Function) -> Function:
    """For a helper that a compiled loop calls once per row, where a real call would cost more."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))
