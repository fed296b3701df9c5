"""The Prefect tasks. Installed as `gapwright.tasks`."""

import gapwright.telemetry  # noqa: F401

from .artifacts import publish_summary
from .privacy import RunFailed, keeping_data_private
from .stages import run_as_task

__all__ = ["RunFailed", "keeping_data_private", "publish_summary", "run_as_task"]
