"""What a source held reaches a database as it was, or the run stops with the cause."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import uuid4

import duckdb
import pyarrow as pa
import pytest
from support.services import SqliteFile, at, either_database, publish

import gapwright
from gapwright import DataError

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)

KEEP = '[impute: {"*": keep}]'
MARKERS = ["a", "", "N/A", "null", " NA ", None]


@pytest.fixture
def sqlite(tmp_path):
    return SqliteFile(tmp_path / "data.db")


def copy(project, database, steps=KEEP, extra=""):
    output = at(database, "table: clean, replace: all")
    project.run("", steps, extra, source=at(database, "table: raw"), output=output)


def types_in(postgres, name):
    return postgres.sql(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
        f"WHERE attrelid = '{name}'::regclass AND attnum > 0 ORDER BY attnum"
    )


def test_unfilled_markers_stay_strings(database):
    publish(database, {"x": MARKERS})
    assert database.sql("SELECT x FROM clean") == [(each,) for each in MARKERS]


def test_a_literal_empty_string_is_not_null(project, database):
    settings = 'columns: {x: {literal: [""]}}'
    rows = pa.table({"x": ["", "", None]})
    project.impute(rows, "x: mode", settings, output=at(database, "table: clean"))
    assert database.sql("SELECT x FROM clean") == [("",)] * 3


def test_a_declared_sentinel_is_null(database):
    publish(database, {"x": ["a", "", "N/A"]}, {"x": {"missing": [""]}})
    assert database.sql("SELECT x FROM clean") == [("a",), (None,), ("N/A",)]


def test_postgres_keeps_its_own_markers(project, postgres):
    postgres.sql(
        "CREATE TYPE answer AS ENUM ('yes', 'N/A'); CREATE TABLE raw (a text, b jsonb, c float8, "
        "d numeric(5, 2), e answer, f real, g numeric); INSERT INTO raw VALUES ('a', '1', 1, 1, "
        "'yes', 1, 1), ('', 'null', 'NaN', 'NaN', 'N/A', 'NaN', 'NaN'); "
        "INSERT INTO raw (a) VALUES (NULL)"
    )
    for _ in ("new", "existing"):
        copy(project, postgres)
        assert postgres.sql("SELECT clean::text FROM clean") == postgres.sql(
            "SELECT raw::text FROM raw"
        )
    assert set(project.record.missing_before.values()) == {2}


def test_a_marker_that_its_column_cannot_hold_is_null(postgres):
    postgres.sql("CREATE TABLE clean (a integer, b integer, c varchar(2), d char(4), e jsonb)")
    text = ["1", "", "N/A", "null"]
    publish(postgres, {"a": [1.0, *[float("nan")] * 3], **dict.fromkeys("bcde", text)})
    assert postgres.sql("SELECT a, b, c, d, e::text FROM clean") == [
        (1, 1, "1", "1   ", "1"),
        (None, None, "", "    ", None),
        (None, None, None, "N/A ", None),
        (None, None, None, "null", "null"),
    ]


def test_sqlite_keeps_markers_among_numbers(project, sqlite):
    sqlite.sql(
        "CREATE TABLE raw (n INTEGER, x REAL, b BLOB, y INTEGER); INSERT INTO raw VALUES "
        "(1, 1.5, x'ff', 4), ('N/A', '', '', 'NA'), (NULL, NULL, NULL, 4)"
    )
    copy(project, sqlite, '[impute: {y: mean, "*": keep}]')
    rows = [(1, 1.5, b"\xff", 4), ("N/A", "", "", 4), (None, None, None, 4)]
    assert sqlite.sql("SELECT * FROM clean") == rows
    sqlite.sql("DROP TABLE clean; CREATE TABLE clean (n INT, x ANY, b BLOB, y TEXT) STRICT")
    copy(project, sqlite)
    assert sqlite.sql("SELECT * FROM clean")[1] == (None, "", None, "NA")


def test_sqlite_has_null_for_nan(sqlite):
    publish(sqlite, {"x": [float("nan"), float("inf")]})
    assert sqlite.sql("SELECT x FROM clean") == [(None,), (float("inf"),)]


@pytest.mark.parametrize("separator", "T ")
def test_times_held_as_text_keep_it_and_fills_follow(project, database, separator):
    times = [f"2027-01-31{separator}00:30+02:00", f"2027-01-31{separator}01:30:00.000+02:00"]
    lines = [json.dumps({"id": n, "t": each}) for n, each in enumerate([*times, None])]
    (project.folder / "in.jsonl").write_text("\n".join(lines))
    database.sql("CREATE TABLE clean (id int, t text)")
    output = at(database, "table: clean, replace: all")
    project.impute("", "t: mean", source="in.jsonl", output=output)
    stored = [each for (each,) in database.sql("SELECT t FROM clean ORDER BY id")]
    assert stored == [*times, f"2027-01-30{separator}23:00:00Z"]


def test_sqlite_times_keep_their_text_and_become_instants_in_postgres(project, sqlite, postgres):
    sqlite.sql("CREATE TABLE raw (t); INSERT INTO raw VALUES ('2027-01-31T00:30+02:00'), ('')")
    copy(project, sqlite)
    assert sqlite.sql("SELECT * FROM clean") == sqlite.sql("SELECT * FROM raw")
    project.run("", KEEP, source=at(sqlite, "table: raw"), output=at(postgres, "table: clean"))
    instant = datetime(2027, 1, 30, 22, 30, tzinfo=UTC)
    assert postgres.sql("SELECT t FROM clean") == [(instant,), (None,)]


def test_nested_columns_are_written_as_json(project, database):
    cells = [[1, True, 'a"\n'], {"k": {"n": 12345678901234567890.5}}, None]
    lines = [
        json.dumps({"mixed": c, "list": [n, None], "rec": {"a": n}}) for n, c in enumerate(cells)
    ]
    (project.folder / "in.jsonl").write_text("\n".join(lines))
    project.run("", KEEP, source="in.jsonl", output=at(database, "table: clean"))
    rows = database.sql(
        "SELECT CAST(mixed AS text), CAST(list AS text), CAST(rec AS text) FROM clean"
    )
    assert [[each and json.loads(each) for each in row] for row in rows] == [
        [cell, [n, None], {"a": n}] for n, cell in enumerate(cells)
    ]


def test_a_new_postgres_table_has_fitting_types(postgres):
    row = {
        "interval": timedelta(days=-1, microseconds=5),
        "time without time zone": time(1, 2, 3, 4),
        "json": [1, 2],
        "bytea": b"\0\xff",
        "uuid": uuid4(),
        "numeric(3,2)": Decimal("1.10"),
        "date": date(1, 1, 1),
        "text": None,
    }
    publish(postgres, {name: [cell, None] for name, cell in row.items()})
    assert types_in(postgres, "clean") == [(name,) for name in row]
    assert postgres.sql("SELECT * FROM clean") == [tuple(row.values()), (None,) * len(row)]


def test_postgres_types_are_kept_in_a_new_table(project, postgres):
    cells = {
        "uuid": str(uuid4()),
        "jsonb": '{"a": [1]}',
        "json": '{"a":  1}',
        "integer[]": "{1,NULL}",
        "numeric(5,2)[]": "{1.5}",
        "time(0)": "10:00",
        "interval": "1 mon -2 days",
        "bytea": "\\x",
        "money": "1200.5",
        "inet": "10.0.0.1",
        "tstzrange": "[2026-01-01,)",
        "mood": "glad",
    }
    columns = ", ".join(f"'{cell}'::{name} AS c{n}" for n, (name, cell) in enumerate(cells.items()))
    postgres.sql(f"CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE raw AS SELECT {columns}")
    copy(project, postgres)
    assert types_in(postgres, "clean") == types_in(postgres, "raw")
    assert postgres.sql("SELECT clean::text FROM clean") == postgres.sql(
        "SELECT raw::text FROM raw"
    )


def test_a_type_that_the_target_or_a_fill_rules_out_becomes_text(project, postgres):
    postgres.sql("DROP DATABASE IF EXISTS other")
    postgres.sql("CREATE DATABASE other")
    postgres.sql(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE raw AS SELECT 'glad'::mood AS m, "
        "NULL::uuid AS u, NULL::varchar(2) AS v"
    )
    project.impute(
        "",
        '"*": {method: constant, value: UNKNOWN}',
        source=at(postgres, "query: 'SELECT m, u, v, (1, 2) AS r FROM raw'"),
        output=at(postgres.url.removesuffix("postgres") + "other", "table: clean"),
    )
    assert postgres.sql("SELECT * FROM clean", "other") == [("glad", "UNKNOWN", "UNKNOWN", "(1,2)")]


def test_bytea_reaches_a_file_as_bytes(project, postgres):
    postgres.sql("CREATE TABLE raw (b bytea); INSERT INTO raw VALUES ('\\x00ff'), (''), (NULL)")
    project.run("", KEEP, source=at(postgres, "table: raw"), output="o.parquet")
    assert duckdb.read_parquet(str(project.output)).fetchall() == [(b"\0\xff",), (b"",), (None,)]


@pytest.mark.parametrize(
    "cells", [[None, 1, None, None], [None, "\\.", "\ufeff"], [None] * 2, pa.nulls(0, "int8")]
)
def test_a_lone_column_keeps_its_rows(database, cells):
    publish(database, {"x": cells})
    assert database.sql("SELECT x FROM clean") == [(each,) for each in cells]
    assert len(gapwright.read(database.url, table="clean")) == len(cells)


@pytest.mark.parametrize(
    ("columns", "clue"),
    [
        ({"x": ["a", "b\0"]}, "NUL at row 2"),
        ({"x" * 64: [1]}, "1 to 63 bytes"),
        ({"xmin": [1]}, "keeps the name"),
        ({f"c{n}": [1] for n in range(1601)}, "at most 1,600"),
        ({"x": pa.array([0, 1], pa.timestamp("ns"))}, "row 2.* no nanoseconds"),
    ],
)
def test_what_postgres_cannot_hold_is_named(postgres, columns, clue):
    with pytest.raises(DataError, match=clue):
        publish(postgres, columns)
    assert postgres.sql("SELECT to_regclass('clean')") == [(None,)]


@pytest.mark.parametrize(
    ("columns", "clue"),
    [
        ({"x": pa.array([0, 2**31 - 1], pa.date32())}, "years 1 to 9999 at row 2"),
        ({"x": pa.array([[2**62]], pa.list_(pa.timestamp("us")))}, "years 1 to 9999"),
        ({"a\0b": [1]}, "holds a NUL"),
    ],
)
def test_what_no_database_can_hold_is_named(database, columns, clue):
    with pytest.raises(DataError, match=clue):
        publish(database, columns)


def test_sqlite_names_may_not_differ_only_in_case(sqlite):
    with pytest.raises(DataError, match="'id' and 'ID' for one name"):
        publish(sqlite, {"id": [1], "ID": [2]})
    publish(sqlite, {"é": ["a\0b"], "É": [2]})
    assert sqlite.sql("SELECT * FROM clean") == [("a\0b", 2)]


def test_text_that_is_not_utf8_in_sqlite_is_named(sqlite):
    sqlite.sql("CREATE TABLE raw (x); INSERT INTO raw VALUES ('a'), (CAST(x'416e6eff' AS TEXT))")
    with pytest.raises(
        DataError, match="'x' holds text that is not UTF-8, first in row 2"
    ) as caught:
        gapwright.read(sqlite.url, table="raw")
    assert "Ann" not in caught.value.message


@pytest.mark.parametrize(
    "value",
    ["'infinity'::date", "'-infinity'::timestamptz", "'0044-03-15 BC'::date", "'inf'::numeric"],
)
def test_a_postgres_value_beyond_arrow_is_named(postgres, value):
    with pytest.raises(DataError, match=r"'x' holds a .* first in row 2"):
        gapwright.read(postgres.url, query=f"SELECT NULL AS x UNION ALL SELECT {value}")


def test_a_numeric_of_any_scale_is_read(postgres):
    query = "SELECT 120::numeric(2, -1) AS a, 0.001::numeric(1, 3) AS b, 1.5::numeric(100, 1) AS c"
    assert gapwright.read(postgres.url, query=query).iloc[0].tolist() == [
        120,
        Decimal("0.001"),
        1.5,
    ]


def test_fills_among_nanoseconds_are_rounded_for_a_new_table(project, postgres):
    ticks = [0, 0, 1000, None]
    source = {"at": pa.array(ticks, pa.timestamp("ns")), "span": pa.array(ticks, pa.duration("ns"))}
    project.impute(pa.table(source), '"*": mean', output=at(postgres, "table: clean"))
    assert [fill["value"] for fill in project.fills()] == ["1970-01-01 00:00:00", "0:00:00"]
    assert postgres.sql("SELECT count(*) FROM clean WHERE at = 'epoch' AND span = '0'") == [(3,)]
