import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapwright import ConfigError
from gapwright.config.times import shifted_and_formatted

CONFIG = """
source: in.csv
output: out.csv
steps: []
schedule: {cron: "0 * * * *", timezone: Europe/Oslo}
params: {start: 2024-02-29, at: "2027-01-01 00:30", day: 20270301, day-1d: own, "a:b": c, shop: x}
description: "${REFERENCE}"
"""


@pytest.fixture
def expand(load):
    def expand(reference):
        text = CONFIG.replace("REFERENCE", reference)
        return load(text, params={"run_time": "2027-03-28T05:00"}).description

    return expand


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("run_date:%Y/%m/%d", "2027/03/28"),
        ("run_date-7d", "2027-03-21"),
        ("run_date + 1w:%-d %b %y, %A", "4 Apr 27, Sunday"),
        ("previous_date-1mo+2d", "2027-03-01"),
        ("start+1y", "2025-02-28"),
        ("at-45min", "2026-12-31 23:45:00"),
        ("day-2d", "20270227"),
        ("day-1d", "own"),
        ("a:b", "c"),
        ("run_time", "2027-03-28T05:00:00+02:00"),
        ("run_time:%H:%M%z", "05:00+0200"),
        # The clocks went forward that night.
        ("run_time-1d", "2027-03-27T05:00:00+01:00"),
        ("run_time-24h", "2027-03-27T04:00:00+01:00"),
        ("previous_time-90s:%T", "03:58:30"),
    ],
)
def test_formats_and_offsets(expand, reference, expected):
    assert expand(reference) == expected


@pytest.mark.parametrize(
    ("reference", "clue"),
    [
        ("run_date-7", "unit is s, m"),
        ("run_date-1.5d", "a whole number"),
        ("run_date-1m", r"mo \(months\)"),
        ("run_date:%H", "Use run_time"),
        ("run_date:%c", "no code %c"),
        ("run_date:YYYYMMDD", "like %Y%m%d"),
        ("run_date-9999y", "outside the years"),
        ("at:%s", "a time with a zone"),
        ("shop-1d", "Only a date or a time"),
        ("run_dat:%Y", "Did you mean 'run_date'"),
    ],
)
def test_mistakes(expand, reference, clue):
    with pytest.raises(ConfigError, match=f"job.yaml:7: description: .*{clue}"):
        expand(reference)


@given(st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2200").date()), st.integers(-99, 99))
def test_offsets_and_codes_agree_with_pandas(day, count):
    pattern = "%Y %y %m %d %j %F %B %b %A %a %G %V %u %w %%"
    for unit, name in {"d": "days", "w": "weeks", "mo": "months", "y": "years"}.items():
        expected = pd.Timestamp(day) + pd.DateOffset(**{name: count})
        ours = shifted_and_formatted(str(day), f"{count:+}{unit}", pattern, None)
        assert ours == expected.strftime(pattern)


def test_a_parameter_may_be_built_on_another_but_not_on_itself(load):
    text = 'source: a.csv\noutput: b.csv\nsteps: []\nparams: {since: "${end-1w}", end: "${END}"}'
    config = load(text.replace("END", "run_date"), params={"end": "2027-01-08"})
    assert config.params["since"] == "2027-01-01"
    with pytest.raises(ConfigError, match="defined by itself"):
        load(text.replace("END", "since"))


def test_a_query_binds_a_shifted_date(project):
    with closing(sqlite3.connect(project.folder / "in.db")) as database, database:
        database.execute("CREATE TABLE t AS VALUES ('2027-01-02'), ('2027-01-03')")
    source = "{url: 'sqlite:///in.db', query: 'SELECT column1 AS day FROM t WHERE day >= BOUND'}"
    extra = 'params: {since: "${run_date-7d}"}'
    project.write("", extra=extra, source=source.replace("BOUND", ":since"))
    project.rerun(params={"run_date": "2027-01-10"})
    assert project.column("day") == "2027-01-03"
    pasted = source.replace("BOUND", "${run_date-7d}")
    assert 'Add `since: "${run_date-7d}"` to params' in project.refusal("", source=pasted, status=2)


def test_a_format_is_no_variable_secret_or_url(load):
    text = 'source: "s3://b/${run_date:%Y/%m}/a@${env:X}.csv"\nsteps: []\n'
    text += "output: ${run_date:%Y/%d}.csv"
    config = load(text, params={"run_date": "2027-01-31"})
    assert config.source.path == "s3://b/2027/01/a@${env:X}.csv"
    assert config.output.file.parts[-2:] == ("2027", "31.csv")
