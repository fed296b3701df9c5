"""Rows are read back inside the transaction, and nothing that changed is committed."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from support import table
from support.services import SqliteFile, at, either_database, publish

from gapwright import DataError
from gapwright.io.proof import Proof
from gapwright.io.sql import proof as database_proof
from gapwright.io.sql.postgres import copying
from gapwright.io.sql.sqlite import writer as sqlite_writer

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)

ID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
MOMENT = datetime(2026, 1, 2, 3, 4, 5, 678000)


@pytest.fixture
def sqlite(tmp_path):
    return SqliteFile(tmp_path / "data.db")


def second_row(value):
    cell = value if isinstance(value, pa.Array) else pa.array([value])
    return {"id": [1, 2], "x": pa.concat_arrays([pa.nulls(1, cell.type), cell])}


def assert_stops_and_rolls_back(database, declared, value):
    database.sql(f"CREATE TABLE clean (id int, x {declared}); INSERT INTO clean (id) VALUES (9)")
    with pytest.raises(DataError, match="'x' at row 2"):
        publish(database, second_row(value))
    assert database.sql("SELECT * FROM clean") == [(9, None)]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("numeric", "007"),
        ("numeric(5, 1)", 1.25),
        ("numeric(5, -1)", 15),
        ("numeric(3, 1)", 100),
        ("integer", 1.5),
        ("oid", "007"),
        ("money", 1.2345),
        ("money", "$1.2345"),
        ("money", "007"),
        ("real", 0.123456789),
        ("real", 2**24 + 1),
        ("double precision", Decimal("0.12345678901234567890")),
        ("time(0)", "10:00:00.5"),
        ("time(0)", time(10, 0, 0, 500)),
        ("time", "10:00+02"),
        ("time", MOMENT),
        ("time", pa.array([1], pa.time64("ns"))),
        ("timestamp(2)", MOMENT),
        ("timestamp", pa.array([1], pa.timestamp("ns"))),
        ("timestamp", pa.array([1], pa.timestamp("s", "Europe/Oslo"))),
        ("timestamptz", MOMENT),
        ("date", MOMENT),
        ("date", "today"),
        ("interval day", "1 day 02:00"),
        ("interval day", timedelta(hours=26)),
        ("interval", pa.array([1], pa.duration("ns"))),
        ("char(3)", "abc  "),
        ("varchar(3)", "abc  "),
        ("varchar(3)", "abcd"),
        ("name", "n" * 64),
        ('"char"', "ab"),
        ("tenths", 1.25),
        ("numeric(5, 1)[]", "{1.25}"),
        ("real[]", "{0.123456789}"),
        ("jsonb", '{"a": 1, "a": 2}'),
        ("json", [float("nan")]),
        ("uuid", "UNKNOWN"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_postgres_stops_where_a_type_would_change_a_value(postgres, declared, value):
    postgres.sql("CREATE DOMAIN inner_one AS numeric(5, 1); CREATE DOMAIN tenths AS inner_one")
    assert_stops_and_rolls_back(postgres, declared, value)


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("TEXT", 0.12345678901234568),
        ("NUMERIC", "1E5"),
        ("STRING", "1.10"),
        ("INTEGER", "007"),
        ("REAL", 2**53 + 1),
        ("DECIMAL(30, 2)", Decimal("12345678901234567890.12")),
        ("INTEGER", pa.array([2**64 - 1], pa.uint64())),
        ("JSON", pa.array(["1.10"], pa.json_())),
    ],
)
def test_sqlite_stops_where_an_affinity_would_change_a_value(sqlite, declared, value):
    assert_stops_and_rolls_back(sqlite, declared, value)


@pytest.mark.parametrize(
    ("declared", "value", "stored"),
    [
        ("time", "10:00", time(10)),
        ("time(0)", "10:00 PM", time(22)),
        ("uuid", ID, UUID(ID)),
        ("jsonb", '{"b":1e2,   "a":[1.50]}', {"a": [1.5], "b": 100}),
        ("jsonb", {"b": 1, "a": "x"}, {"a": "x", "b": 1}),
        ("money", 1.25, "$1.25"),
        ("money", "$1,200.5", "$1,200.50"),
        ("numeric(5, 2)", 1.5, Decimal("1.50")),
        ("numeric(5, 2)", 7, Decimal("7.00")),
        ("numeric", "1.10", Decimal("1.10")),
        ("numeric(5, 2)[]", "{1.5, 2}", [Decimal("1.50"), Decimal(2)]),
        ("real", 0.1, 0.1),
        ("double precision", -0.0, 0),
        ("bigint", 1e15, 10**15),
        ("integer", Decimal("7.00"), 7),
        ("integer", "7", 7),
        ("boolean", 1, True),
        ("boolean", "true", True),
        ("char(5)", "ab", "ab   "),
        ("char(5)", 12, "12   "),
        ("text", 0.12345678901234568, "0.12345678901234568"),
        ("text", b"\xff", "\\xff"),
        ("timestamp(3)", MOMENT, MOMENT),
        ("timestamp", date(2026, 1, 2), datetime(2026, 1, 2)),
        ("interval day", "2 days", timedelta(2)),
        ("interval", "90 min", timedelta(minutes=90)),
        ("interval(3)", timedelta(seconds=-1.5), timedelta(seconds=-1.5)),
        ("cidr", "10.1/16", "10.1.0.0/16"),
        ("bit(3)", "101", "101"),
    ],
)
def test_postgres_takes_the_same_value_in_another_spelling(postgres, declared, value, stored):
    postgres.sql(f"CREATE TABLE clean (id int, x {declared})")
    publish(postgres, second_row(value))
    cast = "::text" * (declared == "cidr")
    assert postgres.sql(f"SELECT x{cast} FROM clean ORDER BY id") == [(None,), (stored,)]


@pytest.mark.parametrize(
    ("declared", "value", "stored"),
    [
        ("BOOLEAN", True, 1),
        ("TEXT", True, "1"),
        ("TEXT", 0.1, "0.1"),
        ("NUMERIC", 2.0, 2),
        ("NUMERIC", "1.5", 1.5),
        ("DECIMAL(5, 2)", Decimal("1.10"), 1.1),
        ("REAL", 10**12, 1e12),
        ("DATE", date(2026, 1, 2), "2026-01-02"),
        ("", "007", "007"),
    ],
)
def test_sqlite_takes_the_same_value_in_another_spelling(sqlite, declared, value, stored):
    sqlite.sql(f"CREATE TABLE clean (id int, x {declared})")
    publish(sqlite, second_row(value))
    assert sqlite.sql("SELECT x FROM clean ORDER BY id") == [(None,), (stored,)]


def test_a_changed_cell_is_found_among_rows_in_another_order(project, sqlite):
    sqlite.sql("CREATE TABLE clean (id int, k int PRIMARY KEY, x NUMERIC) WITHOUT ROWID")
    output = at(sqlite, "table: clean, replace: all")
    project.run(table(k="3, 1, 2", x="a, b, b"), output=output)
    with pytest.raises(DataError, match="'x' at line 2") as caught:
        project.run(table(k="3, 1, 2", x="1.10, b, 1.1"), output=output)
    assert "1.10" in caught.value.detail and "1.10" not in caught.value.message
    assert sqlite.sql("SELECT k, x FROM clean") == [(1, "b"), (2, "b"), (3, "a")]


def test_a_refused_cell_is_found_after_cells_with_line_breaks(database):
    database.sql("CREATE TABLE clean (note text, x int CHECK (x < 3))")
    with pytest.raises(DataError, match="row 3 for clean"):
        publish(database, {"note": ["a\nb\r\nc\r", "\n", "d\n", "e"], "x": [1, 2, 3, 1]})


def test_sqlite_may_not_make_up_a_key_for_a_gap(sqlite):
    sqlite.sql("CREATE TABLE clean (x INTEGER PRIMARY KEY)")
    with pytest.raises(DataError, match="'x' at row 2"):
        publish(sqlite, {"x": [5, None]})


@pytest.mark.parametrize(
    ("when", "body", "clue"),
    [
        ("BEFORE INSERT", "IF NEW.id = 1 THEN RETURN NULL; END IF", "2 rows where 3"),
        ("BEFORE INSERT", "NEW.x = upper(NEW.x)", "'x' at row 2"),
        ("BEFORE INSERT", "NEW.x = nullif(NEW.x, '')", "'x' at row 3"),
        ("BEFORE INSERT", "NEW.id = 3 - NEW.id", "at row 1"),
        ("BEFORE INSERT", "RAISE 'No %', NEW.x", "A trigger raised"),
        ("BEFORE DELETE", "RETURN NULL", "4 rows where 3"),
        ("AFTER INSERT", "INSERT INTO clean SELECT 7 WHERE NEW.id = 1", "4 rows where 3"),
        ("DEFERRED", "UPDATE clean SET x = 'z' WHERE id = 1", "'x' at row 2"),
        ("DEFERRED", "DELETE FROM clean WHERE id = 1", "2 rows where 3"),
    ],
)
def test_a_postgres_trigger_that_changes_the_rows_stops_the_run(postgres, when, body, clue):
    trigger = f"TRIGGER t {when} ON clean"
    if when == "DEFERRED":
        trigger = "CONSTRAINT TRIGGER t AFTER INSERT ON clean INITIALLY DEFERRED"
    postgres.sql(
        "CREATE TABLE clean (id int, x text); INSERT INTO clean VALUES (9, 'old'); CREATE FUNCTION "
        f"f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$; "
        f"CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION f()"
    )
    with pytest.raises(DataError, match=clue):
        publish(postgres, {"id": [0, 1, 2], "x": ["A", "b", ""]})
    assert postgres.sql("SELECT * FROM clean") == [(9, "old")]


@pytest.mark.parametrize(
    ("trigger", "clue"),
    [
        ("BEFORE INSERT ON clean WHEN NEW.id = 1 BEGIN SELECT RAISE(IGNORE)", "2 rows where 3"),
        ("AFTER INSERT ON clean BEGIN UPDATE clean SET x = upper(x)", "'x' at row 2"),
        ("AFTER INSERT ON clean WHEN NEW.id = 1 BEGIN INSERT INTO clean VALUES (7, 7)", "4 rows"),
    ],
)
def test_an_sqlite_trigger_that_changes_the_rows_stops_the_run(sqlite, trigger, clue):
    sqlite.sql(
        "CREATE TABLE clean (id int, x text); INSERT INTO clean VALUES (9, 'old'); "
        f"CREATE TRIGGER t {trigger}; END"
    )
    with pytest.raises(DataError, match=clue):
        publish(sqlite, {"id": [0, 1, 2], "x": ["A", "b", "C"]})
    assert sqlite.sql("SELECT * FROM clean") == [(9, "old")]


def break_the_writers(monkeypatch, spoil):
    """`spoil` gets and returns the list of one column's cells."""
    cells, csv_rows = sqlite_writer._cells, copying._csv_rows

    def spoiled_cells(column, rows):
        return (spoil if column.name == "x" else list)(cells(column, rows))

    def spoiled_rows(columns):
        return csv_rows([*columns[:-1], pa.array(spoil(columns[-1].to_pylist()), pa.string())])

    monkeypatch.setattr(sqlite_writer, "_cells", spoiled_cells)
    monkeypatch.setattr(copying, "_csv_rows", spoiled_rows)


@pytest.mark.parametrize(
    "spoil", [lambda cells: cells[::-1], lambda cells: [*cells[:-1], None]], ids=["swaps", "blanks"]
)
def test_a_broken_writer_commits_nothing(project, database, monkeypatch, spoil):
    output = at(database, "table: clean, replace: all")
    project.run(table(x="7"), output=output)
    assert project.record.rows_compared == 1
    break_the_writers(monkeypatch, spoil)
    message = project.refusal(table(x="1, 3, _"), "[impute: {x: mean}]", output=output)
    assert "would change" in message
    assert database.sql("SELECT * FROM clean") == [(0, 7)]


def test_a_broken_writer_leaves_no_new_table_or_file(database, monkeypatch, tmp_path):
    break_the_writers(monkeypatch, lambda cells: [cells[0]] * len(cells))
    with pytest.raises(DataError, match="'x' at row 2"):
        publish(database, {"x": [1, 2, 1]})
    assert not list(tmp_path.iterdir())
    database.sql("CREATE TABLE clean (x int)")


class TestALargeTable:
    ROWS = 20_000

    @pytest.fixture
    def hurried(self, monkeypatch):
        monkeypatch.setattr(database_proof, "CELLS_ALWAYS_COMPARED", 8000)
        monkeypatch.setattr(Proof, "can_afford", lambda *_: False)

    def columns(self, last=0.5):
        return {"id": range(self.ROWS), "x": [0.5] * (self.ROWS - 1) + [last]}

    def test_is_sampled_by_the_seed(self, database, hurried):
        proofs = [Proof(self.ROWS, seed=1), Proof(self.ROWS, seed=1)]
        for name, proof in zip("ab", proofs, strict=True):
            publish(database, self.columns(), proof=proof, table=name)
        assert 1000 < proofs[0].rows_compared == proofs[1].rows_compared < self.ROWS / 2
        assert database.sql("SELECT count(*), sum(x) FROM a") == [(self.ROWS, self.ROWS / 2)]

    def test_is_compared_in_full_if_there_is_time(self, database, hurried, monkeypatch):
        monkeypatch.setattr(Proof, "can_afford", lambda *_: True)
        publish(database, self.columns(), proof=(proof := Proof(self.ROWS)))
        assert proof.rows_compared == self.ROWS

    def test_fails_on_its_sample(self, database, hurried, monkeypatch):
        break_the_writers(monkeypatch, lambda cells: [None] * len(cells))
        with pytest.raises(DataError, match="'x' at row 1,"):
            publish(database, self.columns())

    def test_has_each_cell_compared_where_the_type_is_another(self, database, hurried):
        declared = "TEXT" if isinstance(database, SqliteFile) else "real"
        database.sql(f"CREATE TABLE clean (id bigint, x {declared})")
        with pytest.raises(DataError, match=f"'x' at row {self.ROWS},"):
            publish(database, self.columns(last=0.12345678901234568))

    def test_has_each_cell_compared_under_a_trigger(self, sqlite, hurried):
        sqlite.sql(
            "CREATE TABLE clean (id INTEGER, x REAL); CREATE TRIGGER t AFTER INSERT ON clean "
            "WHEN NEW.id = 7 BEGIN UPDATE clean SET x = 0 WHERE id = 7; END"
        )
        with pytest.raises(DataError, match="'x' at row 8,"):
            publish(sqlite, self.columns())

    def test_has_its_fills_checked_against_the_record(self, project, database, hurried):
        rows = pa.table({"id": range(self.ROWS), "x": [1.0, None] * (self.ROWS // 2)})
        project.impute(rows, "x: mean", output=at(database, "table: clean"))
        assert 0 < project.record.rows_compared < self.ROWS
        assert database.sql("SELECT sum(x) FROM clean") == [(self.ROWS,)]


def test_fills_are_recorded_as_postgres_stores_them(project, postgres):
    types = {"a": "numeric(5, 1)", "b": "money", "c": "integer", "d": "real", "e": "timestamp(2)"}
    postgres.sql(f"CREATE TABLE clean (id int, {', '.join(f'{k} {v}' for k, v in types.items())})")
    columns = dict.fromkeys("abcd", "1.0, 1.0, 2.0, _")
    columns["e"] = "2026-01-01 00:00:00, 2026-01-01 00:00:00, 2026-01-01 00:00:01, _"
    project.impute(
        table(**columns),
        '"*": mean',
        "columns: {a: {type: float}, b: {type: float}, c: {type: float}, d: {type: float}}",
        output=at(postgres, "table: clean, replace: all"),
    )
    (stored,) = postgres.sql("SELECT a, b::numeric, c, d, e FROM clean WHERE id = 3")
    assert stored[:4] == (Decimal("1.3"), Decimal("1.33"), 1, 1.33333)
    assert stored[4] == datetime(2026, 1, 1, 0, 0, 0, 330000)
    assert [each["value"] for each in project.fills()] == list(map(str, stored))


def test_fills_are_recorded_as_sqlite_stores_them(project, sqlite):
    sqlite.sql("CREATE TABLE clean (id INT, a TEXT, b INTEGER) STRICT")
    columns = pa.table({"id": range(4), **dict.fromkeys("ab", (1.0, 1.0, 2.0, None))})
    project.impute(columns, '"*": mean', output=at(sqlite, "table: clean, replace: all"))
    assert sqlite.sql("SELECT a, b FROM clean WHERE id = 3") == [("1.33333333333333", 1)]
    assert [each["value"] for each in project.fills()] == ["1.33333333333333", "1"]


def test_a_constant_is_never_rounded(project, postgres):
    postgres.sql("CREATE TABLE clean (id int, x numeric(5, 1))")
    steps = "[impute: {x: {method: constant, value: 0.25}}]"
    message = project.refusal(
        table(x="1.5, _"), steps, output=at(postgres, "table: clean, replace: all")
    )
    assert "the fill of 'x' at line 3" in message and "numeric(5,1)" in message


def test_stacked_imputations_are_proven(project, database):
    output = at(database, "table: clean")
    rule = "x: {method: constant, value: 0}"
    project.impute(table(x="1, 2, 3, _"), rule, "imputations: 2", output=output)
    assert database.sql("SELECT count(x) FROM clean") == [(8,)] == [(project.record.rows_compared,)]
