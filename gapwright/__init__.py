"""Gapwright cleans missing data on a schedule."""

import importlib
from typing import TYPE_CHECKING, Any

from gapwright.errors import ConfigError, DataError, GapwrightError, ResourceError

if TYPE_CHECKING:
    from gapwright.api import profile, read, run
    from gapwright.explore.profiling import Profile
    from gapwright.imputer import Imputer
    from gapwright.pooling import pool
    from gapwright.runs import RunRecord

__all__ = [
    "ConfigError",
    "DataError",
    "GapwrightError",
    "Imputer",
    "Profile",
    "ResourceError",
    "RunRecord",
    "pool",
    "profile",
    "read",
    "run",
]

# Loaded on first use, so that `gapwright --help` waits for no library.
_MODULE_OF = {
    "Imputer": "imputer",
    "pool": "pooling",
    "profile": "api",
    "Profile": "explore.profiling",
    "read": "api",
    "run": "api",
    "RunRecord": "runs",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gapwright' has no attribute '{name}'")
    return getattr(importlib.import_module(f"gapwright.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
