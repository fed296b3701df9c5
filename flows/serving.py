"""Running deployments on this machine, until it is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from uuid import UUID

from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from gapwright.errors import ConfigError, ResourceError, explaining_os_errors
from gapwright.runs import Job

from .connection import connected, ui_address
from .deployed import announce_state
from .deploying import Attempt, deployment_of, explaining_prefect_errors
from .password import password_file, read_or_create_password, read_password
from .server import ChildServer

_SECONDS_BETWEEN_POLLS = 5
_LATEST_START = timedelta(hours=1)
_PAGE = 200


def serve(
    jobs: Sequence[Job],
    port: int,
    attempt: Attempt,
    when_ready: Callable[[str | None, Path | None], None],
) -> None:
    """`when_ready` is given the UI's address, and the file with its password if that is ours."""
    with connected(lambda: _start_server(port)), TemporaryDirectory(prefix="gapwright-") as scratch:
        # Pausing at shutdown would make a later restart unable to tell an operator's pause.
        runner = Runner(query_seconds=_SECONDS_BETWEEN_POLLS, pause_on_shutdown=False)
        # Prefect's own is under /tmp/runner_storage, which belongs to whichever account came first.
        runner._tmp_dir = Path(scratch, "runner")
        served = []
        for job in jobs:
            with attempt(job), explaining_prefect_errors():
                deployment = deployment_of(job)
                deployment.work_pool_name = None
                deployment_id = cast(UUID, runner.add_deployment(deployment))
                with get_client(sync_client=True) as client:
                    _skip_missed_runs(client, deployment_id)
                    _end_lost_runs(client, deployment_id, job)
                served.append(job)
        if not served:
            raise ConfigError("There is nothing to serve. Correct the errors above.")
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        when_ready(ui_address(), _password_file_in_use())
        with explaining_prefect_errors():
            asyncio.run(runner.start())


def _start_server(port: int) -> ChildServer:
    settings = get_current_settings()
    own = settings.server.api.auth_string
    password = own.get_secret_value() if own else read_or_create_password(settings.home)
    return ChildServer(port, password)


def _password_file_in_use() -> Path | None:
    settings = get_current_settings()
    with suppress(ResourceError):
        if (used := settings.api.auth_string) and used.get_secret_value() == read_password(
            settings.home
        ):
            return password_file(settings.home)
    return None


def _skip_missed_runs(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """Of the ticks that passed while nothing served them, only the latest runs, if it is fresh."""
    now = datetime.now(UTC)
    overdue = _flow_runs(client, deployment_id, ["SCHEDULED"], expected_start_time={"before_": now})
    missed = [run for run in overdue if run.auto_scheduled and not run.run_count]
    if missed and now - (missed[-1].expected_start_time or now) < _LATEST_START:
        missed.pop()
    for run in missed:
        skipped: State[Any] = Cancelled(
            name="Skipped", message="Nothing was serving when this run was due."
        )
        client.set_flow_run_state(run.id, skipped, force=True)


def _end_lost_runs(client: SyncPrefectClient, deployment_id: UUID, job: Job) -> None:
    """After a power cut, Prefect believes that a run goes on, and lets no other start."""
    with explaining_os_errors(f"write in {job.state.folder}"):
        lock = job.state.lock
    with suppress(TimeoutError), lock.acquire(timeout=0):
        for run in list(_flow_runs(client, deployment_id, ["PENDING", "RUNNING", "CANCELLING"])):
            crashed: State[Any] = Crashed(
                message="The run was killed, and so was the process that served it."
            )
            client.set_flow_run_state(run.id, crashed, force=True)
            announce_state(None, run, crashed)
        limit = client.read_deployment(deployment_id).global_concurrency_limit
        if limit and limit.active_slots:
            free = GlobalConcurrencyLimitUpdate(active_slots=0)
            client.update_global_concurrency_limit(limit.name, free)


def _flow_runs(
    client: SyncPrefectClient, deployment_id: UUID, states: list[str], **criteria: Any
) -> Iterator[FlowRun]:
    """Earliest first."""
    for offset in count(0, _PAGE):
        page = client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment_id]}}),
            flow_run_filter=FlowRunFilter.model_validate(
                {"state": {"type": {"any_": states}}, **criteria}
            ),
            sort=FlowRunSort.EXPECTED_START_TIME_ASC,
            offset=offset,
            limit=_PAGE,
        )
        yield from page
        if len(page) < _PAGE:
            return
