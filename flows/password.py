"""The password of the server that `gapwright serve` starts."""

import os
import secrets
import stat
import tempfile
from pathlib import Path

from gapwright.errors import ResourceError, explaining_os_errors


def new_password() -> str:
    """Return a random `user:password`, the form that Prefect's clients and login page take."""
    return f"gapwright:{secrets.token_urlsafe()}"


def password_file(home: Path) -> Path:
    """Return the file in Prefect's folder that holds the generated password."""
    return home / "gapwright-server.password"


def is_trusted(file: Path) -> bool:
    """Return whether a file belongs to this account, or to its folder's owner.

    That owner could replace the file anyway.
    """
    return os.name != "posix" or file.stat().st_uid in (os.geteuid(), file.parent.stat().st_uid)


def read_password(home: Path) -> str | None:
    """Return the generated password, if there is one.

    Raises:
        ResourceError: It is damaged, or another account may know it.
    """
    file = password_file(home)
    with explaining_os_errors(f"read {file}"):
        if not file.exists():
            return None
        password = file.read_text("ascii", errors="replace").strip()
        is_shared = os.name == "posix" and file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        if is_shared or not is_trusted(file):
            raise ResourceError(
                f"Other accounts have access to the server's password in {file}. Delete the file, "
                "and `gapwright serve` makes a new one."
            )
    if not (password and password.isascii() and password.isprintable()):
        raise ResourceError(f"{file} is damaged. Delete it, and `gapwright serve` makes a new one.")
    return password


def read_or_create_password(home: Path) -> str:
    """Return the generated password, first writing one with mode 0600 if there is none."""
    from filelock import FileLock  # Only now, since a run starts its server before all else.

    with explaining_os_errors(f"write in {home}, which PREFECT_HOME can move"):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "gapwright-start.lock", mode=0o600):
            if password := read_password(home):
                return password
            password = new_password()
            with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as draft:
                print(password, file=draft, flush=True)
                os.fsync(draft.fileno())
            Path(draft.name).replace(password_file(home))
            return password
