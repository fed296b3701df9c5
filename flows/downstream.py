"""`after` among deployments: a run that ends starts the runs that were waiting for it.

So no run holds a worker's slot while it waits. What was published is read from `.state`.
"""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import count
from os.path import realpath
from pathlib import Path
from typing import Any

from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.states import Cancelled

from gapwright.config.catalog import Catalog
from gapwright.config.outline import Outline
from gapwright.config.params import built_in_times
from gapwright.errors import ConfigError, GapwrightError
from gapwright.runs import Job
from gapwright.runs.attempts import Attempts
from gapwright.runs.upstream import Upstream, wait_unless_ready

_KEY_PREFIX = "gapwright-after-"
_LEFT_WAITING = ("waiting", "held back")
_PAGE_SIZE = 200
_SHORTEST_DAY = timedelta(hours=23)


def tag_after(name: str) -> str:
    """Return the tag of the deployments that run after a dataset."""
    return f"after:{name}"


def early_ending(job: Job, flow_run: FlowRun) -> State[Any] | None:
    """Return the state of an automatic run that is too early, or whose work is done already."""
    is_triggered = (flow_run.idempotency_key or "").startswith(_KEY_PREFIX)
    if not (job.config.after and job.publishes_own_output):
        return None
    if not (is_triggered or flow_run.auto_scheduled):
        return None
    if reasons := wait_unless_ready(job, str(flow_run.id)):
        message = " ".join(["Another run starts once all under `after` have published.", *reasons])
        return Cancelled(name="Deferred", message=message)
    attempt = Attempts.of(job).latest()
    is_done = attempt and attempt.is_current and attempt.upstream == Upstream.of(job).published
    if is_done and (is_triggered or not _repeats_its_day(job)):
        return Cancelled(name="Skipped", message=f"It has published for {job.config.timing}.")
    return None


def _repeats_its_day(job: Job) -> bool:
    """Whether a tick is meant to do again what an earlier one of the same day has done."""
    schedule, timing = job.config.schedule, job.config.timing
    if not schedule or timing.run_time or (schedule.period or timedelta()) >= timedelta(days=1):
        return False
    before = schedule.latest_tick(timing.moment - timedelta(seconds=1), timing.zone)
    return before.date() == timing.run_date


def start_downstream(job: Job, flow_run: FlowRun) -> None:
    """Start each deployment that waited for a job. After a failure, it starts to be held back."""
    with get_client(sync_client=True) as client:
        for deployment in _deployments_after(client, job.config.name, job.file):
            for parameters, cause in runs_to_start(job, deployment.parameters, flow_run):
                _start_once(client, deployment, parameters, cause)


def start_downstream_of_invalid(file: Path, run_date: str, flow_run: FlowRun) -> None:
    """Start the deployments that run after a config that does not load, to be held back."""
    with get_client(sync_client=True) as client:
        for deployment in _deployments_after(client, Outline.read(file, {}).name, file):
            _start_once(client, deployment, {"run_date": run_date}, flow_run.id)


def _start_once(
    client: SyncPrefectClient,
    deployment: DeploymentResponse,
    parameters: Mapping[str, object],
    cause: object,
) -> None:
    """Create one flow run for a cause. Two upstream runs that end together may both ask for it."""
    key = _KEY_PREFIX + hashlib.sha256(repr((deployment.id, cause)).encode()).hexdigest()
    client.create_flow_run_from_deployment(
        deployment.id, parameters=dict(parameters), idempotency_key=key
    )


def _deployments_after(
    client: SyncPrefectClient, name: str, file: Path
) -> Iterator[DeploymentResponse]:
    tagged = DeploymentFilter.model_validate({"tags": {"all_": [tag_after(name)]}})
    for offset in count(0, _PAGE_SIZE):
        page = client.read_deployments(deployment_filter=tagged, offset=offset, limit=_PAGE_SIZE)
        for each in page:
            is_ours = realpath(file) in map(realpath, each.parameters.get("upstream_files", ()))
            if is_ours and not each.paused and Path(each.parameters["config_file"]).exists():
                yield each
        if len(page) < _PAGE_SIZE:
            return


def runs_to_start(
    job: Job, defaults: Mapping[str, Any], flow_run: FlowRun
) -> Iterator[tuple[Mapping[str, object], object]]:
    """Yield the parameters of each run that can be decided now, and what has decided it."""
    file = Path(defaults["config_file"])
    try:
        for each in _downstream_jobs(job, file, Catalog([*map(Path, defaults["upstream_files"])])):
            upstream = Upstream.of(each)
            if upstream.failed or not upstream.pending:
                overrides = sorted(each.config.resolution.overrides.items())
                decided_by = list(upstream.failed) or upstream.published
                yield each.params, (str(each.config.timing), overrides, decided_by)
    except GapwrightError:  # Its own run is the place to say what is wrong with it.
        yield {"run_date": str(job.config.run_date)}, flow_run.id


def _downstream_jobs(job: Job, file: Path, catalog: Catalog) -> Iterator[Job]:
    """Yield a config's job for the same time as this one, and those that were left waiting."""
    if job.config.name not in Job.load(file, catalog=catalog).config.resolution.upstream:
        return
    jobs = list(_job_for_same_time(job, file, catalog))
    for time in _times_left_waiting(job, file, catalog):
        if not any(_is_done_by(each, time) for each in jobs):
            jobs.append(job.for_times(file, {"run_time": time.isoformat()}, catalog))
    yield from sorted(jobs, key=lambda each: each.config.timing.moment)


def _is_done_by(job: Job, tick: datetime) -> bool:
    start, end = job.config.timing.previous_time, job.config.timing.run_time
    return tick == end or bool(start and end and start < tick < end)


def _times_left_waiting(job: Job, file: Path, catalog: Catalog) -> list[datetime]:
    """Return a config's waiting ticks that are of the job's date, or have its rows to read."""
    ours = job.config.timing
    if "run_time" not in built_in_times(catalog.outline(file).params):
        return []
    latest = job.for_times(file, {"run_time": ours.moment.isoformat()}, catalog)
    start = ours.previous_time or ours.moment
    waiting = {
        each.run_time
        for day, each in Attempts.of(latest).since(start.date())
        if each.run_time and each.status in _LEFT_WAITING
        if day == ours.run_date or (each.previous_time or each.run_time) < ours.moment
    }
    return list(waiting)


def _job_for_same_time(job: Job, file: Path, catalog: Catalog) -> Iterator[Job]:
    try:
        same = job.for_same_time(file, catalog)
    except ConfigError:  # Its schedule has no tick on that date.
        return
    timing, ours = same.config.timing, job.config.timing
    if timing.run_time is None:
        window = (
            ours.run_time - ours.previous_time if ours.run_time and ours.previous_time else None
        )
        is_by_time = window is not None and window < _SHORTEST_DAY
        yield same if is_by_time else job.for_times(file, {"run_date": ours.run_date}, catalog)
        return
    if same.config.resolution.reads_window and (wider := _wider_times(job, same)):
        yield job.for_times(file, wider, catalog)
        return
    now = datetime.now(UTC).astimezone(timing.zone)
    is_window_open = timing.run_time > now and timing.run_date == now.date()
    if not (is_window_open and same.config.schedule):  # Else its own tick will start it.
        yield job.for_times(file, {"run_time": timing.run_time.isoformat()}, catalog)


def _wider_times(job: Job, downstream: Job) -> Mapping[str, object] | None:
    """Return the parameters that widen a downstream's window, if the job stood for many ticks."""
    ours, theirs = job.config.timing, downstream.config.timing
    if not (ours.run_time and ours.previous_time):
        return None
    usual = job.for_times(job.file, {"run_time": ours.run_time}).config.timing
    if usual.previous_time is None or usual.previous_time <= ours.previous_time:
        return None
    if "previous_time" not in job.params:
        return {"run_date": ours.run_date}
    first = downstream.for_times(downstream.file, {"run_time": ours.previous_time}).config.timing
    return {"run_time": theirs, "previous_time": first} if first != theirs else None
