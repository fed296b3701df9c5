"""A config as a list of stages. The flow and `--no-prefect` both run this list."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from gapwright._utils.memory import sharing_one_heap
from gapwright.checks import FinalGate, verify_observed_cells
from gapwright.config.model import step_stream
from gapwright.errors import explaining_os_errors, withholding
from gapwright.io import Publication, lakes
from gapwright.io.formats.csv.writer import Dialect, translation_notes
from gapwright.io.proof import Proof
from gapwright.io.sql.databases import refuse_misfits
from gapwright.io.storage.access import ANYONE
from gapwright.methods.randomness import RandomStream
from gapwright.persistence import Model, Recipe, write_model
from gapwright.runs import guards
from gapwright.runs.job import Job, short_hash
from gapwright.runs.loading import load
from gapwright.runs.run import Reporter, Run
from gapwright.runs.stacking import stack
from gapwright.steps import Context
from gapwright.steps.indicators import add_indicators
from gapwright.steps.running import run_step
from gapwright.table import Table


@dataclass(frozen=True)
class Stage:
    name: str
    work: Callable[[Run], None]
    touches_storage: bool = False
    """Only such a stage can fail in a way that passes, and it is safe to repeat."""

    def __call__(self, run: Run) -> None:
        run.progress(self.name)
        run.record.failed_stage = self.name
        started = time.perf_counter()
        try:
            with withholding(run.stand_ins):
                self.work(run)
        finally:
            run.record.timings[self.name] = round(time.perf_counter() - started, 4)
        run.record.failed_stage = None


def compile_stages(job: Job) -> list[Stage]:
    config = job.config
    stages = [Stage("load", load, touches_storage=True)]
    for position, entry in enumerate(config.steps):
        stages.append(Stage(entry.step.title, partial(_run_step, position)))
    if config.indicators:
        stages.append(Stage("add indicators", _add_indicators))
    stages.append(Stage("final gate", _gate))
    if job.store_model_at:
        stages.append(Stage("store the model", _store_model, touches_storage=True))
    if not job.dry_run:
        stages.append(Stage("publish", _publish, touches_storage=True))
    return _named_apart(stages)


def stage_names(job: Job) -> list[str]:
    return [stage.name for stage in compile_stages(job)]


def _named_apart(stages: list[Stage]) -> list[Stage]:
    seen: Counter[str] = Counter()
    renamed = []
    for stage in stages:
        seen[stage.name] += 1
        count = seen[stage.name]
        renamed.append(stage if count == 1 else replace(stage, name=f"{stage.name} ({count})"))
    return renamed


def execute(
    run: Run, report: Reporter | None = None, call: Callable[[Stage, Run], None] = Stage.__call__
) -> None:
    """Run every stage through `call`, which is how the flow makes each a task."""
    # Spellings double the table, and memory then matters more than the last second.
    with run.recorded(report), sharing_one_heap() if run.job.keeps_spelling else nullcontext():
        for stage in compile_stages(run.job):
            call(stage, run)


def _run_step(position: int, run: Run) -> None:
    config, entry, earlier = run.config, run.config.steps[position], run.config.steps[:position]
    if entry.impute and config.imputations and len(run.tables) == 1:
        run.tables *= config.imputations
    stored = None
    if run.model and entry.learns:
        stored = run.model.learned[sum(each.learns for each in earlier)]
    for index, context in enumerate(_contexts(run, step_stream(config.seed, config.key, earlier))):
        run.tables[index], learned = run_step(entry.step, run.tables[index], context, stored)
        if entry.learns:
            run.learned.append(learned)


def _contexts(run: Run, random_stream: RandomStream) -> Iterator[Context]:
    """One for each of the run's tables."""
    is_fit = run.job.store_model_at is not None
    structural = run.config.structural_columns
    context = Context(
        random_stream,
        run.journal,
        structural,
        for_reuse=is_fit,
        baseline=run.baseline,
        engine=run.engine,
    )
    if len(run.tables) == 1:
        yield context
        return
    for number in range(1, len(run.tables) + 1):
        run.progress(f"{run.record.failed_stage}, imputation {number} of {len(run.tables)}")
        yield replace(
            context, random_stream=random_stream.spawn("imputation", number), imputation=number
        )


def _add_indicators(run: Run) -> None:
    run.tables = [
        run.engine.transform(add_indicators, table, context)
        for table, context in zip(run.tables, _contexts(run, RandomStream(())), strict=True)
    ]


def _gate(run: Run) -> None:
    for table, context in zip(run.tables, _contexts(run, RandomStream(())), strict=True):
        gate = FinalGate.of(
            table, context.titled("final gate"), run.config.key, run.config.allows_no_rows
        )
        run.journal.note_verdict(run.engine.validate(gate.suite, table))
        run.engine.visit(verify_observed_cells, run.source, table)
    if len(run.tables) > 1:
        run.tables = [stack(run.tables)]
    if run.job.dry_run:  # Otherwise it is done beside the writing.
        _hash_output(run)
    if run.job.dry_run and run.job.looks_at_output:
        _fit_to_lake(run)
        if run.config.output.url:
            refuse_misfits(run.tables[0], run.config.output)


def _store_model(run: Run) -> None:
    assert run.job.store_model_at is not None
    if run.files:
        guards.refuse_changed_source(run.files)
    model = Model.of(Recipe.of(run.config), run.source, run.learned)
    write_model(model, run.job.store_model_at, run.readers)
    run.record.model = str(run.job.store_model_at)


def _hash_output(run: Run) -> None:
    run.record.hashes["output"] = run.engine.hash(run.tables[0])


def _fit_to_lake(run: Run) -> Table:
    """The table in the types of the other days' outputs, if there are any."""
    config, table = run.config, run.tables[0]
    if config.output.url or (lake := lakes.neighbours_schema(config.output)) is None:
        return table
    declared = [
        table.origin.resolve(name) or "" for name, each in config.columns.items() if each.kind
    ]
    lakes.refuse_other_types(table, lake, declared)
    return lakes.with_types_of_empty_columns(table, lake)


def _publish(run: Run) -> None:
    output, table = run.config.output, _fit_to_lake(run)
    proof = Proof(len(run.source), run.config.seed, run.config.imputations, run.started)
    with ThreadPoolExecutor(1) as background:
        chores = [background.submit(run.save_evidence), background.submit(_hash_output, run)]

        def before_commit() -> None:
            for chore in chores:
                chore.result()
            with explaining_os_errors(f"read {run.fills_file}"):
                proof.check_fills(run.fills_file)
            if run.files:
                guards.refuse_changed_source(run.files)
            if not output.parts:
                guards.refuse_losing_other_data(output)
            guards.note_published_day(run.job)

        # Runs that share this tag hold one lock, so they never write at once.
        tag = short_hash(str(run.folder.parent))
        readers = run.job.readers(through_folders=False) or ANYONE  # As a copy would have.
        run.engine.publish(table, Publication(output, proof, tag, readers, before_commit))
    run.record.published, run.record.rows_compared = True, proof.rows_compared
    if run.job.keeps_spelling:
        run.journal.notes += translation_notes(table, Dialect.of(output))
