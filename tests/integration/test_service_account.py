"""A read-only installation, and no writable home.

A file stands where each folder would be, since permissions do not stop the superuser.
"""

import os
import shutil

import pytest
from support import ROOT, table

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX homes")


@pytest.fixture
def homeless(project):
    (project.folder / "file").touch()
    nowhere = str(project.folder / "file" / "home")
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "PREFECT_HOME")
    return dict.fromkeys(names, nowhere)


def test_a_model_method_needs_no_cache(project, homeless):
    installed = project.folder / "gapwright"  # Python looks in the working directory first.
    shutil.copytree(ROOT / "gapwright", installed, ignore=shutil.ignore_patterns("__pycache__"))
    (installed / "numeric" / "__pycache__").touch()
    script = """
        import importlib, pkgutil
        from gapwright import Imputer, numeric
        for module in pkgutil.iter_modules(numeric.__path__):
            importlib.import_module(f"gapwright.numeric.{module.name}")
        rows = [[1, 2], [2, 4], [3, 6], [5, 10], [4, None]]
        print(numeric.__path__[0], Imputer("em").fit_transform(rows)[-1, 1].round(3))
    """
    result = project.call(code=script, env=homeless)
    assert result.stdout == f"{installed / 'numeric'} 8.0\n", result.stderr


@pytest.mark.parametrize("command", ["run", "serve"])
def test_a_server_names_the_folder_that_it_needs(project, homeless, command):
    project.write(table(x="1"))
    result = project.call(command, project.config, env=homeless)
    assert (result.returncode, "PREFECT_HOME" in result.stderr) == (3, True), result.stderr


def test_a_user_id_that_the_system_does_not_know(project):
    project.write(table(x="1"))
    script = """
        import os, pwd
        del os.environ["HOME"]
        pwd.getpwuid = {}.__getitem__
        from gapwright.cli import main
        main()
    """
    result = project.call("run", project.config, "--no-prefect", code=script)
    assert (result.returncode, project.column("x")) == (0, "1"), result.stderr
