import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.datasets import load_diabetes, load_iris, load_wine
from support import Project, table

from gapwright import DataError


def test_every_reference_table_runs_as_drafted(init, reference, tmp_path):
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
def test_scikit_learns_tables_run_as_drafted(init, project, load):
    frame = load(as_frame=True).frame
    hidden = np.random.default_rng(0).random(frame.shape) < 0.1
    init(project, frame.mask(hidden).to_csv())
    assert sum(project.rerun().filled.values()) == hidden.sum()


def test_sentinels_codes_and_skipped_questions_are_only_comments(init, project):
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


def test_ambiguous_columns_pass_through_unchanged(init, project):
    data = "country;day;amount;n\nNO;01/02/2024;1.234;1\nNA;03/04/2024;;\nSE;;5.678;3\n"
    init(project, data)
    project.rerun()
    assert project.output.read_text() == data.replace(";;\n", ";;2\n").replace(";", ",")
    assert '{format: "%d/%m/%Y"}' in project.config.read_text()


def test_tomorrows_file_is_read_the_same_way(init, project):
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
def test_the_drafted_checks_refuse_a_bad_delivery(init, project, tomorrow, complaint):
    init(project, table(x="1, 2, 3, 4"))
    project.rerun()
    project.source.write_text(tomorrow)
    with pytest.raises(DataError, match=complaint):
        project.rerun()


@pytest.mark.parametrize(
    "data",
    ["a,b\n", "a\n1\n", "id,b\n1,\n2,\n", "a,b,c\n1,,\n,2,\n,,3\n", "a,b\ninf,1\n,1\ninf,1\n"],
)
def test_degenerate_tables_run_as_drafted(init, project, data):
    init(project, data)
    assert project.rerun().rows_out == data.count("\n") - 1


def test_a_typed_source_keeps_every_type(init, project):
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


@pytest.mark.parametrize(
    ("today", "tomorrow", "read"),
    [
        ("1001, 2002", "0101, 2002", ["0101", "2002"]),
        ("13-May-2024, 14-May-2024", "01-Jun-2024", [datetime.date(2024, 6, 1)]),
        ("01/01/2027, 01/01/2027", "13/01/2027", [datetime.date(2027, 1, 13)]),
        ("20240131, 20240201", "20240131, _, 20240201", ["2024-01-31", None, "2024-02-01"]),
    ],
)
def test_a_draft_pins_only_what_todays_file_proves(init, project, today, tomorrow, read):
    init(project, table(x=today))
    config = yaml.safe_load(project.config.read_text())
    steps = json.dumps([each for each in config["steps"] if "impute" in each])
    project.run(table(x=tomorrow), steps, f"columns: {config['columns']}", "out.parquet")
    assert list(map(str, project.arrow()["x"].to_pylist())) == list(map(str, read))
