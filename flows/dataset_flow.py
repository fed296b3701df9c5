"""The flow that cleans one dataset."""

import re
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger, tags
from prefect.runtime import flow_run

from gapwright.config import Config, load_config
from gapwright.errors import ResourceError, as_gapwright_error, unmasking_interruptions
from gapwright.report.run_report import write_report
from gapwright.runs import Job, Run, RunRecord, execute
from gapwright.tasks import (
    RunFailed,
    call_redacting_errors,
    escape_markdown,
    publish_summary,
    run_as_task,
    showing_progress,
)

from .connection import connected, flow_run_url, server_ends_with_process, wait_until_recorded
from .notifications import notifying

_SECONDS_TO_RECORD_INTERRUPTION = 20


def build_flow(config: str | PathLike[str]) -> Flow[..., RunRecord]:
    """Build the Prefect flow of one config, to call on its own or from another flow.

    Args:
        config: The path of a YAML config. Each call of the flow reads it afresh, so
            `${run_date}` is never stale.

    Returns:
        A flow that takes the options of `gapwright.run`, and returns the run's `RunRecord`. If
        the run fails it raises `gapwright.tasks.RunFailed`, whose `original` is the full error.

    Raises:
        ConfigError: The config cannot be read, or is not valid.
    """
    path = Path(config).absolute()

    def clean(
        params: dict[str, Any] | None = None,
        source: str | Path | None = None,
        output: str | Path | None = None,
        dry_run: bool = False,
        accept_drift: bool = False,
        overwrite: bool = False,
    ) -> RunRecord:
        run = Run(Job.load(path, params, source, output, dry_run, accept_drift, overwrite))
        with notifying(run):
            return clean_in_flow(run)

    return _as_flow(clean, load_config(config))


def run_through_prefect(run: Run) -> None:
    """Execute a run as a flow. A failure is raised as its own `GapwrightError`."""

    try:
        with notifying(run):
            _as_flow(lambda: clean_in_flow(run), run.config)()
    except RunFailed as failure:
        explained = as_gapwright_error(failure.original)
        raise explained from (
            explained.__cause__ if explained is failure.original else failure.original
        )
    except ResourceError:
        raise
    except Exception as error:
        published = run.record.published
        outcome = "after the output was published" if published else "so nothing was published"
        raise ResourceError(
            f"Prefect could not record the run, {outcome}. Check its server, or use --no-prefect.",
            f"{type(error).__name__}: {error}",
        ) from error


class _DatasetFlow(Flow[..., RunRecord]):
    """A flow that brings its own server when none is configured."""

    dataset_tags: tuple[str, ...] = ()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with unmasking_interruptions(), connected(), tags(*self.dataset_tags):
            return super().__call__(*arguments, **keywords)


def _as_flow(function: Callable[..., RunRecord], config: Config) -> Flow[..., RunRecord]:
    dataset_flow = _DatasetFlow(
        function,
        name=prefect_name(config.name),
        description=description_of(config),
        persist_result=False,
        log_prints=False,
        retries=0,
    )
    dataset_flow.dataset_tags = config.tags
    return dataset_flow


def prefect_name(name: str) -> str:
    """Return a dataset's name without the characters that Prefect refuses in a flow's."""
    return re.sub(r"[/%&><]", "-", name)


def description_of(config: Config) -> str:
    """Return the Markdown that describes a dataset's flow and deployment."""
    return config.description or f"Cleans the missing data of {escape_markdown(config.name)}."


def clean_in_flow(run: Run) -> RunRecord:
    """Execute a run inside the current flow, with each stage as a task, and report it."""
    get_run_logger().info("Cleaning %s with %s", run.record.source, run.record.params)
    run.record.flow_run_url = flow_run_url(flow_run.id)
    try:
        with showing_progress(run):
            call_redacting_errors(lambda: execute(run, write_report, run_as_task))
    except RunFailed as failure:
        _report_to_prefect(run, str(failure))
        raise
    except BaseException:
        if server_ends_with_process():  # Or the interrupted task would show as running for good.
            with suppress(Exception):
                wait_until_recorded(len(run.record.timings), _SECONDS_TO_RECORD_INTERRUPTION)
        raise
    _report_to_prefect(run, None)
    return run.record


def _report_to_prefect(run: Run, failure: str | None) -> None:
    """Send the warnings and the summary. The run is over, so a failure here is only a note."""
    logger = get_run_logger()
    try:
        for warning in run.record.warnings:
            logger.warning("%s", run.public(warning))
        publish_summary(run, failure)
        if server_ends_with_process() and not wait_until_recorded(len(run.record.timings)):
            run.record.notes.append("Prefect has not recorded all of this run's tasks.")
    except Exception as error:
        run.record.notes.append(f"Prefect did not take the summary ({type(error).__name__}).")
