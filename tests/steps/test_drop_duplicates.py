"""`drop_duplicates`, judged by DuckDB."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from support import ENGINES, table
from support.partitions import cells

from gapwright import DataError
from gapwright.pipeline import Pipeline
from gapwright.steps.drop_duplicates import DropDuplicates


def orders(seed, rows=80):
    random = np.random.default_rng(seed)
    choices = {"shop": ["a", "b"], "number": range(5), "version": [0.0, -0.0, 1.5], "flag": [0, 1]}
    return pa.table(
        {
            name: pa.array(random.choice(values, rows), mask=random.random(rows) < 0.15)
            for name, values in choices.items()
        }
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("settings", "order"),
    [
        ({"keep": "first"}, "row"),
        ({"keep": "last"}, "row desc"),
        ({"keep": "first", "order_by": "version"}, "version nulls last, row"),
        (
            {"keep": "last", "order_by": ["version", "flag"]},
            "version desc nulls last, flag desc nulls last, row desc",
        ),
    ],
)
def test_it_keeps_the_row_that_sql_ranks_first(load, seed, settings, order):
    source = load(orders(seed))
    pipeline = Pipeline([DropDuplicates.parse(settings)], key=("shop", "number"))
    given = cells(source)  # noqa: F841
    expected = duckdb.sql(
        f"from given qualify row_number() over (partition by shop, number order by {order}) = 1 "
        "or shop is null or number is null order by row"
    )
    assert cells(pipeline.start(source).run_steps()).to_pylist() == (
        expected.to_arrow_table().to_pylist()
    )


def test_without_a_key_whole_rows_are_compared_with_their_gaps(load):
    source = load(orders(0))
    given = cells(source)
    firsts = duckdb.sql(
        "select min(row) from given group by shop, number, version, flag order by 1"
    )
    kept = cells(Pipeline([DropDuplicates()]).start(source).run_steps())
    assert kept["row"].to_pylist() == [row for (row,) in firsts.fetchall()]
    assert len(kept) < len(given)


@ENGINES
def test_rows_that_disagree_stop_the_run_unless_keep_says_which_stays(project, engine):
    data = "order_id,qty,day\n7,1,1\n8,2,1\n7,1.0,1\n8,3,1\n"
    with pytest.raises(DataError) as caught:
        project.run(data, "[drop_duplicates: {}]", f"key: order_id\n{engine}")
    assert caught.value.message.startswith(
        "Rows with the same 'order_id' disagree (1 pair), such as line 3 and line 5 in 'qty'. "
        "Say which stays, as in `drop_duplicates: {keep: last"
    )
    assert caught.value.detail == "order_id=8: qty is '2' and '3'"

    record = project.run(
        data, "[drop_duplicates: {keep: last, order_by: day}]", f"key: order_id\n{engine}"
    )
    assert project.column("qty") == "1.0, 3"
    assert "The last in the source was kept" in record.warnings[0]
    assert record.achievement.startswith("Filled 0 cells, dropped 2 duplicates,")


def test_by_comes_before_the_key_and_the_key_before_the_series(project):
    data = table(station="a, a, b", t="1, 1, 1")
    series = "series: {time: t, by: station}\n"
    for settings, extra, kept in [
        ("", "", "0, 1, 2"),
        ("", series, "0, 2"),
        ("", series + "key: id", "0, 1, 2"),
        (", by: t", series + "key: id", "0"),
    ]:
        project.run(data, f"[drop_duplicates: {{keep: first{settings}}}]", extra)
        assert project.column("id") == kept


@pytest.mark.parametrize(
    ("settings", "clue"),
    [
        ("order_by: x", "add `keep: last` or `keep: first`"),
        ("by: id, keep: last, order_by: x", "its order is unknown"),
        ("by: nothing", "no column 'nothing'"),
    ],
)
def test_what_cannot_work_is_refused(project, settings, clue):
    assert clue in project.refusal(table(x="a, b"), f"[drop_duplicates: {{{settings}}}]", status=2)


@ENGINES
def test_two_bad_values_are_not_the_same_for_both_being_blanked(project, engine):
    data = "name,qty\nb,1\nc,2\nd,3\na,two\na,three\na,two\n"
    extra = f"columns: {{qty: {{type: integer, unreadable: 60%}}}}\n{engine}"
    project.run(data, "[drop_duplicates: {}, impute: {qty: keep}]", extra)
    assert [row["_row"] for row in project.recorded("rejected")] == [5]
    assert "qty is 'two' and 'three'" in project.refusal(
        data, "[drop_duplicates: {by: name}]", extra
    )


@ENGINES
def test_a_fill_makes_no_row_a_duplicate_nor_the_latest(project, engine):
    data = table(code="a, _, a, b", version="1, 1, _, 9")
    dropping = "drop_duplicates: {by: code, keep: last, order_by: version}"
    project.run(data, f"[impute: {{code: mode, version: mean}}, {dropping}]", engine)
    assert project.column("id") == "0, 1, 3"
