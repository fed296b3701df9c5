"""The docs' examples run, in a copy of the bundled examples."""

import re
import runpy

import pytest
from support import ROOT

from gapwright._utils.examples import copy_examples

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "text", [pytest.param(text, id=page.stem) for page in PAGES for text in blocks(page, "yaml")]
)
def test_yaml_examples_run(project, text):
    copy_examples(project.folder)
    project.config = project.folder / "configs" / "example.yaml"
    project.config.write_text(text, "utf-8")
    record = project.rerun()
    assert (record.published, record.warnings) == (True, [])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python_examples_run(project, page):
    copy_examples(project.folder)
    result = project.call(code="\n".join(blocks(page, "python")))
    assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
                assert anchor in [each.strip("`").lower().replace(" ", "-") for each in headings]


def test_the_method_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_method_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()
