"""The flow that cleans one dataset."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from prefect import Flow, get_run_logger, tags
from prefect.context import FlowRunContext

from gapwright.config import Config, load_config
from gapwright.errors import ResourceError, as_gapwright_error
from gapwright.runs import Job, Run, RunRecord, execute
from gapwright.tasks import RunFailed, keeping_data_private, publish_summary, run_as_task

from .connection import connected, server_ends_with_process, wait_until_recorded


def build_flow(config: str | PathLike[str]) -> Flow[..., RunRecord]:
    """A Prefect flow for one config, to call on its own or from another flow.

    The flow takes `params`, `source`, `output` and `dry_run`, as `gapwright.run` does. Each call
    reads the config afresh, so `${run_date}` is never stale.
    """
    path = Path(config).absolute()

    def clean(
        params: dict[str, Any] | None = None,
        source: Path | None = None,
        output: Path | None = None,
        dry_run: bool = False,
    ) -> RunRecord:
        return _clean(Run(Job.load(path, params, source, output, dry_run)))

    return _as_flow(clean, load_config(config))


def run_through_prefect(run: Run) -> None:
    """Run as a flow, and raise a failure as itself rather than as Prefect saw it."""

    def clean() -> RunRecord:
        return _clean(run)

    try:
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
        name=re.sub(r"[/%&><]", "-", config.name),  # Prefect refuses these characters.
        description=config.description or f"Cleans the missing data of {config.name}.",
        persist_result=False,
        log_prints=False,
        retries=0,
    )
    dataset_flow.dataset_tags = config.tags
    return dataset_flow


def _clean(run: Run) -> RunRecord:
    get_run_logger().info("Cleaning %s with %s", run.record.source, run.record.params)
    try:
        keeping_data_private(lambda: execute(run, run_as_task))
    except RunFailed as failure:
        _report(run, str(failure))
        raise
    _report(run, None)
    return run.record


def _report(run: Run, failure: str | None) -> None:
    """By now the data's fate is settled, so a failure to report it must not change the verdict."""
    logger, context = get_run_logger(), FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    try:
        for warning in run.record.warnings:
            logger.warning("%s", warning)
        publish_summary(run.record, failure)
        if server_ends_with_process() and not wait_until_recorded(
            context.flow_run.id, len(run.record.timings)
        ):
            run.record.notes.append("Prefect has not recorded all of this run's tasks.")
    except Exception as error:
        run.record.notes.append(f"Prefect did not take the summary ({type(error).__name__}).")
