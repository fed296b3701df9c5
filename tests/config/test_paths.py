import json
from pathlib import Path

import pytest
from support import table
from typer.testing import CliRunner

from gapwright import ConfigError, Imputer
from gapwright.cli.commands import app
from gapwright.config import load_config


@pytest.mark.parametrize(
    "call",
    [
        "fit job.yaml -o s3://bucket/a.gw",
        "init in.csv -o s3://bucket/a.yaml",
        "profile in.csv --html s3://bucket/a.html",
    ],
)
def test_an_option_for_a_local_file_refuses_a_url(project, call, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write(table(x="1"))
    result = CliRunner().invoke(app, call.split())
    assert (result.exit_code, "cannot be a URL" in result.stderr) == (2, True)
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
