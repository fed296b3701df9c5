"""A query's parameters are found as the database's own lexer would find them."""

import pytest
from support.services import (
    SqliteFile,
)

import gapwright


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT a[:id]::text FROM t", "{5,6}"),
        ("SELECT a[1:n]::text || a[(1):n]::text || a[id :id]::text FROM t", "{5}{5}{6}"),
        ("SELECT a[:n::int]::text || (ARRAY[:n, :n])[1] FROM t", "73"),
        ("SELECT $$ :b ' $$ || $x$ $$ :b $x$ || :n", " :b '  $$ :b 3"),
        ("SELECT E'\\' :b'\n'\\' :b' || '\\' || :n", "' :b' :b\\3"),
        ("SELECT /* /* :b */ ' :b */ :n AS a$b$", "3"),
        ("SELECT :n || '%s;'; -- it's :b\n /* done */ ;", "3%s;"),
    ],
)
def test_a_query_is_scanned_as_postgres_would(postgres, query, expected):
    postgres.sql("CREATE TABLE t AS SELECT ARRAY[5, 6, 7] AS a, 2 AS id, 1 AS n")
    assert gapwright.read(postgres.url, query=query, params={"n": 3}).iloc[0, 0] == expected


def test_backslashes_follow_the_server_setting(postgres):
    url = postgres.url + "?options=-cstandard_conforming_strings%3Doff"
    frame = gapwright.read(url, query="SELECT '\\' :b' || :n", params={"n": "\\'"})
    assert frame.iloc[0, 0] == "' :b\\'"


def test_sqlite_scans_its_own_queries(tmp_path):
    (file := SqliteFile(tmp_path / "a.db")).sql("CREATE TABLE t (x)")
    frame = gapwright.read(
        file.url, query="SELECT :n AS [a :b], 1 AS `:c`; -- :d", params={"n": "x"}
    )
    assert frame.to_dict("list") == {"a :b": ["x"], ":c": [1]}
