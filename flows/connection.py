"""Choosing the Prefect server for a run, and waiting until it has recorded the run."""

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
from prefect.runtime import flow_run
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from gapwright._utils.garbage_collector import gc_paused
from gapwright._utils.reference_counting import reference_counted
from gapwright.errors import ResourceError

from .password import read_password
from .server import ChildServer, embedded_server, is_embedded, served_url

_RECORD_TIMEOUT_SECONDS = 60


@contextmanager
def connected(start_server: Callable[[], ChildServer] = embedded_server) -> Iterator[None]:
    """Use the enclosing flow's server, else the configured one, else `serve`'s, else our own."""
    settings = get_current_settings()
    served = served_url(settings.home)
    if FlowRunContext.get() is not None:
        yield
    elif settings.api.url and not _is_served(settings.api.url, served):
        with temporary_settings(_settings_without_url_credentials()):
            _refuse_unusable_server()
            yield
    elif served:
        with _using_server(served, _served_password(served)):
            _refuse_unusable_server()
            yield
    else:
        server = start_server()
        if start_server is embedded_server:
            with gc_paused():  # Load GX while the server starts.
                importlib.import_module("gapwright.checks.gx.validator")
        with _using_server(server.url, server.password):
            yield


@contextmanager
def _using_server(url: str, password: str | None) -> Iterator[None]:
    """Point Prefect at one of Gapwright's servers, and flush the log to it afterwards."""
    settings: dict[Any, str] = {PREFECT_API_URL: url, PREFECT_UI_URL: url.removesuffix("/api")}
    if password:
        settings[PREFECT_API_AUTH_STRING] = password
    with _bypassing_proxies_for_loopback(), temporary_settings(settings):
        try:
            yield
        finally:
            APILogHandler().flush()


def _is_served(url: str, served: str | None) -> bool:
    return url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == served


def _served_password(url: str) -> str | None:
    """Return a configured password that `serve`'s server accepts, or else the generated one."""
    settings = get_current_settings()
    for secret in filter(None, (settings.api.auth_string, settings.server.api.auth_string)):
        with _using_server(url, secret.get_secret_value()):
            if not _is_unauthorized():
                return secret.get_secret_value()
    return read_password(settings.home)


def _settings_without_url_credentials() -> dict[Any, str]:
    """Return settings that move any credentials from the URLs to the password setting.

    Prefect and httpx quote a URL in their logs and errors, but never that setting.
    """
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
    """Split a URL's credentials off at the last @. A URL parser would stop at a slash in them."""
    if found := re.fullmatch(r"(\w+://)?(?!\w+://)([^/@]*(?::.*)?)@(.*)", url, re.S):
        return (found[1] or "") + found[3], found[2]
    return url, None


def ui_address(path: str = "") -> str | None:
    """Return the address of a page of the UI, without credentials, or None if there is no UI."""
    ui_url = get_current_settings().ui_url
    if not ui_url or server_ends_with_process():
        return None
    return _split_credentials(ui_url)[0].rstrip("/") + path


def flow_run_url(flow_run_id: UUID | str) -> str | None:
    """Return the address of a flow run's page, or None if there is no UI."""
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
    if _is_unauthorized():
        raise ResourceError(
            f"The Prefect server at {address} refuses the password, or wants one. Give its "
            "user:password in PREFECT_API_AUTH_STRING, or for Prefect Cloud set PREFECT_API_KEY."
        )


def _is_unauthorized() -> bool:
    """Return whether the server answers 401. Its health check needs no password, so cannot tell."""
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPStatusError as error:
        return error.response.status_code == httpx.codes.UNAUTHORIZED
    except httpx.TransportError:
        pass  # The next request reports it.
    return False


@reference_counted
@contextmanager
def _bypassing_proxies_for_loopback() -> Iterator[None]:
    """Add 127.0.0.1 to `no_proxy` in the block. Prefect's clients have no setting for it."""
    before = os.environ.get("no_proxy")
    exempt = before or os.environ.get("NO_PROXY") or ""
    os.environ["no_proxy"] = exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(",")
    yield
    if before is None:
        os.environ.pop("no_proxy", None)
    else:
        os.environ["no_proxy"] = before


def server_ends_with_process() -> bool:
    """Return whether the server is the embedded one, or Prefect's own temporary one."""
    api = get_current_settings().api
    return not api.url or bool(api.auth_string and is_embedded(api.auth_string.get_secret_value()))


def wait_until_recorded(task_count: int, seconds: float = _RECORD_TIMEOUT_SECONDS) -> bool:
    """Wait until the server has this flow run's tasks as finished; return False on a timeout.

    It writes task runs in the background, and drops the backlog when it stops.
    """
    ours = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run.id]))
    deadline = time.monotonic() + seconds
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            task_runs = client.read_task_runs(flow_run_filter=ours, offset=max(task_count - 100, 0))
            finished = sum(1 for each in task_runs if each.state and each.state.is_final())
            if finished >= min(task_count, 100):
                return True
            time.sleep(0.03)
    return False
