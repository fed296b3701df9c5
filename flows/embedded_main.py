"""The embedded server's process. It prints its address when ready, and ends when its input does."""

import asyncio
import gc
import os
import socket
import sys
import threading

_SETTINGS = {
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_API_BASE_PATH": "/api",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
}


def main() -> None:
    gc.set_threshold(1_000_000)
    os.environ.update(_SETTINGS)
    announcement, sys.stdout = sys.stdout, sys.stderr
    parent_has_left, has_begun_writing = threading.Event(), threading.Event()

    def watch_parent() -> None:
        sys.stdin.buffer.read()
        parent_has_left.set()
        if not has_begun_writing.is_set():
            os._exit(0)

    threading.Thread(target=watch_parent, daemon=True).start()

    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if settings.api.url:
        os._exit(0)

    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    listener = socket.create_server(("127.0.0.1", 0))
    # Without this, each small response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))

    async def serve() -> None:
        settings.home.mkdir(parents=True, exist_ok=True)
        # Servers that start together would race to migrate the one database.
        with FileLock(settings.home / "gapwright-start.lock"):
            has_begun_writing.set()
            serving = asyncio.create_task(server.serve([listener]))
            while not (server.started or serving.done()):
                await asyncio.sleep(0.005)
        if server.started:
            gc.freeze()
            host, port = listener.getsockname()
            print(f"http://{host}:{port}/api", file=announcement, flush=True)
            await asyncio.to_thread(parent_has_left.wait)
        server.should_exit = True
        await serving
        os._exit(0)

    asyncio.run(serve())


if __name__ == "__main__":
    main()
