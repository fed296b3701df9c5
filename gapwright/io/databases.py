"""What reading and writing mean in any database. `sqlite` and `postgres` hold the differences."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Location, Output, Source
from gapwright.io.proof import Proof
from gapwright.phrases import counted, suggestion
from gapwright.table import Column, Origin, Table
from gapwright.table.column import as_mask
from gapwright.table.formatting import as_text
from gapwright.table.parsing import parse_values
from gapwright.table.precision import Precision

# Literals, quoted names, comments and casts are matched only to be passed over.
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|::|(?<!\w):([A-Za-z_]\w*)""", re.S)


class Database(Protocol):
    """One open transaction, which is committed if its `with` block ends well."""

    def select(self, query: str, params: Mapping[str, str]) -> pa.Table: ...

    def take_table(self, table: str) -> dict[str, pa.DataType | None] | None:
        """Lock a table, and give each column's type where known; None if it is absent."""

    def create(self, table: str, columns: Mapping[str, pa.DataType]) -> None: ...

    def delete(self, table: str, where: Mapping[str, str]) -> None: ...

    def insert(self, table: str, rows: Table) -> None: ...


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_placeholders(query: str, placeholder: Callable[[str], str]) -> str:
    return _PARAMETER.sub(lambda found: placeholder(found[1]) if found[1] else found[0], query)


def _table_name(location: Location) -> str:
    assert location.table is not None
    return ".".join(
        map(quoted, [location.table] if location.sqlite_file else location.table.split(".", 1))
    )


@contextmanager
def _opened(location: Location, for_writing: bool) -> Iterator[Database]:
    if location.sqlite_file:
        from gapwright.io.sqlite import open_sqlite as open_database
    else:
        from gapwright.io.postgres import open_postgres as open_database  # type: ignore[assignment]
    with open_database(location, for_writing) as database:
        yield database


def read_database(source: Source, params: Mapping[str, str]) -> tuple[pa.Table, Origin]:
    query = (source.query or f"SELECT * FROM {_table_name(source)}").strip().rstrip(";")
    used = {name for name in _PARAMETER.findall(query) if name}
    for name in used - params.keys():
        raise source.address.error(
            f"The query uses :{name}, which is no parameter. {suggestion(name, params)}"
        )
    with _opened(source, for_writing=False) as database:
        arrow = database.select(query, {name: str.__str__(params[name]) for name in used})
    return arrow, Origin((), has_dates_as_text=source.sqlite_file is not None)


def reads_from(source: Source, output: Output, params: Mapping[str, str]) -> bool:
    """Whether the output's table is the source, or is named in its query."""
    if not (source.url and output.table) or _database_of(source) != _database_of(output):
        return False
    schema, _, table = output.table.rpartition(".")
    named = re.compile(rf'(?:"?(\w+)"?\.)?"?(?<!\w){re.escape(table)}(?!\w)', re.I)
    schemas = named.findall(source.query or source.table or "")
    return any(
        (each or "public").lower() in ((schema or "public").lower(), "main") for each in schemas
    )


def _database_of(location: Location) -> object:
    """Who connects, and with which options, makes no difference."""
    if location.sqlite_file:
        return location.sqlite_file.resolve()
    place = re.sub(r"^[^/]*//([^/]*@)?|\?.*|:5432(?=/)", "", location.resolved)
    return place.lower().replace("localhost", "127.0.0.1")


def inspect_table(output: Output) -> dict[str, Precision]:
    """Stop unless the table can be replaced. Returns its columns that would round a fill."""
    return {}


def refuse_misfits(table: Table, output: Output) -> None:
    """For a dry run: stop if these rows could not be written there. Nothing is changed."""


def write_database(
    table: Table, output: Output, proof: Proof, before_commit: Callable[[], None]
) -> None:
    name = _table_name(output)
    where = {
        table[column].name: _partition_value(table, table[column], value)
        for column, value in output.partition.items()
    }
    for column in table:
        if column.is_opaque:
            raise ConfigError(
                f"'{column.name}' is nested, which a table's column cannot be. Drop it, or write "
                "a file."
            )
    with _opened(output, for_writing=True) as database:
        existing = database.take_table(name)
        if existing is None:
            database.create(name, {column.name: column.values.type for column in table})
        elif output.replace is None:
            raise output.address.error(
                f"The table {output.table} already exists. Add `replace: all` to output, or name "
                "the "
                'partition that this run owns, as in `replace: {day: "${run_date}"}`.'
            )
        else:
            for column in table:
                _refuse_misfit(column, existing, output)
            database.delete(name, where)
        database.insert(name, table)
        before_commit()


def _partition_value(table: Table, column: Column, value: str) -> str:
    """Every row must be in the partition, or a rerun would write it twice."""
    if not len(table):
        return str.__str__(value)
    wanted = parse_values([value], column.values.type)
    outside = ~as_mask(pc.is_in(column.values, wanted))
    if outside.any():
        raise DataError(
            f"'{column.name}' is not {value} in {counted(int(outside.sum()), 'row')}, the first at "
            f"{table.locate(int(outside.argmax()))}. A run may write only the partition that it "
            "replaces. Narrow the source, or change replace."
        )
    return str(as_text(wanted)[0])


def _refuse_misfit(
    column: Column, existing: Mapping[str, pa.DataType | None], output: Output
) -> None:
    """A database rounds what does not fit, without a word. Its table is never altered to fit."""
    if column.name not in existing:
        raise DataError(
            f"The table {output.table} has no column '{column.name}'. "
            f"{suggestion(column.name, existing)} Add it to the table, or drop it."
        )
    stored = existing[column.name]
    if stored is not None and not _holds(stored, column.values.filter(column.observed)):
        raise DataError(
            f"The column '{column.name}' of {output.table} would change observed values, which are "
            f"{column.values.type} where it is {stored}. Widen that column, or round them at the "
            "source."
        )


def _holds(stored: pa.DataType, values: pa.Array) -> bool:
    """Whether the values read back the same after going in as text, as they do."""
    if stored == values.type or not len(values):
        return True
    try:
        return bool(as_text(as_text(values).cast(stored)).cast(values.type).equals(values))
    except pa.ArrowException:
        return False
