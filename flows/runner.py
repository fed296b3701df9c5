"""Running deployments on this machine with Prefect's `Runner`."""

import asyncio
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client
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
from gapwright.runs.attempts import Attempts

from .connection import connected, ui_address
from .deployed import on_failure
from .deployments import JobReporter, explaining_prefect_errors, register
from .password import password_file, read_or_create_password, read_password
from .server import ChildServer

_POLL_SECONDS = 5
_MAX_LATENESS = timedelta(hours=1)
_PAGE_SIZE = 200


def serve(
    jobs: Sequence[Job],
    port: int,
    reporting: JobReporter,
    when_ready: Callable[[str | None, Path | None], None],
) -> None:
    """Register each job as a deployment, and execute their runs until SIGINT or SIGTERM.

    `when_ready` is given the UI's address, and the file with its password if that was generated.
    """
    with connected(lambda: _start_server(port)), _new_runner() as runner:
        served = []
        for job in jobs:
            with reporting(job), explaining_prefect_errors():
                deployment_id = register(job, runner.add_deployment, None, {})
                with get_client(sync_client=True) as client:
                    _skip_missed_runs(client, deployment_id, job)
                    _end_lost_runs(client, deployment_id, job)
                served.append(job)
        if not served:
            raise ConfigError("There is nothing to serve. Correct the errors above.")
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        when_ready(ui_address(), _password_file_in_use())
        with explaining_prefect_errors():
            asyncio.run(runner.start())


@contextmanager
def _new_runner() -> Iterator[Runner]:
    """Yield a runner with a temporary folder of its own.

    It would use /tmp/runner_storage, which belongs to whichever account came first.
    """
    with tempfile.TemporaryDirectory(prefix="gapwright-") as folder:
        previous, tempfile.tempdir = tempfile.tempdir, folder
        # Pausing at shutdown would make a later restart unable to tell an operator's pause.
        runner = Runner(query_seconds=_POLL_SECONDS, pause_on_shutdown=False)
        tempfile.tempdir = previous
        yield runner


def _start_server(port: int) -> ChildServer:
    settings = get_current_settings()
    own = settings.server.api.auth_string
    password = own.get_secret_value() if own else read_or_create_password(settings.home)
    return ChildServer(port, password)


def _password_file_in_use() -> Path | None:
    settings = get_current_settings()
    with suppress(ResourceError):
        used = settings.api.auth_string
        if used and used.get_secret_value() == read_password(settings.home):
            return password_file(settings.home)
    return None


def _skip_missed_runs(client: SyncPrefectClient, deployment_id: UUID, job: Job) -> None:
    """Cancel the ticks that passed while nothing served them, except the latest if it is recent.

    Where that would leave a hole between windows, one run reads them all.
    """
    now = datetime.now(UTC)
    overdue = _flow_runs(client, deployment_id, ["SCHEDULED"], expected_start_time={"before_": now})
    missed = [run for run in overdue if run.auto_scheduled and not run.run_count]
    if not missed:
        return
    if job.config.resolution.reads_window:
        window = _missed_window(job, missed[0].expected_start_time or now, now)
        if window and not job.config.after:  # Else the run that it waits for starts it.
            client.create_flow_run_from_deployment(deployment_id, parameters=window)
    elif now - (missed[-1].expected_start_time or now) < _MAX_LATENESS:
        missed.pop()
    reason = "Nothing was serving when this run was due."
    for run in missed:
        client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=reason), force=True)


def _missed_window(job: Job, first_due: datetime, now: datetime) -> dict[str, str] | None:
    """Return the times of one run for all ticks from this one on, but those run by hand since."""

    def job_at(moment: datetime | None) -> Job:
        return job.for_times(job.file, {"run_time": moment})

    start, latest = job_at(first_due).config.timing.previous_time, job_at(now)
    published, end = Attempts.of(latest).last_published_time(), latest.config.timing.moment
    # The tick before may have been cut short by the shutdown.
    if published and published >= (job_at(start).config.timing.previous_time or published):
        start = published
    if start is None or start >= end:
        return None
    return {"previous_time": start.isoformat(), "run_time": end.isoformat()}


def _end_lost_runs(client: SyncPrefectClient, deployment_id: UUID, job: Job) -> None:
    """Mark as crashed the runs that died with their runner, and free their concurrency slot."""
    with explaining_os_errors(f"write in {job.state.folder}"):
        lock = job.state.lock
    reason = "The run was killed, and so was the process that served it."
    lost = []
    with suppress(TimeoutError), lock.acquire(timeout=0):
        lost = list(_flow_runs(client, deployment_id, ["PENDING", "RUNNING", "CANCELLING"]))
        for run in lost:
            client.set_flow_run_state(run.id, Crashed(message=reason), force=True)
        limit = client.read_deployment(deployment_id).global_concurrency_limit
        if limit and limit.active_slots:
            free = GlobalConcurrencyLimitUpdate(active_slots=0)
            client.update_global_concurrency_limit(limit.name, free)
    for run in lost:
        on_failure(None, run, Crashed(message=reason))


def _flow_runs(
    client: SyncPrefectClient, deployment_id: UUID, states: list[str], **criteria: Any
) -> Iterator[FlowRun]:
    """Yield a deployment's flow runs in these states, earliest first."""
    deployment = DeploymentFilter.model_validate({"id": {"any_": [deployment_id]}})
    wanted = FlowRunFilter.model_validate({"state": {"type": {"any_": states}}, **criteria})
    for offset in count(0, _PAGE_SIZE):
        page = client.read_flow_runs(
            deployment_filter=deployment,
            flow_run_filter=wanted,
            sort=FlowRunSort.EXPECTED_START_TIME_ASC,
            offset=offset,
            limit=_PAGE_SIZE,
        )
        yield from page
        if len(page) < _PAGE_SIZE:
            return
