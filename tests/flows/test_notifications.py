import pytest
from support import table
from support.prefect_servers import webhook
from typer.testing import CliRunner

from gapwright.cli.commands import app

WARNS = "[check: {columns: {word: {in: [a]}}, severity: warn}]"
CLEAN, WARNING, FAILING = "a, a", "a, MARKEDCELL", "MARKEDCELL, _"


@pytest.mark.parametrize(
    ("when", "cells", "states"),
    [
        ("", WARNING, []),
        ("when: warning", FAILING, []),
        ("when: [failure, warning]", CLEAN, []),
        ("when: [failure, warning]", WARNING, ["Warned"]),
        ("when: [failure, warning]", FAILING, ["Failed"]),
    ],
)
def test_a_run_sends_one_notice_at_most(project, when, cells, states):
    with webhook() as (url, received):
        project.write(table(word=cells), WARNS, f"notify: {{webhook: '{url}', {when}}}")
        for options in ([], ["--dry-run"]):
            CliRunner().invoke(app, ["run", str(project.config), "--no-prefect", *options])
    assert [notice["state"] for _, notice in received] == states
    assert all("'word' has" in notice["message"] for _, notice in received)
    assert "MARKED" not in str(received)
