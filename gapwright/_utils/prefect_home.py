"""Prefect's folder, as far as can be told without importing Prefect."""

import os
from pathlib import Path

from gapwright.errors import ResourceError


def usual_home() -> Path:
    """What the environment says. A `.env` file or `prefect.toml` may name another."""
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()


def refuse_unreadable_home() -> None:
    """Prefect would fail as it loads, as it does where `sudo` has kept another account's HOME."""
    try:
        (usual_home() / "profiles.toml").exists()
    except PermissionError:
        raise ResourceError(
            f"This account may not read Prefect's folder, {usual_home()}. Set PREFECT_HOME to a "
            "folder that it can write in."
        ) from None
