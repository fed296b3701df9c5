"""Runs that each read a window of time: their rejects, their warnings, and what runs after them."""

import random
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from support.chains import Chain
from support.delta_tables import delta, live_rows

from gapwright import ConfigError, DataError
from gapwright.runs import Job, Run, execute

SHOP = "{url: 'sqlite:///shop.db', table: %s}"
WINDOW = "{url: 'sqlite:///shop.db', query: 'select * from %s where at >= :previous_time and at < :run_time'}"  # noqa: E501
REJECT = "[check: {columns: {qty: {between: [1, 9]}}, on_fail: reject, at_most: 1}]"
EVERY_SIX_HOURS = "key: id\nschedule: {interval: 6h, timezone: UTC}\n"


def tick(number):
    return (datetime(2026, 3, 2) + number * timedelta(hours=6)).isoformat()


def window(start, end):
    return {"previous_time": tick(start), "run_time": tick(end)}


def sql(project, query):
    with closing(sqlite3.connect(project.folder / "shop.db")) as database, database:
        return database.execute(query).fetchall()


@pytest.fixture
def feed(tmp_path):
    """From each tick on, a good row and a bad one, whose id is the tick's number."""
    chain = Chain(tmp_path)
    sql(chain, "create table given (id integer, qty integer, at text)")
    for number in range(-1, 8):
        at = tick(number).replace("T", " ")
        sql(chain, f"insert into given values ({number}, 0, '{at}'), ({number + 100}, 1, '{at}')")
    return chain


def write(feed, rejects, extra=EVERY_SIX_HOURS, source=WINDOW % "given"):
    feed.write("", REJECT, f"{extra}rejects: {rejects}", SHOP % "good, replace: key", source)


@pytest.fixture(params=["sqlite", "delta", "postgres"])
def rejects(request, feed):
    """A table for them, and what gives the ids in it."""
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        place, rows = f"{{url: '{server.url}', table: bad}}", lambda: server.sql("table bad")
    elif request.param == "sqlite":
        place, rows = SHOP % "bad", lambda: sql(feed, "select * from bad")
    else:
        place = delta("bad")
        rows = lambda: [[*each.values()] for each in live_rows(feed.folder / "bad", by="id")]  # noqa: E731
    return place, lambda: sorted(int(row[0]) for row in rows())


def test_a_run_replaces_the_rejects_of_the_windows_within_its_own(feed, rejects):
    place, ids = rejects
    write(feed, place)
    feed.rerun(params={"run_date": "2026-03-02"})
    feed.rerun(params={"run_time": tick(3)})
    assert ids() == [-1, 0, 1, 2, 2]
    record = feed.rerun(params={"run_time": tick(4)})
    execute(Run(Job.load(f"{record.run_dir}/config.yaml")))
    assert ids() == [-1, 0, 1, 2, 2, 3]
    sql(feed, "update given set qty = 1 where id = 1")
    feed.rerun(params=window(-1, 5))
    assert ids() == [-1, 0, 2, 3, 4]


def test_a_table_outlasts_a_change_of_schedule(feed, rejects):
    place, ids = rejects
    first = "{url: 'sqlite:///shop.db', query: 'select * from given where id in (-1, 99)'}"
    write(feed, place, "key: id\n", first)
    feed.rerun(params={"run_date": "2026-03-01"})
    write(feed, place)
    feed.rerun(params={"run_time": tick(1)})
    assert ids() == [-1, 0]


def test_any_order_of_windows_loses_no_reject_and_warns_of_true_gaps_only(feed):
    write(feed, SHOP % "bad")
    chance, kept, read = random.Random(4), [], set()
    for _ in range(12):
        start = chance.randrange(6)
        own = range(start, start + chance.randint(1, 3))
        record = feed.rerun(params=window(own.start, own.stop))
        is_after_gap = start - 1 not in read and any(each < start for each in read)
        assert any("No run has published" in each for each in record.warnings) == is_after_gap
        kept = [*(each for each in kept if not set(each) <= set(own)), own]
        read.update(own)
        found = [number for (number,) in sql(feed, "select id from bad order by 1")]
        assert found == sorted(number for each in kept for number in each)


def test_a_narrower_rerun_does_not_shorten_a_file_of_rejects(feed):
    write(feed, "${run_time:%dT%H}.csv")
    feed.rerun(params=window(0, 3))
    with pytest.raises(ConfigError, match="Run with previous_time=2026-03-02T00"):
        feed.rerun(params=window(2, 3))


def test_a_table_that_lacks_one_of_our_columns_is_told_which_it_needs(feed):
    sql(feed, "create table bad (id, qty, at, _reason, _row, _dataset, _output, _run_date)")
    write(feed, SHOP % "bad")
    with pytest.raises(
        DataError, match=r"published.*'_run_time'. Gapwright adds _reason, .*them.$"
    ):
        feed.rerun(params=window(0, 1))


@pytest.mark.parametrize("clue", ["12:00:00+00:00 did not publish", "from 2026-03-02T06:00"])
def test_a_roll_up_at_midnight_needs_every_tick_of_the_day_before(feed, clue):
    feed.add("stage", WINDOW % "given", EVERY_SIX_HOURS, SHOP % "good, replace: key")
    nightly = "after: stage\nschedule: {cron: 0 0 * * *, timezone: UTC}"
    feed.add("clean", WINDOW % "good", nightly, "${run_date}.csv")
    if "did not publish" in clue:
        sql(feed, "alter table given rename to away")
        with pytest.raises(ConfigError):
            feed.alone("stage", tick(2))
        sql(feed, "alter table away rename to given")
    for number in (1, 3, 4):
        feed.alone("stage", tick(number))
    assert clue in feed.held_back("clean", tick(4))
    feed.alone("stage", tick(4), params={"previous_time": tick(1)})
    assert feed.alone("clean", tick(4)).rows_out == 8
