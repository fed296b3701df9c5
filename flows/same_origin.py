"""Keeping other websites away from a server on loopback.

CORS only hides the answers: a page elsewhere could still post to the API, open its websockets, or
point its own name at 127.0.0.1.
"""

import re
from collections.abc import Awaitable, Callable
from typing import Any

App = Callable[[Any, Any, Any], Awaitable[None]]

_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


def same_origin_only(app: App) -> App:
    """Wrap an ASGI app, to refuse requests whose Host is not loopback or whose Origin differs."""

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"")
        if _LOOPBACK.fullmatch(host) and headers.get(b"origin") in (None, b"http://" + host):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body", "body": b"Other origins are refused."})

    return guarded
