"""Choosing the Prefect server for a run, and making sure that it has heard everything."""

import importlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from gapwright._utils.startup import collector_paused
from gapwright.errors import ResourceError

from .password import read_password
from .server import ChildServer, embedded_server, is_embedded, served_url

_SECONDS_TO_RECORD = 60


@contextmanager
def connected(start_server: Callable[[], ChildServer] = embedded_server) -> Iterator[None]:
    """Use the enclosing flow's server, else the configured one, else `serve`'s, else our own."""
    settings = get_current_settings()
    served = served_url(settings.home)
    if FlowRunContext.get() is not None:
        yield
    elif settings.api.url and not _is_served(settings.api.url, served):
        with temporary_settings(_credentials_out_of_urls()):
            _refuse_unusable_server()
            yield
    elif served:
        with _using(served, _served_password(served)):
            _refuse_unusable_server()
            yield
    else:
        server = start_server()
        if start_server is embedded_server:
            with collector_paused():  # Load GX while the server starts.
                importlib.import_module("gapwright.checks.gx")
        with _using(server.url, server.password):
            yield


@contextmanager
def _using(url: str, password: str | None) -> Iterator[None]:
    _bypass_proxies_for_loopback()
    settings: dict[Any, str] = {PREFECT_API_URL: url, PREFECT_UI_URL: url.removesuffix("/api")}
    if password:
        settings[PREFECT_API_AUTH_STRING] = password
    with temporary_settings(settings):
        try:
            yield
        finally:
            APILogHandler().flush()


def _is_served(url: str, served: str | None) -> bool:
    return url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == served


def _served_password(url: str) -> str | None:
    """`serve` may have been given a password of its own, or else has the generated one."""
    settings = get_current_settings()
    for secret in filter(None, (settings.api.auth_string, settings.server.api.auth_string)):
        with _using(url, secret.get_secret_value()):
            if not _is_refused():
                return secret.get_secret_value()
    return read_password(settings.home)


def _credentials_out_of_urls() -> dict[Any, str]:
    """Prefect and httpx quote a URL in their logs and errors, but never the password setting."""
    settings = get_current_settings()
    url, credentials = _split_credentials(str(settings.api.url))
    if credentials is None:
        return {}
    if re.search("[/?#]", credentials):
        raise ResourceError(
            "The password in PREFECT_API_URL holds a /, ? or #, so the address cannot be read. "
            "Give user:password in PREFECT_API_AUTH_STRING instead."
        )
    return {
        PREFECT_API_URL: url,
        PREFECT_UI_URL: _split_credentials(settings.ui_url or "")[0],
        PREFECT_API_AUTH_STRING: unquote(credentials),
    }


def _split_credentials(url: str) -> tuple[str, str | None]:
    """Up to the last @, since a URL parser would take a password with a slash for the path."""
    if found := re.fullmatch(r"(\w+://)?(?!\w+://)([^/@]*(?::.*)?)@(.*)", url, re.S):
        return (found[1] or "") + found[3], found[2]
    return url, None


def ui_address(path: str = "") -> str | None:
    """Without any password that the configured address holds."""
    ui_url = get_current_settings().ui_url
    if not ui_url or server_ends_with_process():
        return None
    return _split_credentials(ui_url)[0].rstrip("/") + path


def flow_run_url(flow_run_id: UUID) -> str | None:
    return ui_address(f"/runs/flow-run/{flow_run_id}")


def _refuse_unusable_server() -> None:
    address = get_current_settings().api.url
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise ResourceError(
                f"The Prefect server at {address} does not answer. Start it, or correct "
                "PREFECT_API_URL. A single run can do without it: add --no-prefect.",
                f"{type(error).__name__}: {error}",
            )
    if _is_refused():
        raise ResourceError(
            f"The Prefect server at {address} refuses the password, or wants one. Give its "
            "user:password in PREFECT_API_AUTH_STRING, or for Prefect Cloud set PREFECT_API_KEY."
        )


def _is_refused() -> bool:
    """The health check needs no password, so it cannot tell. Other faults show later."""
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPStatusError as error:
        return error.response.status_code == httpx.codes.UNAUTHORIZED
    except httpx.TransportError:
        pass
    return False


def _bypass_proxies_for_loopback() -> None:
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")


def server_ends_with_process() -> bool:
    """True of the embedded server, and of Prefect's own temporary one."""
    api = get_current_settings().api
    return not api.url or (
        api.auth_string is not None and is_embedded(api.auth_string.get_secret_value())
    )


def wait_until_recorded(flow_run_id: UUID, task_count: int) -> bool:
    """A server writes task runs in the background, and drops the backlog when it stops."""
    ours = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    deadline = time.monotonic() + _SECONDS_TO_RECORD
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            task_runs = client.read_task_runs(flow_run_filter=ours, offset=max(task_count - 100, 0))
            finished = sum(1 for each in task_runs if each.state and each.state.is_final())
            if finished >= min(task_count, 100):
                return True
            time.sleep(0.03)
    return False
