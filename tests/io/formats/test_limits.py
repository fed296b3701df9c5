"""Past each limit the refusal is clear, and comes before the memory is spent."""

import gzip
import json
import sys
import zipfile

import openpyxl
import pytest
from support import KEEP

from gapwright._utils import limits

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits"),
]
CAPPED = """
    import atexit, resource, sys
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
    atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
    from gapwright.cli import main
    main()
"""


def refusal(project, status):
    result = project.call(
        "run", project.config, "--no-prefect", code=CAPPED, env={"OMP_NUM_THREADS": "2"}
    )
    assert result.returncode == status, result.stderr
    assert int(result.stdout.split()[-1]) < 1_000_000  # Kilobytes, at the peak.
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


@pytest.mark.parametrize("corner", ["XFD1048576", "AU1048576", "XFD3000"])
def test_a_stray_cell_far_from_the_table(project, corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "x"
    book.save(project.folder / "in.xlsx")
    project.write(project.folder / "in.xlsx")
    assert "Delete stray cells" in refusal(project, 1)


def test_formatting_far_from_the_table_is_no_cell(project):
    book = openpyxl.load_workbook(path := project.workbook(Data=[["a", "b"], [1, 2]]))
    book.active["XFD1048576"].number_format = "0.0"
    book.save(path)
    assert project.run(path).rows_out == 1


def json_lines(project, rows):
    (project.folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return project.folder / "in.jsonl"


@pytest.mark.parametrize(
    ("keys", "clue"), [(60_000, "50,000 columns"), (40_000, "40,000 different")]
)
def test_json_with_a_key_for_each_row(project, keys, clue):
    project.write(json_lines(project, ({f"k{n}": 1} for n in range(keys))))
    assert clue in refusal(project, 1)


def test_json_with_a_nested_key_for_each_row_is_kept_as_json(project):
    rows = [{"deep": {f"k{n}": n}} for n in range(5000)]
    project.write(json_lines(project, rows), output="out.jsonl")
    refusal(project, 0)
    assert list(map(json.loads, project.output.read_text().splitlines())) == rows


@pytest.mark.parametrize(
    ("name", "start", "filler", "engine"),
    [
        ("in.csv.gz", b"a,b\n1,", b"x", "memory"),
        ("in.csv.gz", b"a,b\n1,", b"x", "dask"),
        ("in.csv.gz", b'a,b\n1,"', b'x""\n', "memory"),
        ("in.jsonl.gz", b'{"a":"', b"x", "memory"),
    ],
)
def test_a_zipped_file_with_one_huge_cell(project, name, start, filler, engine):
    member = gzip.compress(filler * ((1 << 24) // len(filler)))
    (project.folder / name).write_bytes(gzip.compress(start) + member * 256)  # 4 GiB.
    project.write(project.folder / name, extra=f"engine: {engine}")
    assert "over the limit" in refusal(project, 1)


def test_a_wide_file_reserves_no_more_than_it_needs(project):
    header, row = ",".join(f"c{n}" for n in range(5000)), ",".join(["1.25"] * 5000)
    project.write("\n".join([header, *[row] * 30, ""]), KEEP)
    refusal(project, 0)
    assert project.output.read_bytes() == project.source.read_bytes()


def test_a_wide_header_above_a_million_short_rows(project):
    project.write(",".join(f"c{n}" for n in range(5000)) + "\n1" * 1_000_000)
    assert "nearly all empty" in refusal(project, 1)
