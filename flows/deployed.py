"""The flow behind every deployment. A worker imports it by name, so it is told which config."""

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
from gapwright.config.loading import declared_params, load_notify
from gapwright.errors import ConfigError
from gapwright.runs import Job, Run
from gapwright.tasks import RunFailed, keeping_data_private

from .cleaning import clean_in_flow
from .connection import flow_run_url
from .notifying import announce

_ENTRYPOINT = "clean"
OWN_PARAMETERS: dict[str, dict[str, Any]] = {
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


def announce_state(_flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A killed process cannot announce itself, so Prefect calls this from the one that ran it."""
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
        message = (state.message or "").rpartition(f"{RunFailed.__name__}: ")[2]
        if trouble := announce(notify, name, str(state.name), message, flow_run_url(flow_run.id)):
            flow_run_logger(flow_run).warning("%s", trouble)
            print(trouble, file=sys.stderr)


def flow_taking(params: Sequence[str]) -> Flow[..., None]:
    """Prefect passes a flow only the parameters that its signature names."""

    def clean(**arguments: Any) -> None:
        _clean(**arguments)

    clean.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None)
            for name in dict.fromkeys([*params, *OWN_PARAMETERS])
        ]
    )
    hooks: Any = [announce_state]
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


def entrypoint_taking(params: Sequence[str]) -> str:
    """The name under which another process finds that flow in this module."""
    return f"{__name__}.{'-'.join([_ENTRYPOINT, *params])}"


def __getattr__(name: str) -> Flow[..., None]:
    first, *params = name.split("-")
    if first != _ENTRYPOINT:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return flow_taking(params)


def _clean(
    config_file: str, accept_drift: bool | None, dry_run: bool | None, **params: Any
) -> None:
    def load() -> Run:
        wanted = _overrides(params, declared_params(config_file))
        return Run(
            Job.load(config_file, wanted, dry_run=bool(dry_run), accept_drift=bool(accept_drift))
        )

    run = None
    try:
        run = keeping_data_private(load)
        clean_in_flow(run)
    except RunFailed as failure:
        _say(f"{run.record.name if run else config_file} failed: {failure}")
        raise
    _say(f"{run.record.name}: {run.record.achievement}")


def _say(verdict: str) -> None:
    """To the terminal of `serve` or of the worker."""
    print(printable(verdict), flush=True)


def _overrides(given: Mapping[str, Any], declared: Mapping[str, str]) -> dict[str, Any]:
    overrides = {
        name: value
        for name, value in given.items()
        if value is not None and value != declared.get(name, "")
    }
    if "run_date" not in {*declared, *overrides} and (day := _scheduled_day()):
        overrides["run_date"] = day
    return overrides


def _scheduled_day() -> str | None:
    """A run that starts late, or is retried next week, is still for the day that it was due."""
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    due, deployment_id = context.flow_run.expected_start_time, context.flow_run.deployment_id
    if due is None or deployment_id is None:
        return None
    with get_client(sync_client=True) as client:
        schedules = client.read_deployment(deployment_id).schedules
    zone = getattr(schedules[0].schedule, "timezone", None) if schedules else None
    return due.astimezone(ZoneInfo(zone) if zone else None).date().isoformat()
