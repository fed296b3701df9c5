from pathlib import Path

import pytest
from support import table

from gapwright import ConfigError

PATHS = "source: in.csv\noutput: out.csv\n"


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


def test_environment_variables_are_recorded_unresolved(project, monkeypatch):
    (project.folder / "hush-hush").symlink_to(project.folder)
    project.write(table(x="1"), source="${env:INBOX}/in.csv")
    with pytest.raises(ConfigError, match="Set the environment variable INBOX"):
        project.rerun()
    monkeypatch.setenv("INBOX", str(project.folder / "hush-hush"))
    files = list(Path(project.rerun().run_dir).iterdir())
    assert project.record.source == "${env:INBOX}/in.csv"
    assert not any(b"hush-hush" in file.read_bytes() for file in files)
