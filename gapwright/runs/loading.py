"""The first stage: the guards, the stored model and the source."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import counted, listed
from gapwright._utils.settings import ColumnName, find_all
from gapwright.io import ColumnParser, SourceFiles
from gapwright.io.sql.databases import inspect_table
from gapwright.persistence import read_model
from gapwright.persistence.archive import refuse_overwriting_other_file
from gapwright.runs import guards
from gapwright.runs.history import baseline_runs
from gapwright.runs.run import Run
from gapwright.steps import Noted, PartitionedTable, Warned
from gapwright.table import Column, Header, Precision, Selector, Table
from gapwright.table.column import is_infinite
from gapwright.table.header import numbered
from gapwright.table.lookalikes import category_labels, find_lookalikes


def load(run: Run) -> None:
    """Read the source, and start the run's pipeline on it."""
    config, job = run.config, run.job
    if job.store_model_at:
        refuse_overwriting_other_file(job.store_model_at)
    precision = _look_at_output(run) if job.looks_at_output else job.precision

    declarations = config.declarations
    if config.model:
        run.model = read_model(Path(config.model))
        run.model.refuse_other_recipe(config)
        run.record.model = str(config.model)
        with Path(config.model).open("rb") as file:
            run.record.hashes["model"] = hashlib.file_digest(file, "sha256").hexdigest()
        declarations = declarations.fixing(run.model.types)

    if config.source.path:
        run.files = SourceFiles.of(config.source)
        run.stand_ins |= run.files.stand_ins
    parser = ColumnParser(declarations, job.keeps_spelling)
    read = run.engine.read(run.files or config.source, parser, config.params)
    run.record.hashes["input"], run.record.blank_rows_skipped = read.digest, read.blank_rows
    _withhold_uncertain_names(run, read.table.header)
    source = _limit_precision(run, read.table, precision)
    _note_source(run, source, read.all_notes)

    pipeline = run.pipeline
    pipeline.for_reuse, pipeline.progress = job.store_model_at is not None, run.progress
    pipeline.stored = run.model.learned if run.model else None
    if not job.accept_drift:
        pipeline.baseline = [each.source for each in baseline_runs(run.history)]
    pipeline.start(source)
    if run.model:
        run.model.refuse_absent_predictors(run.model.recipe, source)


def _look_at_output(run: Run) -> Mapping[str, Precision]:
    """Stop before any work if it cannot be replaced. Returns how finely it stores each column."""
    config, job = run.config, run.job
    guards.refuse_overwriting_source(config.source, config.output, config.params)
    if job.usual_source and job.usual_source.is_resolvable:
        guards.refuse_overwriting_source(job.usual_source, config.output, config.params)
    if not job.dry_run:
        guards.refuse_backfill_over_later_day(job)
    guards.refuse_losing_other_data(config.output)
    return inspect_table(config.output) if config.output.url else {}


def _withhold_uncertain_names(run: Run, header: Header) -> None:
    """Give stand-ins to a header of words above words, unless the config or model names one."""
    config = run.config
    named: list[str] = [*find_all(ColumnName, config), *find_all(Selector, config)]
    named += run.model.types if run.model else ()
    is_known = header.is_certain or any(header.resolve(n) is not None for n in named)
    # An earlier run's names are in the trend and in drift, and may have been a row of data too.
    earlier = numbered(
        name for each in run.history for name in each.source.types if each.source.is_all_labels
    )
    known = numbered(header.names if is_known else ())
    run.stand_ins |= {name: "an earlier column" for name in earlier if name not in known}
    if not is_known:
        run.stand_ins |= header.stand_ins


def _limit_precision(
    run: Run, source: PartitionedTable, precision: Mapping[str, Precision]
) -> PartitionedTable:
    """The source, with how finely the output can store each column."""
    if run.job.looks_at_output and run.config.output.url and not run.config.output.sqlite_file:
        # PostgreSQL keeps microseconds, in a table that is yet to be created too.
        finer = [each.name for each in source if getattr(each.arrow_type, "unit", "") == "ns"]
        precision = {**dict.fromkeys(finer, Precision(decimals=6)), **precision}
    limited = {name: precision[name] for name in source.columns if name in precision}
    run.record.precision = {
        name: {k: v for k, v in asdict(each).items() if v is not None}
        for name, each in limited.items()
    }
    return source.with_fields(
        lambda table: table.with_columns(
            replace(table.columns[name], precision=each) for name, each in limited.items()
        )
    )


def _note_source(run: Run, table: PartitionedTable, notes: list[str]) -> None:
    record = run.record
    record.rows_in, record.missing_before = len(table), table.gap_counts()
    record.types = {column.name: column.kind.value for column in table}
    if shares := [name for name, each in table.hints.number_formats.items() if each.is_percentage]:
        notes.append(
            f"The percentages in {listed(sorted(shares))} are read as shares: 12% is 0.12."
        )
    infinite: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    labels: dict[str, set[str]] = defaultdict(set)
    for batch in table.map(_anomalies):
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
        if groups := find_lookalikes(labels[name]):
            record.lookalike_labels[name] = groups
            warning = (
                f"'{name}' has {counted(sum(map(len, groups)), 'label')} that differ from "
                "another only in case, spaces or Unicode form. They count as different; run.json "
                "lists them."
            )
            run.events.append(Warned(warning))
    if run.model:
        if absent := [name for name in run.model.types if name not in table.columns]:
            notes.append(f"The model knows columns that the source lacks: {listed(absent)}.")
        if new := [name for name in table.columns if name not in run.model.types]:
            notes.append(f"The source has columns that the model does not know: {listed(new)}.")
    run.events.extend(map(Noted, notes))


def _anomalies(table: Table) -> dict[str, tuple[int, int, set[str]]]:
    """For each column: its infinite values, its empty cells that are no gaps, and its labels."""

    def look_at(column: Column) -> tuple[int, int, set[str]]:
        infinities = int(np.count_nonzero(is_infinite(column.values)))
        return infinities, column.values.null_count - column.gap_count, category_labels(column)

    return dict(zip(table.columns, map_in_threads(look_at, table, len(table)), strict=True))
