"""The first stage: the guards, the stored model and the source."""

import hashlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from gapwright.errors import ConfigError
from gapwright.parallel import map_in_threads
from gapwright.phrases import counted, listed
from gapwright.runs import guards
from gapwright.runs.run import Run
from gapwright.steps.base import unknown_columns
from gapwright.stored import read_model
from gapwright.stored.archive import refuse_overwriting_other_file
from gapwright.table import Column, Table
from gapwright.table.column import is_infinite
from gapwright.table.lookalikes import labels_of, lookalikes


def load(run: Run) -> None:
    config, job = run.config, run.job
    if job.store_model_at:
        refuse_overwriting_other_file(job.store_model_at)
    if not job.dry_run:
        guards.refuse_overwriting_source(config.source, config.output)
        if job.usual_source and job.usual_source.is_resolvable:
            guards.refuse_overwriting_source(job.usual_source, config.output)
        guards.refuse_backfill_over_later_day(job)

    declarations = config.declarations
    if config.model:
        run.model = read_model(Path(config.model))
        run.model.refuse_other_recipe(config)
        run.record.model = str(config.model)
        with Path(config.model).open("rb") as file:
            run.record.hashes["model"] = hashlib.file_digest(file, "sha256").hexdigest()
        declarations = declarations.fixing(run.model.types)

    run.source, run.record.hashes["input"] = run.engine.read(
        config.source, declarations, job.keeps_spelling, config.params
    )
    run.tables = [run.source]
    _note_source(run)

    # A check on an absent column is that check's failure, and a model does without some columns.
    steps = [each for each in config.steps if not (each.check or (run.model and each.learns))]
    if problems := unknown_columns(steps, run.source.origin):
        raise ConfigError.listing(problems)
    if run.model:
        run.model.refuse_absent_predictors(run.model.recipe, run.source)


def _note_source(run: Run) -> None:
    table, record, notes = run.source, run.record, run.journal.notes
    record.rows_in, record.missing_before = len(table), table.gap_counts()
    record.types = {column.name: column.kind.value for column in table}
    record.blank_rows_skipped = table.origin.blank_rows
    notes += table.origin.notes
    if table.origin.blank_rows:
        notes.append(f"Skipped {counted(table.origin.blank_rows, 'empty row')}.")
    infinite: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    labels: dict[str, set[str]] = defaultdict(set)
    for batch in run.engine.map(_oddities, table):
        for name, (infinities, skips, own_labels) in batch.items():
            infinite[name] += infinities
            skipped[name] += skips
            labels[name] |= own_labels
    record.infinite, record.not_applicable = dict(+infinite), dict(+skipped)
    for name, count in record.infinite.items():
        notes.append(f"'{name}' has {counted(count, 'infinite value')}, kept as such.")
    for name, count in record.not_applicable.items():
        notes.append(f"'{name}' does not apply to {counted(count, 'empty cell')}.")
    for name in table.columns:
        if groups := lookalikes(labels[name]):
            record.lookalike_labels[name] = groups
            run.journal.warnings.append(
                f"'{name}' has {counted(sum(map(len, groups)), 'label')} that differ from "
                "another only in case, spaces or Unicode form. They count as different; run.json "
                "lists them."
            )
    if run.model:
        if absent := [name for name in run.model.types if name not in table.columns]:
            notes.append(f"The model knows columns that the source lacks: {listed(absent)}.")
        if new := [name for name in table.columns if name not in run.model.types]:
            notes.append(f"The source has columns that the model does not know: {listed(new)}.")


def _oddities(table: Table) -> dict[str, tuple[int, int, set[str]]]:
    """For each column: its infinite values, its empty cells that are no gaps, and its labels."""

    def look_at(column: Column) -> tuple[int, int, set[str]]:
        infinities = int(np.count_nonzero(is_infinite(column.values)))
        return infinities, column.values.null_count - column.gap_count, labels_of(column)

    return dict(zip(table.columns, map_in_threads(look_at, table, len(table)), strict=True))
