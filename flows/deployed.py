"""The flow behind every deployment, which takes its config's path as a parameter.

Deployments store this module's name in their entrypoint, so it cannot be renamed.
"""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.schedules import IntervalSchedule
from prefect.context import FlowRunContext
from prefect.exceptions import Abort
from prefect.logging.loggers import flow_run_logger
from tzlocal import get_localzone

from gapwright._utils.phrases import printable
from gapwright.config.catalog import Catalog
from gapwright.config.loader import declared_params, load_notify
from gapwright.config.outline import Outline
from gapwright.errors import ConfigError, as_gapwright_error
from gapwright.runs import Job, Run
from gapwright.runs.upstream import record_failure
from gapwright.tasks import RunFailed, call_redacting_errors

from .connection import flow_run_url
from .dataset_flow import clean_in_flow
from .downstream import early_ending, start_downstream, start_downstream_of_invalid
from .notifications import notify_of_run, send_notice

_ENTRYPOINT = "clean"
_OPTIONS = ("accept_drift", "dry_run", "overwrite", "config_file", "upstream_files")
BUILTIN_PARAMETERS: dict[str, dict[str, Any]] = {
    "run_date": {
        "type": "string",
        "description": "The day to run for, as YYYY-MM-DD. By default, the day that it is due.",
    },
    "run_time": {
        "type": "string",
        "description": "The time to run for, as YYYY-MM-DDTHH:MM. By default, when it is due.",
    },
    "previous_time": {
        "type": "string",
        "description": "Where its window starts. By default, when the run before it was due.",
    },
    "accept_drift": {
        "type": "boolean",
        "default": False,
        "description": "Take this run's source as the new normal.",
    },
    "dry_run": {"type": "boolean", "default": False, "description": "Do all but publish."},
    "overwrite": {
        "type": "boolean",
        "default": False,
        "description": "Let a backfill replace what a later run wrote.",
    },
    "config_file": {"type": "string", "description": "Each run reads it afresh."},
    "upstream_files": {
        "type": "array",
        "items": {"type": "string"},
        "description": "The configs of the datasets that it runs after.",
    },
}


def on_failure(_flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Announce a failed or crashed flow run, and hold back the datasets that run after it.

    It is a state hook, so for a killed run Prefect calls it from the process that started it.
    """
    _notify_of_failure(flow_run, state)
    try:
        if not flow_run.parameters.get("dry_run"):
            _hold_back_downstream(flow_run)
    except Exception as error:
        why = as_gapwright_error(error).message
        flow_run_logger(flow_run).warning("No dataset that runs after this one was told. %s", why)


def _hold_back_downstream(flow_run: FlowRun) -> None:
    try:
        job = _job_of(flow_run, flow_run.parameters)
    except ConfigError:
        day = flow_run.parameters.get("run_date") or (_due(flow_run) or datetime.now()).date()
        start_downstream_of_invalid(Path(flow_run.parameters["config_file"]), str(day), flow_run)
    else:
        record_failure(job, str(flow_run.id))
        start_downstream(job, flow_run)


def _notify_of_failure(flow_run: FlowRun, state: State[Any]) -> None:
    file = flow_run.parameters["config_file"]
    try:
        notify = load_notify(file)
    except ConfigError:
        flow_run_logger(flow_run).warning("The config cannot be read, so nobody is notified.")
        return
    if notify and "failure" in notify.when and not flow_run.parameters.get("dry_run"):
        name = Outline.read(Path(file), {}).name
        error = state.result(raise_on_failure=False) if state.is_failed() else None
        message = str(error) if isinstance(error, RunFailed) else state.message or ""
        url = flow_run_url(flow_run.id)
        if problem := send_notice(notify, name, str(state.name), message, url):
            _report_unsent(flow_run, problem)


def _report_unsent(flow_run: FlowRun, problem: str) -> None:
    flow_run_logger(flow_run).warning("%s", problem)
    print(problem, file=sys.stderr)


def flow_with_params(params: Sequence[str]) -> Flow[..., None]:
    """Build the flow with a config's params in its signature, since Prefect passes no others."""

    def clean(**arguments: Any) -> None:
        _clean(arguments)

    names = dict.fromkeys([*params, *BUILTIN_PARAMETERS])
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]
    clean.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
    hooks: Any = [on_failure]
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


def _clean(arguments: Mapping[str, Any]) -> None:
    """Run a config, and print the outcome on the terminal of `serve` or of the worker."""
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    flow_run, name = context.flow_run, arguments["config_file"]
    try:
        job = call_redacting_errors(lambda: _job_of(flow_run, arguments))
        name = job.config.name
        if ending := call_redacting_errors(lambda: early_ending(job, flow_run)):
            print(printable(f"{name}: {ending.name}. {ending.message}"), flush=True)
            _end_as(flow_run, ending)
        run = call_redacting_errors(lambda: Run(job))
        clean_in_flow(run)
        if job.publishes_own_output:
            call_redacting_errors(lambda: start_downstream(job, flow_run))
    except RunFailed as failure:
        print(printable(f"{name} failed: {failure}"), flush=True)
        raise
    print(printable(f"{name}: {run.record.achievement}"), flush=True)
    if problem := notify_of_run(run, None):
        _report_unsent(flow_run, problem)


def _end_as(flow_run: FlowRun, state: State[Any]) -> NoReturn:
    """End the flow run. Were it to return a cancelled state, Prefect would log a traceback."""
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(flow_run.id, state)
    flow_run.state = state  # For the last line of its log.
    raise Abort(state.message)


def _job_of(flow_run: FlowRun, arguments: Mapping[str, Any]) -> Job:
    """Load a flow run's job. A config's own parameter has a built-in one's name to itself."""
    file = arguments["config_file"]
    declared = declared_params(file)
    options = {name: arguments.get(name) for name in _OPTIONS if name not in declared}
    given = {
        name: value
        for name, value in arguments.items()
        if name not in options and value is not None and value != declared.get(name, "")
    }
    return Job.load(
        file,
        given,
        dry_run=bool(options.get("dry_run")),
        accept_drift=bool(options.get("accept_drift")),
        overwrite=bool(options.get("overwrite")),
        catalog=Catalog([*map(Path, options.get("upstream_files") or ())], given),
        due=_due(flow_run),
    )


def _due(flow_run: FlowRun) -> datetime | None:
    """Return when a flow run was due, in its schedule's zone, however late it is."""
    if flow_run.expected_start_time is None or flow_run.deployment_id is None:
        return None
    with get_client(sync_client=True) as client:
        schedules = client.read_deployment(flow_run.deployment_id).schedules
    schedule = schedules[0].schedule if schedules else None
    name = getattr(schedule, "timezone", None)
    if isinstance(schedule, IntervalSchedule) and name == "UTC":
        name = None  # It may be in UTC only so that it loses no tick.
    zone = ZoneInfo(name) if name else get_localzone()
    return datetime.fromtimestamp(flow_run.expected_start_time.timestamp(), zone)
