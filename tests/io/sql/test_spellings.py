"""A CSV file's numbers and booleans, in columns that a database stores as text."""

import pytest
from support.services import at, either_database

HEADER = "id,version,amount,paid,ratio\n"
REJECT = "check: {columns: {id: {matches: '^[^9]'}}, on_fail: reject, at_most: 1}"


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    database = either_database(request, tmp_path)
    database.sql("CREATE TABLE clean (id text, version text, amount text, paid text, ratio text)")
    return database


@pytest.fixture
def load(project, database):
    def run(rows, options):
        steps = f"[{REJECT}, impute: {{amount: mean, '*': keep}}]"
        project.run(HEADER + rows, steps, "key: id", at(database, options))
        return database.sql("SELECT * FROM clean ORDER BY id")

    return run


@pytest.mark.parametrize("replace", ["all", "key"])
def test_they_keep_the_spelling_of_the_source(load, replace):
    rows = "9,1,1,TRUE,1\n1,1.10,$1.50,TRUE,1e3\n2,2.0,,FALSE,0.30000000000000004\n3,3,$2.50,,\n"
    assert load(rows, f"table: clean, replace: {replace}") == [
        ("1", "1.10", "$1.50", "TRUE", "1e3"),
        ("2", "2.0", "2", "FALSE", "0.30000000000000004"),
        ("3", "3", "$2.50", None, None),
    ]


def test_versions_keep_their_zeros_and_still_compare_by_value(load):
    options = "table: clean, replace: key, order_by: version"
    first = load("9,1,1,,\n1.10,9.50,1,,\n2.50,10.0,1,,\n", options)
    assert [row[:2] for row in first] == [("1.10", "9.50"), ("2.50", "10.0")]
    second = load("1.10,10.50,2,,\n2.50,9.0,2,,\n", options)
    assert [row[:3] for row in second] == [("1.10", "10.50", "2"), ("2.50", "10.0", "1")]


def test_a_partition_is_replaced_however_its_value_is_spelled(load):
    options = "table: clean, replace: {version: 1.1}"
    load("1,1.10,1,,\n", options)
    assert [row[0] for row in load("2,1.100,1,,\n", options)] == ["2"]
