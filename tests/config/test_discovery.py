import json

from support import table
from typer.testing import CliRunner

from gapwright.cli.commands import app
from gapwright.config.discovery import find_configs


def test_a_folder_means_its_datasets(project):
    whole = "{source: a.csv, steps: [], output: b.csv}"
    files = {
        "base.yaml": "steps: []",
        "_draft.yaml": whole,
        "eu.YML": "extends: us.yaml",
        "one.yaml": "extends: base.yaml",
        "typo.yaml": "{",
        "us.yaml": whole,
        "notes.txt": "",
    }
    for name, text in files.items():
        (project.folder / name).write_text(text)
    found = [path.name for path in find_configs([project.folder])]
    assert found == ["eu.YML", "one.yaml", "typo.yaml", "us.yaml"]


def test_subfolders_that_hold_configs_are_named(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    whole = "{source: a.csv, steps: [], output: %s.csv}"
    files = {
        "top.yaml": "{extends: shared/base.yaml, source: ../in.csv, output: top.csv}",
        "shared/base.yaml": "steps: []",
        "eu/north/oslo.yml": whole % "oslo",
        "us/one.yaml": whole % "one",
        "_old/two.yaml": whole % "two",
        "tools/other.yaml": "version: 2",
    }
    for name, text in files.items():
        (path := project.folder / "configs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (project.folder / "in.csv").write_text(table(x="1"))
    note = "Subfolders are not searched. To include the configs in %s, name them too.\n"

    result = project.call("run", "configs", "--no-prefect", "--json")  # It sets a signal handler.
    assert json.loads(result.stdout)["published"]
    assert result.stderr == "Note: " + note % "configs/eu/north, configs/us"
    result = CliRunner().invoke(
        app, ["lint", "configs", "configs/us"]
    )  # By now there is a recorded config too.
    assert (result.exit_code, result.stderr) == (0, "Note: " + note % "configs/eu/north")
    result = CliRunner().invoke(app, ["lint", "configs/eu"])
    assert (result.exit_code, result.stderr.endswith(note % "configs/eu/north")) == (2, True)
