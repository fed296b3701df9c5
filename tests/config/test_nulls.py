import jsonschema
import pytest
import yaml

from gapwright.config import json_schema

PATHS = "source: in.csv\noutput: out.csv\n"


@pytest.mark.parametrize("null", ["null", "~"])
def test_null_is_the_same_as_leaving_a_key_out(load, null):
    text = """
        {source: {path: in.csv, sheet: NIL}, output: out.csv, extends: NIL, name: NIL, seed: NIL,
         key: NIL, model: NIL, runs: NIL, schedule: NIL, engine: NIL, params: {run_date: NIL},
         columns: {x: {min: NIL}, y: NIL}, steps: [impute: {x: {method: knn, k: NIL}}]}
    """.replace("NIL", null)
    plain = load(PATHS + "columns: {x: {}}\nsteps: [impute: {x: knn}]")
    assert load(text).to_yaml() == plain.to_yaml()
    jsonschema.validate(yaml.safe_load(text) | {"params": {}}, json_schema())


def test_where_null_is_a_value(load):
    text = """
        source: {path: in.csv, sep: ~, missing: ~}
        output: {url: "sqlite:///a.db", table: t, replace: {day: 1, shop: null}}
        name: "null"
        params: {shop: null}
        columns:
          a: {missing: [null, ~]}
          b: {missing: NULL, applies_when: {c: null}}
          c: {literal: [null]}
          d: {literal: null}
        steps:
          - check:
              columns: {a: {between: [0, null]}}
              expect: [{type: expect_column_mean_to_be_between, column: null, max_value: null}]
    """
    first = load(text)
    for config in (first, load(first.to_yaml())):
        a, b, c, d = config.columns.values()
        assert (a.missing, b.missing) == (("null", "~"), ("NULL",))
        assert c.literal == d.literal == b.applies_when["c"].values == ("null",)
        assert (config.source.sep, config.source.missing) == ("~", ("~",))
        assert config.name == config.params["shop"] == config.output.replace["shop"] == "null"
        check = config.steps[0]
        assert check.columns["a"].between == ("0", "null")
        assert check.expect[0].arguments == {"column": "null", "max_value": "null"}
