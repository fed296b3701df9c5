"""The Prefect servers that Gapwright brings along when none is configured.

A run has an embedded one, and `gapwright serve` a full one, which other runs use while it is up.
Prefect's own temporary server starts only after Prefect is imported, and imports the server's code
twice. These start first, in a child process, and load while this process does.
"""

import atexit
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gapwright._utils.prefect_home import prefect_home, refuse_unreadable_home
from gapwright.errors import ResourceError

from .password import is_trusted, new_password

if TYPE_CHECKING:
    from filelock import BaseFileLock

_STOP_TIMEOUT_SECONDS = 20


class ChildServer:
    """A Prefect server on loopback, behind a password, in a child that ends with this process.

    Args:
        port: Makes it a full server, with the UI and the scheduler. 0 takes any free port.
        password: By default, one that only this process knows.
    """

    def __init__(self, port: int | None = None, password: str | None = None) -> None:
        self._port, self.password = port, password or new_password()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the server)
        command = [sys.executable, "-P", "-m", f"{__package__}.server_main"]
        self._process = subprocess.Popen(
            command if port is None else [*command, str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": self.password},
            # Ctrl-C must not reach it before the interrupted run is recorded.
            start_new_session=True,
        )
        atexit.register(self.stop)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @cached_property
    def url(self) -> str:
        """The API's address. The first access waits until the server is ready."""
        assert self._process.stdout is not None
        if url := self._process.stdout.readline().decode().strip():
            return url
        self._log.seek(0)
        log_tail = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
        fix = "run with --no-prefect" if self._port is None else "choose a free --port"
        raise ResourceError(
            "Gapwright's own Prefect server did not start. Check that PREFECT_HOME (by default "
            f"~/.prefect) is writable, or {fix}.",
            "\n".join(log_tail),
        )

    def stop(self) -> None:
        """Stop the server by closing its input, as also happens if this process is killed."""
        try:
            self._process.communicate(timeout=_STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._log.close()


def serving_lock(home: Path) -> "BaseFileLock":
    """Return the lock that a full server holds for as long as its address file is valid."""
    from filelock import FileLock  # Only now, since a run starts its server before all else.

    return FileLock(home / "gapwright-server.lock", mode=0o600)


def address_file(home: Path) -> Path:
    """Return the file in which a full server writes its API's address."""
    return home / "gapwright-server.url"


def served_url(home: Path) -> str | None:
    """Return the address of the server that `gapwright serve` has up for this home, if any."""
    with suppress(OSError, UnicodeError):
        if not is_trusted(address_file(home)):  # The password is sent to this address.
            return None
        url = address_file(home).read_text("ascii")
        try:
            with serving_lock(home).acquire(timeout=0):
                return None
        except TimeoutError:
            return url
    return None


_lock = threading.Lock()
_server: ChildServer | None = None


def start_server() -> None:
    """Start the embedded server early if it may be needed. It exits by itself if it is not."""
    refuse_unreadable_home()
    if not (os.environ.get("PREFECT_API_URL") or served_url(prefect_home())):
        embedded_server()


def is_embedded(password: str) -> bool:
    """Return whether this is the password of this process's embedded server."""
    return _server is not None and _server.password == password


def embedded_server() -> ChildServer:
    """Return this process's embedded server, starting one if none is running."""
    global _server
    with _lock:
        if _server is None or not _server.is_running:
            _server = ChildServer()
        return _server
