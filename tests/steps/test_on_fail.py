"""`on_fail`: failing cells become gaps, or failing rows are set aside, up to `at_most`."""

import pytest
from support import ENGINES, KEEP, table

from gapwright import DataError
from gapwright.runs import Job, Run, execute

WIND = table(wind="10, 1048, 14, 12", qty="1, 2, -3, 4")


def check(tests, on_fail, more="at_most: 50%"):
    return f"check: {{columns: {{{tests}}}, on_fail: {on_fail}, {more}}}"


def some_bad(bad, rows=100, gaps=0):
    return table(x=", ".join(["999"] * bad + ["_"] * gaps + ["1"] * (rows - bad - gaps)))


@ENGINES
def test_a_blanked_value_is_filled_from_the_others_and_is_on_record(project, engine):
    steps = f"[{check('wind: {between: [0, 120]}', 'blank')}, impute: {{wind: mean}}]"
    record = project.run(WIND, steps, f"key: id\nindicators: true\n{engine}")
    assert project.column("wind") == "10, 12, 14, 12"
    assert project.column("wind_imp").lower() == "false, true, false, false"
    (fill,), (change,) = project.fills(), project.recorded("changes")
    assert (fill["id"], fill["before"], fill["value"]) == (1, "1048", "12")
    assert change == {
        **{"row": 1, "column": "wind", "change": "blanked", "value": None},
        **{"reason": "'wind' outside [0, 120]", "before": "1048", "id": 1},
    }
    assert (record.blanked, record.missing_before["wind"]) == ({"wind": 1}, 0)
    assert record.achievement == "Blanked 1 cell, filled 1 cell, and published 4 rows."


@ENGINES
def test_a_rejected_row_has_all_of_its_reasons(project, engine):
    tests = "qty: {between: [1, 100], in: [1, 2, 4]}, wind: {between: [0, 120]}"
    record = project.run(WIND, f"[{check(tests, 'reject')}]", engine)
    assert project.column("id") == "0, 3"
    assert [list(row.values()) for row in project.recorded("rejected")] == [
        [1, "rejected", "'wind' outside [0, 120]", 1, 1048, 2],
        [2, "rejected", "'qty' outside [1, 100]; 'qty' not in [1, 2, 4]", 2, 14, -3],
    ]
    assert record.removed == {"rejected": 2}
    assert sum(record.reasons["rejected"].values()) == 3


@pytest.mark.parametrize("on_fail", ["blank", "reject"])
def test_the_default_limit_is_five_percent(project, on_fail):
    steps = f"[{check('x: {between: [0, 9]}', on_fail, '')}, impute: {{x: mode}}]"
    project.run(some_bad(5), steps)
    published = project.output.read_bytes()
    assert b"999" not in published
    with pytest.raises(DataError) as caught:
        project.run(some_bad(6), steps, "key: id")
    message, detail = caught.value.message, caught.value.detail
    assert "6% (6 of 100" in message and "at_most is 5%" in message and "of units" in message
    assert "999" not in message and "id=0" not in message
    assert "[0, 9]: id=0 (line 2), id=1 (line 3), id=2 (line 4) and 3 more" in detail
    assert project.output.read_bytes() == published


def test_a_change_of_units_in_a_sparse_column_is_not_imputed_away(project):
    steps = "[" + check("x: {between: [0, 9]}", "blank", "%s") + ", impute: {x: keep}]"
    data = some_bad(4, gaps=95)
    assert "4 of its 5 values" in project.refusal(data, steps % "")
    assert project.run(data, steps % "at_most: 5%").blanked == {"x": 4}


def test_the_limit_counts_each_cell_once_and_each_column_apart(project):
    data = table(a="9, 1, 1, 1", b="1, 9, 1, 1")
    tests = '"[ab]": {between: [0, 5], in: [1]}'
    steps = f'[{check(tests, "blank", "at_most: 25%")}, impute: {{"*": mode}}]'
    assert project.run(data, steps).blanked == {"a": 1, "b": 1}
    assert "50% (2 of 4 rows)" in project.refusal(
        data, f"[{check(tests, 'reject', 'at_most: 25%')}]"
    )


def test_past_the_limit_a_warning_still_publishes_nothing_bad(project):
    record = project.run(some_bad(40), f"[{check('x: {in: [1]}', 'reject', 'severity: warn')}]")
    assert "would reject too many rows: 40%" in record.warnings[0]
    assert "not in [1]: line 2" in record.warning_details[record.warnings[1]]
    assert set(project.column("x").split(", ")) == {"1"}


@ENGINES
def test_a_row_wise_expectation_blanks_each_of_its_columns(project, engine):
    pair = "{type: expect_column_pair_values_a_to_be_greater_than_b, column_A: hi, column_B: lo}"
    steps = f'[check: {{expect: [{pair}], on_fail: blank, at_most: 1}}, impute: {{"*": keep}}]'
    record = project.run(table(lo="1, 5, 1, _", hi="2, 3, 4, 6"), steps, engine)
    assert (project.column("lo"), project.column("hi")) == ("1, _, 1, _", "2, _, 4, _")
    assert record.blanked == {"lo": 1, "hi": 2}


@ENGINES
def test_unique_rejects_every_row_of_a_repeat(project, engine):
    project.run(table(x="1, 2, 3, 1, 5"), f"[{check('x: {unique: true}', 'reject')}]", engine)
    assert project.column("x") == "2, 3, 5"


@ENGINES
def test_a_blanked_value_rules_no_cell_out(project, engine):
    data = table(age="-3, 30, 10, 40, 10", pay="_, 5, _, 7, 999")
    tests = "age: {between: [0, 120]}, pay: {between: [0, 100]}"
    steps = (
        f"[{check(tests, 'blank')}, impute: {{age: {{method: constant, value: 35}}, pay: mean}}]"
    )
    project.run(data, steps, f"columns: {{pay: {{applies_when: {{age: {{min: 18}}}}}}}}\n{engine}")
    assert project.column("pay") == "6, 5, _, 7, _"


def test_drift_counts_blanks_apart(project):
    drift = "check: {missing_drift: {above: 1%}}"
    steps = f"[{check('x: {in: [1]}', 'blank')}, {drift}, impute: {{x: mode}}]"
    project.run(some_bad(0), steps)
    assert project.run(some_bad(30), steps).blanked == {"x": 30}


@pytest.mark.parametrize(
    ("steps", "clue"),
    [
        ("check: {rows: {min: 1}, on_fail: reject}", "rows judges no single cell or row"),
        (check("x: {missing_at_most: 1%}", "reject"), "missing_at_most judges no single"),
        (check("x: {not_null: true}", "blank"), "A gap cannot be blanked"),
        ("check: {rows: {min: 1}, at_most: 1%}", "at_most limits on_fail"),
        (f"impute: {{x: mean}}, {check('x: {in: [1]}', 'blank')}", "before the first impute"),
        (check("y: {in: [1]}", "reject"), "no column 'y'"),
        (
            "check: {on_fail: reject, expect: [{type: expect_column_mean_to_be_between}]}",
            "expect_column_mean_to_be_between judges no single",
        ),
        (
            "check: {on_fail: blank, expect: [{type: expect_column_values_to_be_null, mostly: 1}]}",
            "Remove mostly",
        ),
    ],
)
def test_what_cannot_work_is_refused(project, steps, clue):
    assert clue in project.refusal(some_bad(1), f"[{steps}]", status=2)


def test_every_imputation_keeps_the_same_rows(project):
    steps = f"[impute: {{x: mice}}, {check('x: {in: [1]}', 'reject')}]"
    assert "Move check before" in project.refusal(some_bad(1), steps, "imputations: 2", status=2)


@ENGINES
@pytest.mark.parametrize("on_fail", ["blank", "reject"])
@pytest.mark.parametrize(
    ("cells", "declared", "fill"),
    [
        ("1, 2, 2, _, -0.5", "", 2),
        ("1.0, 0.0, 1.0, _, 9.0", "", 1),
        ("1.0, 2.0, 2.0, _, 9.0", "", 5 / 3),
        ("1, 2, 2, _, -0.5", "columns: {x: {type: float}}", 5 / 3),
    ],
)
def test_a_bad_value_decides_no_type(project, engine, on_fail, cells, declared, fill):
    steps = f"[{check('x: {between: [0, 5]}', on_fail)}, impute: {{x: mean}}]"
    project.run(table(x=cells), steps, f"{declared}\n{engine}")
    assert float(project.column("x").split(", ")[3]) == pytest.approx(fill)


def test_a_model_fills_as_its_fit_did_without_the_bad_value(project):
    steps = f"[{check('x: {between: [0, 5]}', 'blank')}, impute: {{x: mean}}]"
    project.write(table(x="1, 2, 2, _, -0.5"), steps)
    execute(Run(Job.for_fit(project.config, project.folder / "m.gw", None, None)))
    project.run(table(x="4, _, 7.5"), steps, "model: m.gw")
    assert project.column("x") == "4, 2, 2"


def test_a_change_of_format_in_a_sparse_column_is_not_imputed_away(project):
    data, declared = (
        table(x="5 kg, 6 kg" + ", _" * 98),
        "columns: {x: {type: float, unreadable: %s}}",
    )
    assert "2 of its 2 values are unreadable" in project.refusal(data, KEEP, declared % "5%")
    assert project.run(data, KEEP, declared % "100%").blanked == {"x": 2}
