import csv
import statistics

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
