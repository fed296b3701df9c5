"""The Prefect tasks. Installed as `gapwright.tasks`."""

import gapwright._utils.telemetry  # noqa: F401

from .artifacts import publish_summary
from .markdown import as_markdown
from .privacy import RunFailed, keeping_data_private
from .progress import showing_progress
from .stages import run_as_task

__all__ = [
    "RunFailed",
    "as_markdown",
    "keeping_data_private",
    "publish_summary",
    "run_as_task",
    "showing_progress",
]
