"""Reading from SQLite, and telling which tables a source reads."""

from collections.abc import Mapping

import pyarrow as pa

from gapwright.io.locations import Output, Source
from gapwright.io.raw import RawTable
from gapwright.io.sql.sqlite.connection import connected, explain, fetch_columns
from gapwright.io.sql.sqlite.values import unify_cells
from gapwright.io.sql.statements import quoted


def _query(source: Source) -> str:
    return (source.query or f"SELECT * FROM {quoted(source.table or '')}").strip().rstrip(";")


def read(source: Source, params: Mapping[str, str]) -> RawTable:
    """Read a source's table or query, with the database opened read-only."""
    with connected(source, "ro") as connection:
        names, cells = fetch_columns(connection, _query(source), params)
    columns = [unify_cells(name, own) for name, own in zip(names, cells, strict=True)]
    named = list(zip(names, columns, strict=True))
    return RawTable.of_arrow(
        pa.table([values for values, _, _ in columns], names),
        originals={name: own for name, (_, own, _) in named if own is not None},
        cell_types={name: own for name, (_, _, own) in named if own is not None},
        has_dates_as_text=True,
    )


def reads_table(source: Source, output: Output, params: Mapping[str, str]) -> bool:
    """Whether the source reads the output's table, given that they are in one file."""
    with connected(source, "ro") as connection:
        query = "SELECT tbl_name, rootpage FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE"
        found = connection.execute(query, [str(output.table)]).fetchall()
        accesses, program = explain(connection, _query(source), params)
    names, pages = {name for name, _ in found}, {page for _, page in found}
    # The authorizer is not told of a table that is only joined by USING, or only counted.
    return any(each.table in names and each.column for each in accesses) or any(
        opcode in ("OpenRead", "ReopenIdx") and page in pages for _, opcode, _, page, *_ in program
    )
