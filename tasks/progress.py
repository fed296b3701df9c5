"""A progress bar in the Prefect UI, for a run that takes long enough to be watched."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from threading import Event, Thread
from typing import cast
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from gapwright.runs import Run, stage_names

from .markdown import escape_markdown

_DELAY_SECONDS = 10.0
_UPDATE_SECONDS = 2


@contextmanager
def showing_progress(run: Run) -> Iterator[None]:
    """Keep a progress artifact up to date from a thread, once the block has lasted a while."""
    has_ended = Event()

    def position() -> tuple[float, str]:
        if has_ended.is_set() and run.record.status == "succeeded":
            return 100, "Finished"
        done, stages = len(run.record.timings), len(stage_names(run.job))
        if has_ended.is_set():
            return 100 * max(done - 1, 0) / stages, escape_markdown(f"Stopped at {run.doing}")
        return 100 * done / stages, escape_markdown(run.doing)

    def follow() -> None:
        if has_ended.wait(_DELAY_SECONDS):
            return
        with suppress(Exception):  # A bar that cannot be drawn is no reason to stop a run.
            shown = position()
            bar = cast(UUID, create_progress_artifact(shown[0], description=shown[1]))
            is_last = False
            while not is_last:
                is_last = has_ended.wait(_UPDATE_SECONDS)
                if shown != (shown := position()):
                    update_progress_artifact(bar, *shown)

    follower = Thread(target=copy_context().run, args=[follow], daemon=True)
    follower.start()
    try:
        yield
    finally:
        has_ended.set()
        follower.join(_UPDATE_SECONDS)
