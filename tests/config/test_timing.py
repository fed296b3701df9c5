import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from gapwright import ConfigError
from gapwright.config.schedule import Schedule
from gapwright.runs.replay import replay

HOURLY = 'schedule: {cron: "0 * * * *", timezone: Europe/Oslo}\n'
NIGHTLY = HOURLY.replace("0 *", "30 2")
QUERY = "SELECT id FROM readings WHERE at >= :previous_time AND at < :run_time"
WINDOW = f"source: {{url: 'sqlite:///in.db', query: '{QUERY}'}}\noutput: out.csv\nsteps: []\n"
FILES = "source: ${run_time:%H}.csv\noutput: out.csv\nsteps: []\n"


def window(config):
    return [config.recorded_params[name] for name in ("previous_time", "run_time", "run_date")]


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    "ticks", ["0 * * * *", "30 2 * * *", "0 0 * * *", "0 9 * * MON-FRI", "0 0 L * *", "1h", "2d"]
)
def test_each_of_prefects_runs_starts_where_the_last_one_ended(zone, ticks):
    from gapwright.flows.deployments import prefect_schedule
    from prefect.server.schemas.schedules import CronSchedule, IntervalSchedule

    ours = Schedule.parse({"cron" if " " in ticks else "interval": ticks, "timezone": zone})
    zone = ZoneInfo(zone)
    registered = prefect_schedule(ours, uses_time=True).schedule.model_dump()
    theirs = (CronSchedule if ours.cron else IntervalSchedule)(**registered)
    days = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(each) for each in range(365)]
    offset = {day: day.astimezone(zone).utcoffset() for day in days}
    changes = [one for one, following in pairwise(days) if offset[one] != offset[following]]
    assert len(changes) == 2
    for change in changes:
        due = asyncio.run(theirs.get_dates(30, change - timedelta(hours=1)))
        due = sorted(datetime.fromtimestamp(each.timestamp(), UTC) for each in due)
        found = [ours.latest_tick(each, zone) for each in due]
        before = [ours.latest_tick(each - timedelta(seconds=1), zone) for each in found]
        assert before[1:] == found[:-1]
        # They differ where the clocks skip a tick: we have it due at once, as cron does.
        assert all(
            timedelta() <= a - b <= timedelta(hours=1) for a, b in zip(due, found, strict=True)
        )
        assert sum(a != b for a, b in zip(due, found, strict=True)) <= (1 if ours.cron else 30)


@pytest.mark.parametrize(
    ("schedule", "params", "expected"),
    [
        (HOURLY, {"run_time": "2027-01-05T00:59"}, ["01-04T23:00", "01-05T00:00"]),
        (HOURLY, {"run_time": "2027-01-04T23:00Z"}, ["01-04T23:00", "01-05T00:00"]),
        (HOURLY, {"run_time": "2027-10-31T02:10+01:00"}, ["10-31T01:00", "10-31T02:00"]),
        (HOURLY, {"run_date": "2026-01-05"}, ["01-04T23:00", "01-05T23:00"]),
        (NIGHTLY, {"run_time": "2027-01-05T01:00"}, ["01-03T02:30", "01-04T02:30"]),
        (NIGHTLY, {"run_date": "2026-03-29"}, ["03-28T02:30", "03-29T03:00"]),
        (
            HOURLY,
            {"run_time": "2027-01-05T09:00", "previous_time": "2027-01-05T03:00"},
            ["01-05T03:00", "01-05T09:00"],
        ),
    ],
)
def test_windows_by_hand(load, schedule, params, expected):
    *times, day = window(load(WINDOW + schedule, params=params))
    assert ([each[5:16] for each in times], day[5:]) == (expected, expected[1][:5])


def test_a_run_without_a_time_is_for_the_latest_tick(load):
    before = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    assert before <= load(FILES + HOURLY).run_time <= datetime.now(UTC)
    assert load(FILES + HOURLY).run_time.minute == 0


def test_a_late_run_is_for_when_it_was_due_in_the_schedulers_zone(load):
    due = datetime(2026, 5, 17, tzinfo=ZoneInfo("Pacific/Auckland"))
    config = load(WINDOW + "schedule: {interval: 1d}", due=due)
    assert window(config) == ["2026-05-16T00:00:00+12:00", due.isoformat(), "2026-05-17"]


@pytest.mark.parametrize(
    ("text", "params", "clue"),
    [
        (WINDOW, {}, "takes a schedule"),
        (WINDOW + "schedule: {interval: 36h}", {}, "whole days"),
        (WINDOW + "schedule: {cron: 0 2 30 2 *}", {}, "never due"),
        (WINDOW + "schedule: {cron: 0 2 * * MON}", {"run_date": "2027-01-05"}, "No run is due"),
        (FILES + HOURLY, {"run_date": "2026-01-05"}, "run_time=2026-01-05T23:00"),
        (FILES + HOURLY, {"run_time": "2027-01-05"}, "Write it as a time"),
        (FILES + HOURLY, {"run_time": "0001-01-01T00:00"}, "out of range"),
        (FILES + HOURLY, {"run_time": "2027-01-05T09:00", "run_date": "2027-01-06"}, "only one"),
        (WINDOW + HOURLY, {"previous_time": "2999-01-01T00:00"}, "must be before"),
    ],
)
def test_mistakes(load, text, params, clue):
    with pytest.raises(ConfigError, match=clue):
        load(text, params=params)


def test_a_config_that_uses_no_time_has_none(load):
    config = load(
        FILES.replace("time:%H", "date") + NIGHTLY, params={"run_time": "2027-01-05T01:00"}
    )
    assert config.run_time is None
    assert config.params == {"run_date": "2027-01-05", "previous_date": "2027-01-04"}


def test_a_configs_own_run_time_stays_its_own(load):
    config = load(FILES.replace(":%H", "") + HOURLY + "params: {run_time: morning}")
    assert (config.run_time, config.source.file.name) == (None, "morning.csv")
    assert (
        config.lineage == '[["${run_time}.csv", null, null, null, null], {"run_time": "morning"}]'
    )


def test_the_lineage_is_the_same_every_night(load):
    text = FILES + HOURLY + 'params: {since: "${run_time-1d}"}'
    calls = {}, {"run_time": "2026-01-05T09:00"}, {"run_time": "2026-02-05T10:00"}
    assert len({load(text, params=each).lineage for each in calls}) == 1


def ids_by_window(project, source):
    """Runs every hour across the end of summer time. Row n is stamped n half hours after 22:00."""
    schedule = "schedule: {interval: 1h, timezone: Europe/Oslo}"
    project.write("", extra=schedule, source=source)
    for time in ("30T23:00", "31T00:07", "31T01:59", "31T02:00"):
        project.rerun(params={"run_time": f"2027-10-{time}Z"})
        yield project.column("id")


@pytest.mark.parametrize("stamp", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%f+00:00"])
def test_sqlite_gets_each_row_once_and_a_replay_gets_the_same(project, stamp):
    with closing(sqlite3.connect(project.folder / "in.db")) as database, database:
        database.execute("CREATE TABLE readings (id, at)")
        insert = "INSERT INTO readings VALUES (?, strftime(?, '2027-10-30 22:00', ?))"
        database.executemany(insert, [(n, stamp, f"{30 * n} minutes") for n in range(10)])
    source = f"{{url: 'sqlite:///in.db', query: '{QUERY}'}}"
    assert list(ids_by_window(project, source)) == ["0, 1", "2, 3", "4, 5", "6, 7"]
    assert project.record.params["run_time"] == "2027-10-31T03:00:00+01:00"
    again = replay(project.record.report.parent, print)
    assert (again.is_identical, again.changes, again.notes) == (True, [], [])


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_so_does_postgresql(project, postgres, kind):
    stamp = f"{kind} '2027-10-30 22:00+00' + n * interval '30 min'"
    postgres.sql(
        f"CREATE TABLE readings AS SELECT n AS id, {stamp} AS at FROM generate_series(0, 9) n"
    )
    source = f"{{url: '{postgres.url}', query: '{QUERY}'}}"
    assert list(ids_by_window(project, source)) == ["0, 1", "2, 3", "4, 5", "6, 7"]
