import json
import shutil
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml
from support import ROOT, table
from typer.testing import CliRunner

import gapwright
from gapwright import ConfigError
from gapwright.cli.commands import app
from gapwright.explore.drafting.saving import write_draft


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl", "a.feather", "a.tsv", "a.csv.gz", "parts"])
def test_the_output_has_the_sources_format(init, project, name):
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


def test_editors_get_a_schema_that_accepts_the_draft(init, project):
    config = init(project, ROOT / "data" / "bike_rentals.csv")
    pointer = project.config.read_text().splitlines()[0]
    schema = project.folder / pointer.removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(config, json.loads(schema.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config | {"stepz": []}, json.loads(schema.read_text()))


def test_nothing_is_overwritten(init, project):
    schema = project.folder / "gapwright.schema.json"
    schema.write_text("mine")
    init(project, table(x="1, _"))
    project.config.write_text("mine too")
    with pytest.raises(ConfigError, match="overwrites nothing"):
        write_draft(str(project.source), {}, project.config)
    assert (schema.read_text(), project.config.read_text()) == ("mine", "mine too")


def test_a_config_in_another_folder_finds_its_source(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    shutil.copy(ROOT / "data" / "penguins.csv", project.folder / "my birds.csv")
    result = CliRunner().invoke(app, ["init", "my birds.csv", "-o", "configs/my birds.yaml"])
    assert result.stdout.endswith("gapwright run 'configs/my birds.yaml'\n")
    project.config = project.folder / "configs" / "my birds.yaml"
    assert yaml.safe_load(project.config.read_text())["source"] == "../my birds.csv"
    assert sum(project.rerun().filled.values()) == 19
