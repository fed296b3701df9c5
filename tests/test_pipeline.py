"""The loop over steps, with no source file, output or run folder."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.partitions import cells

from gapwright import DataError, GapwrightError
from gapwright.pipeline import Pipeline
from gapwright.steps import Step
from gapwright.steps.check import Check
from gapwright.steps.events import CellsFilled, Validated
from gapwright.steps.impute import Impute

MEAN = Impute.parse({"x": "mean"})
NUMBERS = pa.table({"x": [1.0, None, 5.0]})


def test_a_table_goes_through_each_step_and_the_gate(load):
    titles = []
    pipeline = Pipeline([MEAN, MEAN]).start(load(NUMBERS))
    pipeline.run_steps(lambda title, work: (titles.append(title), work()))
    assert titles == ["impute: x (mean)", "impute: x (mean) (2)"]
    assert cells(pipeline.run_gate())["x"].to_pylist() == [1, 3, 5]


def test_a_failure_leaves_the_events_so_far(load):
    pipeline = Pipeline([MEAN, Check.parse({"rows": {"max": 2}})]).start(load(NUMBERS))
    with pytest.raises(DataError, match="has 3 rows"):
        pipeline.run_steps()
    assert {CellsFilled, Validated} <= set(map(type, pipeline.events))


def loses_a_row(table, events):
    return table.take(np.flatnonzero(table.row_ids != 2))


def changes_a_cell(table, events):
    return table.with_columns([replace(table["x"], values=pc.add(table["x"].values, 1))])


@pytest.mark.parametrize(
    ("work", "what"), [(loses_a_row, "the number of rows"), (changes_a_cell, "observed cells")]
)
def test_the_gate_stops_a_step_that_works_off_the_record(load, work, what):
    class Careless(Step):
        name = "careless"

        def apply(self, learned, table, context):
            return table.transform(work, context.events)

    pipeline = Pipeline([MEAN, Careless()]).start(load(NUMBERS))
    pipeline.run_steps()
    with pytest.raises(GapwrightError, match=f"A step changed {what}"):
        pipeline.run_gate()
