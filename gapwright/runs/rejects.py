"""The table that `rejects` publishes: the rows that a check rejected."""

from functools import partial

import pyarrow as pa

from gapwright.config import Config
from gapwright.config.engine import Dask
from gapwright.config.rejects import TIME_STAMPS, stamps_of
from gapwright.engines import InMemoryTable
from gapwright.errors import DataError
from gapwright.io import Output
from gapwright.runs.places import whole_place_of
from gapwright.runs.removed import removed_lines, rows_as_read
from gapwright.runs.run import Run
from gapwright.steps import Event, PartitionedTable
from gapwright.steps.drop_columns import dropped_by_name
from gapwright.steps.events import Change
from gapwright.table import Column, Table, kind_of

_OWN_COLUMNS = ("_reason", "_row")
_NO_TIME = pa.scalar(None, pa.timestamp("us", "UTC"))


def refuse_sharing_the_output(config: Config) -> None:
    """Stop if the rejects would be written over the output."""
    output, rejects = config.output, config.rejects
    if rejects is None:
        return
    if output.is_local and rejects.is_local:
        paths = output.real_file, rejects.real_file
        is_shared = any(one.is_relative_to(other) for one, other in (paths, paths[::-1]))
    else:
        place = whole_place_of(output)
        is_shared = place is not None and place == whole_place_of(rejects)
    if is_shared:
        raise rejects.address.error(
            "The rejects would be written over the output. Give them a place of their own."
        )


def rejected_rows(run: Run, rejects: Output) -> PartitionedTable:
    """The rejected rows as they were read, with their reasons and what tells this run."""
    source, stamps = run.pipeline.source, stamps_of(run.config)
    if rejects.is_table:  # It outlasts a change of the schedule.
        stamps |= {name: stamps.get(name, _NO_TIME) for name in TIME_STAMPS}
    # What the config drops by name may be private, and the rejects are published too.
    unwanted = dropped_by_name(run.events)
    source = source.with_fields(lambda table: table.without(unwanted))
    for name in source.columns:
        if name.casefold() in (*_OWN_COLUMNS, *stamps):
            raise DataError(
                f"The source has a column '{name}', which rejects needs for its own use. Rename "
                f"it, or add the step `drop_columns: {{names: {name}}}`."
            )
    as_text = _columns_of_text(run, rejects, source)
    lines = removed_lines(run.events, [Change.REJECTED])
    table = source.with_spellings().transform(partial(_with_reasons, lines, as_text, stamps), [])
    retyped = {n for n, each in source.columns.items() if each.arrow_type != table[n].arrow_type}
    table = table.with_fields(partial(_without_formats, retyped))
    if run.config.engine and Dask.format_problems(rejects, rejects.file_format):
        return InMemoryTable(table.collect().with_hints(spellings={}, originals={}))
    return table


def naming_own_columns(message: str, config: Config) -> str:
    """A writer's message, with the right fix if a table lacks one of the columns added here."""
    names = dict.fromkeys([*_OWN_COLUMNS, *stamps_of(config), *TIME_STAMPS])
    for name in names:
        cause, lack, _ = message.partition(f"has no column '{name}'.")
        if lack:
            return f"{cause}{lack} Gapwright adds {', '.join(names)}. Give the table all of them."
    return message


def _columns_of_text(run: Run, rejects: Output, source: PartitionedTable) -> set[str]:
    """Those that become text, since a bad value must never keep its own row from being written."""
    if rejects.is_table and source.hints.schema is None:
        return set(source.columns)  # A table outlasts the types that one night's text suggests.
    return set(run.record.infinite) if rejects.file_format in ("jsonl", "xlsx") else set()


def _with_reasons(
    lines: pa.Table, as_text: set[str], stamps: dict[str, object], source: Table, _: list[Event]
) -> Table:
    table, own = rows_as_read(lines, as_text, source)
    cells = own["reason"].cast(pa.large_string()).combine_chunks(), own["row"].combine_chunks()
    added = dict(zip(_OWN_COLUMNS, cells, strict=True))
    added |= {name: pa.repeat(value, len(table)) for name, value in stamps.items()}
    return table.with_columns(Column(n, kind_of(each.type), each) for n, each in added.items())


def _without_formats(names: set[str], table: Table) -> Table:
    """Forget how the source stored these columns, which are text now."""
    hints = table.hints
    kinds = ["number_formats", "date_formats", "sheet_cells", "database_types", "dictionaries"]
    if hints.schema is None:  # A typed source's markers go back into their cells.
        kinds.append("originals")
    kept = {
        kind: {name: each for name, each in getattr(hints, kind).items() if name not in names}
        for kind in kinds
    }
    return table.with_hints(**kept)
