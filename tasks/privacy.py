"""Keeping cell values out of exceptions, whose text and causes Prefect stores."""

from collections.abc import Callable
from typing import TypeVar

from gapwright.errors import as_gapwright_error, unmasking_interruptions

Result = TypeVar("Result")


class RunFailed(Exception):  # noqa: N818 (operators read this name in the UI)
    """Stands in for `original` wherever Prefect can see it."""

    def __init__(self, original: Exception) -> None:
        """The error that a failed flow or task raises. Its text is safe for Prefect to store.

        Attributes:
            original: The full error, whose text may quote cells.
        """

        super().__init__(as_gapwright_error(original).message)
        self.original = original

    def __reduce__(self) -> tuple[type[Exception], tuple[str]]:
        """Pickle without `original`: Prefect stores a failed flow's exception, whatever is set."""
        return RuntimeError, (str(self),)


def call_redacting_errors(work: Callable[[], Result]) -> Result:
    """Call `work`, and raise any error as a `RunFailed` that has no cause and no context."""
    try:
        with unmasking_interruptions():
            return work()
    except Exception as error:
        redacted = RunFailed(error)
    raise redacted  # Inside the handler, it would get a context.
