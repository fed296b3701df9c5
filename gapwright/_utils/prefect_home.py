"""Prefect's folder, as far as can be told without importing Prefect."""

import os
from pathlib import Path

from gapwright.errors import ResourceError


def prefect_home() -> Path:
    """Return `PREFECT_HOME` or its default. A `.env` file or `prefect.toml` may name another."""
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()


def refuse_unreadable_home() -> None:
    """Raise `ResourceError` if this account may not read Prefect's folder.

    Importing Prefect would fail, as it does where `sudo` has kept another account's HOME.
    """
    try:
        (prefect_home() / "profiles.toml").exists()
    except PermissionError:
        raise ResourceError(
            f"This account may not read Prefect's folder, {prefect_home()}. Set PREFECT_HOME to a "
            "folder that it can write in."
        ) from None
