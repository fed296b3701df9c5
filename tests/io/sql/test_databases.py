from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count

import pyarrow as pa
import pytest
from support import table
from support.services import at, either_database

import gapwright
from gapwright import ConfigError, ResourceError

KEEP = '[impute: {"*": keep}]'

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)


def test_a_query_binds_its_parameters_and_keeps_values_exact(project, database):
    database.sql(
        "CREATE TABLE raw (shop text, n bigint, day date); INSERT INTO raw VALUES ('a''; --', "
        "9007199254740993, '2026-01-02'), ('a''; --', NULL, '2026-01-02'), ('b', 1, '2026-01-02')"
    )
    query = (
        "query: \"SELECT n, day, '10:30 :x 5%' AS note FROM raw WHERE shop = :shop AND day = "
        ':run_date; "'
    )
    params = 'params: {shop: "a\'; --", run_date: 2026-01-02}'
    project.impute("", "n: mean", params, source=at(database, query), output="o.parquet")
    assert (
        project.arrow().to_pylist()
        == [{"n": 9007199254740993, "day": date(2026, 1, 2), "note": "10:30 :x 5%"}] * 2
    )


def test_a_misspelled_parameter_is_named(project, database):
    database.sql("CREATE TABLE raw (n int)")
    source = at(database, "query: 'SELECT :run_dat'")
    assert "Did you mean 'run_date'?" in project.refusal("", source=source, status=2)


def test_a_query_cannot_write(project, database):
    database.sql("CREATE TABLE raw (n int); INSERT INTO raw VALUES (1)")
    project.refusal("", source=at(database, "query: DELETE FROM raw RETURNING n"), status=2)
    assert database.sql("SELECT * FROM raw") == [(1,)]


def test_names_are_quoted_and_text_stays_text(project, database):
    name, cells = 'we"ird; %s', ["007", 'a,"b"\n\\N', "\\.", "é😀"]
    project.run(pa.table({name: cells}), output=at(database, f"table: '{name}'"))
    assert database.sql('SELECT "we""ird; %s" FROM "we""ird; %s"') == [(cell,) for cell in cells]
    project.run(
        pa.table({name: [*cells, None]}),
        KEEP,
        output=at(database, f"table: '{name}', replace: all"),
    )
    project.run("", KEEP, source=at(database, f"table: '{name}'"), output="o.parquet")
    assert project.arrow().to_pydict() == {name: [*cells, None]}


def test_an_existing_table_needs_replace_and_keeps_its_definition_and_views(project, database):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, x int CHECK (x < 100), extra text DEFAULT 'd'); "
        "CREATE VIEW seen AS SELECT x, extra FROM clean; INSERT INTO clean VALUES (7, 7, 'old')"
    )
    assert "replace: all" in project.refusal(
        table(x="1"), output=at(database, "table: clean"), status=2
    )
    output = at(database, "table: clean, replace: all")
    for _ in range(2):
        project.impute(table(x="1, _"), "x: mean", output=output)
        assert database.sql("SELECT * FROM seen") == [(1, "d"), (1, "d")]
    assert "constraints" in project.refusal(table(x="5, 500"), output=output)
    assert "no column 'y'" in project.refusal(table(y="5"), output=output)
    assert database.sql("SELECT * FROM seen") == [(1, "d"), (1, "d")]


def test_a_partition_is_replaced_alone_and_in_any_order(project, database):
    output = at(database, 'table: clean, replace: {day: "${run_date}"}')
    for day, cells in (("2026-01-02", "5"), ("2026-01-01", "1"), ("2026-01-01", "2")):
        project.write(table(day=day, x=cells), output=output)
        project.rerun(params={"run_date": day})
    assert database.sql("SELECT x FROM clean ORDER BY day") == [(2,), (5,)]
    assert "the first at line 2" in project.refusal(table(day="2026-01-02", x="9"), output=output)


def test_a_backfill_never_replaces_a_whole_later_table(project, database):
    project.run(table(x="1"), output=at(database, "table: clean, replace: all"))
    with pytest.raises(ConfigError, match="may not replace it"):
        project.rerun(params={"run_date": "2020-01-01"})


@pytest.mark.parametrize(
    ("declared", "cells"), [("integer", "007"), ("double precision", "9007199254740993")]
)
def test_a_column_that_would_change_observed_values_is_refused(project, database, declared, cells):
    database.sql(f"CREATE TABLE clean (id int, x {declared})")
    assert "would change" in project.refusal(
        table(x=cells), output=at(database, "table: clean, replace: all")
    )


@pytest.mark.parametrize(
    ("source", "clue"),
    [
        ("{url: 'postgresql://me:hunter2@127.0.0.1/db', table: t}", "${env:NAME}"),
        ("{url: 'postgresql://127.0.0.1/db?password=hunter2', table: t}", "${env:NAME}"),
        ("{url: 'sqlite:///a.db', query: 'SELECT ${run_date}'}", "Write :run_date"),
        ("{url: 'sqlite:///a.db', table: t}", "There is no database"),
        ("sqlite:///a.db", "needs its table"),
    ],
)
def test_mistakes(project, source, clue):
    message = project.refusal("", source=source, status=2)
    assert clue in message and "hunter2" not in message


def test_postgres_types_survive_a_round_trip(project, postgres):
    columns = (
        "(a smallint, b real, c numeric(30, 2), d numeric, e boolean, f timestamptz, g "
        "timestamp, h jsonb, i int[], j uuid, k bytea, l float8)"
    )
    row = (
        "1, 0.1, 1234567890123456789012.10, 1.5, true, '2026-10-25 02:30:00.000001+02', "
        "'2026-01-02 03:04', '{\"a\": 1}', '{1,2}', gen_random_uuid(), '\\x00ff', "
        "0.30000000000000004"
    )
    postgres.sql(
        f"CREATE TABLE raw {columns}; CREATE TABLE clean {columns}; INSERT INTO raw VALUES "
        f"({row}); INSERT INTO raw (a) VALUES (2)"
    )
    project.run(
        "",
        KEEP,
        source=at(postgres, "table: public.raw"),
        output=at(postgres, "table: clean, replace: all"),
    )
    assert postgres.sql("SELECT * FROM clean") == postgres.sql("SELECT * FROM raw")
    project.run("", KEEP, source=at(postgres, "table: raw"), output="o.parquet")
    assert project.arrow().schema.types[:3] == [pa.int16(), pa.float32(), pa.decimal128(30, 2)]
    assert project.arrow()["f"][0].as_py() == datetime(2026, 10, 25, 0, 30, 0, 1, UTC)
    assert gapwright.read(postgres.url, query="SELECT d FROM raw WHERE a = :a", params={"a": 1}).d[
        0
    ] == Decimal("1.5")


def test_postgres_keeps_grants_and_refuses_to_round_or_cascade(project, postgres):
    postgres.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, x numeric(5, 1)); GRANT SELECT ON clean TO "
        "pg_monitor"
    )
    output = at(postgres, "table: clean, replace: all")
    project.impute(table(x="1.5, 1.6, _"), "x: mean", output=output)
    assert postgres.sql("SELECT has_table_privilege('pg_monitor', 'clean', 'SELECT')") == [(True,)]
    assert "would change" in project.refusal(table(x="1.25"), output=output)
    postgres.sql(
        "CREATE TABLE child (id int REFERENCES clean ON DELETE CASCADE); INSERT INTO child "
        "VALUES (0)"
    )
    assert "rows of child" in project.refusal(table(x="1.5"), output=output, status=2)


def test_a_server_that_stops_in_mid_write_leaves_the_old_table_whole(
    project, postgres, monkeypatch
):
    from gapwright.io.sql.postgres import copying

    output = at(postgres, "table: clean, replace: all")
    project.run(table(x="1, 2"), output=output)
    csv_rows, batches = copying._csv_rows, count()

    def crashing(cells):
        if next(batches) == 5:
            postgres.crash()
        return csv_rows(cells)

    monkeypatch.setattr(copying, "_CELLS_PER_BATCH", 20_000)
    monkeypatch.setattr(copying, "_csv_rows", crashing)
    project.write(pa.table({"id": range(100_000), "x": range(100_000)}), output=output)
    with pytest.raises(ResourceError, match="connection to clean"):
        project.rerun()
    postgres.start()
    assert postgres.sql("SELECT x FROM clean") == [(1,), (2,)]
