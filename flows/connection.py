"""Choosing the Prefect server for a run, and making sure that it has heard everything."""

import importlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from gapwright.errors import ResourceError
from gapwright.startup import collector_paused

from .embedded import embedded_server, is_embedded

_SECONDS_TO_RECORD = 60


@contextmanager
def connected() -> Iterator[None]:
    """Use the enclosing flow's server, else the configured one, else the embedded one."""
    if FlowRunContext.get() is not None:
        yield
    elif get_current_settings().api.url:
        _refuse_unreachable_server()
        yield
    else:
        server = embedded_server()
        with collector_paused():  # Load GX while the server starts.
            importlib.import_module("gapwright.checks.engine")
        _bypass_proxies_for_loopback()
        with temporary_settings(
            {PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.password}
        ):
            try:
                yield
            finally:
                APILogHandler().flush()


def _refuse_unreachable_server() -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            address = client.api_url.copy_with(userinfo=b"")
            raise ResourceError(
                f"The Prefect server at {address} does not answer. Start it, correct "
                "PREFECT_API_URL, or run with --no-prefect.",
                f"{type(error).__name__}: {error}",
            )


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
