"""Prefect stores the text of every exception, and of its causes. Cell values must not be in it."""

from collections.abc import Callable
from typing import TypeVar

from gapwright.errors import as_gapwright_error

Result = TypeVar("Result")


class RunFailed(Exception):  # noqa: N818 (operators read this name in the UI)
    """Stands in for `original` wherever Prefect can see it."""

    def __init__(self, original: Exception) -> None:
        super().__init__(as_gapwright_error(original).message)
        self.original = original

    def __reduce__(self) -> tuple[type[Exception], tuple[str]]:
        """Prefect pickles a failed flow's exception into its result storage, whatever is set."""
        return RuntimeError, (str(self),)


def keeping_data_private(work: Callable[[], Result]) -> Result:
    try:
        return work()
    except Exception as error:
        stand_in = RunFailed(error)
    raise stand_in  # Outside the handler, so that it has no context either.
