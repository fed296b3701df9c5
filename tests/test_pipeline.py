"""The loop over steps, with no source file, output or run folder."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.partitions import cells

from gapwright import DataError, GapwrightError
from gapwright.pipeline import Pipeline
from gapwright.steps import Step
from gapwright.steps.check import Check
from gapwright.steps.events import CellsFilled, Validated, dropped_columns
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


def step_that(does, **declared):
    def apply(self, learned, table, context):
        return does(table, context.events)

    members = {"name": "own", "apply": apply, "__module__": __name__, **declared}
    return type("Own", (Step,), members)()


def is_large(table):
    return pc.greater(table["x"].values, 4).fill_null(False)


MISTAKES = {
    "must return a table": lambda table, events: None,
    "report only events": lambda table, events: events.append("a note") or table,
    "lacks other rows": lambda table, events: table.drop_rows(is_large, "", []),
    "other rows or": lambda table, events: (table.drop_rows(is_large, "", events), table)[1],
    "rows or columns": lambda table, events: table.drop_columns({"x": ""}, []),
    "or columns than": lambda table, events: (table.drop_columns({"x": ""}, events), table)[1],
    "needs `drops_rows = True`": lambda table, events: table.drop_rows(is_large, "", events),
    "true or false": lambda table, events: table.drop_rows(lambda t: [1] * len(t), "", events),
    "mark each row": lambda table, events: table.drop_rows(lambda t: True, "", events),
    "needs the column 'y'": lambda table, events: table.drop_columns({"y": ""}, events),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_steps_mistake_is_named(load, message):
    with pytest.raises(GapwrightError, match=message):
        Pipeline([step_that(MISTAKES[message])]).start(load(NUMBERS)).run_steps()


def test_the_gate_stops_a_step_that_changes_a_cell(load):
    def add_one(table, events):
        return table.with_columns([replace(table["x"], values=pc.add(table["x"].values, 1))])

    step = step_that(lambda table, events: table.transform(add_one, events))
    pipeline = Pipeline([MEAN, step]).start(load(NUMBERS))
    pipeline.run_steps()
    with pytest.raises(GapwrightError, match="A step changed observed cells"):
        pipeline.run_gate()


def test_a_column_is_dropped_by_any_spelling_of_its_name(load):
    step = step_that(lambda table, events: table.drop_columns({" X": "why"}, events))
    pipeline = Pipeline([step]).start(load(NUMBERS))
    assert not pipeline.run_steps().columns
    assert dropped_columns(pipeline.events) == {"x": "why"}


def test_a_step_with_a_fit_is_stored_and_not_fitted_again(load):
    step = step_that(lambda table, events: table, fit=lambda self, table, context: len(table))
    first = Pipeline([step], for_reuse=True).start(load(NUMBERS))
    first.run_steps()
    again = Pipeline([step], for_reuse=True, stored=first.learned).start(load(NUMBERS[:1]))
    again.run_steps()
    assert again.learned == first.learned == [[3]]
