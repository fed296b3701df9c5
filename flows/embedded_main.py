"""The embedded server's process. It prints its address when ready, and ends when its input does."""

import asyncio
import gc
import os
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from threading import Event, Thread
from typing import TextIO

_SETTINGS = {
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_API_BASE_PATH": "/api",
    # Automations need a server that stays up, and starting their service takes a second.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
}


def main() -> None:
    gc.set_threshold(1_000_000)
    os.environ.update(_SETTINGS)
    announcement, sys.stdout = sys.stdout, sys.stderr
    parent_has_left, has_begun_writing = Event(), Event()

    def watch_parent() -> None:
        sys.stdin.buffer.read()
        parent_has_left.set()
        if not has_begun_writing.is_set():
            os._exit(0)

    Thread(target=watch_parent, daemon=True).start()

    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if settings.api.url:
        os._exit(0)

    asyncio.run(_serve(settings.home, announcement, parent_has_left, has_begun_writing))


async def _serve(
    home: Path, announcement: TextIO, parent_has_left: Event, has_begun_writing: Event
) -> None:
    import httpx
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    home.mkdir(parents=True, exist_ok=True)
    async with AsyncExitStack() as services:
        # Servers that start together would race to migrate the one database.
        with FileLock(home / "gapwright-start.lock"):
            has_begun_writing.set()
            await services.enter_async_context(app.router.lifespan_context(app))

        listener = socket.create_server(("127.0.0.1", 0))
        # Without this, each small response waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error"))
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        print(url, file=announcement, flush=True)

        # The first requests build the routes and the queries. Pay for that while the parent loads.
        user, password = os.environ["PREFECT_SERVER_API_AUTH_STRING"].split(":")
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), auth=(user, password)
        ) as own:
            await own.post(f"{url}/task_runs/filter", json={"limit": 1})
            await own.get(f"{url}/admin/version")
        serving.add_done_callback(lambda _: parent_has_left.set())
        await asyncio.to_thread(parent_has_left.wait)
    os._exit(0)


if __name__ == "__main__":
    main()
