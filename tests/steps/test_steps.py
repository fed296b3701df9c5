import pytest
from support import table


def header(project):
    return project.output.read_text().splitlines()[0]


def test_the_ratio_is_strictly_above(project):
    data = table(three="_, _, _, 1, 1, 1, 1, 1, 1, 1", four="_, _, _, _, 1, 1, 1, 1, 1, 1")
    record = project.run(data, '[drop_columns: {missing_above: 0.3}, impute: {"*": keep}]')
    assert record.dropped_columns == ["four"]


def test_sentinels_count_towards_the_ratio(project):
    steps = "[drop_columns: {missing_above: 40%}]"
    assert project.run(table(x="1, -1"), steps, "columns: {x: {missing: -1}}").dropped_columns == [
        "x"
    ]


def test_names_exceptions_and_columns_that_others_rely_on(project):
    data = table(tmp_a="1, 2", tmp_b="1, 2", spared="_, _", group="_, a", sparse="_, 1", x="1, _")
    steps = """
      - drop_columns: {names: tmp_*, missing_above: 40%, except: [spared, tmp_b, x]}
      - impute: {x: {method: mean, by: group}, sparse: mean, "*": keep}
    """
    record = project.run(data, steps)
    assert header(project) == "id,tmp_b,spared,group,x"
    assert any("'sparse' was skipped" in note for note in record.notes)
    assert any("'group'" in note and "stays" in note for note in record.notes)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("missing_in: any", "0"),
        ("missing_in: [a]", "0, 1"),
        ("missing_above: 25%", "0, 1, 3"),
        ("missing_above: 25%, missing_in: c", "0, 3"),
    ],
)
def test_drop_rows(project, condition, kept):
    data = table(a="1, 1, _, _", b="1, 1, _, 1", c="1, _, 1, 1")
    project.run(data, f'[drop_rows: {{{condition}}}, impute: {{"*": keep}}]')
    assert project.column("id") == kept


def test_a_name_beats_a_pattern_and_a_pattern_takes_only_what_it_can_fill(project):
    data = table(a="1, 1, 7, _", b="1, 1, 7, _", s="u, u, v, _")
    project.impute(data, '"*": mean, <categorical>: mode, b: median')
    assert project.output.read_text().splitlines()[-1] == "3,3,1,u"


def test_patterns_never_fill_ids(project):
    message = project.refusal(table(user_id="7, 8, _"), '[impute: {"*": mode}]')
    assert "`user_id: keep`" in message


def test_names_match_ignoring_case_and_may_look_like_globs(project):
    project.impute("Age ,mass [g],k\n1,2,0\n,,0\n", 'age: mean, "mass [g]": mean')
    assert project.output.read_text() == "Age ,mass [g],k\n1,2,0\n1,2,0\n"


def test_each_rule_sees_earlier_fills_as_predictors(project):
    data = table(g="a, a, b, _", x="1, 1, 100, _")
    project.impute(data, "g: mode, x: {method: mean, by: g}")
    assert project.column("x") == "1, 1, 100, 1"


def test_fills_from_an_earlier_step_are_not_learned_from(project):
    steps = "[impute: {x: {method: forward, max_gap: 3}}, impute: {x: mean}]"
    project.run(table(x="_, 0, 12, _, _, _"), steps)
    assert project.column("x") == "6, 0, 12, 12, 12, 12"


def test_an_empty_column_stops_the_run_unless_its_chain_has_an_end(project):
    assert "'x' has no observed value" in project.refusal(table(x="_, _"), "[impute: {x: mean}]")
    record = project.impute(table(x="_, _"), "x: [mean, {method: constant, value: 0}]")
    assert (project.column("x"), record.fallbacks) == ("0, 0", {"x": 2})


def test_naming_a_column_that_the_method_cannot_fill(project):
    message = project.refusal(table(zip="00731, _, 04105"), "[impute: {zip: mean}]", status=2)
    assert "job.yaml:3" in message
    assert "'zip' is of type category" in message


def test_every_unknown_column_is_listed_with_its_nearest_name(project):
    steps = "\n- drop_columns: {names: emial}\n- impute: {x: {method: mean, by: regoin}}"
    message = project.refusal(table(email="a", region="b", x="1"), steps, status=2)
    first, second = message.splitlines()
    assert "job.yaml:4" in first and "Did you mean 'email'?" in first
    assert "job.yaml:5" in second and "Did you mean 'region'?" in second


def test_indicators_exist_with_or_without_gaps(project):
    data = table(a="1, _", whole="1, 2", kept="1, _")
    project.impute(data, 'kept: keep, "*": mean', "indicators: true")
    assert header(project) == "id,a,whole,kept,a_imp,whole_imp"
    assert (project.column("a_imp"), project.column("whole_imp")) == ("false, true", "false, false")


def test_an_indicator_never_replaces_a_column(project):
    data = table(a="1, _", a_imp="5, 6")
    assert "'a_imp'" in project.refusal(data, "[impute: {a: mean}]", "indicators: true")
