import json
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support import Project, table

from gapwright import DataError
from gapwright._utils.garbage_collector import gc_paused
from gapwright.checks import FinalGate
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow
from gapwright.methods.mean import Mean


def checked(check):
    return f'[check: {{{check}}}, impute: {{"*": keep}}]'


@pytest.mark.parametrize(
    ("test", "passing", "failing"),
    [
        ("not_null: true", "1, 2", "1, _"),
        ("missing_at_most: 30%", "_, _, _" + ", 1" * 7, "_, _, _" + ", 1" * 6),
        ("missing_at_most: 0", "1", "1, " * 3000 + "_"),
        ("between: [0, 100]", "0, 100, _", "0, 101"),
        ("between: [0.5, null]", "1, 9", "0, 9"),
        ("between: [0, 1]", "0.5", "inf"),
        ("between: [0, 9007199254740992]", "9007199254740992", "9007199254740993"),
        ("between: [9007199254740993, null]", "9007199254740993", "9007199254740992"),
        ("between: [2025-01-01, 2025-12-31]", "2025-01-01, _", "2024-12-31"),
        ("between: [2025-01-01, 2025-12-31]", "2025-01-01 00:00", "2024-12-31 23:59"),
        ("between: [2025-01-01, 2025-12-31]", "2025-01-01T01:00+01:00", "2025-01-01T00:30+01:00"),
        ("in: [NO, on, 010]", "NO, on, 010, _", "NO, 10"),
        ("in: [1, 2]", "1.0, 2.0", "1, 3, _"),
        ("in: [9007199254740993]", "9007199254740993, _", "9007199254740992, _"),
        ("in: [true]", "TRUE", "FALSE"),
        ("in: [2025-01-01]", "2025-01-01", "2025-01-02"),
        ("in: [a]", "a", "1"),
        ("unique: true", "a, A, _, _", "a, b, a"),
        (r"matches: '^\w+\d$'", "é1, _", "é1, é"),
        (r"matches: '^\d{3}$'", "123", "1234"),
    ],
)
def test_column_tests(project, test, passing, failing):
    steps = checked(f"columns: {{x: {{{test}}}}}")
    assert project.run(table(x=passing), steps).published
    assert project.refusal(table(x=failing), steps).startswith("'x' ")


def test_between_on_typed_columns(project):
    data = pa.table({"single": pa.array([0.1], pa.float32()), "money": [Decimal("0.10")]})
    assert project.run(data, checked('columns: {"*": {between: [0.1, 0.1]}}')).published
    message = project.refusal(data, checked('columns: {"*": {between: [0.101, 1]}}'))
    assert "'single' has 1 value" in message and "'money' has 1 value" in message


def test_between_follows_an_ordinals_levels(project):
    steps, levels = (
        checked("columns: {x: {between: [mid, high]}}"),
        "columns: {x: {levels: [low, mid, high]}}",
    )
    assert project.run(table(x="mid, high"), steps, levels).published
    assert "1 value outside" in project.refusal(table(x="low, high"), steps, levels)


def test_filled_at_most_names_the_figure_and_the_limit(project):
    steps = "[impute: {x: mean}, check: {columns: {x: {filled_at_most: 25%}}}]"
    assert project.run(table(x="1, 1, 1, _"), steps).published
    expected = "'x' is 50% filled (2 of 4 rows), above the limit of 25%."
    assert project.refusal(table(x="1, 1, _, _"), steps) == expected


def test_row_limits(project):
    steps = checked("rows: {min: 2, max: 3}")
    assert "at least 2" in project.refusal(table(x="1"), steps)
    assert "at most 3" in project.refusal(table(x="1, 2, 3, 4"), steps)


def test_a_columns_own_limit_overrides_a_patterns(project):
    steps = checked('columns: {"*": {missing_at_most: 0, unique: true}, x: {missing_at_most: 50%}}')
    assert project.run(table(x="1, _"), steps).published
    assert "unique" in project.refusal(table(x="1, 1"), steps)


def test_a_warning_does_not_stop_the_run(project):
    record = project.run(table(x="1"), checked("rows: {min: 2}, severity: warn"))
    assert record.published
    assert record.warnings == ["The table has 1 row, but must have at least 2."]


@pytest.mark.parametrize(
    ("selector", "clue"),
    [
        ("x", "was dropped (100% missing"),
        ("idd", "Did you mean 'id'?"),
        ("z*", "No column matches"),
    ],
)
def test_a_check_with_nothing_to_check_fails(project, selector, clue):
    steps = f"[drop_columns: {{missing_above: 0}}, check: {{columns: {{{selector}: {{in: 1}}}}}}]"
    assert clue in project.refusal(table(x="_, _"), steps)


@pytest.mark.parametrize(
    ("expectation", "passing", "failing"),
    [
        ("column_mean_to_be_between, column: X, min_value: 1, max_value: 2.5", "1, 2", "3, 4"),
        ("column_values_to_be_in_set, column: x, value_set: [010], mostly: 0.5", "010, b", "10, b"),
        ("column_pair_values_a_to_be_greater_than_b, column_A: x, column_B: id", "1, 2", "1, 0"),
        ("compound_columns_to_be_unique, column_list: [x, x]", "1, 2", "1, 1"),
        (
            "column_max_to_be_between, column: x, max_value: 2025-01-01",
            "2024-01-01 10:00",
            "2026-01-01 10:00",
        ),
        (
            "column_values_to_be_between, column: x, max_value: 2025-01-01",
            "2024-01-01",
            "2026-01-01",
        ),
        ("column_values_to_be_increasing, column: x, strictly: true", "1, _, 2", "1, _, 1"),
        ("table_row_count_to_equal, value: 2", "1, 2", "1"),
    ],
)
def test_any_gx_expectation(project, expectation, passing, failing):
    steps = checked(f"expect: [{{type: expect_{expectation}}}]")
    assert project.run(table(x=passing), steps).published
    assert " failed" in project.refusal(table(x=failing), steps)


def test_expectations_about_the_table_see_its_real_names(project):
    steps = checked(
        "expect: [{type: expect_table_columns_to_match_ordered_list, column_list: [id, a, A]}]"
    )
    assert project.run(table(a="1", A="2"), steps).published
    assert "failed" in project.refusal(table(A="1", a="2"), steps)


def test_an_expectation_that_raises_fails_with_its_reason(project):
    steps = checked("expect: [{type: expect_column_mean_to_be_between, column: x, min_value: 1}]")
    assert "could not be evaluated" in project.refusal(table(x="a"), steps)


def test_bad_arguments_are_a_config_error(project):
    steps = checked("expect: [{type: expect_column_values_to_be_unique, column: x, mostley: 1}]")
    assert "mostley" in project.refusal(table(x="a"), steps, status=2)


def test_each_failure_is_matched_with_its_own_column(project):
    steps = checked("columns: {a: {in: [1], unique: true}, b: {between: [0, 1], in: [5, 6]}}")
    with pytest.raises(DataError) as caught:
        project.run(table(a="1, 1", b="5, 6"), steps)
    first, second = caught.value.message.splitlines()
    assert first.startswith("'a' must be unique")
    assert second == "'b' has 2 values outside [0, 1]."
    assert caught.value.detail.splitlines() == [
        "'a' not unique: line 2, line 3",
        "b: found 5, 6",
        "'b' outside [0, 1]: line 2, line 3",
    ]


def test_the_gate_names_the_gap_and_the_line_that_would_cover_it(project):
    assert project.refusal(table(x="1, _, _")) == (
        "'x' has 2 gaps, the first at line 3. No rule covers it. Under impute, add `x: median`."
        "\na gap in 'x': line 3, line 4"
    )
    suite = json.loads(Path(project.record.run_dir, "validation.json").read_text())["suites"][0]
    (failed,) = [result for result in suite["results"] if not result["success"]]
    assert failed["expectation_config"]["type"] == "expect_column_values_to_not_be_null"
    assert failed["expectation_config"] in suite["suite"]["expectations"]


@pytest.mark.parametrize("names", [("a", "A"), ("ß", "SS"), ("1", "2"), ("a", "'a'"), ("a", "")])
def test_the_gate_tells_similar_names_apart(project, names):
    message = project.refusal(pa.table([[1, 2], [1, None]], names))
    assert message.startswith(f"'{names[1]}' has 1 gap")


def test_the_gate_sees_every_column_of_a_wide_table(project):
    data = table(**{f"c{i}": "1, _" if i in (99, 249) else "1, 2" for i in range(250)})
    assert re.findall(r"^'(\w+)' has", project.refusal(data), re.M) == ["c99", "c249"]


def test_the_gate_sees_nan_and_blank_strings(project):
    message = project.refusal(pa.table({"f": [float("nan"), 1], "s": ["", "a"]}))
    assert "'f' has 1 gap" in message and "'s' has 1 gap" in message


def test_an_empty_source_fails_the_gate_unless_it_is_allowed(project):
    project.impute("a,b\n1,\n2,3\n", "b: mean")
    assert "0 rows" in project.refusal("a,b\n", "[impute: {b: mean}]")
    assert project.column("b") == "3, 3"
    project.run(
        "a,b\n", "[check: {rows: {min: 0}, columns: {a: {between: [0, 1]}}}, impute: {b: mean}]"
    )
    assert project.output.read_text() == "a,b\n"


def test_the_gate_needs_a_column(project):
    assert "Every column" in project.refusal("a\n1\n", "[drop_columns: {names: a}]")


def test_the_key_is_unique_and_complete(project):
    assert project.run(table(a="1, 1, 2", b="u, v, u"), extra="key: [a, b]").published
    assert "line 2 and line 4" in project.refusal(
        table(a="1, 1, 1", b="u, v, u"), extra="key: [a, b]"
    )
    assert "needs its key" in project.refusal(table(a="1, _"), '[impute: {"*": keep}]', "key: a")


def test_a_method_that_alters_an_observed_cell_publishes_nothing(project, monkeypatch):
    honest = Mean.fill

    def overreach(self, learned, request):
        rows = request.gaps["x"]
        return honest(self, learned, replace(request, gaps={"x": np.append(0, rows)}))

    monkeypatch.setattr(Mean, "fill", overreach)
    assert "observed cells of 'x'" in project.refusal(
        table(x="1, 3, _"), "[impute: {x: mean}]", status=3
    )
    assert not project.output.exists()


def test_suites_on_several_threads_keep_their_own_counts(tmp_path):
    def gaps_reported(count):
        folder = tmp_path / str(count)
        folder.mkdir()
        return Project(folder).refusal(table(x="1" + ", _" * count)).split()[2]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gaps_reported, range(1, 25))) == list(map(str, range(1, 25)))


def test_the_users_own_gx_context_is_left_alone(project, capfd):
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager

    theirs = gx.get_context(mode="ephemeral")
    project.run(table(x="1"))
    assert project_manager.get_current_project() is theirs
    assert capfd.readouterr().err == ""


def test_gx_loads_a_recorded_suite(project):
    from great_expectations import ExpectationSuite

    project.run(table(x="1, 2"), "[check: {columns: {x: {between: [0, 5]}}}]")
    recorded = json.loads(Path(project.record.run_dir, "validation.json").read_text())["suites"][0]
    (expectation,) = ExpectationSuite(**recorded["suite"]).expectations
    assert (expectation.column, expectation.max_value) == ("x", 5)


def test_gx_lets_go_of_the_cells_at_once():
    cells = np.arange(5.0)
    table = table_from_arrow(pa.table({"x": cells}), Declarations())
    cells = weakref.ref(cells)
    with gc_paused():
        assert not FinalGate.of(table, "gate", [], False).suite(table).validate().failures
        del table
        assert cells() is None
