"""The worked examples in docs/how-to/extending.md, installed as a package is."""

import re
import tomllib

import pytest
from support import ROOT, table


def install(project, position):
    """The page's example at this position, and an entry point that cannot be loaded."""
    page = (ROOT / "docs/how-to/extending.md").read_text("utf-8")
    code, settings = (
        re.findall(rf"```{kind}\n(.*?)```", page, re.S)[position] for kind in ("python", "toml")
    )
    ((group, entries),) = tomllib.loads(settings)["project"]["entry-points"].items()
    module = next(iter(entries.values())).partition(":")[0]
    (project.folder / f"{module}.py").write_text(code)
    metadata = project.folder / f"{module}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    entries |= {"broken": f"{module}:Absent"}
    (metadata / "entry_points.txt").write_text(
        f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items())
    )


@pytest.mark.parametrize("engine", ["", "engine: {partition_size: 16}"], ids=["", "dask"])
def test_a_step_from_another_package_runs(project, engine):
    install(project, 1)
    steps = "[drop_negative: {column: x}, impute: {x: mean}]"
    project.write(table(x="2, -90, _, 4, -1"), steps, engine)
    result = project.call("run", "job.yaml", "--no-prefect")
    assert "dropped 2 rows" in result.stdout, result.stderr
    assert (project.column("id"), project.column("x")) == ("0, 2, 3", "2, 3, 4")
    (record,) = project.records()
    assert "drop negative" in record["timings"]
    assert "Dropped 2 rows where x is negative." in record["notes"]


def test_a_step_from_another_package_is_linted(project):
    install(project, 1)
    assert '"drop_negative"' in project.call("schema").stdout
    project.write("", "[drop_negative: {colum: x}, broken: {}, drop_negativ: {}]")
    problems = project.call("lint", "job.yaml").stderr
    assert "Did you mean 'column'?" in problems and "Did you mean 'drop_negative'?" in problems
    assert "The step 'broken' cannot be loaded from signs:Absent" in problems


def test_imputer_knows_the_columns_that_a_stored_step_drops(project):
    install(project, 1)
    with (project.folder / "signs.py").open("a") as module:
        module.write(
            "class DropNegative(Step):\n"
            "    name = 'drop_negative'\n"
            "    def fit(self, table, context): return {'y': 'it was negative'}\n"
            "    def apply(self, learned, table, context):\n"
            "        return table.drop_columns(learned, context.events)\n"
        )
    project.write(table(x="1, _", y="-1, -2"), "[drop_negative: {}, impute: {x: mean}]")
    assert project.call("fit", "job.yaml", "-o", "m.gw").returncode == 0
    script = "import gapwright; print(*gapwright.Imputer.load('m.gw').get_feature_names_out())"
    assert project.call(code=script).stdout == "id x\n"


@pytest.mark.slow
def test_a_method_from_another_package(project):
    install(project, 0)
    project.write(
        table(x="0, 10, 20, 30, 40, _"), "[impute: {x: {method: quantile, q: 0.75}}]", "model: m.gw"
    )
    assert project.call("fit", "job.yaml", "-o", "m.gw").returncode == 0
    project.source.write_text(table(x="1, _"))
    assert project.call("run", "job.yaml", "--no-prefect").returncode == 0
    assert project.column("x") == "1, 30"
    assert '"const": "quantile"' in project.call("schema").stdout

    project.write("", "[impute: {x: {method: quantile, q: 2}, y: broken}]")
    problems = project.call("lint", "job.yaml").stderr
    assert "less than or equal to 1" in problems
    assert "'broken' cannot be loaded from cautious:Absent" in problems
