"""The ways a run can go wrong, each with its exit status."""

import errno
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from gapwright._utils.credentials import without_known_secrets, without_url_secrets


class GapwrightError(Exception):
    """The base of all errors: a failure whose message names its cause and its fix.

    Neither argument keeps a password or a token.

    Args:
        message: May be sent to Prefect, so it holds only names, line numbers, counts and
            configured limits.
        detail: Cell values and other libraries' text. It stays on this machine.
    """

    exit_status: ClassVar[int] = 3

    def __init__(self, message: str, detail: str = "") -> None:
        self.message = without_url_secrets(message)
        self.detail = without_known_secrets(detail)
        super().__init__(self.message)

    def __getattribute__(self, name: str) -> Any:
        """Report no `__context__` after `raise ... from None`.

        That only hides the first error, whose text may hold a secret. Python sets the context as it
        raises, so `__init__` cannot clear it.
        """
        is_hidden = name == "__context__" and self.__suppress_context__
        return None if is_hidden else super().__getattribute__(name)

    def __str__(self) -> str:
        """The full text, with the detail and whatever was withheld from `message`."""
        return f"{self.args[0]}\n{self.detail}" if self.detail else str(self.args[0])


class DataError(GapwrightError):
    """The data was refused, or failed a check."""

    exit_status = 1


@dataclass(frozen=True, order=True)
class Place:
    """Where something stands in a config file."""

    file: str
    line: int
    key: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f": {self.key}" if self.key else "")


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a config."""

    text: str
    place: Place | None = None

    def __str__(self) -> str:
        return without_url_secrets(f"{self.place}: {self.text}" if self.place else self.text)


class ConfigError(GapwrightError):
    """The config or the call is wrong."""

    exit_status = 2
    problems: tuple[Problem, ...] = ()

    @classmethod
    def listing(cls, problems: Iterable[Problem], detail: str = "") -> "ConfigError":
        """One error for several problems, in the order of the file.

        Args:
            problems: What is wrong. Repeats are dropped.
            detail: As for `GapwrightError`.

        Returns:
            The error to raise, with its `problems` set.
        """
        ordered = sorted(dict.fromkeys(problems), key=lambda each: each.place or Place("", 0))
        error = cls("\n".join(map(str, ordered)), detail)
        error.problems = tuple(ordered)
        return error


class ResourceError(GapwrightError):
    """The environment failed: a disk, a database or a server."""


class TransientError(ResourceError):
    """The environment failed in a way that can pass, so the stage is worth another try."""


def redacted(text: str, stand_ins: Mapping[str, str]) -> str:
    """The text with a stand-in wherever one of the private phrases stands.

    >>> redacted("'Ann' has 2 gaps. Annul it.", {"Ann": "column 1"})
    "'column 1' has 2 gaps. Annul it."
    """
    present = sorted((each for each in stand_ins if each and each in text), key=len, reverse=True)
    if not present:
        return text
    phrases = "|".join(map(re.escape, present))
    return re.sub(rf"(?<!\w)(?:{phrases})(?!\w)", lambda found: stand_ins[found[0]], text)


@contextmanager
def withholding(stand_ins: Mapping[str, str]) -> Iterator[None]:
    """Keep these phrases out of the `message` of any error. Its full text stays as it is."""
    try:
        yield
    except GapwrightError as error:
        error.message = redacted(error.message, stand_ins)
        raise


_TRANSIENT_ERRNOS = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}


@contextmanager
def explaining_os_errors(action: str) -> Iterator[None]:
    """Turn an `OSError` into a message that says what was being done."""
    try:
        yield
    except OSError as error:
        cause = f"Could not {action}: {error.strerror or type(error).__name__}."
        if error.errno in _TRANSIENT_ERRNOS or isinstance(error, ConnectionError):
            raise TransientError(f"{cause} Check the storage, then run again.") from error
        fix = "Check the path, its permissions and the free space."
        raise ResourceError(f"{cause} {fix}", "" if error.strerror else str(error)) from error


def is_interruption(error: BaseException) -> bool:
    """Whether a signal raised it. Prefect's is known by its name, since Prefect loads slowly."""
    return isinstance(error, KeyboardInterrupt) or type(error).__name__ == "TerminationSignal"


@contextmanager
def unmasking_interruptions() -> Iterator[None]:
    """Raise an interruption in place of any error that cleaning up after it has raised."""
    handled_by_caller = sys.exception()
    try:
        yield
    except Exception as error:
        earlier: BaseException | None = error
        while earlier is not None and earlier is not handled_by_caller:
            if is_interruption(earlier):
                raise earlier from None
            earlier = object.__getattribute__(earlier, "__context__")  # Even a hidden one.
        raise


def as_gapwright_error(error: BaseException) -> GapwrightError:
    """Wrap any exception so that its text, which may quote a cell, stays in `detail`."""
    if isinstance(error, GapwrightError):
        return error
    if isinstance(error, MemoryError):
        return ResourceError("The machine ran out of memory. Free some, or use a larger machine.")
    if not isinstance(error, Exception):
        return ResourceError("The run was interrupted.")
    return GapwrightError(
        f"Unexpected {type(error).__name__}. Run again with --verbose to see where it arose.",
        str(error),
    )
