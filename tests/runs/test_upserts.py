"""What an upsert asks of the steps before it."""

import sqlite3
from contextlib import closing

import pytest

from gapwright import DataError


def test_the_version_of_an_upserted_row_is_never_guessed(project):
    output = "{url: 'sqlite:///shop.db', table: t, replace: key, order_by: version}"

    def night(rows, rules):
        return project.impute(f"n,version,qty\n{rows}", rules, "key: n", output=output)

    night("1,5,10\n", "qty: keep")
    record = night("1,,11\n2,8,20\n", '<numeric>: median, "*": keep')
    assert (record.filled, record.removed) == ({}, {"superseded": 1})
    with pytest.raises(DataError, match="so median may not guess it"):
        night("1,,11\n2,8,20\n", "version: median")


def test_codes_that_are_equal_as_numbers_stay_apart_across_nights(project):
    output = "{url: 'sqlite:///shop.db', table: t, replace: key}"
    for rows in ("250.1,1\n", "250.10,2\n"):
        project.run(f"code,cases\n{rows}", extra="key: code", output=output)
    with closing(sqlite3.connect(project.folder / "shop.db")) as shop:
        assert shop.execute("select * from t order by 2").fetchall() == [
            ("250.1", 1),
            ("250.10", 2),
        ]
