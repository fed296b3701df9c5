"""Decorators that compile loops, and every use of numba's private API.

That is `FunctionCache` with a dispatcher's `_cache`, the `_nrt` option, and `make_array`. numba is
slow to load, so the modules that import this one are themselves imported late.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function that releases the GIL, so that plain threads can share the work.

    numba's own thread pool is avoided: its default one aborts when two threads call it at once.
    """
    return _cached(function, nogil=True)


def compiled_without_allocation(function: Function) -> Function:
    """Compile a function that makes no array, without the cost of counting references to any."""
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a function into each of its callers, for loops in which a call would cost more."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))


def data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Emit the pointer to an array's first element, in the code generator of an intrinsic."""
    return context.make_array(array_type)(context, builder, array).data


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A disk cache that, when unreadable, damaged or full, costs only the time to compile."""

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
    """Compile as `numba.njit(cache=True)` does, which raises if its cache cannot be used."""
    dispatcher = numba.njit(function, error_model="numpy", **options)
    with suppress(RuntimeError):
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)
