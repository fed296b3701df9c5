"""Reading and writing in any database. The `sqlite` and `postgres` packages hold the dialects."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from gapwright._utils.phrases import suggestion
from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Location, Output, Source
from gapwright.io.partition_values import NOT_TEXT, partition_values
from gapwright.io.proof import Proof
from gapwright.io.raw import RawTable
from gapwright.io.restoring import is_spelled, with_source_spellings
from gapwright.io.sql.output_tables import KeyedRows, OutputTable, UpsertPlan
from gapwright.io.sql.proof import prove_rows
from gapwright.io.sql.sqlite import reader as sqlite
from gapwright.io.sql.sqlite.keyed_rows import SqliteKeyedRows
from gapwright.io.sql.sqlite.writer import SqliteTable, open_sqlite_table
from gapwright.io.sql.upserting import plan_upsert
from gapwright.io.storage import OWNER, Readers, SourceFiles
from gapwright.io.unwritable import refuse_far_dates
from gapwright.io.upsert import Upsert
from gapwright.table import Field, Precision, Table


def read_database(source: Source, params: Mapping[str, str]) -> RawTable:
    """Read a source's table or query, with `params` bound to its `:name` placeholders."""
    if _is_sqlite(source):
        raw = sqlite.read(source, _Parameters(source, params))
    else:
        from gapwright.io.sql.postgres import reader as postgres

        raw = postgres.read(source, _Parameters(source, params))
    if not raw.columns:
        raise source.address.error("The query gives no columns. Write a SELECT of one or more.")
    return raw


class _Parameters(dict[str, str]):
    """A run's parameters, which stop the run when a query asks for one that it cannot have."""

    def __init__(self, source: Source, params: Mapping[str, str]) -> None:
        super().__init__(params)
        self._address = source.address

    def __getitem__(self, name: str) -> str:
        if name not in self:
            raise self._address.error(
                f"The query uses :{name}, which is no parameter. {suggestion(name, self)}"
            )
        if NOT_TEXT.search(value := str.__str__(super().__getitem__(name))):
            raise ConfigError(f"The parameter '{name}' holds NUL or broken Unicode. Correct it.")
        return value


def _is_sqlite(location: Location) -> bool:
    """Whether the database is SQLite, rather than PostgreSQL.

    Stops if PostgreSQL's driver is missing, or the location holds text that no driver takes.
    """
    texts = (location.address, location.table, getattr(location, "query", None))
    if any(NOT_TEXT.search(each or "") for each in texts):
        raise location.address.error(
            "The url, the table or the query holds NUL or broken Unicode. Remove that character."
        )
    if not location.sqlite_file and not find_spec("psycopg"):
        raise ConfigError(
            "PostgreSQL needs its driver. Install Gapwright with that extra: `pip install "
            "'.[postgres]'`."
        )
    return location.sqlite_file is not None


def reads_from(source: Source, output: Output, params: Mapping[str, str]) -> bool:
    """Whether the source reads the output, by the word of the database or the file system."""
    with suppress(ConfigError):  # Reading the source, or opening the output, will say the same.
        if not (source.url and output.url):
            written = _local_files(output)
            return any(_is_same_file(a, b) for a in written for b in _local_files(source))
        if _is_sqlite(source) != _is_sqlite(output):
            return False
        if source.sqlite_file and output.sqlite_file:
            is_same = _is_same_file(source.sqlite_file, output.sqlite_file)
            return is_same and sqlite.reads_table(source, output, _Parameters(source, params))
        from gapwright.io.sql.postgres.lineage import reads_table

        return reads_table(source, output, _Parameters(source, params))
    return False


def _local_files(location: Location) -> list[Path]:
    if isinstance(location, Source) and location.is_local:
        return [Path(each.path) for each in SourceFiles.of(location).files]
    file = location.file if location.is_local else location.sqlite_file
    return [file] if file else []


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


@contextmanager
def _open_table(
    output: Output, for_writing: bool, is_dry_run: bool = False, readers: Readers = OWNER
) -> Iterator[OutputTable]:
    """Open the output's table in a transaction. Stops if it exists and may not be replaced."""
    if _is_sqlite(output):
        opening = open_sqlite_table(output, for_writing, readers)
    else:
        from gapwright.io.sql.postgres.writer import open_postgres_table

        opening = open_postgres_table(output, for_writing, is_dry_run)
    with opening as stored:
        if stored.exists and output.replace is None:
            raise output.address.error(
                f"The table {output.table} already exists. Add `replace: all` to output, or name "
                'the partition that this run owns, as in `replace: {day: "${run_date}"}`.'
            )
        yield stored


def inspect_table(output: Output) -> dict[str, Precision]:
    """Stop unless the table can be replaced. Returns its columns that would round a fill."""
    with _open_table(output, for_writing=False) as stored:
        return {name: each.precision for name, each in stored.columns.items() if each.precision}


def table_exists(output: Output) -> bool:
    with _open_table(output, for_writing=False) as stored:
        return stored.exists


def text_columns(output: Output, columns: Iterable[Field]) -> list[str]:
    """Those of the columns that the table would take as their source spelled them."""
    with _open_table(output, for_writing=False) as stored:
        return [each.name for each in columns if stored.takes_spelling(each, output.is_upsert)]


def rehearse_writing(table: Table, output: Output, upsert: Upsert | None = None) -> None:
    """For a dry run: stop if these rows could not be written there. Nothing is changed."""
    partition_values(table, output)
    with _open_table(output, for_writing=False, is_dry_run=True) as stored:
        _check_compatible(stored, table, output)
        rehearsal, key = stored.scratch_copy, upsert and upsert.key
        if upsert and stored.exists and len(table):
            table, keyed, plan = _look_up(stored, table, output, upsert)
            table, rehearsal = table.without_rows(plan.superseded), keyed.scratch_copy
        elif upsert:
            upsert.inserted = len(table)
        with rehearsal(table) as copy:
            if copy is not None:
                proof = Proof(int(table.row_ids.max(initial=0)) + 1)
                rows = table.only(copy.columns) if copy.exists else table
                _write(copy, rows, output, False, proof, Upsert(key) if key else None)


def write_database(
    table: Table,
    output: Output,
    readers: Readers,
    proof: Proof,
    before_commit: Callable[[], None],
    upsert: Upsert | None = None,
) -> None:
    """Replace the output's rows in one transaction.

    It is committed only if the rows read back as they were written, and `before_commit` returns.
    A write to the same database from inside `before_commit` joins the transaction.
    """
    partition_values(table, output)
    with _open_table(output, for_writing=True, readers=readers) as stored:
        _check_compatible(stored, table, output)
        _write(stored, table, output, True, proof, upsert)
        before_commit()
        if stored.exists:
            stored.advance_sequences(table)


def _write(
    stored: OutputTable,
    table: Table,
    output: Output,
    has_other_partitions: bool,
    proof: Proof,
    upsert: Upsert | None,
) -> None:
    if upsert and stored.exists:
        if len(table):
            table, keyed, plan = _look_up(stored, table, output, upsert)
            keyed.write(table, plan)
            prove_rows(stored, keyed, table.without_rows(plan.superseded), proof)
        return
    if not stored.exists:
        if not len(table) and any(each.is_untyped for each in table):
            return  # A later run's rows will tell the types.
        stored.create(table, upsert.key if upsert else ())
    table = _storable(stored, table, output, upsert)
    stored.replace_rows(table, partition_values(table, output) if has_other_partitions else {})
    prove_rows(stored, stored, table, proof)
    if upsert:
        upsert.inserted = len(table)


def _storable(stored: OutputTable, table: Table, output: Output, upsert: Upsert | None) -> Table:
    """The table with the spellings and the markers that its columns can hold."""
    key, compared = (upsert.key, list(upsert.order_by)) if upsert else ((), [])
    spelled = (each for each in table if each.name in table.hints.spellings)
    names = {each.name for each in spelled if stored.takes_spelling(each, each.name in key)}
    for name, value in output.partition.items():
        if not is_spelled((column := table[name]).arrow_type):
            compared.append(column.name)
            continue
        # 1.10 is another partition than 1.1, if the rows and `replace` agree on that spelling.
        own = with_source_spellings(table.only([column.name]), names, (), ())
        if pc.unique(own[name].values).to_pylist() != [str.__str__(value)]:
            names.discard(column.name)
    return stored.storable(with_source_spellings(table, names, key, compared))


def _look_up(
    stored: OutputTable, table: Table, output: Output, upsert: Upsert
) -> tuple[Table, KeyedRows, UpsertPlan]:
    """Plan an upsert and set its outcome. Returns the table as it can be stored, too."""
    table = _storable(stored, table, output, upsert)
    keyed = _keyed_rows(stored, upsert.key)
    plan = plan_upsert(stored, keyed, table, output, upsert)
    if len(plan.inserted):  # An update keeps what the row has in the other columns.
        _refuse_lacking_columns(stored, table, output)
    upsert.inserted, upsert.updated = len(plan.inserted), len(plan.updated)
    upsert.superseded = np.sort(table.row_ids[plan.superseded])
    return table, keyed, plan


def _keyed_rows(stored: OutputTable, key: tuple[str, ...]) -> KeyedRows:
    if isinstance(stored, SqliteTable):
        return SqliteKeyedRows(stored, key)
    from gapwright.io.sql.postgres.keyed_rows import PostgresKeyedRows
    from gapwright.io.sql.postgres.writer import PostgresTable

    assert isinstance(stored, PostgresTable)
    return PostgresKeyedRows(stored, key)


def _check_compatible(stored: OutputTable, table: Table, output: Output) -> None:
    """Stop unless the rows fit the table's definition, which is never altered."""
    for column in table:
        if stored.exists and column.name not in stored.columns:
            raise DataError(
                f"The table {output.table} has no column '{column.name}'. "
                f"{suggestion(column.name, stored.columns)} Add it to the table, or drop it."
            )
        refuse_far_dates(column, table)
    if all(stored.exists and stored.columns[name].is_generated for name in table.columns):
        raise DataError(f"No column is left that can be written to {output.table}. Keep one.")
    if len(table) and not output.is_upsert:
        _refuse_lacking_columns(stored, table, output)
    stored.check_compatible(table)


def _refuse_lacking_columns(stored: OutputTable, table: Table, output: Output) -> None:
    for name, each in stored.columns.items():
        if each.is_required and name not in table.columns and not stored.has_triggers:
            raise DataError(
                f"The table {output.table} needs a value for '{name}', which the rows lack. Keep "
                "that column, or give it a default there."
            )
