"""Sharing a temporary, process-wide change among blocks that overlap."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock

ContextFactory = Callable[[], AbstractContextManager[None]]


def reference_counted(change: ContextFactory) -> ContextFactory:
    """Decorate a context manager, so that the first block enters it and the last one exits it.

    Otherwise, of two blocks that overlap in threads, the later would restore the other's change.
    """
    lock, undo, open_blocks = Lock(), ExitStack(), 0

    @contextmanager
    def shared() -> Iterator[None]:
        nonlocal open_blocks
        with lock:
            if not open_blocks:
                undo.enter_context(change())
            open_blocks += 1
        try:
            yield
        finally:
            with lock:
                open_blocks -= 1
                if not open_blocks:
                    undo.close()

    return shared
