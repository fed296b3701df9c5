"""One set of nights, which SQLite, PostgreSQL and Delta Lake must all take alike."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support import KEEP
from support.delta_tables import delta, live_rows
from support.services import SqliteFile, at, either_database, publish, upsert

from gapwright import DataError

VERSIONED = {"replace": "key", "order_by": "u"}


class Target:
    """A table of three text columns, `id`, `u` and `v`, in which nights of CSV are loaded."""

    def __init__(self, project, database):
        self.project, self.database, self.folder = project, database, project.folder / "t"

    def store(self, *rows, partition_by=None):
        if self.database:
            values = ", ".join(map(str, rows))
            self.database.sql(
                f"CREATE TABLE clean (id text, u text, v text); INSERT INTO clean VALUES {values}"
            )
        else:
            cells = pa.table(list(zip(*rows, strict=True)), ["id", "u", "v"])
            write_deltalake(self.folder, cells, partition_by=partition_by)

    def load(self, rows, columns="{}", steps=KEEP, **keys):
        keys = {"replace": "key"} | keys
        options = ", ".join(f"{name}: {value}" for name, value in keys.items())
        output = at(self.database, f"table: clean, {options}") if self.database else delta(**keys)
        return self.project.run(f"id,u,v\n{rows}", steps, f"key: id\ncolumns: {columns}", output)

    @property
    def rows(self):
        if self.database:
            return sorted(self.database.sql("SELECT * FROM clean"))
        return sorted(tuple(row.values()) for row in live_rows(self.folder))


@pytest.fixture(params=["sqlite", "postgres", "delta"])
def target(request, project, tmp_path):
    return Target(project, request.param != "delta" and either_database(request, tmp_path))


@pytest.mark.parametrize(
    ("stored", "older", "newer", "columns"),
    [
        ("mid", "low", "high", "{u: {levels: [low, mid, high]}}"),
        ("2026-03-01T10:00:00+02:00", "2026-03-01T11:00+05:00", "2026-03-01T09:00:00Z", "{}"),
        ("2026-03-01T10:00:00", "2026-03-01T09:00", "2026-03-01 11:00:00", "{}"),
        ("9.5", "9.25", "10.50", "{}"),
    ],
)
def test_versions_in_text_compare_by_value(target, stored, older, newer, columns):
    target.store(("1", stored, "a"), ("2", stored, "a"), ("3", "N/A", "a"))
    target.load(f"1,{older},b\n2,{newer},b\n3,{older},b\n", columns, **VERSIONED)
    assert target.rows == [("1", stored, "a"), ("2", newer, "b"), ("3", older, "b")]


def test_a_stored_version_of_another_kind_is_refused(target):
    target.store(("1", "soon", "a"))
    with pytest.raises(DataError, match="'u' cannot tell whether the row at line 2"):
        target.load("1,2026-03-01,b\n", **VERSIONED)


@pytest.mark.parametrize(
    ("stored", "keys"),
    [
        (["2026-03-01T10:00:00", "2026-03-02 10:00"], ["2026-03-01T10:00:00", "2026-03-02T10:00"]),
        (["30/01/2027", "2027-01-31"], ["30/01/2027", "31/01/2027"]),
    ],
)
def test_a_time_in_text_is_one_key_and_keeps_its_spelling(target, stored, keys):
    target.store(*((key, "x", "old") for key in stored))
    target.load("".join(f"{key},x,new\n" for key in keys))
    assert target.rows == [(key, "x", "new") for key in keys]


def test_other_keys_and_cells_in_text_are_as_they_were_spelled(target):
    stored = [("1.1", "x", "x"), ("1.10", "x", "x"), ("1000", "x", "x")]
    target.store(*stored)
    target.load("1.10,TRUE,31/01/2027\n1e3,false,01/02/2027\n")
    target.load("1.100,1.10,2026-03-01T10:00\n", "{id: {type: id}, u: {type: category}}")
    new = [("1.10", "TRUE", "31/01/2027"), ("1e3", "false", "01/02/2027")]
    assert target.rows == sorted([*stored[::2], *new, ("1.100", "1.10", "2026-03-01T10:00")])


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [("2026-03-01T00:00:00", "2026-03-01 00:00", "2026-03-02T00:00:00"), ("1.10", "1.10", "1.1")],
)
def test_a_partition_in_text_is_replaced_and_no_other(target, value, same, other):
    by = ["u"] if same != value else None
    target.store(("1", value, "a"), ("2", same, "a"), ("3", other, "a"), partition_by=by)
    target.load(f"4,{value},b\n", replace={"u": value})
    assert target.rows == [("3", other, "a"), ("4", value, "b")]


def test_keys_of_one_night_that_are_spelled_differently_are_no_duplicates(target):
    target.store(("x", "x", "x"))
    target.load("1.1,a,a\n1.10,a,a\n", steps="[drop_duplicates: {}]")
    assert [row[0] for row in target.rows] == ["1.1", "1.10", "x"]


def test_an_empty_first_night_leaves_the_types_to_the_next(target):
    steps = "[check: {rows: {min: 0}}]"
    assert "was not created" in str(target.load("", steps=steps, **VERSIONED).notes)
    target.load("9,10,1.5\n", steps=steps, **VERSIONED)
    assert target.rows == [(9, 10, 1.5)]


def test_sqlites_own_dates_stay_iso_from_night_to_night(project, tmp_path):
    target = Target(project, SqliteFile(tmp_path / "data.db"))
    target.load("1,30/01/2027,\n")
    target.load("2,31/01/2027,10\n")
    assert target.rows == [(1, "2027-01-30", None), (2, "2027-01-31", 10)]


def test_a_number_and_its_text_are_one_in_a_column_without_a_type(tmp_path):
    database = SqliteFile(tmp_path / "data.db")
    database.sql("CREATE TABLE clean (id, x); INSERT INTO clean VALUES ('1', '7'), (2, 8), (3, 8)")
    assert upsert(database, {"id": [1, 2], "x": ["7", "7"]}) == (0, 2, [])
    assert upsert(database, {"id": ["3", "03"], "x": [8, 8]}) == (1, 1, [])
    publish(database, {"id": [5], "x": [7]}, replace={"x": "7"})
    assert set(database.sql("SELECT * FROM clean")) == {("3", 8), ("03", 8), (5, 7)}


def test_hives_marker_is_refused_by_name_as_a_partition(project):
    output = delta(partition_by="p")
    refusal = project.refusal("id,p\n1,__HIVE_DEFAULT_PARTITION__\n", output=output)
    assert "'p' at line 2 is __HIVE_DEFAULT_PARTITION__" in refusal
