"""`replace: key`: which rows are written, and how stored rows are found."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from support.services import SqliteFile, at, either_database, publish, upsert

from gapwright import DataError
from gapwright.io import Output
from gapwright.io.proof import Proof

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)
ORDERS = "CREATE TABLE clean (id int PRIMARY KEY, x int); INSERT INTO clean VALUES (1, 10), (2, 20)"


def rows(database, columns="*"):
    return database.sql(f"SELECT {columns} FROM clean ORDER BY 1, 2")


def nocase(database):
    """A text type that ignores case."""
    if isinstance(database, SqliteFile):
        return "text COLLATE NOCASE"
    database.sql("CREATE EXTENSION IF NOT EXISTS citext")
    return "citext"


def test_a_run_upserts_its_fills_and_can_be_repeated(project, database):
    output = at(database, "table: clean, replace: key")
    project.impute("id,x\n1,10\n2,\n3,30\n", "x: mean", "key: [id]", output=output)
    project.impute("id,x\n3,\n4,40\n", "x: mean", "key: [id]", output=output)
    project.rerun()
    assert rows(database) == [(1, 10), (2, 20), (3, 40), (4, 40)]
    with pytest.raises(Exception, match=r"(?i)unique"):
        database.sql("INSERT INTO clean VALUES (1, 0)")


@pytest.mark.parametrize("index", ["UNIQUE INDEX i ON clean (b, a)", "INDEX i ON clean (a, b)", ""])
def test_random_nights_equal_a_dictionary_of_the_newest_versions(database, index):
    database.sql("CREATE TABLE clean (a int, b text, v int, w int, x int)")
    if index:
        database.sql(f"CREATE {index}")
    draw, expected = random.Random(index), {}

    def version(row):
        return [(cell is not None, cell or 0) for cell in row[:2]]

    for night in range(12):
        keys = draw.sample([(a, b) for a in range(5) for b in "pqP"], draw.randrange(1, 12))
        batch = [(*draw.choices([None, -1, 2, 10], k=2), night) for _ in keys]
        order_by, is_backfill = draw.choice([("vw", True), ("vw", False), ("", False)])
        new = sum(key not in expected for key in keys)
        superseded = []
        for position, (key, row) in enumerate(zip(keys, batch, strict=True)):
            old = order_by and key in expected and version(expected[key])
            if old and (version(row) < old or (is_backfill and version(row) == old)):
                superseded.append(position)
            else:
                expected[key] = row
        cells = zip(*(key + row for key, row in zip(keys, batch, strict=True)), strict=True)
        columns = dict(zip("abvwx", map(list, cells), strict=True))
        outcome = upsert(database, columns, "ab", order_by, is_backfill)
        assert outcome == (new, len(keys) - new - len(superseded), superseded)
        assert set(rows(database)) == {key + row for key, row in expected.items()}


def test_a_backfill_without_order_by_may_only_add(database):
    database.sql(ORDERS)
    assert upsert(database, {"id": [3, 2], "x": [30, 20]}, is_backfill=True) == (1, 0, [1])
    with pytest.raises(DataError, match="would change 1 row there, the first from row 3"):
        upsert(database, {"id": [4, 1, 2], "x": [40, 10, None]}, is_backfill=True)
    assert rows(database) == [(1, 10), (2, 20), (3, 30)]


def test_columns_that_the_rows_lack_keep_their_values(database):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, x int, owner text NOT NULL, note text DEFAULT "
        "'new', twice int GENERATED ALWAYS AS (2 * x) STORED); "
        "INSERT INTO clean (id, x, owner, note) VALUES (1, 10, 'ops', 'old')"
    )
    upsert(database, {"id": [1], "x": [11], "twice": [22]})
    with pytest.raises(DataError, match="needs a value for 'owner'"):
        upsert(database, {"id": [1, 2], "x": [12, 20]})
    upsert(database, {"id": [2], "owner": ["sales"]})
    assert rows(database) == [(1, 11, "ops", "old", 22), (2, None, "sales", "new", None)]


def test_a_table_of_keys_alone_and_a_night_without_rows(database):
    nothing = {"a": pa.array([], pa.int64()), "b": pa.array([], pa.string())}
    assert upsert(database, nothing, "ab") == (0, 0, [])
    assert upsert(database, {"a": [1, 1], "b": ["p", "q"]}, "ab") == (2, 0, [])
    assert upsert(database, {"a": [1, 2], "b": ["p", "q"]}, "ab") == (1, 1, [])
    assert upsert(database, nothing, "ab") == (0, 0, [])
    assert rows(database) == [(1, "p"), (1, "q"), (2, "q")]


def test_stored_repeats_stop_only_a_run_that_meets_them(database):
    database.sql("CREATE TABLE clean (id int, x int); INSERT INTO clean VALUES (1, 1), (1, 2)")
    upsert(database, {"id": [2], "x": [20]})
    with pytest.raises(DataError, match="several rows for 1 key to be written, the first at row 2"):
        upsert(database, {"id": [2, 1], "x": [21, 3]})
    assert rows(database) == [(1, 1), (1, 2), (2, 20)]


def test_another_unique_column_never_costs_a_row(database):
    clause = "ON CONFLICT REPLACE" * isinstance(database, SqliteFile)
    database.sql(f"CREATE TABLE clean (id int PRIMARY KEY, x int UNIQUE {clause})")
    upsert(database, {"id": [1, 2], "x": [10, 20]})
    for taker in (2, 3):
        with pytest.raises(DataError, match=r"(?i)unique"):
            upsert(database, {"id": [taker], "x": [10]})
    upsert(database, {"id": [3, 1], "x": [10, 11]})  # The update frees the value.
    assert rows(database) == [(1, 11), (2, 20), (3, 10)]


@pytest.mark.parametrize("constraint", ["PRIMARY KEY", ""])
def test_the_databases_equality_finds_a_key(database, constraint):
    database.sql(f"CREATE TABLE clean (id {nocase(database)} {constraint}, x int)")
    upsert(database, {"id": ["ab", "cd"], "x": [1, 2]})
    assert upsert(database, {"id": ["AB"], "x": [3]}) == (0, 1, [])
    with pytest.raises(DataError, match="keys at row 1 and row 3 differ, but"):
        upsert(database, {"id": ["ef", "cd", "EF"], "x": [4, 5, 6]})
    assert rows(database) == [("AB", 3), ("cd", 2)]


@pytest.mark.parametrize("version", [1, 9], ids=["older", "newer"])
def test_a_key_that_the_type_turns_into_another_rows_is_refused(database, version):
    database.sql("CREATE TABLE clean (id int PRIMARY KEY, v int); INSERT INTO clean VALUES (7, 5)")
    with pytest.raises(DataError, match="would change the cell of 'id' at row 1"):
        upsert(database, {"id": ["007"], "v": [version]}, order_by="v")
    assert rows(database) == [(7, 5)]


def test_rounded_and_padded_keys_in_postgres(postgres):
    postgres.sql("CREATE TABLE clean (a numeric(3, 1), b char(4), x int, PRIMARY KEY (a, b))")
    upsert(postgres, {"a": [1.3], "b": ["p"], "x": [1]}, "ab")
    assert upsert(postgres, {"a": [1.3], "b": ["p "], "x": [2]}, "ab") == (0, 1, [])
    with pytest.raises(DataError, match="would change the cell of 'a'"):
        upsert(postgres, {"a": [1.26], "b": ["p"], "x": [3]}, "ab")
    assert rows(postgres) == [(Decimal("1.3"), "p   ", 2)]


def test_times_kept_as_text_are_one_key_in_any_spelling(database):
    database.sql("CREATE TABLE clean (site int, at text, day text, x int, UNIQUE (site, at, day))")
    draw, start = random.Random(0), datetime(2024, 3, 1, tzinfo=UTC)
    keys = [(site, start + timedelta(hours=h**3)) for site in (1, 2) for h in range(14)]

    def spelled(instant):
        zone = timezone(timedelta(minutes=draw.choice([-690, 0, 60, 840])))
        return instant.astimezone(zone).isoformat(
            draw.choice("T "), draw.choice(["minutes", "auto"])
        )

    days = ["2024-03-01", "2024-03-01 00:00:00"]
    stored = [(site, spelled(instant), draw.choice(days), 0) for site, instant in keys[:-3]]
    stored.append((1, "2024-03-01 or so", days[0], 0))
    database.sql(f"INSERT INTO clean VALUES {', '.join(map(str, stored))}")
    sites, instants = zip(*keys[1:], strict=True)
    columns = {"site": sites, "at": instants, "day": [date(2024, 3, 1)] * 27, "x": [1] * 27}
    assert upsert(database, columns, ["site", "at", "day"]) == (3, 24, [])
    found = database.sql("SELECT site, at FROM clean WHERE x = 1")
    assert sorted((site, datetime.fromisoformat(text)) for site, text in found) == keys[1:]
    assert set(database.sql("SELECT * FROM clean WHERE x = 0")) == {stored[0], stored[-1]}


def test_decimals_kept_as_text_are_one_key_at_any_scale(database):
    database.sql("CREATE TABLE clean (id text PRIMARY KEY, x int)")
    upsert(database, {"id": [Decimal(each) for each in ("1.5", "10", "-0.25")], "x": [1, 2, 3]})
    assert upsert(database, {"id": [Decimal("10.0"), Decimal("1.5"), 1], "x": [4, 5, 6]}) == (
        1,
        2,
        [],
    )
    assert rows(database) == [("-0.25", 3), ("1.0", 6), ("1.5", 5), ("10.0", 4)]


@pytest.mark.parametrize(
    "key",
    [
        [True, False],
        [b"\x00", b""],
        [0.1, 1e300],
        ["", " "],
        [date(1, 1, 1), date(9999, 12, 31)],
        [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, tzinfo=UTC)],
        [timedelta(days=1), timedelta(seconds=5)],
        pa.array([2**64 - 1, 0], pa.uint64()),
        pa.array([b"a" * 16, b"b" * 16], pa.uuid()),
    ],
    ids=lambda key: str(pa.array(key).type),
)
def test_every_type_can_be_the_key_and_the_version(database, key):
    columns, terms = {'a "b"': key, "?$1 %s": key}, {"key": ['a "b"'], "order_by": ["?$1 %s"]}
    assert upsert(database, columns, **terms) == (2, 0, [])
    assert upsert(database, columns, **terms) == (0, 2, [])
    assert upsert(database, columns, **terms, is_backfill=True) == (0, 0, [0, 1])
    assert upsert(database, columns, terms["key"], is_backfill=True) == (0, 0, [0, 1])


@pytest.mark.parametrize(
    ("stored", "older", "newer"),
    [
        ("2024-03-01T10:00+02:00", *(datetime(2024, 3, 1, h, tzinfo=UTC) for h in (7, 9))),
        ("2024-03-01T10:00:00.5", *(datetime(2024, 3, 1, 10, 0, s) for s in (0, 1))),
        ("2024-03-01 10:00:00", date(2024, 3, 1), date(2024, 3, 2)),
        ("9.5", 9, 10),
        ("9.50", Decimal("9.499"), Decimal("10.000")),
        ("b", "C", "c"),
    ],
)
def test_order_by_compares_values_that_are_kept_as_text(database, stored, older, newer):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, v text); "
        f"INSERT INTO clean VALUES (1, '{stored}'), (2, '{stored}'), (3, 'N/A')"
    )
    assert upsert(database, {"id": [1, 2, 3], "v": [older, newer, older]}, order_by="v") == (
        0,
        2,
        [0],
    )


def test_order_by_follows_an_ordinals_levels(database):
    levels = {"v": {"type": "ordinal", "levels": ["placed", "sent", "delivered"]}}
    upsert(database, {"id": [1, 2], "v": ["sent", "sent"]})
    columns = {"id": [1, 2], "v": ["delivered", "placed"]}
    assert upsert(database, columns, order_by="v", declared=levels) == (0, 1, [1])


@pytest.mark.parametrize(
    ("declared", "stored", "older", "newer"),
    [
        ("pg_lsn", "0/FF", "0/A", "0/100"),
        ("timestamp", "-infinity", None, datetime(2024, 3, 1)),
        ("bytea", "\\x0a", b"\x09", b"\x0a\x00"),
    ],
)
def test_order_by_follows_postgres_own_types(postgres, declared, stored, older, newer):
    postgres.sql(
        f"CREATE TABLE clean (id int PRIMARY KEY, v {declared}); "
        f"INSERT INTO clean VALUES (1, '{stored}'), (2, '{stored}')"
    )
    assert upsert(postgres, {"id": [1, 2], "v": [older, newer]}, order_by="v") == (0, 1, [0])


@pytest.mark.parametrize("terms", [{"key": ["id", "at"]}, {"order_by": ["at"]}])
def test_times_with_and_without_an_offset_are_not_guessed_at(database, terms):
    database.sql("CREATE TABLE clean (id int, at text); INSERT INTO clean VALUES (1, '2024-03-01')")
    with pytest.raises(DataError, match="offset"):
        upsert(database, {"id": [1], "at": [datetime(2024, 3, 1, tzinfo=UTC)]}, **terms)


def test_identity_columns_and_partitions_in_postgres(postgres):
    postgres.sql(
        """CREATE TABLE clean (id int GENERATED ALWAYS AS IDENTITY, x int) PARTITION BY RANGE (x);
        CREATE TABLE low PARTITION OF clean FOR VALUES FROM (0) TO (50);
        CREATE TABLE high PARTITION OF clean DEFAULT;
        CREATE TRIGGER t BEFORE UPDATE ON clean FOR EACH ROW
            EXECUTE FUNCTION suppress_redundant_updates_trigger();
        INSERT INTO clean (x) VALUES (10), (20), (30)"""
    )
    assert upsert(postgres, {"id": [1, 2, 7], "x": [60, 20, 5]}) == (1, 2, [])
    with pytest.raises(DataError, match="The database generates that column"):
        upsert(postgres, {"id": [99], "x": [30]}, key="x")
    postgres.sql("INSERT INTO clean (x) VALUES (70)")
    assert postgres.sql("TABLE high ORDER BY 1") == [(1, 60), (8, 70)]
    assert postgres.sql("TABLE low ORDER BY 1") == [(2, 20), (3, 30), (7, 5)]


@pytest.mark.parametrize(
    "definition",
    [
        "(id text PRIMARY KEY, rowid int) WITHOUT ROWID",
        "(id text PRIMARY KEY, rowid int) STRICT",
        "(id text COLLATE RTRIM UNIQUE, rowid integer PRIMARY KEY)",
    ],
)
def test_sqlites_kinds_of_table(tmp_path, definition):
    database = SqliteFile(tmp_path / "data.db")
    database.sql(f"CREATE TABLE clean {definition}; INSERT INTO clean VALUES ('a', 2), ('b', 1)")
    upsert(database, {"id": ["c", "a"], "rowid": [2, 3]})
    assert rows(database) == [("a", 3), ("b", 1), ("c", 2)]


def test_a_large_upsert_is_proven_by_a_sample_and_its_inexact_columns(database, monkeypatch):
    monkeypatch.setattr("gapwright.io.sql.proof.CELLS_ALWAYS_COMPARED", 60)
    monkeypatch.setattr(Proof, "can_afford", lambda *_: False)
    database.sql("CREATE TABLE clean (id bigint PRIMARY KEY, x bigint, code int)")
    columns, proof = {"id": range(200), "x": range(200), "code": ["1"] * 200}, Proof(200)
    upsert(database, columns, proof=proof)
    assert (proof.rows, proof.rows_compared) == (200, 20)
    with pytest.raises(DataError, match="'code' at row 200"):
        upsert(database, columns | {"code": ["1"] * 199 + ["01"]})


def test_a_dry_run_meets_the_stored_rows_and_changes_nothing(project, database):
    database.sql(
        "CREATE TABLE clean (id int PRIMARY KEY, x int CHECK (x < 99), v int, owner text NOT NULL);"
        "INSERT INTO clean VALUES (1, 10, 5, 'ops'), (2, 20, 5, 'ops')"
    )
    output = at(database, "table: clean, replace: key, order_by: v")

    def rehearse(data):
        project.write("id,x,v\n" + data, extra="key: [id]", output=output)
        project.rerun(dry_run=True)

    rehearse("1,11,6\n2,100,4\n")  # The row that would break the constraint is superseded.
    with pytest.raises(DataError, match="line 3"):
        rehearse("1,11,6\n2,100,6\n")
    with pytest.raises(DataError, match="needs a value for 'owner'"):
        rehearse("3,30,6\n")
    assert rows(database, "id, x") == [(1, 10), (2, 20)]


def test_an_upsert_never_scans_a_table_that_has_an_index(postgres):
    from gapwright.io.sql.postgres.connection import connected

    publish(postgres, {"id": range(20_000), "x": range(20_000)})
    postgres.sql("ALTER TABLE clean ADD PRIMARY KEY (id); ANALYZE clean")
    query = "SELECT seq_scan, n_tup_upd FROM pg_stat_xact_all_tables "
    query += "WHERE relid = 'clean'::regclass"
    with connected(Output.parse({"url": postgres.url, "table": "clean"}), True) as transaction:
        upsert(postgres, {"id": range(15_000, 25_000), "x": [0] * 10_000})  # It joins that.
        assert transaction.execute(query).fetchall() == [(0, 5_000)]
