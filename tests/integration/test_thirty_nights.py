"""A month of nightly loads, with reruns, a backfill and kills, against the same work in SQL."""

import csv
import shutil
import signal
from collections import Counter

import duckdb
import pyarrow as pa
import pytest
import s3fs
from deltalake import DeltaTable
from support import order_feed
from support.order_feed import NIGHTS, TROUBLES, UNREADABLE, Order
from support.services import s3_server

from gapwright import GapwrightError

pytestmark = pytest.mark.slow

RERUN, OLD, SKIPPED, IN_CENTS, BACKFILL, KILLED = (NIGHTS[at] for at in (4, 6, 9, 13, 17, 22))
CONFIG = """
key: order_id
steps:
  - drop_duplicates: {keep: last, order_by: updated_at}
  - check:
      columns:
        order_id: {not_null: true}
        qty: {not_null: true, between: [1, 100]}
      on_fail: reject
      at_most: 25%
  - check:
      columns:
        unit_price: {between: [0.01, 500]}
      on_fail: blank
      at_most: 10%
  - impute:
      unit_price: median
      country: {method: constant, value: UNKNOWN}
columns:
  country:
    aliases: {US: [U.S., USA], DE: Germany, GB: UK}
"""
# The real command, which is killed once the output is written and proven but not committed.
KILLED_RUN = """
    import os, runpy, signal, sys
    from gapwright.runs import publishing

    moment, publish_rejects = sys.argv.pop(1), publishing._publish_rejects

    def die(*arguments):
        if moment == "after the rejects":
            publish_rejects(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    publishing._publish_rejects = die
    runpy.run_module("gapwright", run_name="__main__")
"""


class PostgresToPostgres:
    troubles = TROUBLES
    rejects_survive = {"after the rejects": False}  # They are in the output's transaction.
    arrived = "SELECT *, qty AS units, unit_price AS price FROM feed"

    def __init__(self, server):
        self.sql = server.sql
        self.config = f"""{CONFIG}
params: {{next_day: "${{run_date+1d}}"}}
source:
  url: "{server.url}"
  query: >
    SELECT order_id, updated_at, country, qty, unit_price FROM feed
    WHERE night >= :run_date AND night < :next_day
output: {{url: "{server.url}", table: orders, replace: key}}
rejects: {{url: "{server.url}", table: rejected_orders}}
"""
        self.sql(
            """CREATE TABLE feed (night date, order_id bigint, updated_at timestamp, country text,
            qty integer, unit_price numeric(10, 2))"""
        )

    def deliver(self, night, rows):
        cells = (("NULL" if cell is None else f"'{cell}'" for cell in row) for row in rows)
        values = ", ".join(f"('{night}', {', '.join(row)})" for row in cells)
        self.sql(f"DELETE FROM feed WHERE night = '{night}'; INSERT INTO feed VALUES {values}")

    def published(self, query):
        return self.sql(query)


class FilesToDelta:
    troubles = TROUBLES | UNREADABLE
    rejects_survive = {"before the rejects": False, "after the rejects": True}
    config = f"""{CONFIG}
  qty: {{type: integer, unreadable: 10%}}
  unit_price: {{type: float, unreadable: 10%}}
source: orders_${{run_date:%Y%m%d}}.csv
output: {{path: "s3://lake/orders", format: delta, replace: key}}
rejects: {{path: "s3://lake/rejected_orders", format: delta}}
"""

    def __init__(self, folder, settings):
        self.folder = folder
        self.options = settings | {"AWS_ALLOW_HTTP": "true"}
        self.arrived = rf"""
            SELECT strptime(right(filename, 12), '%Y%m%d.csv')::date AS night,
                order_id::bigint AS order_id, updated_at::timestamp AS updated_at, country, qty,
                unit_price, try_cast(unit_price AS numeric(10, 2)) AS price,
                CASE WHEN regexp_full_match(qty, '-?\d+') THEN qty::integer END AS units
            FROM read_csv('{folder}/orders_*.csv', all_varchar = true, filename = true,
                header = true, delim = ',')"""

    def deliver(self, night, rows):
        with (self.folder / f"orders_{night:%Y%m%d}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([Order._fields, *rows])

    def sql(self, query):
        return duckdb.sql(query).fetchall()

    def published(self, query):
        with duckdb.connect() as database:
            for name in ("orders", "rejected_orders"):
                table = DeltaTable(f"s3://lake/{name}", storage_options=self.options)
                database.register(name, pa.table(table.scan()))
            return database.sql(query).fetchall()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """Started ahead of both routes, since it takes no conditional put in its first 15 seconds."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH")
    with s3_server(tmp_path_factory.mktemp("s3")) as settings:
        yield settings


@pytest.fixture(params=["postgres", "delta"])
def route(request, project, s3, monkeypatch):
    if request.param == "postgres":
        yield PostgresToPostgres(request.getfixturevalue("postgres"))
        return
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir("lake")
    s3fs.S3FileSystem.clear_instance_cache()  # An earlier test's client has another endpoint.
    yield FilesToDelta(project.folder, s3)
    s3fs.S3FileSystem.clear_instance_cache()


def computed(route, query, nights):
    """A query's rows, where SQL alone has cleaned these nights of the raw feed."""
    days = ", ".join(f"'{night}'" for night in nights)
    arrived = f"SELECT * FROM ({route.arrived}) AS feed WHERE night IN ({days})"
    return route.sql(f"WITH arrived AS ({arrived}), {order_feed.CLEANING} {query}")


def assert_tables_hold(route, nights, only_rejects_of=()):
    orders = "SELECT order_id, updated_at, country, qty, unit_price::numeric(12, 4) FROM orders"
    rejects = """SELECT _run_date, _reason, order_id::bigint, updated_at::timestamp, country,
        qty, unit_price::numeric(10, 2) FROM rejected_orders"""
    for stored, query, own in (
        (orders, order_feed.ORDERS, nights),
        (rejects, order_feed.REJECTS, [*nights, *only_rejects_of]),
    ):
        found, expected = Counter(route.published(stored)), Counter(computed(route, query, own))
        assert (found - expected, expected - found) == ({}, {})


def test_thirty_nights_end_as_sql_computes_them(project, route):
    feed = order_feed.month_of_orders(isinstance(route, FilesToDelta), without_resends=SKIPPED)
    project.config.write_text(route.config)
    records = {}

    def run(night):
        return project.rerun(params={"run_date": str(night)})

    for night, rows in feed.items():
        if night == RERUN:
            route.deliver(night, order_feed.with_more_bad_rows(rows))
            first_attempt = run(night)
            assert_tables_hold(route, [*records, night])
        elif night == IN_CENTS:
            route.deliver(night, order_feed.in_cents(rows))
            with pytest.raises(GapwrightError, match=r"(?s)unit_price.*at_most"):
                run(night)
            assert_tables_hold(route, records)

        route.deliver(night, rows)
        if night == KILLED:
            for moment, rejects_survive in route.rejects_survive.items():
                command = "run", project.config, "--no-prefect", "--param", f"run_date={night}"
                killed = project.call(moment, *command, code=KILLED_RUN)
                assert killed.returncode == -signal.SIGKILL, killed.stderr
                assert_tables_hold(route, records, only_rejects_of=[night] * rejects_survive)
        if night != SKIPPED:
            records[night] = run(night)

        if night == BACKFILL:
            assert_tables_hold(route, records)
            assert run(OLD).upserted == {"inserted": 0, "updated": 0}
            records[SKIPPED] = run(SKIPPED)
        if night in (RERUN, BACKFILL, KILLED):
            assert_tables_hold(route, records)

    assert_tables_hold(route, NIGHTS)

    counts = ", ".join(f"(SELECT count(*) FROM {rows})" for rows in route.troubles.values())
    (found,) = computed(route, f"SELECT {counts}", NIGHTS)
    assert [name for name, count in zip(route.troubles, found, strict=True) if not count] == []
    assert first_attempt.removed["rejected"] > records[RERUN].removed["rejected"]
    backfill = records[SKIPPED]
    assert backfill.removed["superseded"] and all(backfill.upserted.values())
    for night, record in records.items():
        assert sum(record.removed.values()) + sum(record.upserted.values()) == len(feed[night])
