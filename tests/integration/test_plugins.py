"""The worked example in docs/extending.md, installed as a package is."""

import re
import tomllib

from support import ROOT, table


def test_a_method_from_another_package(project):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    code, settings = (
        re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "toml")
    )
    ((group, entries),) = tomllib.loads(settings)["project"]["entry-points"].items()
    (project.folder / "cautious.py").write_text(code)
    metadata = project.folder / "cautious-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: cautious\nVersion: 1.0\n")
    entries |= {"broken": "cautious:Absent"}
    (metadata / "entry_points.txt").write_text(
        f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items())
    )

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
