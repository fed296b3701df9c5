"""Seeded fuzzing of queries, URLs and types. Set GAPWRIGHT_FUZZ_SECONDS for a longer run."""

import os
import random
import time
import traceback
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from decimal import Decimal
from itertools import count
from urllib.parse import quote
from uuid import UUID

import psycopg
import pyarrow as pa
import pytest
from psycopg.conninfo import conninfo_to_dict
from support.services import SqliteFile, either_database, publish

import gapwright
from gapwright import ConfigError, DataError, GapwrightError
from gapwright.io import Source

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)


def rounds(fewest):
    """A generator of random numbers for each round, seeded by its number."""
    end = time.monotonic() + float(os.environ.get("GAPWRIGHT_FUZZ_SECONDS", 0))
    for seed in count():
        if seed >= fewest and time.monotonic() > end:
            print(f"{seed} rounds")
            return
        yield random.Random(seed)


def noise(rng, pieces, most=6):
    return "".join(rng.choices(pieces, k=rng.randint(0, most)))


SQL = [*"'\"\\$;:[]()%-*/\n\r eEé?", ":p", ":q", "::", "--", "/*", "*/", "$$", "$a$", "$1", "%s"]


def comment(rng, depth=0):
    text = noise(rng, SQL)
    if not depth and rng.random() < 0.5:
        return "--" + text.replace("\n", "").replace("\r", "") + rng.choice("\n\r")
    inner = comment(rng, depth + 1) if rng.random() < 0.3 else ""
    return f"/* {text.replace('/', '')} {inner} */"


def expression(rng, parameter):
    """Some SQL, and the text that it stands for."""
    text = noise(rng, SQL)
    escaped = text.replace("\\", "\\\\").replace("'", rng.choice(["''", "\\'"]))
    tag = rng.choice(["$ü$", "$b1$"])
    return rng.choice(
        [
            ("'" + text.replace("'", "''") + "'", text),
            (f"{rng.choice('eE')}'{escaped}'", text),
            (f"E'{escaped}' -- '\n '{escaped}'", text * 2),
            (tag + text + tag, text),
            (rng.choice([":p", ":p::text", "(ARRAY[:p])[1]", "(ARRAY[:p, '0'])[1]"]), parameter),
            (rng.choice(["a[:q]", "a[1:q]", "a[q:q]", 'a["q":q]', "a[(1) :q]"]) + "::text", "{7}"),
        ]
    )


def test_a_query_means_what_postgres_takes_it_to(postgres):
    for rng in rounds(40):
        parameter = noise(rng, SQL)
        parts = [expression(rng, parameter) for _ in range(rng.randint(1, 6))]
        columns = " || ".join(f"{sql} {comment(rng) * rng.randint(0, 1)}" for sql, _ in parts)
        alias = rng.choice(["x$a$", '"' + noise(rng, SQL).replace('"', '""') + 'x"'])
        query = (
            f"SELECT '<' || {columns} || '>' AS {alias} FROM (SELECT ARRAY[7, 8] AS a, 1 AS q) AS t"
            + noise(rng, [";", " ", comment(rng)], 4)
        )
        frame = gapwright.read(postgres.url, query=query, params={"p": parameter})
        assert frame.iloc[0, 0] == f"<{''.join(text for _, text in parts)}>", query


def test_any_query_is_read_or_refused_and_changes_nothing(database):
    database.sql("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
    words = [*SQL, *["SELECT ", " FROM t", " a", "1", ",", "DELETE", "COMMIT", "\0", "\udc80"] * 2]
    for rng in rounds(40):
        query = rng.choice(["SELECT ", "SELECT a FROM t ", ""]) + noise(rng, words, 8)
        with suppress(GapwrightError):
            gapwright.read(database.url, query=query, params={"p": noise(rng, words)})
        assert database.sql("SELECT * FROM t") == [(1,)], query


URL = [*"/@:?#&=%[] +\\'\",;é\t", "%zz", "%ff", "%00", "%2F", "://", "5432", "\udcff", "${env:X}"]


def test_no_url_shows_a_secret_or_sends_it_to_another_host(monkeypatch):
    """Nothing is connected to: the driver is replaced by one that quotes all that it was given."""

    def refuse(conninfo, **_):
        options = conninfo_to_dict(conninfo)
        public = [options.get(name, "") for name in ("host", "port", "user", "dbname")]
        assert "Zq7" not in str(public), os.environ["V"]
        raise psycopg.ProgrammingError(" ".join(options.values()))

    monkeypatch.setattr(psycopg, "connect", refuse)
    for rng in rounds(400):
        secret = "".join(f"{noise(rng, URL, 2)}Zq7word{n}" for n in range(rng.randint(1, 3)))
        place = rng.choice(["me:{}@127.0.0.1:1/db", "me:{}@127.0.0.1", "127.0.0.1/db?password={}"])
        scheme = rng.choice(["postgresql://", "postgres+psycopg://"])
        address, value = rng.choice(
            [
                (scheme + place.format("${env:V}"), secret),
                ("${env:V}", scheme + place.format(secret)),
                (scheme + place.format(quote(secret, errors="replace")), "unused"),
            ]
        )
        monkeypatch.setenv("V", value)
        with pytest.raises(ConfigError) as caught:
            gapwright.read(address, table="t")
        assert "Zq7" not in "".join(traceback.format_exception(caught.value)), (address, value)


def test_any_address_is_refused_or_scrubbed(monkeypatch):
    pieces = [*URL, "token=", "Password=", "${env:V}", "me", "host", "https://", "s3://"]
    for rng in rounds(400):
        secret = noise(rng, URL, 3) + "Zq7word" + noise(rng, URL, 3)
        monkeypatch.setenv("V", secret)
        address = rng.choice(["https://", "https://me:${env:V}@", ""]) + noise(rng, pieces, 10)
        try:
            source = Source.parse({"path": address})
            words = source.scrubbed(f"{source.resolved} {quote(os.fsencode(source.resolved))}")
        except ConfigError as error:
            words = str(error)
        assert "Zq7" not in words, (address, secret)


CELLS = [
    pa.array(each)
    for each in (
        [0, 1, -7, 2**24 + 1, 2**53 + 1],
        [0.0, 1.0, 0.1, 1.25, 1e15, 1e300, 5e-324, 0.12345678901234568, float("inf"), float("nan")],
        [Decimal("1.10"), Decimal("7.00"), Decimal("12345678901234567890.12")],
        [True, False],
        ["", "N/A", "null", "NaN", "1", "007", "1E5", "1.10", "a ", "true", "10:00", "2026-01-02"],
        ["{1}", "[1]", '{"a": 1}', "1 day", "$1.25", "\\x00", "infinity", "a\n\\."],
        [date(2026, 1, 2), date(1, 1, 1), date(9999, 12, 31)],
        [datetime(2026, 1, 2), datetime(2026, 1, 2, 3, 4, 5, 678901)],
        [datetime(2026, 1, 2, tzinfo=UTC), datetime(1800, 1, 1, 0, 0, 0, 5, UTC)],
        [clock(10), clock(1, 2, 3, 4)],
        [timedelta(1), timedelta(seconds=-1.5)],
        [b"", b"\xff"],
        [UUID(int=1)],
        [[1], []],
        [{"a": 0.5}],
        [None],
    )
]
CELLS += [CELLS[1].cast(pa.float32(), safe=False), pa.array([2**64 - 1, 1], pa.uint64())]
CELLS += [pa.array([0, 1000, 1], each) for each in (pa.timestamp("ns", "CET"), pa.duration("ns"))]
TYPES = "text,char(4),varchar(3),smallint,bigint,numeric,numeric(5),real,float8,money,boolean,date,"
TYPES += (
    "timestamp(0),timestamptz,time,timetz,interval,interval day,bytea,uuid,json,jsonb,int[],oid"
)


def test_any_cells_go_into_any_column_or_leave_it_as_it_was(database):
    is_sqlite = isinstance(database, SqliteFile)
    for rng in rounds(40):
        cells, declared = rng.choice(CELLS), rng.choice([*TYPES.split(","), None])
        rows = rng.choices([*range(len(cells)), None], k=rng.randint(0, 4))
        database.sql("DROP TABLE IF EXISTS clean")
        if declared:
            database.sql(
                f"CREATE TABLE clean (n int, x {declared}); INSERT INTO clean VALUES (9, NULL)"
            )
        numbers = pa.array(range(len(rows)), pa.int64())
        columns = {"n": numbers, "x": cells.take(pa.array(rows, pa.int64()))}
        try:
            publish(database, columns)
        except DataError:
            if declared:
                assert database.sql("SELECT * FROM clean") == [(9, None)]
            else:  # A new table holds all but nanoseconds.
                assert not is_sqlite and cells.type.unit == "ns"
        else:
            stored = database.sql("SELECT n, x IS NULL FROM clean ORDER BY n")
            for (n, is_null), cell in zip(stored, columns["x"], strict=True):
                is_marker = str(cell) in ("", "N/A", "null", "NaN", "nan")
                assert is_null == (not cell.is_valid) or is_marker, (declared, n, cell)
