"""Imports point the way that docs/architecture.md says."""

import ast
import re

from support import ROOT

SOURCES = [path for top in ("gapwright", "flows", "tasks") for path in (ROOT / top).rglob("*.py")]


def layer_of(path):
    return (
        path.relative_to(ROOT)
        .with_suffix("")
        .parts[1 if path.is_relative_to(ROOT / "gapwright") else 0]
    )


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_imports_point_down_the_table():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    rows = [line.split("|")[1] for line in page.splitlines() if line.startswith("| `")]
    depth = {
        name: at for at, row in enumerate(rows) for name in re.findall(r"(\w+)(?:/|\.py)`", row)
    }
    depth |= {"__init__": 0, "__main__": 0}
    assert {path.parent.name for path in ROOT.glob("gapwright/*/__init__.py")} < depth.keys()
    for path in SOURCES:
        own = layer_of(path)
        for module in imports(path):
            if module.startswith("gapwright.") and (other := module.split(".")[1]) in depth:
                assert depth[other] >= depth.get(own, len(rows)), f"{path} imports {module}"


def test_each_slow_library_has_its_own_place():
    def importers(library):
        return {
            path for path in SOURCES if any(each.split(".")[0] == library for each in imports(path))
        }

    assert set(map(layer_of, importers("prefect"))) == {"flows", "tasks"}
    assert importers("great_expectations") == {ROOT / "gapwright/checks/engine.py"}
    assert importers("distributed") == {ROOT / "gapwright/partitioned/workers.py"}
