"""A config as a Prefect flow. Installed as `gapwright.flows`."""

import importlib
from typing import TYPE_CHECKING, Any

import gapwright.telemetry  # noqa: F401
from gapwright.startup import collector_paused

from .embedded import start_server

if TYPE_CHECKING:
    from .cleaning import build_flow, run_through_prefect

__all__ = ["build_flow", "run_through_prefect", "start_server"]


def __getattr__(name: str) -> Any:
    """Prefect loads on first use, so that `start_server` can get ahead of it."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    with collector_paused():
        return getattr(importlib.import_module(".cleaning", __name__), name)
