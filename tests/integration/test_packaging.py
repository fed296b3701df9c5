import shutil
import subprocess
import zipfile

import pytest
from support import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not shutil.which("uv") or not (ROOT / ".git").exists(), reason="needs uv and a clone"
    ),
]


def output_of(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the project's files as they stand, with a user's own file beside them."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in output_of("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        output_of("git", *command, cwd=copy)
    (copy / "data" / "train.csv").write_text("private")
    return copy


@pytest.fixture(scope="module")
def wheel(checkout):
    output_of("uv", "build", cwd=checkout)
    return next(checkout.glob("dist/*.whl"))


def test_the_wheel_holds_exactly_the_tracked_files(checkout, wheel):
    tracked = output_of(
        "git", "ls-files", "gapwright", "flows", "tasks", "configs", "data", cwd=checkout
    )
    expected = {
        f"gapwright/{name.removeprefix('gapwright/')}"
        for name in tracked.splitlines()
        if not name.endswith(".pyi")
    }
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(checkout, wheel, tmp_path):
    output_of("uv", "venv", "env", cwd=tmp_path)
    for folder, package in (("wheel", wheel), ("git", f"git+{checkout.as_uri()}")):
        install = ["uv", "pip", "install", "--python=env", "--reinstall-package=gapwright", package]
        output_of(*install, cwd=tmp_path)
        command = next(tmp_path.glob("env/*/gapwright*"))
        assert "Filled 19 cells and published 344 rows" in output_of(
            command, "demo", folder, cwd=tmp_path
        )
        assert "NA" not in (tmp_path / folder / "out" / "penguins.csv").read_text()
