"""`--set`, which gives `profile` and `init` the keys of a source."""

import json

import pytest
from support import table
from typer.testing import CliRunner

from gapwright.cli.commands import app
from gapwright.config import load_config


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("written", "markers"),
    [
        *((f"[{symbol}]", [symbol]) for symbol in "?*-:%&!{"),
        ("[#N/A, ?]", ["#N/A", "?"]),
        ("[ -999,-1, ]", ["-999", "-1"]),
        (
            """[no answer, 'a, b', "it's", don't, a: b]""",
            ["no answer", "a, b", "it's", "don't", "a: b"],
        ),
        ("?", ["?"]),
    ],
)
def test_markers_need_no_quotes(project, written, markers):
    project.write("id,x\n" + "".join(f'{i},"{x}"\n' for i, x in enumerate([1, 2, *markers])))
    setting, draft = f"--set=missing={written}", project.folder / "draft.yaml"
    shown = call("profile", project.source, setting, "--json")
    assert json.loads(shown.stdout)["columns"]["x"]["missing"] == len(markers)
    assert call("init", project.source, setting, "-o", draft).exit_code == 0
    assert list(load_config(draft).source.missing) == markers


@pytest.mark.parametrize("written", ["[a", "[", "['a]", "[a,,b]", r'["\U99999999"]'])
def test_what_is_no_list(project, written):
    project.write(table(x="1"))
    result = call("profile", project.source, f"--set=missing={written}")
    assert (result.exit_code, "is no list" in result.stderr) == (2, True)
