"""How loops are compiled. numba is slow to load, so modules that use this are imported late."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Cached on disk, and free of the interpreter's lock, so that plain threads share the work.

    numba's own thread pool is avoided: its default one aborts when two threads call it at once.
    """
    return _cached(function, nogil=True)


def compiled_without_allocation(function: Function) -> Function:
    """For a function that makes no array, and so need not count references to any."""
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """For a helper that a compiled loop calls once per row, where a real call would cost more."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that is unreadable, damaged or full costs only the time to compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()  # An empty index lets the next save succeed.
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def _cached(function: Function, **options: bool) -> Function:
    """As `numba.njit(cache=True)`, which raises where no folder for its cache is writable."""
    dispatcher = numba.njit(function, error_model="numpy", **options)
    with suppress(RuntimeError):
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)
