import json
import random
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import jsonschema
import pytest
import yaml
from support import ROOT, table

from gapwright import ConfigError, Imputer
from gapwright.config import json_schema, load_config
from gapwright.config.cron import prefect_accepts

PATHS = "source: in.csv\noutput: out.csv\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **options):
        Path("job.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config("job.yaml", **options)

    return load


def test_every_problem_is_listed_with_file_line_key_and_nearest_name(load):
    text = """\
source: in.csv
ouput: out.csv
columns:
  Age: {type: flaot}
steps:
  - drop_columns: {missing_above: 40}
  - impute:
      Age: medain
      Fare:
        - {method: interpolate, max_gap: few}
        - {method: mean, bye: Sex}
      Age: mode
  - chek: {}
"""
    with pytest.raises(ConfigError) as caught:
        load(text)
    assert str(caught.value).splitlines() == [
        "job.yaml:1: The key 'output' is required.",
        "job.yaml:2: ouput: Unknown key 'ouput'. Did you mean 'output'?",
        "job.yaml:4: columns.Age.type: Cannot use 'flaot' here. Did you mean 'float'?",
        "job.yaml:6: steps[0].drop_columns.missing_above: A ratio lies between 0 and 1. "
        "Did you mean 40%?",
        "job.yaml:8: steps[1].impute.Age: Unknown method 'medain'. Did you mean 'median'?",
        "job.yaml:10: steps[1].impute.Fare[0].max_gap: Expected a whole number, but got 'few'.",
        "job.yaml:11: steps[1].impute.Fare[1].bye: Unknown key 'bye'. Did you mean 'by'?",
        "job.yaml:12: steps[1].impute.Age: This key is given twice, on lines 8 and 12. Remove one.",
        "job.yaml:13: steps[2].chek: Unknown key 'chek'. Did you mean 'check'?",
    ]


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("steps:\n- impute:\n    *: mean", "A leading * needs quotes"),
        ("steps: [impute: {x: {method: constant, value: ${v}}}]", "${...} needs quotes"),
        ("steps:\n\t- check: {}", "spaces, not tabs"),
        ("steps: [impute: {x: constant}]", "'value' is required"),
        ("steps: [impute: {x: [keep, mean]}]", "Put it last"),
        ("steps: [impute: {x: mean, y: {method: mode, columns: [x]}}]", "Two rules name 'x'"),
        ("steps: [impute: median]", "Expected columns with their methods"),
        ("steps: [{drop_rows: {missing_in: any}, impute: {x: mean}}]", "its own dash"),
        ("steps: [check: {}]", "Say what to check"),
        ("steps: [check: {columns: {x: {matches: '('}}}]", "not a regular expression"),
        ("steps: [check: {columns: {x: {between: [1]}}}]", "[least, greatest]"),
        ("steps: [check: {columns: {x: {between: [9, 1]}}}]", "Swap"),
        ("steps: [check: {expect: [type: expect_column_values_to_be_uniqe]}]", "to_be_unique'?"),
        ("steps: [check: {expect: [{type: expect_column_to_exist, row_condition: a}]}]", "as code"),
        ("steps: []\ncolumns: {x: {type: ordinal}}", "Add levels"),
        ("steps: []\nname: ${nmae}\nparams: {name: a}", "Did you mean 'name'?"),
        ("steps: []\nname: ${env:HOME}", "only in the path"),
        ("steps: []\nschedule: {cron: daily}", "five fields"),
        ("steps: []\nschedule: {interval: 1h, timezone: Europe/Olso}", "'Europe/Oslo'?"),
        ("steps: []\nseed:", "has no value"),
        ("steps: &a [*a]", "aliases"),
        ("steps: []\nschedule: {cron: 0 2 * * 5L}", "weekday L5"),
        ("steps: []\nshedule: null", "job.yaml:4: shedule: Unknown key 'shedule'. Did you mean"),
        ("steps: null", "'steps' is required"),
        ("steps: []\nruns: memory://bucket/runs", "job.yaml:4: runs: This cannot be a URL"),
        ("steps: []\nmodel: s3://bucket/a.gw", "job.yaml:4: model: This cannot be a URL"),
        ("steps: []\ncolumns: {x: {missing: [?]}}", "needs quotes"),
        ("steps: []\ncolumns: {x: {missing: [#N/A, :]}}", "needs quotes"),
        ("steps: []\ncolumns:\n  x:\n    missing: -", "needs quotes"),
        ("steps: []\nruns: ~nobody-here/runs", "job.yaml:4: runs: This path cannot be followed"),
        ('steps: []\nruns: "a\\0"', "NUL"),
        (f"steps: []\nextends: {'x' * 300}", "File name too long"),
        ('steps: []\nname: "\\U99999999"', "no character"),
        ('steps: []\nname: "\\ud800"', "half of a character"),
        ("steps: [drop_rows: {missing_above: 1e999999999%}]", "Expected a ratio"),
        ("steps: [check: {columns: {x: {matches: 'a{99999999999}'}}}]", "too large"),
    ],
)
def test_mistakes_get_their_fix(load, text, clue):
    with pytest.raises(ConfigError) as caught:
        load(PATHS + text)
    assert clue in str(caught.value)


def test_scalars_keep_their_spelling(load):
    config = load(PATHS + "steps: []\ncolumns: {on: {levels: [NO, SE, 010, 1.10]}}")
    assert config.columns["on"].levels == ("NO", "SE", "010", "1.10")


def test_a_config_saved_on_windows(load):
    text = (PATHS + "steps: []\nname: blå").replace("\n", "\r\n")
    assert {load(text.encode(encoding)).name for encoding in ("utf-8-sig", "utf-16")} == {"blå"}


def test_anchors_and_merges(load):
    config = load(
        PATHS + "steps: []\ncolumns: {a: &share {min: 0, max: 1}, b: {<<: *share, max: 2}}"
    )
    assert (config.columns["b"].min, config.columns["b"].max) == ("0", "2")


def test_paths_are_relative_to_the_config(tmp_path):
    path = tmp_path / "configs" / "sales.yaml"
    path.parent.mkdir()
    path.write_text("source: ../in.csv\noutput: out.csv\nsteps: []")
    config = load_config(path)
    assert config.name == "sales"
    assert (config.source.file, Path(config.runs)) == (tmp_path / "in.csv", path.parent / "runs")


def test_params_are_text_and_cannot_reshape_the_config(load):
    text = "source: ${region}/${previous_date}.csv\noutput: o.csv\nsteps: []\n"
    text += "name: ${region}\nparams: {region: eu}"
    config = load(text, params={"region": "a: [b]", "run_date": "2026-03-01"})
    assert config.name == "a: [b]"
    assert config.source.file.parts[-2:] == ("a: [b]", "2026-02-28.csv")


@pytest.mark.parametrize(
    ("params", "clue"),
    [
        ({"regon": "x"}, "'region'?"),
        ({"run_date": "1/2/26"}, "like 2027"),
        ({"region": "${env:HOME}"}, "may not hold"),
    ],
)
def test_bad_params(load, params, clue):
    with pytest.raises(ConfigError, match=clue):
        load(PATHS + "steps: []\nparams: {region: eu}", params=params)


@pytest.mark.parametrize("cron", ["0 2 * * *", "'${when}'"])
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_in_the_schedules_zone(load, zone, cron):
    before = datetime.now(ZoneInfo(zone)).date()
    schedule = f"schedule: {{cron: {cron}, timezone: {zone}}}"
    config = load(PATHS + f"steps: []\nparams: {{when: 0 2 * * *}}\n{schedule}")
    assert config.run_date in (before, datetime.now(ZoneInfo(zone)).date())


def test_environment_variables_are_recorded_unresolved(project, monkeypatch):
    (project.folder / "hush-hush").symlink_to(project.folder)
    project.write(table(x="1"), source="${env:INBOX}/in.csv")
    with pytest.raises(ConfigError, match="Set the environment variable INBOX"):
        project.rerun()
    monkeypatch.setenv("INBOX", str(project.folder / "hush-hush"))
    files = list(Path(project.rerun().run_dir).iterdir())
    assert project.record.source == "${env:INBOX}/in.csv"
    assert not any(b"hush-hush" in file.read_bytes() for file in files)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_examples_fit_the_schema_and_survive_being_recorded(path, load):
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())
    recorded = load_config(path).to_yaml()
    assert load(recorded).to_yaml() == recorded


@pytest.mark.parametrize(
    "step",
    [
        {"impute": {"x": "medain"}},
        {"impute": {"x": {"method": "mean", "k": 1}}},
        {"drop_columns": {"missing_above": 40}},
    ],
)
def test_the_schema_refuses_mistakes(step):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"source": "a.csv", "output": "b.csv", "steps": [step]}, json_schema())


def test_a_config_written_as_json(load):
    written = {"source": "a.csv", "output": "b.csv", "steps": [], "name": "😀", "notify": None}
    config = load(json.dumps(written))
    assert (config.name, config.notify) == ("😀", None)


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


def test_cron_is_judged_as_prefect_judges_it():
    from prefect.client.schemas.schedules import CronSchedule  # Late, so that it has its own home.

    def prefect_takes(cron):
        try:
            return CronSchedule(cron=cron).cron == cron
        except Exception:
            return False

    fields = "0 5 7 31 60 */15 */0 1-5 5-1 1,2 L 5L L5 15W 5#2 5#6 ? R H SAT-SUN mon DEC x - 1/2"
    draw, fields = random.Random(0), ["*"] * 40 + fields.split()
    crons = [" ".join(draw.choices(fields, k=draw.choice([4, 5, 5, 5, 6, 7]))) for _ in range(2000)]
    crons += ["0 2 * * 5L", "0 2 * * SAT-SUN", "0 0 30 2 *", "@daily", "@reboot", ""]
    assert [cron for cron in crons if prefect_accepts(cron) != prefect_takes(cron)] == []
    assert 100 < sum(map(prefect_accepts, crons)) < 1900


def test_lint_loads_neither_prefect_nor_gx(project):
    steps = "[check: {expect: [{type: expect_table_row_count_to_equal, value: 1}]}]"
    project.write(table(x="1"), steps, "schedule: {cron: 0 2 * * SAT-SUN}")
    script = """
        import atexit, sys
        atexit.register(lambda: print({"prefect", "great_expectations"} & sys.modules.keys()))
        from gapwright.cli import main
        main()
    """
    assert project.call("lint", "job.yaml", code=script).stdout == "job.yaml is valid.\nset()\n"


@pytest.mark.parametrize(
    "call",
    [
        "fit job.yaml -o s3://bucket/a.gw",
        "init in.csv -o s3://bucket/a.yaml",
        "profile in.csv --html s3://bucket/a.html",
    ],
)
def test_an_option_for_a_local_file_refuses_a_url(project, call):
    project.write(table(x="1"))
    result = project.call(*call.split())
    assert (result.returncode, "cannot be a URL" in result.stderr) == (2, True)
    assert not list(project.folder.glob("s3*"))


def test_a_url_never_becomes_a_local_folder(project, load):
    project.write(table(x="1"))
    result = project.call("run", "job.yaml", "--no-prefect", "--json", "--output", "memory://a.csv")
    assert json.loads(result.stdout)["output"] == "memory://a.csv"
    with pytest.raises(ConfigError, match="as a string"):
        load_config(project.config, output=Path("memory://a.csv"))
    with pytest.raises(ConfigError, match="cannot be a URL"):
        Imputer("mean").fit([[1.0]]).save("memory://a.gw")
    assert not list(project.folder.glob("memory*"))
