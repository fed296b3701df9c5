"""A failed check can name its rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gapwright.pipeline import Pipeline
from gapwright.steps.check import Check
from gapwright.steps.drop_rows import DropRows
from gapwright.steps.events import Validated, events_of

ROWS = 400
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "keep": RANDOM.choice([1.0, np.nan], ROWS, p=[0.9, 0.1]),
        "x": pd.array(RANDOM.integers(0, 900, ROWS), "Int64"),
        "y": RANDOM.uniform(0, 900, ROWS),
        "day": pd.date_range("2026-01-01", periods=ROWS).date,
    }
)
FRAME.loc[::9, "x"] = None
KEPT = FRAME.dropna(subset="keep")


@pytest.fixture(scope="module")
def failures(load):
    source = load(pa.Table.from_pandas(FRAME, preserve_index=False))

    def check(settings):
        steps = [
            DropRows.parse({"missing_in": "keep"}),
            Check.parse(settings | {"severity": "warn"}),
        ]
        pipeline = Pipeline(steps)
        pipeline.start(source).run_steps()
        return next(events_of(Validated, pipeline.events)).result.failures

    return check


def test_each_failure_has_the_ids_of_its_first_rows(failures):
    pair = {"column_A": "x", "column_B": "y", "ignore_row_if": "either_value_is_missing"}
    found = failures(
        {
            "columns": {
                "x": {"not_null": True, "between": ["0", "100"], "unique": True},
                "day": {"between": ["2026-02-01", "null"]},
            },
            "expect": [{"type": "expect_column_pair_values_a_to_be_greater_than_b", **pair}],
        }
    )
    x = KEPT.x.astype(float)
    masks = [x.isna(), x > 100, x.duplicated(keep=False) & x.notna(), KEPT.index < 31, x <= KEPT.y]
    assert [each.finding.row_ids.tolist() for each in found] == [
        KEPT.index[m][:3].tolist() for m in masks
    ]


def test_a_failure_of_the_whole_table_has_no_rows(failures):
    mean = {"type": "expect_column_mean_to_be_between", "column": "y", "max_value": "1"}
    found = failures(
        {"rows": {"max": 3}, "columns": {"absent": {"unique": True}}, "expect": [mean]}
    )
    assert [each.finding for each in found] == [None] * 3
