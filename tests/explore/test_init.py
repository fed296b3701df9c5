import datetime
import json
import shutil
from decimal import Decimal
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_iris, load_wine
from support import ROOT, Project, make_frame, table

import gapwright
from gapwright import ConfigError, DataError
from gapwright.explore.drafting.saving import write_draft


def init(project, data, **options):
    """Draft a config for the data, and return it as an editor would read it."""
    project.write(data)
    project.config.unlink()
    project.output = (
        project.folder / write_draft(str(project.source), options, project.config).output
    )
    return yaml.safe_load(project.config.read_text("utf-8"))


def rules(config):
    return next(step["impute"] for step in config["steps"] if "impute" in step)


def test_every_reference_table_runs_as_drafted(reference, tmp_path):
    sources = sorted(reference.glob("*.csv*"))
    assert len(sources) >= 13
    for source in sources:
        (tmp_path / source.name).mkdir()
        project = Project(tmp_path / source.name)
        init(project, source)
        record = project.rerun()
        assert (record.published, record.rows_out) == (True, len(pd.read_csv(source)))
        assert not any(record.missing_after.values()), source.name


@pytest.mark.parametrize("load", [load_iris, load_wine, load_diabetes])
def test_scikit_learns_tables_run_as_drafted(project, load):
    frame = load(as_frame=True).frame
    hidden = np.random.default_rng(0).random(frame.shape) < 0.1
    init(project, frame.mask(hidden).to_csv())
    assert sum(project.rerun().filled.values()) == hidden.sum()


def test_each_column_gets_a_method_that_suits_it(project):
    frame = make_frame()[0].drop(columns=["curve", "count", "side", "zone"])
    random = np.random.default_rng(1)
    frame["site"] = random.choice(["a", "b", "c"], 300)
    frame["by_site"] = frame.site.map({"a": 0, "b": 10, "c": 20}) + random.normal(size=300)
    frame["time"] = pd.date_range("2025-01-01", periods=300, freq="h")
    frame["wave"], frame["noise"] = np.sin(np.arange(300) / 20), random.normal(size=300)
    frame["note"] = [f"remark {row}" for row in range(300)]
    frame["colour"] = random.choice(["red", "blue"], 300)
    frame["user_id"] = frame["order_id"] = random.permutation(300)
    for name in ("line", "by_site", "wave", "noise", "note", "colour", "user_id"):
        frame[name] = frame[name].convert_dtypes().mask(random.random(300) < 0.1)
    config = init(project, frame.to_csv(index=False))
    assert config["key"] == "order_id"
    assert rules(config) == {
        "line": {"method": "knn", "predictors": ["twin"]},
        "by_site": {"method": "median", "by": "site"},
        "wave": [{"method": "interpolate", "order_by": "time", "max_gap": 6}, "median"],
        "noise": "median",
        "note": "keep",
        "colour": "sample",
        "user_id": "keep",
        "<numeric>": "median",
        "<categorical>": "mode",
        "*": "keep",
    }
    assert {name for name, gaps in project.rerun().missing_after.items() if gaps} == {
        "note",
        "user_id",
    }


def test_sentinels_codes_and_skipped_questions_are_only_comments(project):
    age = np.arange(200) % 50
    frame = pd.DataFrame(
        {"age": age, "grade": age % 3, "pulse": np.where(age == 7, -999, 60 + age)}
    )
    frame["job"] = np.where(age < 10, None, "clerk")
    config = init(project, frame.to_csv(index=False))
    text = project.config.read_text()
    assert [*config["columns"].values()] == [{"type": "integer"}] * 3 + [{"type": "category"}]
    assert "# Has -999 in 4 rows. If that means missing, add missing: [-999].\n  pulse:" in text
    assert "# Always empty where age is up to 9. If by design, add applies_when.\n  job:" in text
    assert [line.split(":")[0] for line in text.splitlines() if "are codes" in line] == ["  grade"]


def test_ambiguous_columns_pass_through_unchanged(project):
    data = "country;day;amount;n\nNO;01/02/2024;1.234;1\nNA;03/04/2024;;\nSE;;5.678;3\n"
    init(project, data)
    project.rerun()
    assert project.output.read_text() == data.replace(";;\n", ";;2\n").replace(";", ",")
    assert '{format: "%d/%m/%Y"}' in project.config.read_text()


def test_tomorrows_file_is_read_the_same_way(project):
    init(project, "day;price;code\n25/01/2024;1,5;A1\n26/01/2024;2,25;B2\n")
    types = project.rerun().types
    project.source.write_text("day;price;code\n01/02/2024;1,250;7\n02/02/2024;3,250;8\n")
    assert project.rerun().types == types
    assert project.column("price") == "1.250, 3.250"
    assert project.column("day") == "01/02/2024, 02/02/2024"


@pytest.mark.parametrize(
    ("tomorrow", "complaint"),
    [
        (table(x="1, 2, 3, 4", y="1, 2, 3, 4"), "'y' is new"),
        (table(x="1, 2, _, 4"), "'x' is 25% missing"),
        (table(x="1"), "at least 2"),
    ],
)
def test_the_drafted_checks_refuse_a_bad_delivery(project, tomorrow, complaint):
    init(project, table(x="1, 2, 3, 4"))
    project.rerun()
    project.source.write_text(tomorrow)
    with pytest.raises(DataError, match=complaint):
        project.rerun()


@pytest.mark.parametrize(
    "data",
    ["a,b\n", "a\n1\n", "id,b\n1,\n2,\n", "a,b,c\n1,,\n,2,\n,,3\n", "a,b\ninf,1\n,1\ninf,1\n"],
)
def test_degenerate_tables_run_as_drafted(project, data):
    init(project, data)
    assert project.rerun().rows_out == data.count("\n") - 1


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl", "a.feather", "a.tsv", "a.csv.gz", "parts"])
def test_the_output_has_the_sources_format(project, name):
    frame = pd.DataFrame(
        {"x": [1.5, None, 2.5], "code": ["007", "010", "007"], "text": list("123")}
    )
    source = project.folder / name
    {
        "a.xlsx": lambda: frame.to_excel(source, index=False),
        "a.jsonl": lambda: frame.to_json(source, orient="records", lines=True),
        "a.feather": lambda: frame.to_feather(source),
        "a.tsv": lambda: frame.to_csv(source, sep="\t", index=False),
        "a.csv.gz": lambda: frame.to_csv(source, index=False),
        "parts": lambda: frame.to_parquet(source, partition_cols=["code"]),
    }[name]()
    init(project, source)
    project.rerun()
    assert project.output.suffix == (Path(name.removesuffix(".gz")).suffix or ".parquet")
    columns = {"text": {"type": "text"}} if name == "a.xlsx" else {}
    pd.testing.assert_frame_equal(
        gapwright.read(project.output, columns), gapwright.read(source, columns).fillna({"x": 2})
    )


def test_a_typed_source_keeps_every_type(project):
    source = pa.table(
        {
            "money": [Decimal("1.10"), None, Decimal("2.30")],
            "size": pa.array(pd.Categorical(["S", None, "L"], ["S", "M", "L"], ordered=True)),
            "tags": [["a"], None, []],
            "clock": [datetime.time(1), None, datetime.time(2)],
            "when": pa.array([1, None, 3], pa.timestamp("ms", "Europe/Oslo")),
            "wait": pa.array([1, None, 3], pa.duration("s")),
            "digits": ["1", None, "2"],
            "flag": [True, None, True],
            "small": pa.array([1, None, 3], pa.int8()),
        }
    )
    init(project, source)
    project.rerun()
    assert project.arrow().take([0, 2]).equals(pq.read_table(project.source).take([0, 2]))


AWKWARD = [
    "*",
    "**",
    "<<",
    "<numeric>",
    "${x}",
    "$${x}",
    "a\nb: c",
    "# c",
    "",
    "no",
    "x" * 1500,
]
NAMES = st.sampled_from([*AWKWARD, "a*", "[", "method", "columns", "010", "\x85\u2028", "A", "a"])


@settings(max_examples=15)
@given(st.lists(NAMES | st.text(max_size=6).map(str.strip), min_size=2, max_size=5, unique=True))
@example(AWKWARD)
def test_any_names_survive(tmp_path_factory, names):
    project = Project(tmp_path_factory.mktemp("names"))
    groups, *others = names
    columns = {groups: ["?", "\n- ${y}"] * 20}
    columns |= {name: [None, 50.5] + [1.5, 50.5] * 19 for name in others}
    init(project, pa.table(columns))
    project.rerun()
    assert project.arrow().to_pydict() == columns | {name: [1.5, 50.5] * 20 for name in others}


@pytest.mark.parametrize(
    ("today", "tomorrow", "read"),
    [
        ("1001, 2002", "0101, 2002", ["0101", "2002"]),
        ("13-May-2024, 14-May-2024", "01-Jun-2024", [datetime.date(2024, 6, 1)]),
        ("01/01/2027, 01/01/2027", "13/01/2027", [datetime.date(2027, 1, 13)]),
        ("20240131, 20240201", "20240131, _, 20240201", ["2024-01-31", None, "2024-02-01"]),
    ],
)
def test_a_draft_pins_only_what_todays_file_proves(project, today, tomorrow, read):
    init(project, table(x=today))
    config = yaml.safe_load(project.config.read_text())
    steps = json.dumps([each for each in config["steps"] if "impute" in each])
    project.run(table(x=tomorrow), steps, f"columns: {config['columns']}", "out.parquet")
    assert list(map(str, project.arrow()["x"].to_pylist())) == list(map(str, read))


def test_editors_get_a_schema_that_accepts_the_draft(project):
    config = init(project, ROOT / "data" / "bike_rentals.csv")
    pointer = project.config.read_text().splitlines()[0]
    schema = project.folder / pointer.removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(config, json.loads(schema.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config | {"stepz": []}, json.loads(schema.read_text()))


def test_nothing_is_overwritten(project):
    schema = project.folder / "gapwright.schema.json"
    schema.write_text("mine")
    init(project, table(x="1, _"))
    project.config.write_text("mine too")
    with pytest.raises(ConfigError, match="overwrites nothing"):
        write_draft(str(project.source), {}, project.config)
    assert (schema.read_text(), project.config.read_text()) == ("mine", "mine too")


def test_a_config_in_another_folder_finds_its_source(project):
    shutil.copy(ROOT / "data" / "penguins.csv", project.folder / "my birds.csv")
    result = project.call("init", "my birds.csv", "-o", "configs/my birds.yaml")
    assert result.stdout.endswith("gapwright run 'configs/my birds.yaml'\n")
    project.config = project.folder / "configs" / "my birds.yaml"
    assert yaml.safe_load(project.config.read_text())["source"] == "../my birds.csv"
    assert sum(project.rerun().filled.values()) == 19
