"""`rejects`, and the rows that an upsert leaves out."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import openpyxl
import pyarrow as pa
import pytest
from support import ENGINES
from support.delta_tables import delta, live_rows

from gapwright import GapwrightError
from gapwright.config import load_config
from gapwright.runs import Job, Run, execute, publishing

ORDERS = "order_id,qty,price,card\n1,2,1.50,A\n2,-3,02.5e0,B\n3,4,,C\n4,900,3.10,D\n"
REJECT = "check: {columns: {qty: {between: [1, 100]}}, on_fail: reject, at_most: 1}"
STEPS = f"[drop_columns: {{names: card}}, impute: {{price: median}}, {REJECT}]"
DAY = "params: {run_date: 2027-01-02}\nkey: order_id\n"
SHOP = "{url: 'sqlite:///shop.db', table: %s}"


def sql(project, query):
    with closing(sqlite3.connect(project.folder / "shop.db")) as database:
        return database.execute(query).fetchall()


@ENGINES
def test_they_are_spelled_as_read_and_lack_what_was_dropped_by_name(project, engine):
    record = project.run(ORDERS.replace("02.5", "2.5"), STEPS, f"{DAY}rejects: bad.csv\n{engine}")
    assert (project.folder / "bad.csv").read_text().splitlines() == [
        "order_id,qty,price,_reason,_row,_dataset,_output,_run_date",
        "2,-3,2.5e0,\"'qty' outside [1, 100]\",1,job,out.csv,2027-01-02",
        "4,900,3.10,\"'qty' outside [1, 100]\",3,job,out.csv,2027-01-02",
    ]
    assert record.rejects == str(project.folder / "bad.csv")
    assert [row["card"] for row in project.recorded("rejected")] == ["B", "D"]


READERS = {
    "bad.parquet": lambda path: duckdb.sql(f"select order_id, qty from '{path}'").fetchall(),
    "bad.jsonl": lambda path: [
        tuple(json.loads(line).values())[:2] for line in path.read_text().splitlines()
    ],
    "bad.xlsx": lambda path: [row[:2] for row in openpyxl.load_workbook(path).active.values][1:],
}


@ENGINES
@pytest.mark.parametrize("name", READERS)
def test_any_format_takes_them_and_a_clean_rerun_empties_it(project, engine, name):
    data = "order_id,qty\n1,2\n2,-3\n"
    project.run(data, f"[{REJECT}]", f"rejects: {name}\n{engine}")
    assert READERS[name](project.folder / name) == [(2, -3)]
    project.run(data.replace("-3", "3"), f"[{REJECT}]", f"rejects: {name}\n{engine}")
    assert READERS[name](project.folder / name) == []


def test_a_table_keeps_other_days_and_takes_a_value_of_any_type(project):
    def night(day, qty):
        extra = f"key: order_id\nparams: {{run_date: 2027-01-0{day}}}\nrejects: {SHOP % 'bad'}"
        project.run(f"order_id,qty\n1,2\n2,{qty}\n", f"[{REJECT}]", extra, output=f"{day}.csv")
        return sql(project, "select _run_date, order_id, qty from bad order by 1")

    assert night(1, -3) == [("2027-01-01", "2", "-3")]
    assert night(2, 0.5) == [("2027-01-01", "2", "-3"), ("2027-01-02", "2", "0.5")]
    assert night(1, 3) == [("2027-01-02", "2", "0.5")]


def test_rejects_that_cannot_be_written_hold_the_output_back(project):
    own = "_reason, _row, _dataset, _output, _run_date, _run_time, _previous_time"
    sql(project, f"create table bad (qty text check (0), {own})")
    with pytest.raises(GapwrightError, match=r"^The rejects cannot be published"):
        project.run("qty\n1\n-3\n", f"[{REJECT}]", f"rejects: {SHOP % 'bad'}")
    assert not project.output.exists()


def test_a_rerun_mends_a_crash_between_the_two_commits(project, monkeypatch):
    project.run("qty\n1\n", f"[{REJECT}]", "rejects: bad.csv")
    guards = publishing._last_guards

    def crash_before_the_output(run, output):
        if output is run.config.output:
            raise KeyboardInterrupt
        guards(run, output)

    monkeypatch.setattr(publishing, "_last_guards", crash_before_the_output)
    with pytest.raises(KeyboardInterrupt):
        project.run("qty\n2\n-3\n", f"[{REJECT}]", "rejects: bad.csv")
    monkeypatch.undo()
    assert project.column("qty") == "1" and "-3" in (project.folder / "bad.csv").read_text()
    project.rerun()
    assert project.column("qty") == "2" and "-3" in (project.folder / "bad.csv").read_text()


def test_a_dry_run_publishes_no_rejects(project):
    project.write("qty\n1\n-3\n", f"[{REJECT}]", f"rejects: {SHOP % 'bad'}")
    record = project.rerun(dry_run=True)
    assert (record.removed, record.rejects) == ({"rejected": 1}, None)
    assert not (project.folder / "shop.db").exists()


def test_a_late_row_is_superseded_by_the_order_that_drop_duplicates_gives(project):
    def night(rows):
        steps = "[drop_duplicates: {keep: last, order_by: version}]"
        output = SHOP % "orders, replace: key"
        return project.run(f"id,version,qty\n{rows}", steps, "key: id", output=output)

    night("1,5,10\n2,5,20\n")
    record = night("1,4,11\n2,6,21\n3,1,30\n")
    assert sql(project, "select id, qty from orders order by 1") == [(1, 10), (2, 21), (3, 30)]
    assert record.achievement == (
        "Filled 0 cells, skipped 1 superseded row, and published 2 rows (1 new, 1 updated)."
    )
    ((row, change, reason, *cells),) = (each.values() for each in project.recorded("rejected"))
    assert (row, change, cells) == (0, "superseded", [1, 4, 11]) and "newer" in reason


@pytest.mark.parametrize(
    ("steps", "extra", "output", "clue"),
    [
        ("", "rejects: bad.csv", "out.csv", "No check rejects rows"),
        (REJECT, f"rejects: {SHOP % 'bad, replace: key'}", "out.csv", "cannot be upserted"),
        (REJECT, "rejects: in.csv", "out.csv", "is the source"),
        (REJECT, "rejects: ./out.csv", "out.csv", "a place of their own"),
        (REJECT, f"rejects: {SHOP % 'Orders'}", SHOP % "orders", "a place of their own"),
        ("", "", SHOP % "orders, replace: key", "as in `key: [order_id]`"),
        ("impute: {qty: mice}", "key: qty\nimputations: 2", SHOP % "o, replace: key", "upserted"),
    ],
)
def test_what_cannot_work_is_refused(project, steps, extra, output, clue):
    assert clue in project.refusal("qty\n1\n", f"[{steps}]", extra, output=output, status=2)


def test_a_source_that_was_once_rejected_must_drop_the_reasons(project):
    data = "qty,_reason\n1,old\n-3,old\n"
    assert "drop_columns: {names: _reason}" in project.refusal(
        data, f"[{REJECT}]", "rejects: b.csv"
    )
    project.run(data, f"[drop_columns: {{names: _reason}}, {REJECT}]", "rejects: b.csv")
    (row,) = project.recorded("rejected")
    assert (row["__reason"], row["_reason"]) == ("'qty' outside [1, 100]", "old")


def test_a_run_owns_its_tick_or_all_those_of_its_day(project):
    with closing(sqlite3.connect(project.folder / "shop.db")) as database, database:
        database.execute("create table given (qty integer, at text)")
        rows = [
            (-1, "2026-03-02 05:00:00"),
            (-2, "2026-03-02 11:00:00"),
            (1, "2026-03-02 11:30:00"),
        ]
        database.executemany("insert into given values (?, ?)", rows)
    query = "select * from given where at >= :previous_time and at < :run_time"
    project.write(
        "",
        f"[{REJECT}, check: {{rows: {{min: 0}}}}]",
        f"key: at\nschedule: {{interval: 6h, timezone: UTC}}\nrejects: {SHOP % 'bad'}",
        SHOP % "orders, replace: key",
        f"{{url: 'sqlite:///shop.db', query: '{query}'}}",
    )
    for hour in ("06", "12", "12"):
        project.rerun(params={"run_time": f"2026-03-02T{hour}:00"})
    assert sql(project, "select qty from bad order by 1") == [(-2,), (-1,)]
    project.rerun(params={"run_date": "2026-03-02"})
    assert sql(project, "select qty from bad order by 1") == [(-2,), (-1,)]


@pytest.mark.parametrize(("cron", "kept"), [("0 * * * *", ["-1", "-2"]), ("0 2 * * *", ["-2"])])
def test_each_of_a_days_scheduled_upserts_has_its_own(project, cron, kept):
    extra = f"key: id\nschedule: {{cron: '{cron}', timezone: UTC}}\nrejects: {SHOP % 'bad'}"
    for hour in (1, 2):
        project.write(f"id,qty\n1,1\n2,-{hour}\n", f"[{REJECT}]", extra, SHOP % "o, replace: key")
        config = load_config(project.config, due=datetime(2026, 3, 2, hour + 4, tzinfo=UTC))
        execute(Run(Job(config, project.config)))
    assert [qty for (qty,) in sql(project, "select qty from bad order by 1")] == kept


def test_feeds_that_share_a_table_and_differ_by_a_parameter_keep_their_own(project):
    extra = f"params: {{site: a}}\nrejects: {SHOP % 'bad'}"
    project.write("qty\n1\n-3\n", f"[{REJECT}]", extra, "${site}/clean.csv")
    for params in ({}, {"site": "a"}, {"site": "b"}):
        record = project.rerun(params=params)
    execute(Run(Job.load(f"{record.run_dir}/config.yaml")))
    assert sql(project, "select _dataset from bad order by 1") == [("job",), ("job site=b",)]


def test_a_time_that_becomes_text_keeps_its_offset(project):
    data = "qty,at\n1,2024-03-02T10:00Z\n-3,2024-03-02T12:00+01:00\n"
    project.run(data, f"[{REJECT}]", f"rejects: {SHOP % 'bad'}", output="out.parquet")
    assert sql(project, "select at from bad") == [("2024-03-02T12:00+01:00",)]


@ENGINES
def test_a_table_holds_them_as_a_file_spelled_them(project, engine):
    data = "qty,price,day,paid\n1,2.00,30/01/2027,TRUE\n-3,1.50,31/01/2027,FALSE\n"
    project.run(data, f"[{REJECT}]", f"rejects: {delta('bad')}\n{engine}", output="out.parquet")
    (row,) = live_rows(project.folder / "bad", by="qty")
    assert list(row.values())[:4] == ["-3", "1.50", "31/01/2027", "FALSE"]


def test_an_infinite_value_does_not_keep_its_row_from_json(project):
    project.run("qty\n1.5\ninf\n", f"[{REJECT}]", "rejects: bad.jsonl")
    assert json.loads((project.folder / "bad.jsonl").read_text())["qty"] == "inf"


@ENGINES
def test_a_column_of_text_has_its_markers_back(project, engine):
    data = pa.table({"qty": [1, -1, -2, -3, -4], "n": ["1", "NA", "two", None, ""]})
    extra = f"columns: {{n: {{type: integer, unreadable: 50%}}}}\nrejects: bad.parquet\n{engine}"
    project.run(data, f"[{REJECT}]", extra)
    found = duckdb.sql(f"select n from '{project.folder}/bad.parquet'").fetchall()
    assert found == [("NA",), ("two",), (None,), ("",)]
