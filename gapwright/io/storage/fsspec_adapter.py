"""The one use of fsspec beyond its documented API: its translation of globs."""

import re


def matches_glob(path: str, pattern: str) -> bool:
    """Whether fsspec's `glob` would take this path. Python has `glob.translate` only from 3.13.

    Raises:
        ValueError: `**` is not a whole part of the pattern.
    """
    from fsspec.utils import glob_translate

    return re.match(glob_translate(pattern), path) is not None
