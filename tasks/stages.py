"""Each stage as a named task."""

from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from gapwright.errors import TransientError, unmasking_interruptions
from gapwright.runs import Run, Stage

from .privacy import RunFailed, call_redacting_errors

_RETRY_DELAYS: list[float] = [1, 5, 20]


def run_as_task(stage: Stage, run: Run) -> None:
    """Run a stage as a task, retrying transient errors if it touches storage.

    The task takes no argument, so Prefect has no table to hash, copy or store.
    """
    retries = _RETRY_DELAYS if stage.touches_storage else []

    @task(
        name=stage.name,
        task_run_name=stage.name.replace("{", "{{").replace("}", "}}"),
        cache_policy=NO_CACHE,
        persist_result=False,
        log_prints=False,
        retries=len(retries),
        retry_delay_seconds=retries or None,
        retry_condition_fn=_is_transient,
    )
    def stage_task() -> None:
        call_redacting_errors(lambda: stage(run))

    try:
        with unmasking_interruptions():
            stage_task()
    except RunFailed as failure:
        # The run's own record gets the full error.
        raise failure.original from failure.original.__cause__


def _is_transient(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    failure = state.data
    return isinstance(failure, RunFailed) and isinstance(failure.original, TransientError)
