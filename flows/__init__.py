"""A config as a Prefect flow. Installed as `gapwright.flows`."""

import importlib
from typing import TYPE_CHECKING, Any

import gapwright._utils.telemetry  # noqa: F401
from gapwright._utils.startup import collector_paused

from .server import start_server

if TYPE_CHECKING:
    from .cleaning import build_flow, run_through_prefect
    from .deploying import deploy
    from .notifying import announcing_failure
    from .serving import serve

__all__ = [
    "announcing_failure",
    "build_flow",
    "deploy",
    "run_through_prefect",
    "serve",
    "start_server",
]

_MODULE_OF = {
    "announcing_failure": "notifying",
    "build_flow": "cleaning",
    "deploy": "deploying",
    "run_through_prefect": "cleaning",
    "serve": "serving",
}


def __getattr__(name: str) -> Any:
    """Prefect loads on first use, so that `start_server` can get ahead of it."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    with collector_paused():
        return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)
