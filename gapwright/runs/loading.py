"""The first stage: the guards, the stored model and the source."""

import hashlib
from pathlib import Path

from gapwright.errors import ConfigError
from gapwright.io import read_source
from gapwright.parallel import map_in_threads
from gapwright.phrases import counted, listed
from gapwright.runs import guards
from gapwright.runs.run import Run
from gapwright.steps.base import unknown_columns
from gapwright.stored import read_model
from gapwright.stored.archive import refuse_overwriting_other_file
from gapwright.table.column import is_infinite
from gapwright.table.lookalikes import lookalike_labels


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

    run.source, run.record.hashes["input"] = read_source(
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
    for column in table:
        if count := int(is_infinite(column.values).sum()):
            record.infinite[column.name] = count
            notes.append(f"'{column.name}' has {counted(count, 'infinite value')}, kept as such.")
        if count := column.values.null_count - column.gap_count:
            record.not_applicable[column.name] = count
            notes.append(f"'{column.name}' does not apply to {counted(count, 'empty cell')}.")
    for column, groups in zip(
        table, map_in_threads(lookalike_labels, table, len(table)), strict=True
    ):
        if groups:
            record.lookalike_labels[column.name] = groups
            run.journal.warnings.append(
                f"'{column.name}' has {counted(sum(map(len, groups)), 'label')} that differ from "
                "another only in case, spaces or Unicode form. They count as different; run.json "
                "lists them."
            )
    if run.model:
        if absent := [name for name in run.model.types if name not in table.columns]:
            notes.append(f"The model knows columns that the source lacks: {listed(absent)}.")
        if new := [name for name in table.columns if name not in run.model.types]:
            notes.append(f"The source has columns that the model does not know: {listed(new)}.")
