"""Globs, `<numeric>` and `<categorical>` as keys of `columns`."""

from dataclasses import replace

import pytest
import yaml
from support import ENGINES, KEEP, table
from support.reading import read_file

from gapwright import ConfigError
from gapwright.report.run_report import write_report
from gapwright.runs import Job, Run, execute
from gapwright.table import Kind

DATA = table(
    sensor_a="1, -999, 3, -1",
    sensor_b="-999, 2, -1, 4",
    word="-999, b, unknown, b",
    flag="0.0, 1.0, -999, 1.0",
)


def read(project, columns, size=None):
    project.write(DATA)
    return read_file(project.source, size, columns=yaml.safe_load(columns))


def test_for_each_setting_the_own_entry_wins_and_then_the_first_pattern(project):
    found = read(
        project,
        """
        "sensor_*": {missing: [-999], min: 0, predictor: false}
        "s*": {missing: [-1], max: 9, type: float}
        sensor_b: {missing: [], predictor: true, levels: [-999, -1, 2, 4]}
        """,
    )
    a, b = found["sensor_a"], found["sensor_b"]
    assert (a.values.to_pylist(), a.bounds, a.predictor) == ([1, None, 3, None], (0, 9), False)
    assert (b.values.null_count, b.kind, b.predictor) == (0, Kind.ORDINAL, True)


@pytest.mark.parametrize("size", [None, 16])
def test_type_selectors(project, size):
    columns = "{<numeric>: {missing: -999, min: 0}, <categorical>: {missing: unknown}}"
    found = read(project, columns, size)
    assert found["sensor_a"].before.to_pylist() == [None, "-999", None, None]
    assert found["sensor_a"].bounds == (0, None) and found["flag"].is_flag
    assert found["word"].values.to_pylist() == ["-999", "b", None, "b"]


@ENGINES
def test_an_unfilled_sentinel_of_a_type_selector_is_written_as_a_gap(project, engine):
    project.impute(
        DATA, 'sensor_a: median, "*": keep', "columns: {<numeric>: {missing: -999}}\n" + engine
    )
    assert project.column("sensor_a") == "1, 1, 3, -1"
    assert project.column("sensor_b") == "_, 2, -1, 4"
    assert project.column("word") == "-999, b, unknown, b"


def test_the_missing_of_patterns_adds_up_as_far_as_an_empty_list(project):
    found = read(project, '{"*_b": {missing: []}, <numeric>: {missing: -999}, "*": {missing: -1}}')
    assert found["sensor_a"].values.to_pylist() == [1, None, 3, None]
    assert found["sensor_b"].values.null_count == 0


def test_a_name_with_brackets_is_no_pattern(project):
    project.run("mass [g],mass g\n-1,-1\n2,2\n", KEEP, 'columns: {"mass [g]": {missing: -1}}')
    assert project.rows()[1] == ["", "-1"]


@pytest.mark.parametrize(
    ("columns", "clue"),
    [
        ('"snsor_*": {min: 0}', "Nor does any match it"),
        ("<numerc>: {min: 0}", "<numeric>"),
        ("<numeric>: {type: float}", "cannot take"),
        ("<categorical>: {aliases: {a: []}}", "cannot take"),
        ("<numeric>: {missing: ['?']}", "could never apply"),
        ('<numeric>: {missing: []}, "*": {missing: -1}', "cannot be exempted"),
        ('"*": {min: 0}, "sensor_*": {min: 1}', "Put 'sensor_*' first"),
        ('"*": {missing: -1}, <numeric>: {missing: []}', "Put '<numeric>' first"),
    ],
)
def test_what_cannot_work_is_refused(project, columns, clue):
    message = project.refusal(DATA, KEEP, f"columns: {{{columns}}}", status=2)
    assert clue in message and "job.yaml:4" in message


def test_a_written_config_keeps_what_its_patterns_give(project):
    project.run(DATA, KEEP, 'columns: {sensor_a: {min: 0}, "sensor_*": {missing: -999}}')
    project.config.write_text(Job.load(project.config).config.to_yaml())
    assert project.rerun().missing_before["sensor_a"] == 1


def test_under_a_model_a_glob_may_match_nothing_but_patterns_keep_their_order(project):
    first, second = '"sensor_*": {missing: -999}', '"*": {missing: -1}'
    steps, model = "[impute: {<numeric>: median}]", project.folder / "m.model"
    project.write(DATA, steps, f"columns: {{{first}, {second}}}")
    execute(Run(replace(Job.load(project.config), store_model_at=model)), write_report)
    project.run("id,flag\n1,-1\n", steps, f"model: m.model\ncolumns: {{{first}, {second}}}")
    assert project.column("flag") == "0.5"
    with pytest.raises(ConfigError, match="columns differ"):
        project.run(DATA, steps, f"model: m.model\ncolumns: {{{second}, {first}}}")


def test_loading_a_config_refuses_what_a_type_selector_cannot_take(project):
    with pytest.raises(ConfigError, match="cannot take"):
        Job.load(project.write(DATA, KEEP, "columns: {<numeric>: {type: float}}"))
