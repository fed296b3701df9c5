"""A blanked or relabelled cell is written and proven by its value, never by its old spelling."""

from dataclasses import replace

import pyarrow as pa
import pytest
from support.services import either_database

from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof
from gapwright.io.upsert import Upsert
from gapwright.table import CellState

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)


def with_first_cell(table, name, value, state):
    column = table.columns[name]
    values = pa.concat_arrays([pa.array([value], column.values.type), column.values[1:]])
    return table.with_columns([replace(column, values=values).with_state([0], state)])


def write(database, table, replace="all"):
    output = Output.parse({"url": database.url, "table": "clean", "replace": replace})
    upsert = Upsert(("id",)) if replace == "key" else None
    publish_output(table, Publication(output, Proof(len(table)), upsert=upsert))


@pytest.mark.parametrize("replace", ["all", "key"])
def test_the_old_spelling_does_not_come_back(database, replace):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, at text, country text); "
        "INSERT INTO clean VALUES (1, 'old', 'old')"
    )
    times = ["2024-03-01T10:00+01:00", "2024-03-02T10:00+01:00"]
    cells = pa.table({"id": [1, 2], "at": times, "country": ["U.S.", None]})
    table = table_from_arrow(cells, Declarations.parse({"columns": {"at": {"type": "datetime"}}}))
    originals = {"at": times, "country": ["U.S.", "N/A"]}
    table = table.with_hints(
        originals={name: pa.array(each, pa.large_string()) for name, each in originals.items()}
    )
    table = with_first_cell(table, "at", None, CellState.BLANKED)
    write(database, with_first_cell(table, "country", "US", CellState.RELABELLED), replace)
    assert database.sql("SELECT * FROM clean ORDER BY 1") == [(1, None, "US"), (2, times[1], "N/A")]


def test_a_new_table_drops_a_sources_type_that_lacks_the_new_label(postgres):
    postgres.sql("CREATE TYPE country AS ENUM ('U.S.', 'FR')")
    table = table_from_arrow(pa.table({"country": ["U.S.", "FR"]}), Declarations())
    table = table.with_hints(database_types={"country": "country"})
    write(postgres, with_first_cell(table, "country", "US", CellState.RELABELLED))
    assert postgres.sql("SELECT * FROM clean ORDER BY 1") == [("FR",), ("US",)]
