"""Past each limit the refusal is clear, under a cap on memory and on processor time."""

import os
import zipfile

import openpyxl
import pytest

from gapwright import limits

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
CAPPED = """
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
    from gapwright.cli import main
    main()
"""


def refusal(project, status):
    result = project.call(
        "run", project.config, "--no-prefect", code=CAPPED, env={"OMP_NUM_THREADS": "2"}
    )
    assert result.returncode == status, result.stderr
    return result.stderr


def test_a_huge_config(project):
    project.config.write_text("# padding\n" * limits.CONFIG_BYTES)
    assert "limit for a config" in refusal(project, 2)


def test_aliases_that_multiply(project):
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 10)}]" for i in range(1, 12)]
    project.config.write_text("\n".join(["a0: &a0 x", *levels]))
    assert "200,000 values" in refusal(project, 2)


def test_too_many_columns(project):
    project.write(",".join(map(str, range(3_000_000))))
    assert "50,000 columns" in refusal(project, 1)


@pytest.mark.parametrize("size", [limits.CELL_BYTES + 1, 10 * limits.CELL_BYTES])
def test_an_overlong_cell(project, size):
    assert project.run(f'a,b\n1,"{"x" * (limits.CELL_BYTES // 2)}"\n').published
    project.write(f'a,b\n1,"{"x" * size}"\n2,y\n')
    assert "limit of 4 MiB" in refusal(project, 1)


def test_a_workbook_that_unpacks_too_far(project):
    path = project.folder / "in.xlsx"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(1025):
            member.write(bytes(1 << 20))
    project.write(path)
    assert "unpacks to over 1,024 MiB" in refusal(project, 1)


def test_a_stray_cell_in_the_far_corner(project):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(project.folder / "in.xlsx")
    project.write(project.folder / "in.xlsx")
    assert "column XFD" in refusal(project, 1)
