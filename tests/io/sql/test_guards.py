"""Replacing a table never reaches the source, or any other row."""

from datetime import date, datetime

import pyarrow as pa
import pytest
from support import table
from support.services import (
    SqliteFile,
    at,
    either_database,
    find_pgbouncer,
    pgbouncer,
    postgres_copy,
    publish,
)

from gapwright import ConfigError, DataError, GapwrightError, ResourceError
from gapwright.io import Output, Source
from gapwright.io.sql.databases import inspect_table, reads_from

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)

TABLES = """
    CREATE TABLE clean (id int, x int); INSERT INTO clean VALUES (1, 1), (2, NULL);
    CREATE TABLE raw (id int, clean int); CREATE VIEW near AS SELECT * FROM clean;
    CREATE VIEW far AS SELECT x FROM near
"""
PARTITIONS = """
    CREATE TABLE whole (id int, day int, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
    CREATE TABLE one PARTITION OF whole FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF whole FOR VALUES IN (2);
    INSERT INTO whole VALUES (1, 1), (2, 2)
"""


@pytest.fixture
def sqlite(tmp_path):
    return SqliteFile(tmp_path / "data.db")


def is_refused(source_url, output_url, output="clean", **source):
    written = Output.parse({"url": output_url, "table": output, "replace": "all"})
    return reads_from(Source.parse({"url": source_url, **source}), written, {"n": "1"})


def test_a_view_over_the_output_stops_the_run(project, database):
    database.sql(TABLES)
    output = at(database, "table: clean, replace: all")
    message = project.refusal(
        "", "[impute: {x: mean}]", source=at(database, "table: far"), output=output, status=2
    )
    assert "The output is the source" in message
    assert database.sql("SELECT * FROM clean") == [(1, 1), (2, None)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT * FROM CLEAN WHERE id = :n; -- all", True),
        ("SELECT count(*) FROM near", True),
        ("SELECT raw.clean FROM raw JOIN clean USING (id)", True),
        ("SELECT * FROM raw WHERE id IN (SELECT x FROM far)", True),
        ("SELECT clean, 'clean' AS word FROM raw -- clean", False),
        ("SELECT id AS clean FROM raw AS clean", False),
        ("WITH clean AS (SELECT DISTINCT id FROM raw) SELECT count(*) FROM clean", False),
    ],
)
def test_the_database_says_what_a_query_reads(database, query, expected):
    database.sql(TABLES)
    assert is_refused(database.url, database.url, query=query) == expected


@pytest.mark.parametrize(
    "definition",
    [
        "FUNCTION f() RETURNS SETOF clean LANGUAGE sql STABLE AS 'TABLE far_too'",
        "FUNCTION f() RETURNS SETOF clean LANGUAGE plpgsql AS "
        "$$ BEGIN RETURN QUERY EXECUTE 'TABLE cle' || 'an'; END $$",
    ],
)
def test_a_function_over_the_output_is_the_source(postgres, definition):
    postgres.sql(
        f"{TABLES}; CREATE MATERIALIZED VIEW far_too AS TABLE near; CREATE {definition}; "
        "CREATE VIEW called AS SELECT * FROM f()"
    )
    assert is_refused(postgres.url, postgres.url, table="called")
    assert not is_refused(postgres.url, postgres.url, "raw", table="called")


def test_a_partition_and_its_parent_are_one_table_but_siblings_are_not(postgres):
    postgres.sql(PARTITIONS)
    pairs = [("one", "whole"), ("whole", "one"), ("one", "two")]
    refusals = [is_refused(postgres.url, postgres.url, output, table=a) for a, output in pairs]
    assert refusals == [True, True, False]


def test_no_spelling_of_the_url_hides_the_table(postgres):
    postgres.sql(
        f"{TABLES}; DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; CREATE TABLE s.clean ()"
    )
    url, in_schema = postgres.url, f"{postgres.url}?options=-csearch_path%3Ds"
    assert is_refused(url.removesuffix("postgres") + "other?dbname=postgres", url, table="clean")
    assert is_refused(url.replace("127.0.0.1", "localhost"), url, table="public.clean")
    assert is_refused(in_schema, url, "s.clean", table="clean")
    assert not is_refused(in_schema, url, table="clean")


def test_a_copy_of_the_database_is_another(postgres):
    postgres.sql(TABLES)
    postgres.sql("DROP DATABASE IF EXISTS other")
    postgres.sql("CREATE DATABASE other TEMPLATE postgres")
    assert not is_refused(
        postgres.url, postgres.url.removesuffix("postgres") + "other", table="far"
    )


def test_a_standby_has_the_same_table_but_a_restored_copy_does_not(postgres):
    postgres.sql(TABLES)
    with postgres_copy(postgres, is_standby=False) as restored:
        assert not is_refused(restored.url, postgres.url, table="far")
    with postgres_copy(postgres, is_standby=True) as standby:
        assert is_refused(standby.url, postgres.url, table="far")
        with pytest.raises(ResourceError, match="read-only standby"):
            inspect_table(Output.parse({"url": standby.url, "table": "new"}))


def test_a_pooler_does_not_hide_the_table(postgres):
    if not find_pgbouncer():
        pytest.skip("needs PgBouncer")
    postgres.sql(TABLES)
    with pgbouncer(postgres) as pooled:
        assert is_refused(pooled, postgres.url, table="far")
        assert is_refused(pooled, pooled, table="far")
        assert not is_refused(pooled, pooled, table="raw")


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_an_sqlite_file_is_that_file(project, sqlite, link):
    sqlite.sql(TABLES)
    getattr(linked := project.folder / "link.csv", link)(sqlite.path)
    assert is_refused(f"sqlite:///{linked}", sqlite.url, "CLEAN", table="far")
    before, other = sqlite.path.read_bytes(), at(sqlite, "table: new")
    for source, output in [(at(sqlite, "table: raw"), "link.csv"), ("l*.csv", other)]:
        assert "is the source" in project.refusal("", source=source, output=output, status=2)
    assert sqlite.path.read_bytes() == before


def test_an_sqlite_file_may_lie_in_the_source_folder(project, sqlite):
    (folder := project.folder / "raw").mkdir()
    (folder / "a.csv").write_text(table(x="5"))
    inside = SqliteFile(folder / "out.db")
    for _ in range(2):
        project.run("", source="raw", output=at(inside, "table: clean, replace: all"))
    assert inside.sql("SELECT x FROM clean") == [(5,)]


def assert_harm_is_refused(database, other, clue, columns=None, **output):
    before = database.sql(f"SELECT * FROM {other}")
    with pytest.raises(GapwrightError, match=clue) as caught:
        publish(database, columns or {"id": [5], "day": [1]}, **output)
    assert "secret" not in caught.value.message
    assert database.sql(f"SELECT * FROM {other}") == before != []


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@pytest.mark.parametrize(("target", "output"), [("one", "whole"), ("whole", "one")])
def test_a_cascade_through_a_partition_is_refused(postgres, target, output, action):
    postgres.sql(
        f"{PARTITIONS}; CREATE TABLE secret (id int, day int, FOREIGN KEY (id, day) REFERENCES "
        f"{target} ON DELETE {action}); INSERT INTO secret VALUES (1, 1)"
    )
    assert_harm_is_refused(postgres, "secret", "a foreign key", table=output)


def test_a_key_to_itself_may_not_cascade_out_of_the_partition(database):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, day int, boss int REFERENCES clean ON DELETE "
        "CASCADE); INSERT INTO clean VALUES (1, 1, NULL), (2, 2, 1)"
    )
    assert_harm_is_refused(database, "clean", "foreign key", replace={"day": "1"})
    publish(database, {"id": [4, 3], "boss": [3, None]})
    assert database.sql("SELECT id, boss FROM clean ORDER BY id") == [(3, None), (4, 3)]


def test_a_key_to_itself_may_cascade_within_the_partition(database):
    database.sql(
        "CREATE TABLE clean (id int, day int, boss int, PRIMARY KEY (day, id), FOREIGN KEY (day, "
        "boss) REFERENCES clean ON DELETE CASCADE); INSERT INTO clean VALUES (1, 1, 1), (2, 2, 2)"
    )
    publish(database, {"id": [5], "day": [1]}, replace={"day": "1"})
    assert database.sql("SELECT id FROM clean ORDER BY day") == [(5,), (2,)]


def test_inheritance_children_are_refused(postgres):
    postgres.sql(
        "CREATE TABLE clean (id int, day int); CREATE TABLE secret () INHERITS (clean); "
        "INSERT INTO secret VALUES (1, 1)"
    )
    assert_harm_is_refused(postgres, "secret", "inheritance")
    publish(postgres, {"id": [5]}, table="secret")
    assert postgres.sql("SELECT id FROM secret") == [(5,)]


def test_a_child_may_not_lose_its_parent(database):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, day int); INSERT INTO clean VALUES (1, 1); CREATE "
        "TABLE secret (id int REFERENCES CLEAN DEFERRABLE INITIALLY DEFERRED); "
        "INSERT INTO secret VALUES (1), (NULL)"
    )
    assert_harm_is_refused(database, "secret", "foreign key")
    publish(database, {"id": [1, 5]})
    assert database.sql("SELECT count(*) FROM secret JOIN clean USING (id)") == [(1,)]


def test_sqlite_children_keep_their_own_parent(sqlite):
    sqlite.sql(
        "CREATE TABLE clean (id INTEGER PRIMARY KEY, day); INSERT INTO clean VALUES (1, 1); CREATE "
        "TABLE secret (id REFERENCES clean (ID) ON DELETE CASCADE); "
        "INSERT INTO secret VALUES (1), (8)"
    )
    assert_harm_is_refused(sqlite, "secret", "foreign key")
    assert_harm_is_refused(sqlite, "secret", "foreign key", {"day": [7]})
    publish(sqlite, {"id": [1], "day": [7]})
    assert sqlite.sql("SELECT * FROM secret") == [(1,), (8,)]


def add_trigger(database, event, statement, kind="TRIGGER t AFTER {} ON clean"):
    database.sql(
        "CREATE TABLE clean (id int, day int); INSERT INTO clean VALUES (1, 1), (2, 2); "
        "CREATE TABLE secret (id int); INSERT INTO secret VALUES (1)"
    )
    if isinstance(database, SqliteFile):
        database.sql(f"CREATE {kind.format(event)} BEGIN {statement}; END")
    elif kind == "RULE":
        database.sql(f"CREATE RULE r AS ON {event} TO clean DO ALSO {statement}")
    else:
        database.sql(
            f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN "
            f"NULL; END $$; CREATE {kind.format(event)} FOR EACH ROW EXECUTE FUNCTION f()"
        )


@pytest.mark.parametrize(
    ("event", "statement", "other"),
    [
        ("DELETE", "DELETE FROM secret WHERE id = OLD.id", "secret"),
        ("DELETE", "UPDATE secret SET id = NULL", "secret"),
        ("DELETE", "UPDATE clean SET id = 0", "clean"),
        ("DELETE", "DELETE FROM clean WHERE day = 2", "clean"),
        ("INSERT", "DELETE FROM clean WHERE day = 2", "clean"),
        ("INSERT", "INSERT INTO clean SELECT 7, 2 WHERE NEW.day = 1", "clean"),
    ],
)
def test_a_trigger_may_not_change_other_rows(database, event, statement, other):
    add_trigger(database, event, statement)
    assert_harm_is_refused(database, other, "a trigger", replace={"day": "1"})


@pytest.mark.parametrize(
    ("kind", "statement"),
    [
        ("RULE", "DELETE FROM secret WHERE id = OLD.id"),
        ("CONSTRAINT TRIGGER t AFTER {} ON clean INITIALLY DEFERRED", "DELETE FROM secret"),
        ("TRIGGER t AFTER {} ON clean", "TRUNCATE secret"),
    ],
)
def test_nor_may_a_rule_a_deferred_trigger_or_a_truncation(postgres, kind, statement):
    add_trigger(postgres, "DELETE", statement, kind)
    assert_harm_is_refused(postgres, "secret", "a trigger or a rule")


@pytest.mark.parametrize("event", ["INSERT", "DELETE"])
def test_a_trigger_may_keep_a_log(database, event):
    add_trigger(database, event, "INSERT INTO secret VALUES (7)")
    publish(database, {"id": [5], "day": [1]}, replace={"day": "1"})
    assert database.sql("SELECT id FROM clean ORDER BY day") == [(5,), (2,)]
    assert database.sql("SELECT id FROM secret") == [(1,), (7,)]


@pytest.mark.parametrize("name", ["é" * 31 + "xb", "s" * 64 + ".clean", "public."])
def test_a_name_that_postgres_would_cut_is_refused(postgres, name):
    with pytest.raises(ConfigError, match="1 to 63 bytes"):
        inspect_table(Output.parse({"url": postgres.url, "table": name, "replace": "all"}))


@pytest.mark.parametrize(
    ("declared", "given", "ours", "other"),
    [
        ("text", "7", 7, "007"),
        ("text", "2026-01-02", date(2026, 1, 2), "2026-01-03"),
        ("numeric(5, 2)", "1.50", 1.5, 2.5),
        ("real", "0.1", 0.1, 0.2),
        ("boolean", "true", True, False),
        ("timestamp", "2026-01-02", datetime(2026, 1, 2), datetime(2026, 1, 2, 1)),
        ("char(4)", "a'%s", "a'%s", "b"),
    ],
)
def test_a_rerun_replaces_exactly_its_own_rows(database, declared, given, ours, other):
    database.sql(f"CREATE TABLE clean (n int, k {declared})")
    publish(database, {"n": [0], "k": [other]})
    for n in (1, 2):
        publish(database, {"n": [n], "k": [ours]}, replace={"k": given})
    assert database.sql("SELECT n FROM clean ORDER BY n") == [(0,), (2,)]
    publish(database, {"n": pa.nulls(0), "k": pa.nulls(0)}, replace={"k": given})
    assert database.sql("SELECT n FROM clean") == [(0,)]


@pytest.mark.parametrize(("declared", "ours", "other"), [("", 7, 8), ("COLLATE NOCASE", "a", "A")])
def test_sqlite_affinity_and_collation_do_not_blur_a_partition(sqlite, declared, ours, other):
    sqlite.sql(f"CREATE TABLE clean (k {declared})")
    for each in (other, ours, ours):
        publish(sqlite, {"k": [each]}, replace={"k": str(each)})
    assert sqlite.sql("SELECT k FROM clean") == [(other,), (ours,)]


def test_a_time_is_one_partition_however_it_was_spelled(project, database):
    database.sql(
        "CREATE TABLE clean (t text); INSERT INTO clean VALUES ('2027-01-30 22:30:00Z'), "
        "('2027-01-31T00:30+02'), ('2027-01-31T00:30Z'), ('soon')"
    )
    (project.folder / "in.jsonl").write_text('{"t": "2027-01-30T23:30+01:00"}\n')
    output = at(database, 'table: clean, replace: {t: "2027-01-30T22:30Z"}')
    project.run("", source="in.jsonl", output=output)
    assert sorted(database.sql("SELECT t FROM clean")) == [
        ("2027-01-30T23:30+01:00",),
        ("2027-01-31T00:30Z",),
        ("soon",),
    ]


def test_a_partition_that_its_column_would_round_is_refused(postgres):
    postgres.sql("CREATE TABLE clean (k numeric(5, 1)); INSERT INTO clean VALUES (1.3)")
    with pytest.raises(DataError, match="If replace names a partition"):
        publish(postgres, {"k": [1.25]}, replace={"k": "1.25"})
    assert postgres.sql("SELECT count(*) FROM clean") == [(1,)]


@pytest.mark.parametrize(("cells", "clue"), [([[1]], "cannot name"), ([None], "is not 1 in 1 row")])
def test_a_partition_needs_a_plain_value(sqlite, cells, clue):
    with pytest.raises(GapwrightError, match=clue):
        publish(sqlite, {"k": cells}, replace={"k": "1"})
