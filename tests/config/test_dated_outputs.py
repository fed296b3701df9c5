import pytest

from gapwright import ConfigError

QUERY = "{url: 'sqlite:///in.db', query: 'select * from e where %s'}"
WINDOW = QUERY % "ts >= :previous_time and ts < :run_time"
TABLE = "{url: 'sqlite:///out.db', table: t, replace: %s}"
UPSERT, BY_MINUTE = TABLE % "key", "${run_time:%Y%m%dT%H%M%z}"


def config(source, every, output, rejects):
    return "\n".join(
        [
            f"source: {source}\noutput: {output}\nkey: id\nparams: {{since: '${{run_time-6h}}'}}"
            if ":since" in source
            else f"source: {source}\noutput: {output}\nkey: id",
            "steps: [check: {columns: {q: {between: [0, 1]}}, on_fail: reject}]",
            f"schedule: {{{every}, timezone: Europe/Oslo}}" if every else "",
            f"rejects: {rejects}" if rejects else "",
        ]
    )


@pytest.mark.parametrize(
    ("source", "every", "output", "rejects", "fix"),
    [
        (WINDOW, "interval: 6h", "${run_date}.csv", "", BY_MINUTE),
        (WINDOW, "interval: 6h", TABLE % "{day: '${run_date}'}", "", BY_MINUTE),
        (WINDOW, "cron: '0,30 9 * * MON'", "${run_time:%FT%H}.csv", "", BY_MINUTE),
        (WINDOW, "interval: 1d", "${run_date:%Y-%m}.csv", "", "${run_date}"),
        (QUERY % "ts >= :since", "interval: 6h", "${run_date}.csv", "", BY_MINUTE),
        ("${run_time:%H}.csv", "interval: 6h", "out/${run_date}.csv", "", BY_MINUTE),
        (WINDOW, "interval: 6h", "${run_time:%s}.csv", "${run_date}.csv", BY_MINUTE),
        ("in.csv", "interval: 6h", UPSERT, "${run_date}.csv", BY_MINUTE),
        ("in.csv", "", UPSERT, "bad.csv", "${run_date}"),
    ],
)
def test_a_name_that_the_next_run_would_take_is_refused(load, source, every, output, rejects, fix):
    with pytest.raises(ConfigError, match="wipe out") as caught:
        load(config(source, every, output, rejects))
    assert f"Put {fix} in" in caught.value.message


@pytest.mark.parametrize(
    ("source", "every", "output", "rejects"),
    [
        (WINDOW, "interval: 6h", "latest.csv", "bad.csv"),
        (WINDOW, "cron: '0 2 * * *'", "${run_date}.csv", ""),
        (WINDOW, "interval: 6h", UPSERT, f"{BY_MINUTE}.csv"),
        (QUERY % "ts >= :run_date and ts < :run_time", "interval: 6h", "${run_date}.csv", ""),
        ("in.csv", "interval: 6h", "${run_date}.csv", ""),
        ("in.csv", "", UPSERT, "${run_date}.csv"),
    ],
)
def test_others_load_and_so_does_their_record(load, source, every, output, rejects):
    loaded = load(config(source, every, output, rejects), params={"run_time": "2026-03-02T12:00"})
    assert list(map(str, load(loaded.to_yaml()).outputs)) == list(map(str, loaded.outputs))
