import pytest
from support import table

SURVEY = table(has_car="no, yes, _, yes, yes", km="_, _, _, 6, 6")
ONLY_DRIVERS = "columns: {km: {applies_when: {has_car: [yes]}}}"


def test_a_skipped_question_stays_empty_and_an_undecided_row_follows_its_fill(project):
    record = project.impute(SURVEY, "has_car: mode, km: median", ONLY_DRIVERS)
    assert project.column("km") == "_, 6, 6, 6, 6"
    assert (record.missing_before["km"], record.missing_after["km"], record.not_applicable) == (
        2,
        0,
        {"km": 1},
    )
    project.impute(SURVEY, "has_car: {method: constant, value: no}, km: knn", ONLY_DRIVERS)
    assert project.column("km") == "_, 6, _, 6, 6"


@pytest.mark.parametrize("rules", ["km: median, has_car: mode", '"*": mode'])
def test_the_deciding_column_must_be_filled_first(project, rules):
    message = project.refusal(SURVEY, f"[impute: {{{rules}}}]", ONLY_DRIVERS)
    assert "line 4 depends on 'has_car'" in message


def test_skipped_cells_count_as_missing_nowhere(project):
    steps = """
      - check: {columns: {km: {missing_at_most: 0, not_null: true}}}
      - drop_columns: {missing_above: 0}
      - drop_rows: {missing_in: any}
    """
    record = project.run(table(has_car="no, no, yes", km="_, _, 6"), steps, ONLY_DRIVERS)
    assert (record.rows_out, record.dropped_columns) == (3, [])


def test_the_gate_still_sees_the_real_gaps(project):
    assert project.refusal(table(has_car="no, yes", km="_, _"), "[]", ONLY_DRIVERS).startswith(
        "'km' has 1 gap"
    )


def test_ranges_several_conditions_and_nested_questions(project):
    data = table(
        age="15, 30, 30, 30, 30",
        works="_, TRUE, TRUE, FALSE, TRUE",
        pay="_, 5, _, _, 5",
        town="a, a, a, a, b",
        bonus="_, 1, _, _, _",
    )
    columns = """
        columns:
          bonus: {applies_when: {works: yes, town: a}}
          pay: {applies_when: {works: [yes]}}
          works: {applies_when: {age: {min: 20}}}
    """
    project.impute(data, '"*": mode', columns)
    assert [project.column(name) for name in ("pay", "bonus")] == ["_, 5, 5, _, 5", "_, 1, 1, _, _"]


def test_the_ratio_spares_a_deciding_column_and_a_name_may_drop_it(project):
    data = table(has_car="no, _, _, yes", km="_, 1, 2, 6")
    steps = '[drop_columns: {missing_above: 10%}, impute: {"*": keep}]'
    assert project.run(data, steps, ONLY_DRIVERS).dropped_columns == []
    project.run(data, "[drop_columns: {names: has_car}, impute: {km: mean}]", ONLY_DRIVERS)
    assert project.column("km") == "_, 1, 2, 6"


@pytest.mark.parametrize(
    ("columns", "status", "clue"),
    [
        ("km: {applies_when: {has_car: [Yes]}}", 1, "Check the spelling"),
        ("km: {applies_when: {has_cat: [yes]}}", 2, "Did you mean 'has_car'?"),
        ("km: {applies_when: {has_car: {min: 1}}}", 2, "cannot be compared"),
        ("km: {applies_when: {has_car: yes}}, has_car: {applies_when: {km: 6}}", 2, "circle"),
    ],
)
def test_mistaken_conditions(project, columns, status, clue):
    assert clue in project.refusal(SURVEY, "[]", f"columns: {{{columns}}}", status=status)
