import csv
import runpy
import sqlite3
import statistics
from contextlib import closing

import duckdb
import pytest
from support import ROOT

import gapwright
from gapwright._utils.examples import copy_examples

KEEP = 'impute: {"*": keep}'


@pytest.fixture
def titanic(reference):
    return reference / "titanic.csv"


def run_example(project, name, **options):
    copy_examples(project.folder)
    project.config = project.folder / "configs" / f"{name}.yaml"
    return project.rerun(**options)


def test_titanic_as_read(titanic):
    frame = gapwright.read(titanic)
    assert (frame.isna().sum().sum(), frame["Age"].median()) == (866, 28)


def test_titanic_by_the_plain_median(project, titanic):
    project.impute(titanic, 'Age: median, "*": keep')
    assert [fill["value"] for fill in project.fills()] == ["28"] * 177


def test_titanic_without_incomplete_rows(project, titanic):
    assert project.run(titanic, "[drop_rows: {missing_in: any}]").rows_out == 183
    assert statistics.median(map(float, project.column("Age").split(", "))) == 36


def test_the_titanic_example_changes_only_what_it_fills_and_drops(project, titanic):
    output = project.folder / "out.csv"
    record = run_example(project, "titanic", source=titanic, output=output)
    assert (record.dropped_columns, record.filled) == (["Cabin"], {"Age": 177, "Embarked": 2})
    ages = [fill["value"] for fill in project.fills() if fill["column"] == "Age"]
    assert ages[:6] == ["25", "30", "21.5", "25", "21.5", "25"]

    with titanic.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for fill in project.fills():
        rows[fill["row"]][fill["column"]] = fill["value"]
    with (project.folder / "expected.csv").open("w", newline="") as file:
        names = [name for name in rows[0] if name != "Cabin"]
        writer = csv.DictWriter(file, names, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    assert output.read_bytes() == (project.folder / "expected.csv").read_bytes()


def test_every_reference_table_passes_through_byte_for_byte(project, reference):
    paths = sorted(reference.glob("*.csv"))
    assert paths
    for path in paths:
        project.run(path, f"[{KEEP}]")
        assert project.output.read_bytes() == path.read_bytes(), path.name


def test_the_bike_filter_drops_two_of_ten_columns(project):
    record = run_example(project, "bike_rentals")
    assert (len(record.missing_before), record.dropped_columns) == (10, ["wind_gust", "promotion"])
    assert not any(record.missing_after.values())


def test_copying_the_examples_keeps_the_users_edits(tmp_path):
    copy_examples(tmp_path)
    edited = tmp_path / "configs" / "penguins.yaml"
    assert edited.read_text() == (ROOT / "configs" / "penguins.yaml").read_text()
    edited.write_text("mine")
    copy_examples(tmp_path)
    assert edited.read_text() == "mine"


def test_the_feeds_are_those_that_their_script_generates(tmp_path):
    runpy.run_path(ROOT / "scripts" / "make_feeds.py")["generate"](tmp_path)
    bundled, made = (
        {file.name: file.read_bytes() for file in folder.glob("*.csv")}
        for folder in (ROOT / "data" / "feeds", tmp_path)
    )
    assert bundled == made != {}


def test_three_nights_of_orders_leave_each_orders_latest_good_version(project):
    for day in (1, 2, 3):
        record = run_example(project, "orders", params={"run_date": f"2026-03-0{day}"})
    assert record.removed.keys() == {"duplicate", "rejected", "superseded"}
    assert (record.blanked.keys(), record.relabelled.keys()) == ({"qty", "unit_price"}, {"country"})
    expected = duckdb.sql(f"""
        with nightly as (
            from read_csv('{ROOT}/data/feeds/orders_*.csv', filename = true, all_varchar = true)
            qualify row_number() over (partition by filename, order_id order by updated_at desc) = 1
        )
        select order_id::int, arg_max(status, updated_at) from nightly
        where order_id is not null and try_cast(qty as int) between 1 and 100 group by 1 order by 1
    """)
    with closing(sqlite3.connect(project.folder / "out" / "shop.db")) as shop:
        found = shop.execute("select order_id, status from orders order by 1").fetchall()
    assert found == expected.fetchall()


def test_the_weather_has_no_spike_or_sentinel_left(project):
    record = run_example(project, "weather")
    assert len(record.reasons["blanked"]) == 2
    ends = f"select max(wind_speed), min(sensor_temperature) from '{record.output}'"
    ((fastest, coldest),) = duckdb.sql(ends).fetchall()
    assert fastest < 50 and coldest > -5
