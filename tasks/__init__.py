"""The Prefect tasks. Installed as `gapwright.tasks`."""

import gapwright._utils.telemetry  # noqa: F401

from .artifacts import publish_summary
from .markdown import escape_markdown
from .privacy import RunFailed, call_redacting_errors
from .progress import showing_progress
from .stages import run_as_task

__all__ = [
    "RunFailed",
    "call_redacting_errors",
    "escape_markdown",
    "publish_summary",
    "run_as_task",
    "showing_progress",
]
