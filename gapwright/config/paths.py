"""Refusing what cannot be a local path."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath

from gapwright._utils.settings import Text
from gapwright.errors import ConfigError


def is_url(path: str | PathLike[str]) -> bool:
    """Test whether a path is a URL, even one that `Path` has left with a single slash.

    As a path, a URL would make a folder such as `s3:`.

    >>> is_url("s3://bucket/runs"), is_url("s3:/bucket/runs"), is_url("C:/runs")
    (True, True, False)
    """
    return "://" in fspath(path) or bool(re.match(r"[a-zA-Z][\w+.-]+:/", fspath(path)))


def refuse_url(path: str | PathLike[str] | None, option: str) -> None:
    """Raise a `ConfigError` if an option that takes a local path was given a URL."""
    if path is not None and is_url(path):
        raise ConfigError(f"{option} cannot be a URL. Give a path on a local or mounted disk.")


@contextmanager
def explaining_bad_path(path: Text) -> Iterator[None]:
    """Turn a failure to resolve a config's path into an error at its line."""
    if "\0" in path:
        raise path.error("A path cannot hold a NUL character. Remove it.")
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise path.error(f"This path cannot be followed: {cause}. Correct it.") from None
