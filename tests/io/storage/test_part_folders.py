"""A folder of Parquet parts as the output."""

import stat
from pathlib import Path
from threading import Event, Thread

import pyarrow.parquet as pq
import pytest
from support import table

from gapwright import ConfigError, read
from gapwright.runs.replay import replay

DASK = "engine: {partition_size: 16}"


def version(number):
    return table(x=", ".join([str(number)] * 12))


@pytest.mark.parametrize("engine", ["", DASK])
def test_a_rerun_leaves_only_its_own_parts_and_keeps_the_permissions(project, engine):
    (project.folder / "out").mkdir(0o750)
    project.run(version(1), extra=DASK, output="out/")
    project.run(table(x="2, 2"), extra=engine, output="out/")
    assert project.arrow()["x"].to_pylist() == [2, 2]
    assert [each.suffix for each in project.folder.glob(".gapwright/*")] in ([], [".lock"])
    assert stat.S_IMODE(project.output.stat().st_mode) == 0o750
    project.refusal(table(x="3, _"), extra=engine, output="out/")
    assert project.arrow()["x"].to_pylist() == [2, 2]


@pytest.mark.parametrize("has_run", [False, True])
def test_a_file_that_gapwright_did_not_write_is_never_taken_away(project, has_run):
    if has_run:
        project.run(version(1), output="out/")
    (project.folder / "out").mkdir(exist_ok=True)
    (mine := project.folder / "out" / "part-000000.parquet").write_text("mine")
    assert "'part-000000.parquet'" in project.refusal(version(2), output="out/", status=2)
    assert mine.read_text() == "mine"


def test_a_reader_never_sees_two_runs(project):
    project.run(version(0), extra=DASK, output="out/")
    folder, seen, is_done = project.output, set(), Event()

    def read():
        while not is_done.is_set():
            try:
                parts = [pq.ParquetFile(each).read() for each in sorted(folder.iterdir())]
            except FileNotFoundError:
                continue
            seen.add(tuple(value for part in parts for value in part["x"].to_pylist()))
            is_done.wait(0.005)

    reader = Thread(target=read)
    reader.start()
    for number in (1, 2, 3):
        project.run(version(number), extra=DASK, output="out/")
    is_done.set()
    reader.join()
    assert len(seen) > 2 and seen <= {(number,) * 12 for number in range(4)}


@pytest.mark.parametrize(
    ("source", "output", "complaint"),
    [
        ("in.csv", "s3://bucket/out/", "cannot swap a folder"),
        ("in.csv", "in.csv/", "is the source"),
        ("data", "data/", "is the source"),
        ("data/*/*.parquet", "data/clean/", "is the source"),
    ],
)
def test_refusals(project, source, output, complaint):
    project.run(version(1), output="data/raw/a.parquet")
    assert complaint in project.refusal(version(1), source=source, output=output, status=2)


def test_parts_are_guarded_replayed_and_read_like_any_output(project):
    record = project.run(version(1), extra=DASK, output="out/")
    assert replay(Path(record.run_dir), lambda _: None).is_identical
    with pytest.raises(ConfigError, match="may not replace it"):
        project.rerun(params={"run_date": "2020-01-01"})
    assert read(project.output)["x"].tolist() == [1] * 12
