"""A config as a Prefect flow. Installed as `gapwright.flows`."""

import importlib
from typing import TYPE_CHECKING, Any

import gapwright._utils.telemetry  # noqa: F401
from gapwright._utils.garbage_collector import gc_paused

from .server import start_server

if TYPE_CHECKING:
    from .dataset_flow import build_flow, run_through_prefect
    from .deployments import deploy
    from .notifications import notify_of_run
    from .runner import serve

__all__ = [
    "build_flow",
    "deploy",
    "notify_of_run",
    "run_through_prefect",
    "serve",
    "start_server",
]

_MODULE_OF = {
    "notify_of_run": "notifications",
    "build_flow": "dataset_flow",
    "deploy": "deployments",
    "run_through_prefect": "dataset_flow",
    "serve": "runner",
}


def __getattr__(name: str) -> Any:
    """Import a name's module on first use, so that `start_server` can run before Prefect loads."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    with gc_paused():
        return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)
