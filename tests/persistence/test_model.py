import pandas as pd
import pyarrow as pa
import pytest
from support import make_frame, table

from gapwright import ConfigError, DataError, Imputer
from gapwright.methods import all_methods
from gapwright.runs import Job, Run, execute


def fit(project, *args, **kwargs):
    """Store a model from one table, and point the config at it."""
    project.write(*args, **kwargs)
    execute(Run(Job.for_fit(project.config, project.folder / "m.gw", None, None)))
    project.config.write_text(project.config.read_text() + "model: m.gw\n")


def apply(project, data):
    project.source.write_text(data)
    return project.rerun()


def rule_for(name):
    special = {"constant": "[{method: constant, value: 1}, keep]", "keep": "keep"}
    return special.get(name, f"[{name}, keep]")


@pytest.mark.parametrize("name", all_methods())
def test_fit_then_model_gives_a_plain_runs_fills(project, name):
    truth, holed = make_frame(rows=120)
    data = holed.assign(
        twin=truth.twin, day=pd.to_datetime(holed["count"], unit="D", utc=True)
    ).to_csv(index=False)
    steps = f'[impute: {{"*": {rule_for(name)}, "?*": keep}}]'
    project.run(data, steps, output="o.parquet")
    plain = project.arrow().to_pandas()
    fit(project, data, steps, output="o.parquet")
    project.rerun()
    pd.testing.assert_frame_equal(project.arrow().to_pandas(), plain, rtol=1e-9, atol=0)


def test_the_model_fixes_the_schema(project):
    steps = '[drop_columns: {missing_above: 50%}, impute: {"*": mode}]'
    fit(project, table(zip="007, 010", x="1.5, 1.5", sparse="_, _"), steps, output="o.parquet")
    record = apply(project, table(zip="123", x="_", sparse="4"))
    assert project.arrow().to_pylist() == [{"id": 0, "zip": "123", "x": 1.5}]
    assert record.dropped_columns == ["sparse"]
    apply(project, table(zip="_", x="2", sparse="_"))
    assert project.arrow().schema.types == [pa.int64(), pa.large_string(), pa.float64()]


def test_checks_row_drops_and_series_run_on_the_new_rows(project):
    steps = """
      - drop_rows: {missing_in: t}
      - impute: {x: [{method: forward, order_by: t}, mean]}
      - check: {rows: {min: 2}}
    """
    fit(project, table(t="1, 2", x="10, 20"), steps)
    apply(project, table(t="5, _, 6, 7", x="_, 1, 3, _"))
    assert project.column("x") == "15, 3, 3"
    with pytest.raises(DataError, match="at least 2"):
        apply(project, table(t="5", x="1"))


def test_an_absent_predictor_stops_the_run_and_any_other_column_is_skipped(project):
    columns = "columns: {outcome: {predictor: false}}"
    fit(
        project, table(a="1, 2, 3", b="2, 4, 6", outcome="0, 1, 1"), '[impute: {"*": knn}]', columns
    )
    apply(project, table(a="1", b="_"))
    assert project.output.read_text() == "id,a,b\n0,1,4\n"
    with pytest.raises(DataError, match=r"`a: \{predictor: false\}`"):
        apply(project, table(b="_", outcome="1"))


def test_a_value_that_does_not_fit_the_stored_type_is_refused(project):
    fit(project, table(x="1, 2"), "[impute: {x: mean}]")
    with pytest.raises(DataError, match="line 2"):
        apply(project, table(x="1.5"))


@pytest.mark.parametrize(
    ("before", "after"),
    [("x: mean", "x: median"), ("x: mean, y: mode", "y: mode, x: mean"), ("min: 0", "min: 1")],
)
def test_a_config_that_differs_from_its_model_is_refused(project, before, after):
    fit(
        project, table(x="1, 2", y="1, 2"), "[impute: {x: mean, y: mode}]", "columns: {x: {min: 0}}"
    )
    project.config.write_text(project.config.read_text().replace(before, after))
    with pytest.raises(ConfigError, match="differ from those"):
        project.rerun()


def test_the_command_and_imputer_share_their_models(project):
    project.write(
        table(x="1, 2, 6", sparse="_, _, 1"),
        "[drop_columns: {missing_above: 50%}, impute: {x: mean}]",
    )
    result = project.call("fit", "job.yaml", "-o", "m.gw")
    assert (result.returncode, "Model   m.gw" in result.stdout, project.output.exists()) == (
        0,
        True,
        False,
    )
    imputer = Imputer.load(project.folder / "m.gw")
    filled = imputer.transform(pd.DataFrame({"id": [9], "x": [None], "sparse": [1]}))
    assert filled.to_dict("list") == {"id": [9], "x": [3]}
    assert list(imputer.get_feature_names_out()) == ["id", "x"]

    Imputer({"x": "mean"}).fit(pd.DataFrame({"x": [40]})).save(project.folder / "m.gw")
    project.impute(table(x="1, _"), "x: mean", "model: m.gw")
    assert project.column("x") == "1, 40"
