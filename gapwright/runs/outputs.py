"""What a run asks of an output before it writes, whichever kind of output that is."""

from collections.abc import Mapping
from functools import partial

from gapwright._utils.phrases import listed
from gapwright.config import Config
from gapwright.io import Output, Publication, lakes
from gapwright.io.delta import target as delta
from gapwright.io.inference.declarations import ColumnSettings, Declarations
from gapwright.io.proof import Proof
from gapwright.io.restoring import loses_spelling
from gapwright.io.sql import databases
from gapwright.io.upsert import Upsert
from gapwright.runs import guards
from gapwright.runs.job import Job
from gapwright.steps import PartitionedTable
from gapwright.table import Kind, Precision, Table, kind_of
from gapwright.table.column import has_fractions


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


def with_codes_as_text(declarations: Declarations, table: PartitionedTable) -> Declarations:
    """Declare as text the undeclared keys that were read as fractions, such as `250.1`.

    Another night may bring `250.10`, which an upsert would otherwise take for the same key.
    """
    columns = dict(declarations.columns)
    for key in declarations.key:
        column = table[key]
        is_in_doubt = column.kind is Kind.ID and kind_of(column.arrow_type) is Kind.FLOAT
        if is_in_doubt and any(table.map(partial(_has_fractions, column.name))):
            entry = next((n for n in columns if table.header.resolve(n) == column.name), key)
            own = columns.get(entry, ColumnSettings())
            columns[entry] = own.model_copy(update={"type": Kind.TEXT})
    return declarations.model_copy(update={"columns": columns})


def _has_fractions(name: str, table: Table) -> bool:
    return has_fractions(table.columns[name].values)


def notes_on_new_table(output: Output, table: PartitionedTable) -> list[str]:
    """What becomes of a table that is yet to be created, if a column's type is unknown."""
    names = [each.name for each in table if each.is_untyped]
    if not (names and output.is_table) or (len(table) and output.sqlite_file):
        return []
    if delta.open_target(output) if output.is_delta else databases.table_exists(output):
        return []
    if not len(table):
        return [
            f"{output} was not created, since no row tells the type of {listed(names)}. The first "
            "run with rows will create it."
        ]
    return [
        f"The new table {output} stores {listed(names)} as text, since no value tells the type. "
        "For another type, declare it under columns, and drop the table."
    ]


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
