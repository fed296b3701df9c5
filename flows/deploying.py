"""A config as a Prefect deployment."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from keyword import iskeyword
from typing import NoReturn
from zoneinfo import ZoneInfo

from prefect import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.callables import ParameterSchema
from tzlocal import get_localzone_name

from gapwright._utils.telemetry import SWITCHES
from gapwright.config.loading import declared_params
from gapwright.config.schedule import Schedule
from gapwright.errors import ConfigError, GapwrightError, ResourceError
from gapwright.runs import Job

from .cleaning import description_of, prefect_name
from .connection import connected
from .deployed import OWN_PARAMETERS, entrypoint_taking, flow_taking

Attempt = Callable[[Job], AbstractContextManager[None]]
"""Reports how one config fared, and lets the others go on."""

_OUR_SCHEDULE = "gapwright"


def deploy(jobs: Sequence[Job], pool: str, attempt: Attempt) -> None:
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
            with attempt(job):
                deployment = deployment_of(job)
                deployment.work_pool_name = pool
                deployment.job_variables = {"env": SWITCHES} if takes_env else {}
                with explaining_prefect_errors():
                    deployment.apply()


def _refuse_no_server() -> NoReturn:
    raise ConfigError(
        "No Prefect server is configured. Set PREFECT_API_URL, or use `gapwright serve`, which "
        "brings its own."
    )


@contextmanager
def explaining_prefect_errors() -> Iterator[None]:
    try:
        yield
    except GapwrightError:
        raise
    except Exception as error:
        raise ResourceError(
            "The Prefect server failed or refused a request. Check that it is up, and its log.",
            f"{type(error).__name__}: {error}",
        ) from error


def deployment_of(job: Job) -> RunnerDeployment:
    """An operator's pause, of the deployment or of its schedule, outlasts applying this again."""
    config, declared = job.config, declared_params(job.file)
    for name, default in declared.items():
        if (
            not name.isidentifier()
            or iskeyword(name)
            or name in OWN_PARAMETERS.keys() - {"run_date"}
        ):
            raise default.error(
                f"A deployment cannot have a parameter '{name}': Prefect needs a Python name, and "
                "one that is not taken. Rename it."
            )
    deployment = RunnerDeployment.from_flow(
        flow_taking(list(declared)).with_options(name=prefect_name(config.name)),
        name=job.folder_name,
        description=description_of(config),
        tags=list(config.tags),
        parameters={name: str.__str__(text) for name, text in declared.items()}
        | {"config_file": str(job.file)},
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.entrypoint = entrypoint_taking(list(declared))
    deployment.schedules = [_schedule_of(config.schedule)] if config.schedule else []
    _succeed_earlier_version(deployment)
    properties = {name: {"type": "string"} for name in declared} | OWN_PARAMETERS
    deployment._parameter_openapi_schema = ParameterSchema(
        title="Parameters",
        type="object",
        properties={
            name: {"title": name, "position": position, **described}
            for position, (name, described) in enumerate(properties.items())
        },
        required=["config_file"],
    )
    return deployment


def _schedule_of(schedule: Schedule) -> DeploymentScheduleCreate:
    zone = schedule.timezone or get_localzone_name()
    rhythm: CronSchedule | IntervalSchedule
    if period := schedule.period:
        # Counted from one midnight, so that a restart does not move the ticks.
        midnight = datetime(2024, 1, 1, tzinfo=ZoneInfo(zone))
        rhythm = IntervalSchedule(interval=period, anchor_date=midnight, timezone=zone)
    else:
        rhythm = CronSchedule(cron=str(schedule.cron), timezone=zone)
    return DeploymentScheduleCreate(schedule=rhythm, slug=_OUR_SCHEDULE)


def _succeed_earlier_version(deployment: RunnerDeployment) -> None:
    """Left alone, Prefect would lift a pause, and keep a schedule that the config has lost."""
    with explaining_prefect_errors(), get_client(sync_client=True) as client:
        try:
            earlier = client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            return
        deployment.paused = earlier.paused
        for schedule in () if deployment.schedules else earlier.schedules:
            if schedule.slug == _OUR_SCHEDULE:
                client.delete_deployment_schedule(earlier.id, schedule.id)
