"""A second write, made before the first one commits, as a run's rejects are."""

from datetime import date

import pyarrow as pa
import pytest
from support.services import (
    SqliteFile,
    either_database,
    find_pgbouncer,
    pgbouncer,
    publish,
    upsert,
)

from gapwright import DataError

database = pytest.fixture(params=["sqlite", "postgres"])(either_database)


def night(url, day, rejected, then=None, rejects_url=None, rejects="rejects"):
    days = pa.array([date(2024, 3, day)] * len(rejected), pa.date32())

    def publish_rejects():
        columns = {"id": pa.array(rejected, pa.int64()), "_run_date": days}
        partition = {"_run_date": f"2024-03-0{day}"}
        publish(rejects_url or url, columns, table=rejects, replace=partition)
        if then:
            then()

    upsert(url, {"id": [day]}, then=publish_rejects)


def ids(database, name):
    return [each for (each,) in database.sql(f"SELECT id FROM {name} ORDER BY 1")]


def test_both_tables_are_created_and_commit_together(database):
    def fail():
        raise DataError("called off")

    night(database, 1, [])
    assert ids(database, "rejects") == []
    night(database, 1, [7])
    night(database, 2, [8, 9])
    night(database, 1, [])
    with pytest.raises(DataError, match="called off"):
        night(database, 3, [5], then=fail)
    assert (ids(database, "clean"), ids(database, "rejects")) == ([1, 2], [8, 9])


def test_a_refusal_of_the_second_write_names_its_table_and_stops_both(database):
    database.sql("CREATE TABLE rejects (id int CHECK (id < 9), _run_date date)")
    night(database, 1, [7])
    with pytest.raises(DataError, match=r"row 2 for .*rejects"):
        night(database, 2, [8, 9])
    assert (ids(database, "clean"), ids(database, "rejects")) == ([1], [7])


def test_an_sqlite_file_is_known_by_any_path(tmp_path):
    database, link = SqliteFile(tmp_path / "data.db"), SqliteFile(tmp_path / "link.db")
    link.path.symlink_to(database.path)
    night(database, 1, [7], rejects_url=link)
    assert (ids(database, "clean"), ids(database, "rejects")) == ([1], [7])


def test_a_table_of_the_same_name_in_another_schema_by_another_url(postgres):
    postgres.sql("DROP SCHEMA IF EXISTS bad CASCADE; CREATE SCHEMA bad")
    other = f"{postgres.url}?options=-clock_timeout%3D2s"
    night(postgres, 1, [7], rejects_url=other, rejects="bad.clean")
    assert (ids(postgres, "clean"), ids(postgres, "bad.clean")) == ([1], [7])


@pytest.mark.skipif(not find_pgbouncer(), reason="needs pgbouncer")
def test_a_pool_of_one_connection_is_enough_and_is_left_clean(postgres):
    with pgbouncer(postgres) as url:
        for day in (1, 2, 1):
            night(url, day, [day + 6])
        assert postgres.sql("SELECT relname FROM pg_class WHERE relpersistence = 't'") == []
    assert (ids(postgres, "clean"), ids(postgres, "rejects")) == ([1, 2], [7, 8])
