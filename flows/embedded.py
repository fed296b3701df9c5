"""The Prefect server that a run brings along when none is configured.

Prefect's own temporary server starts only after Prefect is imported, and imports the server's code
twice. This one starts first, in a child process, and loads while this process does.
"""

import atexit
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from functools import cached_property

from gapwright.errors import ResourceError

_SECONDS_TO_STOP = 20


class EmbeddedServer:
    """Listens on loopback, behind a password that only this process knows, until this one ends."""

    def __init__(self) -> None:
        self.password = f"gapwright:{secrets.token_urlsafe()}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the server)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.embedded_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": self.password},
            # Ctrl-C must not reach it before the interrupted run is recorded.
            start_new_session=True,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @cached_property
    def url(self) -> str:
        """Waits until the server is ready."""
        assert self._process.stdout is not None
        if url := self._process.stdout.readline().decode().strip():
            return url
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
        raise ResourceError(
            "The embedded Prefect server did not start. Check that PREFECT_HOME (by default "
            "~/.prefect) is writable, or run with --no-prefect.",
            "\n".join(last_words),
        )

    def stop(self) -> None:
        """The server leaves when its input closes, which also happens if this process is killed."""
        try:
            self._process.communicate(timeout=_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._log.close()


_lock = threading.Lock()
_server: EmbeddedServer | None = None


def start_server() -> None:
    """Get the embedded server going if it may be needed. It leaves by itself if it is not."""
    if not os.environ.get("PREFECT_API_URL"):
        embedded_server()


def is_embedded(password: str) -> bool:
    return _server is not None and _server.password == password


def embedded_server() -> EmbeddedServer:
    """This process's one server."""
    global _server
    with _lock:
        if _server is None or not _server.is_running:
            _server = EmbeddedServer()
            atexit.register(_server.stop)
        return _server
