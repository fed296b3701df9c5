"""Ignoring other libraries' warnings, safely in threads."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from operator import setitem
from typing import Any, cast

_lock = threading.Lock()
_restore = ExitStack()
_open_blocks = 0


def ignoring_warnings() -> AbstractContextManager[None]:
    """Ignore every warning in the block. Blocks may nest, and may overlap across threads.

    `warnings.catch_warnings` puts back the filters that it found, so of two that overlap, the
    later one puts back the other's "ignore" for good.
    """
    if getattr(sys.flags, "context_aware_warnings", False):  # Each thread has its own filters.
        return warnings.catch_warnings(action="ignore")
    return _sharing_one_filter()


@contextmanager
def _sharing_one_filter() -> Iterator[None]:
    """The first block to open sets the process's filter, and the last to close removes it."""
    global _open_blocks
    with _lock:
        if not _open_blocks:
            before = list(warnings.filters)
            _restore.enter_context(warnings.catch_warnings(action="ignore"))
            # The host's own `catch_warnings` may find this list, and put it back later.
            _restore.callback(setitem, cast(list[Any], warnings.filters), slice(None), before)
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _restore.close()
