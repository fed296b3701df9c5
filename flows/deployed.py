"""The flow behind every deployment, which takes its config's path as a parameter.

Deployments store this module's name in their entrypoint, so it cannot be renamed.
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.logging.loggers import flow_run_logger

from gapwright._utils.phrases import printable
from gapwright.config.loader import declared_params, load_notify
from gapwright.errors import ConfigError
from gapwright.runs import Job, Run
from gapwright.tasks import RunFailed, call_redacting_errors

from .connection import flow_run_url
from .dataset_flow import clean_in_flow
from .notifications import send_notice

_ENTRYPOINT = "clean"
BUILTIN_PARAMETERS: dict[str, dict[str, Any]] = {
    "run_date": {
        "type": "string",
        "description": "The day to run for, as YYYY-MM-DD. By default, the day that it is due.",
    },
    "accept_drift": {
        "type": "boolean",
        "default": False,
        "description": "Take this run's source as the new normal.",
    },
    "dry_run": {"type": "boolean", "default": False, "description": "Do all but publish."},
    "config_file": {"type": "string", "description": "Each run reads it afresh."},
}


def notify_of_state(_flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Send the config's notification of a failed or crashed flow run.

    It is a state hook, so for a killed run Prefect calls it from the process that started it.
    """
    file = flow_run.parameters["config_file"]
    try:
        notify = load_notify(file)
    except ConfigError:
        flow_run_logger(flow_run).warning("The config cannot be read, so nobody is notified.")
        return
    if notify and not flow_run.parameters.get("dry_run"):
        name = Path(file).stem
        with suppress(ConfigError):
            name = Job.load(file).config.name
        error = state.result(raise_on_failure=False) if state.is_failed() else None
        message = str(error) if isinstance(error, RunFailed) else state.message or ""
        url = flow_run_url(flow_run.id)
        if problem := send_notice(notify, name, str(state.name), message, url):
            flow_run_logger(flow_run).warning("%s", problem)
            print(problem, file=sys.stderr)


def flow_with_params(params: Sequence[str]) -> Flow[..., None]:
    """Build the flow with a config's params in its signature, since Prefect passes no others."""

    def clean(**arguments: Any) -> None:
        _clean(**arguments)

    names = dict.fromkeys([*params, *BUILTIN_PARAMETERS])
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]
    clean.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
    hooks: Any = [notify_of_state]
    return Flow(
        clean,
        name="gapwright",
        validate_parameters=False,
        persist_result=False,
        log_prints=False,
        retries=0,
        on_failure=hooks,
        on_crashed=hooks,
    )


def entrypoint_for(params: Sequence[str]) -> str:
    """Return the name by which a worker imports `flow_with_params(params)`."""
    return f"{__name__}.{'-'.join([_ENTRYPOINT, *params])}"


def __getattr__(name: str) -> Flow[..., None]:
    """Resolve a name made by `entrypoint_for`."""
    first, *params = name.split("-")
    if first != _ENTRYPOINT:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return flow_with_params(params)


def _clean(
    config_file: str, accept_drift: bool | None, dry_run: bool | None, **params: Any
) -> None:
    """Run a config, and print the outcome on the terminal of `serve` or of the worker."""

    def load() -> Run:
        given = _overrides(params, declared_params(config_file))
        job = Job.load(config_file, given, dry_run=bool(dry_run), accept_drift=bool(accept_drift))
        return Run(job)

    run = None
    try:
        run = call_redacting_errors(load)
        clean_in_flow(run)
    except RunFailed as failure:
        print(printable(f"{run.record.name if run else config_file} failed: {failure}"), flush=True)
        raise
    print(printable(f"{run.record.name}: {run.record.achievement}"), flush=True)


def _overrides(given: Mapping[str, Any], declared: Mapping[str, str]) -> dict[str, Any]:
    """Return the parameters that differ from the config's defaults, and the scheduled day."""
    overrides = {
        name: value
        for name, value in given.items()
        if value is not None and value != declared.get(name, "")
    }
    if "run_date" not in {*declared, *overrides} and (day := _scheduled_day()):
        overrides["run_date"] = day
    return overrides


def _scheduled_day() -> str | None:
    """Return the day on which this flow run was due, in its schedule's zone, however late it is."""
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    due, deployment_id = context.flow_run.expected_start_time, context.flow_run.deployment_id
    if due is None or deployment_id is None:
        return None
    with get_client(sync_client=True) as client:
        schedules = client.read_deployment(deployment_id).schedules
    zone = getattr(schedules[0].schedule, "timezone", None) if schedules else None
    return due.astimezone(ZoneInfo(zone) if zone else None).date().isoformat()
