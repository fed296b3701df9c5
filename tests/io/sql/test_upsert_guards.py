"""An upsert changes no other row, whatever the table's triggers, keys and other writers do."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from support.services import PASSWORD, SqliteFile, either_database, upsert

from gapwright.errors import ConfigError, DataError, ResourceError, TransientError

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)
TABLES = """
    CREATE TABLE clean (id int PRIMARY KEY, x int UNIQUE, seen int);
    INSERT INTO clean (id, x) VALUES (1, 10), (2, 20);
    CREATE TABLE log (id int); INSERT INTO log VALUES (0)
"""
ROWS = {"id": [1, 3], "x": [11, 30]}


def rows(database):
    return database.sql("SELECT id, x FROM clean ORDER BY 1")


def add_trigger(database, event, body, is_deferred=False):
    """A trigger whose own changes do not fire it again."""
    if isinstance(database, SqliteFile):
        return database.sql(f"CREATE TRIGGER t AFTER {event} ON clean BEGIN {body}; END")
    kind, timing = ("CONSTRAINT", "INITIALLY DEFERRED") if is_deferred else ("", "")
    return database.sql(
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; "
        f"END $$; CREATE {kind} TRIGGER t AFTER {event} ON clean {timing} FOR EACH ROW "
        "WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION f()"
    )


@pytest.mark.parametrize(
    ("event", "body", "is_deferred"),
    [
        ("UPDATE", "DELETE FROM log", False),
        ("UPDATE", "UPDATE log SET id = 5", True),
        ("UPDATE", "UPDATE clean SET x = 21 WHERE id = 2", False),
        ("INSERT", "DELETE FROM clean WHERE id = 2", False),
        ("INSERT", "INSERT INTO clean (id) VALUES (9)", True),
    ],
)
def test_a_trigger_may_not_reach_other_rows(database, event, body, is_deferred):
    database.sql(TABLES)
    add_trigger(database, event, body, is_deferred)
    with pytest.raises(ConfigError, match="would change other rows too, through a trigger"):
        upsert(database, ROWS)
    assert (rows(database), database.sql("SELECT * FROM log")) == ([(1, 10), (2, 20)], [(0,)])


@pytest.mark.parametrize(
    ("event", "body", "logged"),
    [("UPDATE", "INSERT INTO log VALUES (old.x)", [0, 10]), ("DELETE", "DELETE FROM log", [0])],
)
def test_an_audit_log_and_a_trigger_that_never_fires_are_let_be(database, event, body, logged):
    database.sql(TABLES)
    add_trigger(database, event, body)
    upsert(database, ROWS)
    assert database.sql("SELECT * FROM log") == [(each,) for each in logged]


def test_an_sqlite_trigger_may_stamp_its_own_row_but_not_alter_our_cells(tmp_path):
    database = SqliteFile(tmp_path / "data.db")
    database.sql(TABLES)
    add_trigger(database, "UPDATE", "UPDATE clean SET seen = 1 WHERE id = new.id")
    upsert(database, ROWS)
    assert database.sql("SELECT id FROM clean WHERE seen") == [(1,)]
    with pytest.raises(DataError, match="would change the cell of 'seen' at row 1"):
        upsert(database, ROWS | {"seen": [7, 7]})


def test_children_survive_an_update_and_may_not_be_changed_by_it(database):
    database.sql(
        f"{TABLES}; CREATE TABLE child (id int REFERENCES clean ON DELETE CASCADE, x int "
        "REFERENCES clean (x) ON UPDATE CASCADE); INSERT INTO child VALUES (1, 20)"
    )
    upsert(database, ROWS)
    with pytest.raises((ConfigError, DataError), match="foreign key"):
        upsert(database, {"id": [2], "x": [21]})
    assert database.sql("SELECT * FROM child") == [(1, 20)]
    assert rows(database) == [(1, 11), (2, 20), (3, 30)]


def test_an_updated_row_may_refer_to_a_new_one(database):
    database.sql("CREATE TABLE clean (id int PRIMARY KEY, x int REFERENCES clean)")
    upsert(database, {"id": [1], "x": [1]})
    upsert(database, {"id": [1, 2], "x": [2, 1]})
    assert rows(database) == [(1, 2), (2, 1)]


def test_a_view_is_refused(database):
    database.sql(f"{TABLES}; CREATE VIEW seen AS SELECT * FROM clean")
    with pytest.raises(ConfigError, match="is a view"):
        upsert(database, ROWS, table="seen")


def test_the_rights_that_an_upsert_needs(postgres, guest):
    postgres.sql(f"{TABLES}; GRANT SELECT, INSERT ON clean TO guest")
    with pytest.raises(ResourceError, match="Grant it UPDATE on"):
        upsert(guest, ROWS)
    postgres.sql("GRANT UPDATE ON clean TO guest; REVOKE TEMP ON DATABASE postgres FROM PUBLIC")
    try:
        with pytest.raises(ResourceError, match="Grant it TEMPORARY"):
            upsert(guest, ROWS)
    finally:
        postgres.sql("GRANT TEMP ON DATABASE postgres TO PUBLIC")
    assert upsert(guest, ROWS) == (1, 1, [])
    postgres.sql("ALTER TABLE clean ENABLE ROW LEVEL SECURITY")
    with pytest.raises(ResourceError, match="row-level security"):
        upsert(guest, ROWS)


def test_a_second_run_waits_and_then_sees_the_first_ones_rows(database):
    with ThreadPoolExecutor(1) as pool:
        second = []

        def start_second():
            older = {"id": [1, 2], "x": [4, 4]}
            second.append(pool.submit(upsert, database, older, order_by="x"))
            assert not wait(second, 0.3).done

        upsert(database, {"id": [1], "x": [5]}, order_by="x", then=start_second)
        assert second[0].result() == (1, 0, [0])
    assert rows(database) == [(1, 5), (2, 4)]


@pytest.mark.parametrize(
    ("constraint", "change"),
    [
        ("PRIMARY KEY", "UPDATE clean SET id = 2, x = 9"),
        ("PRIMARY KEY", "INSERT INTO clean VALUES (2, 9)"),
        ("", "INSERT INTO clean VALUES (2, 9)"),
        ("PRIMARY KEY", "UPDATE clean SET x = 9"),
    ],
)
def test_another_programs_newer_version_is_never_overwritten(postgres, constraint, change):
    import psycopg

    postgres.sql(
        f"CREATE TABLE clean (id int {constraint}, x int); INSERT INTO clean VALUES (1, 1)"
    )
    login = {"user": "cleaner", "password": PASSWORD, "dbname": "postgres"}
    with ThreadPoolExecutor(1) as pool:
        with psycopg.connect(host="127.0.0.1", port=postgres.port, **login) as other:
            ((theirs,),) = other.execute(f"{change} RETURNING id")
            ours = pool.submit(upsert, postgres, {"id": [1, 2], "x": [5, 5]}, order_by="x")
            while not (ours.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")):
                wait([ours], 0.01)
        if constraint and theirs == 2:  # A key that comes after the lookup is met by the retry.
            assert isinstance(ours.exception(), TransientError)
            ours = pool.submit(upsert, postgres, {"id": [1, 2], "x": [5, 5]}, order_by="x")
        assert ours.result()[2] == [theirs - 1]
    assert dict(rows(postgres)) == {1: 5, 2: 5, theirs: 9}
