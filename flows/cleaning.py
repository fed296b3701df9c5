"""The flow that cleans one dataset."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow, get_run_logger, tags
from prefect.context import FlowRunContext

from gapwright.config import Config, load_config
from gapwright.errors import ResourceError, as_gapwright_error
from gapwright.report.run_report import write_report
from gapwright.runs import Job, Run, RunRecord, execute
from gapwright.tasks import (
    RunFailed,
    as_markdown,
    keeping_data_private,
    publish_summary,
    run_as_task,
    showing_progress,
)

from .connection import connected, flow_run_url, server_ends_with_process, wait_until_recorded
from .notifying import announcing_failure


def build_flow(config: str | PathLike[str]) -> Flow[..., RunRecord]:
    """A Prefect flow for one config, to call on its own or from another flow.

    The flow takes the options of `gapwright.run`. Each call reads the config afresh, so
    `${run_date}` is never stale.
    """
    path = Path(config).absolute()

    def clean(
        params: dict[str, Any] | None = None,
        source: str | Path | None = None,
        output: str | Path | None = None,
        dry_run: bool = False,
        accept_drift: bool = False,
    ) -> RunRecord:
        run = Run(Job.load(path, params, source, output, dry_run, accept_drift))
        with announcing_failure(run):
            return clean_in_flow(run)

    return _as_flow(clean, load_config(config))


def run_through_prefect(run: Run) -> None:
    """Run as a flow, and raise a failure as itself rather than as Prefect saw it."""

    def clean() -> RunRecord:
        return clean_in_flow(run)

    try:
        with announcing_failure(run):
            _as_flow(clean, run.config)()
    except RunFailed as failure:
        known = as_gapwright_error(failure.original)
        raise known from (known.__cause__ if known is failure.original else failure.original)
    except ResourceError:
        raise
    except Exception as error:
        done = (
            "after the output was published" if run.record.published else "so nothing was published"
        )
        raise ResourceError(
            f"Prefect could not record the run, {done}. Check its server, or use --no-prefect.",
            f"{type(error).__name__}: {error}",
        ) from error


class _DatasetFlow(Flow[..., RunRecord]):
    """A flow that brings its own server when none is configured."""

    dataset_tags: tuple[str, ...] = ()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with connected(), tags(*self.dataset_tags):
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
    return re.sub(r"[/%&><]", "-", name)  # Prefect refuses these characters.


def description_of(config: Config) -> str:
    return config.description or f"Cleans the missing data of {as_markdown(config.name)}."


def clean_in_flow(run: Run) -> RunRecord:
    """The body of every dataset's flow."""
    get_run_logger().info("Cleaning %s with %s", run.record.source, run.record.params)
    run.record.flow_run_url = flow_run_url(_flow_run_id())
    try:
        with showing_progress(run):
            keeping_data_private(lambda: execute(run, write_report, run_as_task))
    except RunFailed as failure:
        _report(run, str(failure))
        raise
    _report(run, None)
    return run.record


def _flow_run_id() -> UUID:
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    return context.flow_run.id


def _report(run: Run, failure: str | None) -> None:
    """By now the data's fate is settled, so a failure to report it must not change the verdict."""
    logger = get_run_logger()
    try:
        for warning in run.record.warnings:
            logger.warning("%s", run.public(warning))
        publish_summary(run, failure)
        if server_ends_with_process() and not wait_until_recorded(
            _flow_run_id(), len(run.record.timings)
        ):
            run.record.notes.append("Prefect has not recorded all of this run's tasks.")
    except Exception as error:
        run.record.notes.append(f"Prefect did not take the summary ({type(error).__name__}).")
