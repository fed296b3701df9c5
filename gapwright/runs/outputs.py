"""What a run asks of an output before it writes, whichever kind of output that is."""

from collections.abc import Mapping
from functools import partial

from gapwright.config import Config
from gapwright.io import Output, Publication, lakes
from gapwright.io.delta import target as delta
from gapwright.io.proof import Proof
from gapwright.io.restoring import loses_spelling
from gapwright.io.sql import databases
from gapwright.io.upsert import Upsert
from gapwright.runs import guards
from gapwright.runs.job import Job
from gapwright.steps import PartitionedTable
from gapwright.table import Precision


def look_at_output(job: Job, output: Output) -> Mapping[str, Precision]:
    """Stop if it cannot be replaced. Returns how finely it stores each column."""
    config = job.config
    guards.refuse_overwriting_source(config.source, output, config.params)
    if job.usual_source and job.usual_source.is_resolvable:
        guards.refuse_overwriting_source(job.usual_source, output, config.params)
    guards.refuse_losing_other_data(output)
    if output.is_delta:
        return delta.inspect_target(output)
    return databases.inspect_table(output) if output.url else {}


def needs_spellings(output: Output, table: PartitionedTable) -> bool:
    """Whether a table stores as text a column that was read as numbers, booleans or times."""
    columns = [each for each in table if loses_spelling(each, table.hints)]
    return bool((delta if output.is_delta else databases).text_columns(output, columns))


def fit_to_lake(table: PartitionedTable, output: Output, config: Config) -> PartitionedTable:
    """The table in the types of the other days' outputs, if there are any."""
    if output.is_table or (lake := lakes.sibling_schema(output)) is None:
        return table
    settings = config.declarations.for_names(table.header)
    declared = [name for name, each in settings.items() if each.kind]
    lakes.refuse_other_types(table, lake, declared)
    return table.with_fields(partial(lakes.with_types_of_empty_columns, lake))


def rehearse(table: PartitionedTable, output: Output, upsert: Upsert | None) -> None:
    """For a dry run: stop if these rows could not be written there."""
    if output.is_table:
        table.publish(Publication(output, Proof(len(table)), upsert=upsert, is_rehearsal=True))
