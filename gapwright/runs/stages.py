"""A config as a list of stages. The flow and `--no-prefect` both run this list."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from gapwright.checks import final_gate, verify_observed_cells
from gapwright.config import Config
from gapwright.errors import ConfigError, explaining_os_errors
from gapwright.io import read_source, write_output
from gapwright.methods.chance import Chance
from gapwright.phrases import counted
from gapwright.runs import guards
from gapwright.runs.fingerprint import hash_values
from gapwright.runs.job import Job, short_hash
from gapwright.runs.memory import release_freed_memory, sharing_one_heap
from gapwright.runs.publishing import replacing
from gapwright.runs.run import Run
from gapwright.steps import Check, Context, Impute, Step
from gapwright.steps.base import unknown_columns
from gapwright.steps.indicators import add_indicators
from gapwright.table.column import is_infinite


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
            self.work(run)
        finally:
            run.record.timings[self.name] = round(time.perf_counter() - started, 4)
        run.record.failed_stage = None


def compile_stages(job: Job) -> list[Stage]:
    config = job.config
    stages = [Stage("load", _load, touches_storage=True)]
    imputes = 0
    for entry in config.steps:
        # Counting only impute steps means that adding a check changes no draw.
        stages.append(Stage(entry.step.title, partial(_run_step, entry.step, imputes)))
        imputes += isinstance(entry.step, Impute)
    if config.indicators:
        stages.append(Stage("add indicators", _add_indicators))
    stages.append(Stage("final gate", _gate))
    if not job.dry_run:
        stages.append(Stage("publish", _publish, touches_storage=True))
    return _named_apart(stages)


def _named_apart(stages: list[Stage]) -> list[Stage]:
    seen: Counter[str] = Counter()
    renamed = []
    for stage in stages:
        seen[stage.name] += 1
        count = seen[stage.name]
        renamed.append(stage if count == 1 else replace(stage, name=f"{stage.name} ({count})"))
    return renamed


def execute(run: Run, call: Callable[[Stage, Run], None] = Stage.__call__) -> None:
    """Run every stage through `call`, which is how the flow makes each a task."""
    # Spellings double the table, and memory then matters more than the last second.
    with run.recorded(), sharing_one_heap() if run.job.keeps_spelling else nullcontext():
        for stage in compile_stages(run.job):
            call(stage, run)


def _load(run: Run) -> None:
    config, record = run.config, run.record
    if not run.job.dry_run:
        with explaining_os_errors(f"reach {config.output.path}"):
            guards.refuse_overwriting_source(config)
            guards.refuse_backfill_over_later_day(run.job)
    table, record.hashes["input"] = read_source(
        config.source, config.declarations, run.job.keeps_spelling
    )
    run.source = run.table = table
    record.rows_in, record.missing_before = len(table), table.gap_counts()
    record.types = {column.name: column.kind.value for column in table}
    record.blank_rows_skipped = table.origin.blank_rows
    if table.origin.blank_rows:
        run.journal.notes.append(f"Skipped {counted(table.origin.blank_rows, 'empty row')}.")
    for column in table:
        if count := int(is_infinite(column.values).sum()):
            record.infinite[column.name] = count
            run.journal.notes.append(
                f"'{column.name}' has {counted(count, 'infinite value')}, kept as such."
            )
    _refuse_unknown_columns(config, run)


def _refuse_unknown_columns(config: Config, run: Run) -> None:
    """A check on an absent column is that check's failure, so checks are left to find their own."""
    steps = [entry.step for entry in config.steps if not isinstance(entry.step, Check)]
    if problems := unknown_columns(steps, run.source.origin):
        raise ConfigError.listing(problems)


def _run_step(step: Step, imputes_before: int, run: Run) -> None:
    config = run.config
    chance = Chance((config.seed, imputes_before), config.key)
    context = Context(chance, run.journal, config.structural_columns)
    for operation in step.operations():
        learned = operation.fit(run.table, context)
        release_freed_memory()
        run.table = operation.apply(learned, run.table, context)
        release_freed_memory()


def _add_indicators(run: Run) -> None:
    run.table = add_indicators(run.table)


def _gate(run: Run) -> None:
    gate = final_gate(run.table, run.config.key, run.config.allows_no_rows)
    run.journal.note_verdict(gate.validate())
    verify_observed_cells(run.source, run.table)
    if run.job.dry_run:  # Otherwise it is done beside the writing.
        _hash_output(run)


def _hash_output(run: Run) -> None:
    run.record.hashes["output"] = hash_values(run.table)


def _publish(run: Run) -> None:
    output = run.config.output
    with ThreadPoolExecutor(1) as background, explaining_os_errors(f"write {output.path}"):
        chores = [background.submit(run.save_evidence), background.submit(_hash_output, run)]

        def commit() -> None:
            for chore in chores:
                chore.result()
            guards.note_published_day(run.job)

        # Runs that share this tag hold one lock, so they never write at once.
        tag = short_hash(str(run.folder.parent))
        with replacing(output.file, tag, before_replacing=commit) as sink:
            write_output(run.table, sink, output)
    run.record.published = True
