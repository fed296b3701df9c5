from support import table
from typer.testing import CliRunner

from gapwright.cli.commands import app


def compare(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)])


def test_a_config_brings_its_columns_and_drops(project):
    data = table(
        car="no, yes, yes, _, " * 9 + "no", km="_, 5, -1, 7, " * 9 + "_", junk="_, " * 36 + "1"
    )
    columns = "columns: {km: {missing: -1, applies_when: {car: yes}}}"
    project.write(data, "[drop_columns: {missing_above: 90%}, impute: {km: mean}]", columns)
    shown = compare(project.config).stdout
    assert "junk" not in shown and "Distortion" in shown
    step = shown.partition("under steps:\n")[2]
    project.run(data, f"\n  - drop_columns: {{names: junk}}{step}".replace("\n", "\n "), columns)
    assert project.record.filled == {"car": 9, "km": 9}
