"""The docs' examples run, their links resolve, and their reference pages match the code."""

import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from dataclasses import fields

import pytest
from support import ROOT
from typer.main import get_command
from typer.testing import CliRunner

import gapwright
from gapwright._utils.examples import copy_examples
from gapwright.cli.commands import app

DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "data" / "README.md", *sorted(DOCS.rglob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    found = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [text for kind, text in found if kind == language]


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=name_of(page)) for page in PAGES for text in blocks(page, "yaml")],
)
def test_yaml_examples_run(project, text):
    copy_examples(project.folder)
    project.config = project.folder / "configs" / "example.yaml"
    project.config.write_text(text, "utf-8")
    record = project.rerun()
    assert (record.published, record.warnings) == (True, [])


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
@pytest.mark.slow
def test_python_examples_run(project, page):
    copy_examples(project.folder)
    result = project.call(code="\n".join(blocks(page, "python")))
    assert result.returncode == 0, result.stderr


def output_of(command):
    """What a tutorial's command prints. For speed, a run is in this process, without Prefect."""
    program, *arguments = shlex.split(command)
    if program != "gapwright":
        return subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    if arguments[0] == "run":
        arguments.append("--no-prefect")
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def comparable(text):
    """The text without its layout and its run ids."""
    return " ".join(re.sub(r"\d{8}-\d{6}-\d{3}-\w{4}", "RUN", text).split())


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    shutil.copy(ROOT / "data" / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    config = tmp_path / "penguins.yaml"
    for kind, text in CODE_BLOCK.findall((DOCS / "tutorial.md").read_text("utf-8")):
        if kind == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in config.read_text("utf-8")
            config.write_text(config.read_text("utf-8").replace(old, new), "utf-8")
            continue
        for exchange in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, *shown = exchange.splitlines()
            if command.startswith("gapwright serve"):  # It never ends, and has tests of its own.
                command, shown = command.replace("serve", "lint"), ["is valid."]
            printed = comparable(output_of(command))
            for line in shown:
                assert comparable(line) in printed, command


def anchors(page):
    """The ids that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def links(page):
    """Each relative link's file and anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def options_of(command):
    return {name for each in command.params for name in each.opts if name.startswith("-")}


def test_the_command_reference_has_every_command_and_option():
    text, cli = prose(DOCS / "reference" / "commands.md"), get_command(app)
    rows = re.findall(r"^\| `gapwright (\w+)[^|]*\|([^|]*)\|", text, re.M)
    documented = {name: set(re.findall(r"`(-[\w-]+)`", options)) for name, options in rows}
    shared = {"--verbose"}
    assert documented == {name: options_of(each) - shared for name, each in cli.commands.items()}
    assert [name for name in shared | options_of(cli) if f"{name}`" not in text] == []


def signature(function):
    """A call as the reference writes it, without annotations or `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{function.__name__}{inspect.Signature(bare)}".replace("'", '"')


def test_the_python_reference_has_every_public_name_and_signature():
    from gapwright.flows import build_flow

    text = prose(DOCS / "reference" / "python-api.md")
    functions = [gapwright.run, gapwright.read, gapwright.profile, gapwright.pool, build_flow]
    functions += [gapwright.Imputer, gapwright.Profile.to_html, gapwright.Profile.to_json]
    methods = ["fit", "transform", "fit_transform", "get_feature_names_out", "save", "load"]
    functions += [getattr(gapwright.Imputer, name) for name in methods]
    assert [name for name in gapwright.__all__ if f"`{name}`" not in text] == []
    assert [call for call in map(signature, functions) if f"{call}`" not in text] == []


def test_the_run_folder_reference_has_every_field():
    text = prose(DOCS / "reference" / "run-folder.md")
    assert [each.name for each in fields(gapwright.RunRecord) if f"`{each.name}`" not in text] == []


def test_the_method_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_method_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()
