from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from support import table

from gapwright import ConfigError
from gapwright.config import load_config

PATHS = "source: in.csv\noutput: out.csv\n"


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


def test_paths_are_relative_to_the_config(tmp_path):
    path = tmp_path / "configs" / "sales.yaml"
    path.parent.mkdir()
    path.write_text("source: ../in.csv\noutput: out.csv\nsteps: []")
    config = load_config(path)
    assert config.name == "sales"
    assert (config.source.file, Path(config.runs)) == (tmp_path / "in.csv", path.parent / "runs")


@pytest.mark.parametrize("cron", ["0 2 * * *", "'${when}'"])
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_in_the_schedules_zone(load, zone, cron):
    before = datetime.now(ZoneInfo(zone)).date()
    schedule = f"schedule: {{cron: {cron}, timezone: {zone}}}"
    config = load(PATHS + f"steps: []\nparams: {{when: 0 2 * * *}}\n{schedule}")
    assert config.run_date in (before, datetime.now(ZoneInfo(zone)).date())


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
