import pytest
from support import table


def test_a_constant_takes_its_columns_type(project):
    data = table(n="1, _", code="NO, _", empty="_, _", ok="TRUE, _")
    rules = "n: {method: constant, value: 0}, ok: {method: constant, value: yes}, "
    project.impute(data, rules + '"*": {method: constant, value: 010}', output="o.parquet")
    assert project.arrow().to_pylist()[1] == {
        "id": 1,
        "n": 0,
        "code": "010",
        "empty": "010",
        "ok": True,
    }


def test_a_pattern_passes_over_columns_that_cannot_hold_the_constant(project):
    project.impute(table(n="1, _", s="a, _"), '"*": {method: constant, value: unknown}, "?": mean')
    assert (project.column("n"), project.column("s")) == ("1, 1", "a, unknown")


@pytest.mark.parametrize(
    ("cells", "value", "declared"),
    [
        ("1, _", "1.5", ""),
        ("1.5, _", "inf", ""),
        ("1, _", "-1", "min: 0"),
        ("a, _", "c", "levels: [a, b]"),
        ("a, _", "N/A", ""),
    ],
)
def test_an_unsuitable_constant_is_a_config_error(project, cells, value, declared):
    steps = f"[impute: {{x: {{method: constant, value: {value}}}}}]"
    assert f"'{value}'" in project.refusal(
        table(x=cells), steps, f"columns: {{x: {{{declared}}}}}", status=2
    )
