"""A run as a sequence of stages, which the flow and `--no-prefect` both go through."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from gapwright._utils.memory import using_system_allocator
from gapwright.errors import unmasking_interruptions, withholding
from gapwright.persistence import Model, Recipe, write_model
from gapwright.pipeline import FINAL_GATE, Pipeline
from gapwright.runs import guards
from gapwright.runs.job import Job
from gapwright.runs.loading import load
from gapwright.runs.publishing import hash_output, publish, rehearse_publishing
from gapwright.runs.run import Reporter, Run
from gapwright.runs.upstream import attempting
from gapwright.steps.retyping import with_types_of


@dataclass(frozen=True)
class Stage:
    """One named, timed part of a run, which the flow makes a task."""

    name: str
    work: Callable[[Run], None]
    touches_storage: bool = False
    """Whether it can fail in a way that passes. Such a stage is safe to repeat."""

    def __call__(self, run: Run) -> None:
        run.progress(self.name)
        run.record.failed_stage = self.name
        started = time.perf_counter()
        try:
            with unmasking_interruptions(), withholding(run.stand_ins):
                self.work(run)
        finally:
            run.record.timings[self.name] = round(time.perf_counter() - started, 4)
        run.record.failed_stage = None


_LOAD = Stage("load", load, touches_storage=True)


def execute(
    run: Run, report: Reporter | None = None, call: Callable[[Stage, Run], None] = Stage.__call__
) -> None:
    """Run every stage through `call`, which is how the flow makes each a task."""
    # Spellings double the table, and memory then matters more than the last second.
    with (
        run.recorded(report),
        attempting(run) as confirm_upstream,
        using_system_allocator() if run.job.keeps_spelling else nullcontext(),
    ):
        call(_LOAD, run)
        confirm_upstream()
        run.pipeline.run_steps(lambda title, work: call(Stage(title, lambda _: work()), run))
        for stage in _last_stages(run.job):
            call(stage, run)


def stage_names(job: Job) -> list[str]:
    last = (stage.name for stage in _last_stages(job))
    return [_LOAD.name, *Pipeline.of(job.config).titles, *last]


def _last_stages(job: Job) -> list[Stage]:
    stages = [Stage(FINAL_GATE, _gate)]
    if job.store_model_at:
        stages.append(Stage("store the model", _store_model, touches_storage=True))
    if not job.dry_run:
        stages.append(Stage("publish", publish, touches_storage=True))
    return stages


def _gate(run: Run) -> None:
    run.pipeline.run_gate()
    if run.job.dry_run:  # Otherwise it is done beside the writing.
        hash_output(run)
    if run.job.dry_run and run.job.looks_at_output:
        rehearse_publishing(run)


def _store_model(run: Run) -> None:
    assert run.job.store_model_at is not None
    if run.files:
        guards.refuse_changed_source(run.files)
    source = with_types_of(run.pipeline.tables[0], run.pipeline.source)
    model = Model.of(Recipe.of(run.config), source, run.pipeline.learned)
    write_model(model, run.job.store_model_at, run.readers)
    run.record.model = str(run.job.store_model_at)
