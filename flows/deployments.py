"""Registering a config as a Prefect deployment."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, timedelta
from keyword import iskeyword
from typing import Any, NoReturn
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from gapwright._utils.telemetry import TELEMETRY_OFF
from gapwright.config import Config
from gapwright.config.loader import declared_params
from gapwright.config.schedule import FIRST_DAY, Schedule
from gapwright.config.times import start_of
from gapwright.errors import ConfigError, GapwrightError, ResourceError
from gapwright.runs import Job

from .connection import connected
from .dataset_flow import description_of, prefect_name
from .deployed import BUILTIN_PARAMETERS, entrypoint_for, flow_with_params
from .downstream import tag_after

JobReporter = Callable[[Job], AbstractContextManager[None]]
"""Wraps the registration of one job, reports its outcome, and suppresses its error."""

_SCHEDULE_SLUG = "gapwright"


def deploy(jobs: Sequence[Job], pool: str, reporting: JobReporter) -> None:
    """Register each config with a work pool, whose workers will run it."""
    with connected(_refuse_no_server):
        with explaining_prefect_errors(), get_client(sync_client=True) as client:
            try:
                template = client.read_work_pool(pool).base_job_template
            except ObjectNotFound:
                raise ConfigError(
                    f"Prefect has no work pool '{pool}'. Create it with "
                    "`prefect work-pool create --type process NAME`, or correct --pool."
                ) from None
        # A worker's process imports Prefect before Gapwright can switch its telemetry off.
        takes_env = "env" in template.get("variables", {}).get("properties", {})
        for job in jobs:
            with reporting(job):
                register(
                    job, RunnerDeployment.apply, pool, {"env": TELEMETRY_OFF} if takes_env else {}
                )


def _refuse_no_server() -> NoReturn:
    raise ConfigError(
        "No Prefect server is configured. Set PREFECT_API_URL, or use `gapwright serve`, which "
        "brings its own."
    )


@contextmanager
def explaining_prefect_errors() -> Iterator[None]:
    """Turn any error of Prefect's client into a `ResourceError`."""
    try:
        yield
    except GapwrightError:
        raise
    except Exception as error:
        raise ResourceError(
            "The Prefect server failed or refused a request. Check that it is up, and its log.",
            f"{type(error).__name__}: {error}",
        ) from error


def register(
    job: Job, apply: Callable[[RunnerDeployment], Any], pool: str | None, variables: dict[str, Any]
) -> UUID:
    """Create or update a job's deployment with `apply`, and return its id.

    An operator's pause, of the deployment or of its schedule, is kept.
    """
    config, declared = job.config, declared_params(job.file)
    reserved = ["accept_drift", "dry_run", "config_file", *["upstream_files"] * bool(config.after)]
    for name, default in declared.items():
        if not name.isidentifier() or iskeyword(name) or name in reserved:
            raise default.error(
                f"A deployment cannot have a parameter '{name}': Prefect needs a Python name, and "
                "one that is not taken. Rename it."
            )
    files: dict[str, Any] = {"config_file": str(job.file)}
    if config.after:
        ancestors = job.catalog.ancestors(job.catalog.outline(job.file))
        files["upstream_files"] = [str(each.file) for each in ancestors]
    deployment = RunnerDeployment.from_flow(
        flow_with_params(list(declared)).with_options(name=prefect_name(config.name)),
        name=job.folder_name,
        description=description_of(config),
        tags=[*config.tags, *map(tag_after, config.after)],
        parameters={name: str.__str__(text) for name, text in declared.items()} | files,
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
        job_variables=variables,
    )
    deployment.work_pool_name = pool  # Only an assigned None takes it out of an earlier pool.
    deployment.entrypoint = entrypoint_for(list(declared))
    deployment.schedules = (
        [prefect_schedule(config.schedule, bool(config.run_time))] if config.schedule else []
    )
    with explaining_prefect_errors(), get_client(sync_client=True) as client:
        _reconcile_with_existing(client, deployment)
        deployment_id: UUID = apply(deployment)
        client.update_deployment(deployment_id, _parameter_form(declared, config))
    return deployment_id


def _parameter_form(declared: Iterable[str], config: Config) -> DeploymentUpdate:
    """Return the update that gives the UI's form the parameters' types and descriptions."""
    unused = [] if config.run_time else ["run_time", "previous_time"]
    unused += [] if config.after else ["upstream_files"]
    fields: dict[str, dict[str, Any]] = {name: {"type": "string"} for name in declared}
    for name, field in BUILTIN_PARAMETERS.items():
        if name == "run_date" or name not in (*fields, *unused):
            fields[name] = field
    properties = {
        name: {"title": name, "position": position, **field}
        for position, (name, field) in enumerate(fields.items())
    }
    schema = {"title": "Parameters", "type": "object", "required": ["config_file"]}
    return DeploymentUpdate(parameter_openapi_schema=schema | {"properties": properties})


def prefect_schedule(schedule: Schedule, uses_time: bool) -> DeploymentScheduleCreate:
    """Translate a config's schedule for Prefect."""
    zone = schedule.timezone or get_localzone_name()
    ticks: CronSchedule | IntervalSchedule
    if period := schedule.period:
        midnight = start_of(FIRST_DAY, ZoneInfo(zone)).astimezone(UTC)
        # In a zone, Prefect drops the ticks of the hour that the clocks repeat.
        zone = "UTC" if uses_time and period < timedelta(days=1) else zone
        ticks = IntervalSchedule(interval=period, anchor_date=midnight, timezone=zone)
    else:
        ticks = CronSchedule(cron=str(schedule.cron), timezone=zone)
    return DeploymentScheduleCreate(schedule=ticks, slug=_SCHEDULE_SLUG)


def _reconcile_with_existing(client: SyncPrefectClient, deployment: RunnerDeployment) -> None:
    """Keep an existing pause, and delete a schedule that the config has lost."""
    with suppress(ObjectNotFound):
        existing = client.read_deployment_by_name(deployment.full_name)
        deployment.paused = existing.paused
        for schedule in () if deployment.schedules else existing.schedules:
            if schedule.slug == _SCHEDULE_SLUG:
                client.delete_deployment_schedule(existing.id, schedule.id)
