"""A folder as a source is read whole and once, and as an output takes nothing else with it."""

import errno
import os

import duckdb
import openpyxl
import polars as pl
import pytest
from fsspec.implementations.local import LocalFileSystem
from support import ENGINES, KEEP, table

import gapwright
from gapwright import ConfigError, DataError, ResourceError
from gapwright.errors import TransientError
from gapwright.io.storage import part_folders
from gapwright.runs import Job, Run, execute


@pytest.mark.parametrize("source", ["in", "in/*/*.parquet", "in/day=1", "in/**/*.parquet"])
def test_a_delta_table_is_refused(project, source):
    project.put({"day=1/a.parquet": {"x": [1]}, "_delta_log/0.json": "{}"})
    assert "Delta Lake" in project.refusal("", source=source, status=2)


@pytest.mark.parametrize(
    ("code", "sort"), [(errno.EIO, TransientError), (errno.EACCES, ResourceError)]
)
@pytest.mark.parametrize("source", ["in", "in/*/*.csv"])
def test_a_folder_that_cannot_be_listed_stops_the_run(project, monkeypatch, code, sort, source):
    project.put({"a/1.csv": "x\n1\n", "b/2.csv": "x\n2\n"})
    listing = LocalFileSystem.ls

    def failing(self, path, **options):
        if path.endswith("/b"):
            raise OSError(code, os.strerror(code))
        return listing(self, path, **options)

    monkeypatch.setattr(LocalFileSystem, "ls", failing)
    with pytest.raises(sort, match="Could not read"):
        project.run("", source=source)
    assert project.run("", source="in/[a]/*.csv").rows_out == 1


def test_links_are_followed_and_each_file_is_read_once(project):
    folder = project.put({"b/1.csv": "x\n1\n", "../elsewhere/2.csv": "x\n2\n"})
    (folder / "c").symlink_to(project.folder / "elsewhere")
    (folder / "a latest").symlink_to("b")
    (folder / "b" / "loop").symlink_to(folder)
    project.run(folder)
    assert project.column("x") == "1, 2"
    (folder / "d").symlink_to("unmounted")
    assert "leads nowhere" in project.refusal(folder)


def test_a_table_of_another_kind_is_not_passed_over(project):
    assert "b.xls" in project.refusal(project.put({"a.csv": "x\n1\n", "b.xls": "?"}), status=2)


@ENGINES
def test_a_source_that_grows_during_the_run_is_not_published(project, engine):
    project.write(table(x="1, 2"), extra=engine)

    def append(doing):
        if doing == "final gate":
            with project.source.open("a") as file:
                file.write("2,3\n")

    with pytest.raises(ResourceError, match="changed during the run"):
        execute(Run(Job.load(project.config), append))
    assert not project.output.exists()


@ENGINES
@pytest.mark.parametrize(
    "files",
    [
        {"1.csv": "x\n1\n", "2.csv": "y,x\na,2\n", "part-0.csv": ""},
        {"1.parquet": {"x": [1]}, "2.parquet": {"y": ["a"], "x": [2]}},
    ],
)
def test_newer_files_may_add_a_column(project, engine, files):
    record = project.run(project.put(files), KEEP, f"{engine}\ncolumns: {{y: {{type: text}}}}")
    assert project.rows() == [["x", "y"], ["1", ""], ["2", "a"]]
    assert any("absent from 1 file" in note for note in record.notes)


@ENGINES
def test_a_lost_column_needs_a_setting(project, engine):
    folder = project.put({"1.csv": "x,y\n1,2\n", "2.csv": "x\n3\n"})
    assert "`union_by_name: true`" in project.refusal(folder, KEEP, engine)
    project.run("", KEEP, engine, source="{path: in, union_by_name: true}")
    assert project.column("y") == "2, _"


def test_sparks_json_parts(project):
    files = {"part-0.json": '{"x":1,"y":"a"}\n', "part-1.json": "", "part-2.json": '{"x":2}\n'}
    project.put(files | {"_SUCCESS": "", ".part-0.json.crc": "?"})
    project.run("", KEEP, source="{path: in, format: jsonl}")
    assert project.rows() == [["x", "y"], ["1", "a"], ["2", ""]]


@pytest.mark.parametrize(
    "output", ["{path: in.xlsx, sheet: Cleaned}", "{path: in.xlsx, sheet: Data}", "in.xlsx"]
)
def test_a_workbooks_other_sheets_are_never_deleted(project, output):
    book = project.workbook(Data=[["a"]], Notes=[["b"]])
    assert "has other sheets" in project.refusal(table(x="1"), output=output, status=2)
    assert openpyxl.load_workbook(book).sheetnames == ["Data", "Notes"]
    for _ in range(2):
        assert project.run(table(x="1"), output="{path: own.xlsx, sheet: Cleaned}").published


@pytest.mark.parametrize("scheme", ["file://", "file://localhost", "local://"])
def test_the_source_is_known_under_any_url(project, scheme):
    path, url = "in.csv", f"'{scheme}{project.folder}/in.csv'"
    for source, output in ((path, url), (url, path)):
        assert "is the source" in project.refusal("x\n1\n", source=source, output=output, status=2)


def test_a_file_that_a_source_folder_links_to_is_never_the_output(project):
    folder = project.put({"../out.csv": "x\n1\n"})
    (folder / "a.csv").symlink_to(project.folder / "out.csv")
    assert "is the source" in project.refusal(folder, status=2)


@ENGINES
def test_a_lake_of_part_folders_has_each_row_once(project, engine):
    for day in (1, 2, 1):
        project.run(table(x="5, 6, 7"), extra=engine, output=f"lake/day={day}/")
    lake = project.folder / "lake"
    for pattern in ("*/*.parquet", "**/*.parquet"):
        assert len(duckdb.read_parquet(f"{lake}/{pattern}").fetchall()) == 6
        assert len(pl.read_parquet(f"{lake}/{pattern}")) == 6
    assert len(pl.read_parquet(lake)) == 6
    frame = gapwright.read(lake)
    assert (list(frame.columns), frame["day"].tolist()) == (["id", "x", "day"], [1, 1, 1, 2, 2, 2])


def test_parts_are_swapped_by_a_link_where_folders_cannot_change_places(project, monkeypatch):
    monkeypatch.setattr(part_folders, "_exchange", lambda *_: False)
    for cells in ("1", "2", "3, 4"):
        project.run(table(x=cells), output="lake/day=1/")
    assert project.output.is_symlink()
    assert pl.read_parquet(f"{project.folder}/lake/*/*.parquet")["x"].to_list() == [3, 4]
    assert len(list(project.folder.glob("lake/.gapwright/*/*.parquet"))) == 1


def test_parts_that_the_first_release_wrote_are_read_once_and_replaced(project):
    hidden = ".day=1.gapwright-0123456789abcdef"
    lake = project.put({f"{hidden}/part-000000-gapwright-0123456789abcdef.parquet": {"x": [1]}})
    (lake / "day=1").symlink_to(hidden)
    assert gapwright.read(lake).to_dict("list") == {"x": [1], "day": [1]}
    project.run("x\n2\n", output="in/day=1/")
    assert duckdb.read_parquet(f"{lake}/*/*.parquet").select("x").fetchall() == [(2,)]


@ENGINES
@pytest.mark.parametrize(
    "output",
    ["lake/${run_date}.parquet", "lake/day=${run_date}/", "lake/${run_date:%Y/%m/%d}.feather"],
)
def test_a_lake_keeps_its_types(project, engine, output):
    def night(day, cells, extra=""):
        project.write(
            table(price=cells), KEEP, f"{engine * ('feather' not in output)}\n{extra}", output
        )
        return project.rerun(params={"run_date": f"2026-01-0{day}"})

    night(1, "10, 11")
    with pytest.raises(DataError, match=r"`price: \{type: float\}`"):
        night(2, "10.5, 11")
    empty = night(2, "_, _").output
    schema = (
        pl.read_ipc_schema(empty)
        if "feather" in output
        else pl.scan_parquet(empty).collect_schema()
    )
    assert schema["price"] == pl.Int64
    assert night(3, "10.5, 11", "columns: {price: {type: float}}").published


@pytest.mark.parametrize(
    ("first", "second", "declared", "fix"),
    [
        ("1", "1.5", "", "{type: float}"),
        ("null", "1", "", "{type: integer}"),
        ('{"a": 1}', '{"a": 1.5}', "", "JSON Lines"),
        ("101", "007", "columns: {x: {type: category}}", "{type: text}"),
    ],
)
def test_no_day_gives_a_lake_another_type(project, first, second, declared, fix):
    def night(day, cell):
        source = project.folder / ("in.csv" if declared else "in.jsonl")
        source.write_text(f"x\n{cell}\n" if declared else f'{{"n": 1, "x": {cell}}}\n')
        project.run(source, KEEP, declared, f"lake/d-2024-01-0{day}.parquet")

    night(1, first)
    with pytest.raises(DataError, match=fix):
        night(2, second)


@pytest.mark.parametrize("damage", ["", "[]", '{"run_date": 5}', '{"run_date": "soon"}'])
def test_a_damaged_note_of_the_outputs_day_is_named(project, damage):
    project.run(table(x="1"))
    (note,) = project.folder.glob("runs/.state/output-*.json")
    note.write_text(damage)
    with pytest.raises(ResourceError, match="is damaged"):
        project.rerun()


def test_a_dry_run_stops_where_the_real_one_would(project):
    project.write(table(x="1"), output="in.csv")
    with pytest.raises(ConfigError, match="is the source"):
        project.rerun(dry_run=True)
