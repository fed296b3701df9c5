"""What every registered step must do, whatever it is, on either engine."""

import inspect
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.partitions import cells, reading_with

from gapwright.config.schema import json_schema
from gapwright.persistence import Model, Recipe, read_model, write_model
from gapwright.pipeline import Pipeline
from gapwright.steps import all_steps
from gapwright.steps.events import CellsFilled, RowsRemoved, dropped_columns, events_of

EXAMPLES = {
    "check": {"columns": {"x": {"not_null": True}}, "severity": "warn"},
    "drop_columns": {"missing_above": "40%"},
    "drop_duplicates": {"by": "sparse", "keep": "last"},
    "drop_rows": {"missing_in": "x"},
    "impute": {"x": {"method": "median", "by": "group"}, "sparse": "sample"},
}
"""Settings with which each step has something to do on `orders()`."""

pytestmark = pytest.mark.parametrize("name", all_steps())


def orders(rows=40):
    random = np.random.default_rng(0)
    return pa.table(
        {
            "group": pa.array(random.choice(["u", "v"], rows), pa.large_string()),
            "x": pa.array(random.normal(size=rows), mask=random.random(rows) < 0.2),
            "sparse": pa.array(random.integers(9, size=rows), mask=random.random(rows) < 0.7),
        }
    )


def recipe(name):
    return Recipe.parse({"reading": {}, "steps": [{name: EXAMPLES[name]}]})


def run(name, source, **options):
    pipeline = Pipeline(recipe(name).steps, **options)
    return pipeline.start(source).run_steps(), pipeline


def lines_of(kind, pipeline):
    batches = (batch for event in events_of(kind, pipeline.events) for batch in event.lines())
    return [line for batch in batches for line in batch.to_pylist()]


def test_it_is_documented_and_in_the_schema(name):
    (step,) = recipe(name).steps
    assert inspect.getdoc(type(step)) and step.title.startswith(name.replace("_", " "))
    assert name in json_schema()["$defs"]["StepEntry"]["properties"]


def test_it_is_written_as_it_is_read_and_can_be_sent_to_a_worker(name):
    written = recipe(name).as_written()
    assert Recipe.parse(written).as_written() == written
    (step,) = recipe(name).steps
    assert pickle.loads(pickle.dumps(step)).model_dump() == step.model_dump()


def test_its_events_account_for_every_change_that_it_makes(name, load):
    source = load(orders())
    result, pipeline = run(name, source)
    assert pipeline.events
    assert cells(source).drop_columns("row").equals(orders())

    expected = [{"row": row, **values} for row, values in enumerate(orders().to_pylist())]
    for fill in lines_of(CellsFilled, pipeline):
        assert expected[fill["row"]][fill["column"]] is None
        expected[fill["row"]][fill["column"]] = float(fill["value"])
    gone = {line["row"] for line in lines_of(RowsRemoved, pipeline)}
    kept = pa.Table.from_pylist([row for row in expected if row["row"] not in gone])
    kept = kept.drop_columns(list(dropped_columns(pipeline.events)))
    assert cells(result).to_pylist() == kept.to_pylist()


def test_it_does_only_what_it_declares(name, load):
    (step,), source = recipe(name).steps, load(orders())
    result, pipeline = run(name, source, for_reuse=True)
    assert step.drops_rows == (len(result) < len(source))
    assert step.imputes == bool(lines_of(CellsFilled, pipeline))
    assert step.only_checks == cells(result).equals(cells(source))
    assert step.learns == any(each is not None for own in pipeline.learned for each in own)


def test_its_counts_are_those_of_its_cells(name, load):
    result, _ = run(name, load(orders()))
    found = cells(result).drop_columns("row")
    assert len(result) == len(found)
    assert result.gap_counts() == {each: found[each].null_count for each in found.column_names}


def test_both_engines_agree(name, tmp_path):
    results = []
    for engine in ("memory", "dask"):
        with reading_with(engine, tmp_path) as load:
            source = load(orders())
            assert (len(list(source.map(len))) > 1) == (engine == "dask")
            results.append(cells(run(name, source)[0]))
    assert results[0].equals(results[1])


def test_a_stored_model_does_as_the_fit_did(name, load, tmp_path):
    source = load(orders())
    result, pipeline = run(name, source, for_reuse=True)
    stored = []
    if pipeline.learned:
        write_model(Model.of(recipe(name), source, pipeline.learned), tmp_path / "model.gw")
        stored = read_model(tmp_path / "model.gw").learned
    assert cells(run(name, source, stored=stored)[0]).equals(cells(result))


@pytest.mark.parametrize("rows", [0, 1])
def test_tiny_tables(name, load, rows):
    tiny = orders().filter(pc.field("x").is_valid() & pc.field("sparse").is_valid()).slice(0, rows)
    assert cells(run(name, load(tiny))[0]).drop_columns("row").equals(tiny)
