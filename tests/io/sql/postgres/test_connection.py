"""Connecting to PostgreSQL: poolers work, and only a fault that can pass is retried."""

import pytest
from support.services import (
    at,
    find_pgbouncer,
    free_ports,
    pgbouncer,
)

import gapwright
from gapwright import ConfigError, DataError, GapwrightError, ResourceError
from gapwright.errors import TransientError


def test_pgbouncer_in_transaction_mode_serves_run_after_run(project, postgres):
    if not find_pgbouncer():
        pytest.skip("needs PgBouncer")
    postgres.sql("CREATE TABLE raw AS SELECT * FROM (VALUES (2, ''), (NULL, 'NA')) AS t (x, y)")
    with pgbouncer(postgres) as pooled:
        source = at(pooled, "query: 'SELECT * FROM raw WHERE :run_date::date IS NOT NULL'")
        output = at(pooled, "table: clean, replace: all")
        project.write("", "[impute: {x: mean, y: keep}]", source=source, output=output)
        for is_dry in (False, True, False, True, False):
            project.rerun(dry_run=is_dry)
        left = "SELECT count(*) AS n FROM pg_prepared_statements"
        assert gapwright.read(pooled, query=left).n[0] == 0
        with pytest.raises(ResourceError, match="Check the user, the password, the database"):
            gapwright.read(pooled + "x", table="raw")
    assert postgres.sql("SELECT * FROM clean") == [(2, ""), (2, "NA")]


@pytest.mark.parametrize(
    ("options", "query", "kind", "clue"),
    [
        ("?options=-cstatement_timeout%3D200", "SELECT pg_sleep(9)", ResourceError, "time limit"),
        ("?sslmode=require", "SELECT 1", ResourceError, "Check sslmode"),
        ("?sslmode=maybe", "SELECT 1", ConfigError, "options"),
        ("?connect_timeout=soon", "SELECT 1", ConfigError, "options"),
        ("?port=99999", "SELECT 1", ConfigError, "valid URL"),
        ("?colour=red", "SELECT 1", ConfigError, "options that libpq knows"),
        ("_absent", "SELECT 1", ResourceError, "the database"),
        ("", "SELECT 1 / 0", DataError, "Check the query"),
        ("", "SELECT 1; SELECT 2", ConfigError, "one statement"),
        ("", "SELECT 1) AS q; SELECT * FROM (SELECT 2", ConfigError, "one statement"),
        ("", "SELECT", ConfigError, "no columns"),
        ("", "SELECT '\0'", ConfigError, "NUL"),
        ("", "SELECT pg_terminate_backend(pg_backend_pid())", TransientError, "connection"),
    ],
)
def test_only_a_fault_that_can_pass_is_transient(postgres, options, query, kind, clue):
    with pytest.raises(GapwrightError, match=clue) as caught:
        gapwright.read(postgres.url + options, query=query)
    assert type(caught.value) is kind


def test_a_server_that_is_down_or_full_is_transient(postgres, guest):
    with pytest.raises(TransientError):
        gapwright.read(f"postgresql://127.0.0.1:{free_ports(1)[0]}/db?sslmode=require", table="t")
    postgres.sql("ALTER ROLE guest CONNECTION LIMIT 0")
    try:
        with pytest.raises(TransientError):
            gapwright.read(guest, query="SELECT 1")
    finally:
        postgres.sql("ALTER ROLE guest CONNECTION LIMIT -1")
