"""Nothing that was only read from a source leaves the machine, or reaches another account."""

import base64
import os
import re
import stat
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from support import KEEP, Project, table
from support.prefect_servers import everything_in, webhook

from gapwright import DataError, Imputer
from gapwright.runs import Job, Run, execute

HEADLESS = "MARKED Smith,MARKED flu\nJones,cold\nBrown,\nBlack,cough\n"
FEEDS = {
    "absent": (HEADLESS, "[impute: {diagnosis: mode}]"),
    "gate": (HEADLESS, "[]"),
    "passes": (
        HEADLESS,
        '[check: {severity: warn, columns: {"*": {not_null: true}}}, impute: {"*": mode}]',
    ),
    "rejects": (
        HEADLESS,
        '[check: {columns: {"*": {not_null: true}}, on_fail: reject, at_most: 1}]',
    ),
    "keyed": (
        "id,qty\nMARKED,-1\nMARKED,-2\nb,1\n",
        "[drop_duplicates: {by: id, keep: last, order_by: qty}, check: {severity: warn, "
        "columns: {qty: {between: [0, 9]}}, on_fail: reject}]\nkey: id",
    ),
    "codes": ("MARKED,x\nNA,a\nZA,b\n", KEEP),
    "numbers": ("MARKED,5\nJones,6\n", KEEP),
    "partition": ({"patient=MARKED/p.csv": "x\n1\n2,3\n"}, KEEP),
    "partition gap": ({"patient=MARKED/p.parquet": {"x": [1, None]}}, "[]"),
    "names": ({"MARKED.csv": "x\n1\n", "MARKED.pdf": "?"}, KEEP),
    "columns": ({"a.csv": "x,y\n1,2\n", "b.csv": "MARKED,z\nu,v\n"}, KEEP),
    "nested": ({"a.jsonl": '{"x": {"MARKED": 1}}\n'}, "[impute: {x: mean}]"),
}


@pytest.mark.slow
def test_prefect_and_notices_get_no_first_row_and_no_listed_name(tmp_path):
    home, configs = tmp_path / "home", []
    with webhook() as (url, notices):
        for name, (data, steps) in FEEDS.items():
            (project := Project(tmp_path / name)).folder.mkdir()
            source = data if isinstance(data, str) else project.put(data)
            configs.append(
                project.write(source, steps, f"name: {name}\nnotify: {{webhook: {url}}}")
            )
        result = project.call("run", *configs, env={"PREFECT_HOME": str(home)})
        # The next night has its header again, and its trend shows the night before.
        (tmp_path / "passes" / "in.csv").write_text("name,age\nJones,5\nBrown,\n")
        later = project.call("run", configs[2], env={"PREFECT_HOME": str(home)})
    assert (result.returncode, later.returncode, len(notices)) == (2, 0, len(FEEDS) - 4)
    sent = everything_in(home) + str(notices)
    charts = re.findall(r"base64,([\w+/=]+)", sent)
    assert charts and "MARKED" not in sent + str(list(map(base64.b64decode, charts)))
    assert all(words in sent for words in ("''column 2'' has 1 gap", "Line 3 of file 1", "| age |"))
    assert "| rejected | 1 row | a gap in ''column 2'' |" in sent
    assert "'qty' outside [0, 9]: id=MARKED (line 2)" in result.stdout
    assert all(
        words in result.stderr for words in ("'MARKED flu' has 1 gap", "patient=MARKED/p.csv")
    )


def test_a_header_that_the_config_bears_out_is_named(project):
    with pytest.raises(DataError) as caught:
        project.run("name,kind\nann,cat\nbo,\n", "[impute: {name: keep}]")
    assert "'kind' has 1 gap" in caught.value.message


@pytest.fixture
def open_project():
    """In a folder that everyone can enter, as pytest's own are not."""
    if os.name != "posix":
        pytest.skip("needs POSIX permissions")
    usual = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Project(folder)
    os.umask(usual)


def modes(*paths):
    return {stat.S_IMODE(path.stat().st_mode) for path in paths}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_what_is_made_from_a_source_is_no_more_readable_than_it(open_project, mode):
    project, folder = open_project, open_project.folder
    project.write(table(x="1, _"), "[impute: {x: sample}]")
    project.source.chmod(mode)
    run_folder = Path(project.rerun().run_dir)
    execute(Run(Job.for_fit(project.config, folder / "m.gw", None, None)))
    assert project.call("profile", "in.csv", "--html", "p.html").returncode == 0
    made = [*run_folder.iterdir(), project.output, folder / "m.gw", folder / "p.html"]
    assert (len(made), modes(*made)) == (10, {mode})
    project.config.write_text(
        "source: in.csv\nsteps: [impute: {x: mean}]\noutput: {url: 'sqlite:///o.db', table: t}"
    )
    assert project.rerun().published and modes(folder / "o.db") == {mode}
    assert modes(run_folder) == {mode | (mode & 0o444) >> 2}


def test_a_closed_folder_closes_the_run_folder_and_an_old_model(open_project):
    project, model = open_project, open_project.folder / "m.gw"
    project.write(project.put({"a.csv": "x\n1\n"}) / "a.csv", "[impute: {x: sample}]")
    execute(Run(Job.for_fit(project.config, model, None, None)))
    assert modes(model) == {0o644}
    project.source.parent.chmod(0o700)
    execute(Run(Job.for_fit(project.config, model, None, None)))
    assert modes(model, *Path(project.rerun().run_dir).iterdir()) == {0o600}


def test_a_model_of_a_frame_is_its_owners_alone(open_project):
    Imputer("sample").fit(pd.DataFrame({"x": [1, 2]})).save(model := open_project.folder / "m.gw")
    assert modes(model) == {0o600}
