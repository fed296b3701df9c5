"""A `ChildServer`'s process. It prints its address when ready, and ends when its input does.

This is the adapter for Prefect's server internals: `create_app`, and running that app's lifespan
apart from uvicorn. No other module imports `prefect.server` or uvicorn.
"""

import asyncio
import gc
import os
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from gapwright._utils.prefect_home import prefect_home

from .same_origin import same_origin_only
from .server import address_file, serving_lock

_SETTINGS = {
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_API_BASE_PATH": "/api",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
    "PREFECT_UI_API_URL": "/api",
}


class _ServerProcess:
    """Serves Prefect's API: in full on a given port, or else as a run's embedded server."""

    def __init__(self, port: int | None) -> None:
        self._port, self._is_embedded = port or 0, port is None
        self._parent, sys.stdout = sys.stdout, sys.stderr
        self._should_end, self._has_begun_writing = Event(), Event()

    def run(self) -> None:
        gc.disable()
        os.umask(0o077)  # Whoever can write the database can have the service run anything.
        os.environ.update(_SETTINGS)
        if self._is_embedded:  # Automations need a server that stays up.
            os.environ["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"] = "false"
        # Prefect's default is in site-packages, which a service may not write to.
        os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(prefect_home() / "ui"))
        # A service manager signals every process at once, but the parent has runs to record.
        if os.name == "posix":  # Blocked rather than ignored, since uvicorn sets a handler.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        Thread(target=self._watch_parent, daemon=True).start()
        listener = self._listen()

        from prefect.settings import get_current_settings

        settings = get_current_settings()
        if settings.api.url:  # A profile names a server, so this one is not needed.
            os._exit(0)
        asyncio.run(self._serve(settings.home, listener))

    def _watch_parent(self) -> None:
        """Wait for the input to close. Exit at once if the database has not been touched yet."""
        os.read(sys.stdin.fileno(), 1)
        self._should_end.set()
        if not self._has_begun_writing.is_set():
            os._exit(0)

    def _listen(self) -> socket.socket:
        try:
            listener = socket.create_server(("127.0.0.1", self._port))
        except OSError as error:
            sys.exit(f"Port {self._port} cannot be used: {os.strerror(error.errno or 0)}.")
        # Without this, each small response waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    async def _serve(self, home: Path, listener: socket.socket) -> None:
        import uvicorn
        from filelock import FileLock
        from prefect.server.api.server import create_app

        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            sys.exit(f"{home} cannot be made: {error.strerror}.")
        if not self._is_embedded:
            _make_private(home)
        app = create_app(ephemeral=self._is_embedded)
        async with AsyncExitStack() as services:
            # Servers that start together would race to migrate the one database.
            with FileLock(home / "gapwright-start.lock", mode=0o600):
                self._has_begun_writing.set()
                await services.enter_async_context(app.router.lifespan_context(app))

            config = uvicorn.Config(same_origin_only(app), lifespan="off", log_level="error")
            serving = asyncio.create_task(uvicorn.Server(config).serve([listener]))
            serving.add_done_callback(lambda _: self._should_end.set())

            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            if not self._is_embedded:
                services.enter_context(serving_lock(home).acquire(timeout=5))
                address_file(home).write_text(url, "ascii")
                services.callback(address_file(home).unlink)
            print(url, file=self._parent, flush=True)
            await _warm_up(app, url)
            gc.freeze()
            gc.enable()
            await asyncio.to_thread(self._should_end.wait)


def _make_private(home: Path) -> None:
    """Close the server's files to other accounts; an earlier server may have left them open."""
    for file in (*home.glob("prefect.db*"), *home.glob("gapwright-*.lock"), address_file(home)):
        with suppress(OSError):
            file.chmod(0o600)


async def _warm_up(app: Any, url: str) -> None:
    """Make the first requests, which build the routes and queries, while the parent still loads."""
    import httpx

    user, _, password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING", "").partition(":")
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), auth=(user, password)) as own:
        await own.post(f"{url}/task_runs/filter", json={"limit": 1})
        await own.get(f"{url}/admin/version")


if __name__ == "__main__":
    _ServerProcess(int(sys.argv[1]) if sys.argv[1:] else None).run()
