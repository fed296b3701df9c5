"""`stuck_after`, judged by a window query in DuckDB."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from support import table
from support.partitions import cells

from gapwright.pipeline import Pipeline
from gapwright.steps.check import Check
from gapwright.table.series import Series

STUCK = """
with readings as (from given where x is not null and station is not null and time is not null),
steps as (select *, (x is distinct from lag(x) over in_time)::int as begins from readings
          window in_time as (partition by station order by time)),
runs as (select *, sum(begins) over (partition by station order by time) as run from steps)
select id from runs qualify row_number() over (partition by station, run order by time) > 2
"""


@pytest.mark.parametrize("seed", range(3))
def test_the_readings_after_the_nth_equal_one_fail_within_each_series(load, seed):
    random, rows = np.random.default_rng(seed), 90

    def with_gaps(values):
        return pa.array(values, mask=random.random(rows) < 0.08)

    given = pa.table(
        {
            "id": np.arange(rows),
            "station": with_gaps(random.choice(["a", "b", "c"], rows)),
            "time": with_gaps(random.permutation(rows)),
            "x": with_gaps(random.choice([0.0, 0.0, 0.0, 2.5], rows)),
        }
    )
    step = Check.parse({"columns": {"x": {"stuck_after": 2}}, "on_fail": "reject", "at_most": 1})
    pipeline = Pipeline([step], series=Series.parse({"time": "time", "by": "station"}))
    kept = cells(pipeline.start(load(given)).run_steps())["id"].to_pylist()
    stuck = {row for (row,) in duckdb.sql(STUCK).fetchall()}
    assert set(range(rows)) - set(kept) == stuck != set()


def test_without_a_series_the_rows_are_in_the_order_of_the_source(project):
    message = project.refusal(
        table(x="5, 5, _, 5, 5, 6, 5"), "[check: {columns: {x: {stuck_after: 2}}}]"
    )
    assert message.splitlines() == [
        "'x' has 2 values stuck after 2 equal readings.",
        "'x' stuck after 2 equal readings: line 5, line 6",
    ]


def test_the_ordered_methods_take_their_order_from_the_series(project):
    data = table(station="a, b, a, b, a", t="3, 1, 1, 2, 2", x="30, 7, 10, _, _")
    project.impute(data, "x: [interpolate, forward]", "series: {time: t, by: station}")
    assert project.column("x") == "30, 7, 10, 7, 20"


def test_a_pattern_passes_over_the_columns_of_the_series(project):
    steps = '[check: {columns: {"*": {stuck_after: 1}}}]'
    assert project.run(table(at="a, a, a"), steps, "series: {time: id, by: at}").rows_out == 3
