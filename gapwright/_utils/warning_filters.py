"""Ignoring other libraries' warnings, safely in threads."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from gapwright._utils.reference_counting import reference_counted


def ignoring_warnings() -> AbstractContextManager[None]:
    """Ignore every warning in the block. Blocks may nest, and may overlap across threads."""
    if getattr(sys.flags, "context_aware_warnings", False):  # Each thread has its own filters.
        return warnings.catch_warnings(action="ignore")
    return _ignoring_in_all_threads()


@reference_counted
@contextmanager
def _ignoring_in_all_threads() -> Iterator[None]:
    before = list(warnings.filters)
    with warnings.catch_warnings(action="ignore"):
        ours = warnings.filters
        yield
        # The host's own `catch_warnings` may have found this list, and put it back later.
        ours[:] = before  # type: ignore[index]
