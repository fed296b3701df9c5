"""The first stage: the guards, the stored model and the source."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from gapwright._utils.settings import ColumnName, find_all
from gapwright.config import Config
from gapwright.io import ColumnParser, ReadResult, list_source
from gapwright.io.delta.source import DeltaSource
from gapwright.persistence import read_model
from gapwright.persistence.archive import refuse_overwriting_other_file
from gapwright.runs.backfill import refuse_backfill_over_later_day
from gapwright.runs.history import baseline_runs
from gapwright.runs.outputs import look_at_output, needs_spellings, with_codes_as_text
from gapwright.runs.rejects import refuse_sharing_the_output
from gapwright.runs.run import Run
from gapwright.runs.source_notes import note_source
from gapwright.steps import PartitionedTable
from gapwright.table import Header, Precision, Selector
from gapwright.table.header import numbered


def load(run: Run) -> None:
    """Read the source, and start the run's pipeline on it."""
    config, job = run.config, run.job
    if job.store_model_at:
        refuse_overwriting_other_file(job.store_model_at)
    precision = _look_at_outputs(run) if job.looks_at_output else job.precision

    declarations = config.declarations
    if config.model:
        run.model = read_model(Path(config.model))
        run.model.refuse_other_recipe(config)
        run.record.model = str(config.model)
        with Path(config.model).open("rb") as file:
            run.record.hashes["model"] = hashlib.file_digest(file, "sha256").hexdigest()
        declarations = declarations.fixing(run.model.types)

    if config.source.path:
        run.files = list_source(config.source)
        run.stand_ins |= run.files.stand_ins
        if isinstance(run.files, DeltaSource):
            run.record.source_version = run.files.snapshot.version
    parser = ColumnParser(declarations, job.keeps_spelling)
    read = _read(run, parser)
    run.record.hashes["input"], run.record.blank_rows_skipped = read.digest, read.blank_rows
    _withhold_uncertain_names(run, read.table.header)
    source = _marked_for_upsert(config, _limit_precision(run, read.table, precision))
    note_source(run, source, read.all_notes)

    pipeline = run.pipeline
    pipeline.for_reuse, pipeline.progress = job.store_model_at is not None, run.progress
    pipeline.stored = run.model.learned if run.model else None
    if not job.accept_drift:
        pipeline.baseline = [each.source for each in baseline_runs(run.history)]
    pipeline.start(source)
    if run.model:
        run.model.refuse_absent_predictors(run.model.recipe, source)


def _read(run: Run, parser: ColumnParser) -> ReadResult[PartitionedTable]:
    """Read the source; and a delimited one again, in the rare case that a table needs its text."""
    config, source = run.config, run.files or run.config.source
    read = run.engine.read(source, parser, config.params)
    if not (run.files and run.files.format == "csv" and config.output.is_table):
        return read
    again = parser
    if config.output.is_upsert:
        again = replace(again, declarations=with_codes_as_text(parser.declarations, read.table))
    if run.job.looks_at_output and not parser.keep_spelling:
        again = replace(again, keep_spelling=needs_spellings(config.output, read.table))
    return read if again == parser else run.engine.read(source, again, config.params)


def _look_at_outputs(run: Run) -> Mapping[str, Precision]:
    """Stop before any work if one cannot be replaced. Returns the main output's precision."""
    job = run.job
    refuse_sharing_the_output(run.config)
    for output in () if job.dry_run else run.config.outputs:
        refuse_backfill_over_later_day(job, output)
    precision, *_ = [look_at_output(job, output) for output in run.config.outputs]
    return precision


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


def _marked_for_upsert(config: Config, source: PartitionedTable) -> PartitionedTable:
    """The source, with a mark on the columns that decide which stored row each one replaces."""
    named = [*config.key, *(config.output.order_by or ())] if config.output.is_upsert else []
    return source.with_fields(
        lambda table: table.with_columns(
            replace(column, decides_upsert=True)
            for column in map(table.find, named)
            if column is not None
        )
    )


def _limit_precision(
    run: Run, source: PartitionedTable, precision: Mapping[str, Precision]
) -> PartitionedTable:
    """The source, with how finely the output can store each column."""
    if run.job.looks_at_output and run.config.output.is_table and not run.config.output.sqlite_file:
        # PostgreSQL and Delta Lake keep microseconds, in a table that is yet to be created too.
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
