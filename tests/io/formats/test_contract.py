"""What every registered format must do. Other programs write its input and judge its output."""

import gzip
from random import Random
from typing import get_args

import pyarrow as pa
import pytest
from support import KEEP
from support.awkward_tables import awkward_table
from support.other_programs import PROGRAMS, assert_same_cells

from gapwright.io.format_spec import FORMATS, Format
from gapwright.io.formats.base import FileFormat, format_named

DASK = "engine: {partition_size: 16}"
TABLE = pa.table({"n": [1, None, 3], "word": ["a", "b", None]})
ROWS = [[1, "a"], [None, "b"], [3, None]]


@pytest.fixture(params=FORMATS.classes)
def file_format(request):
    return format_named(request.param)


@pytest.fixture
def source(project, file_format, request):
    return PROGRAMS[file_format.name](project.folder, "raw", request)


@pytest.fixture
def output(project, file_format, request):
    return PROGRAMS[file_format.name](project.folder, "clean", request)


def as_text(rows):
    return [[None if cell is None else str(cell) for cell in row] for row in rows]


def test_the_format_key_takes_exactly_the_registered_formats():
    assert set(get_args(Format)) == FORMATS.classes.keys()
    assert all(issubclass(each, FileFormat) for each in FORMATS.classes.values())


def test_no_two_formats_share_a_suffix():
    suffixes = [suffix for each in FORMATS.classes.values() for suffix in each.suffixes]
    assert len(suffixes) == len(set(suffixes))


def test_a_round_trip_keeps_every_cell(project, source, output):
    columns, sorts = awkward_table(Random(0), sorted(source.holds - {"codes"}))
    source.write(columns, sorts)
    project.run(source.path, KEEP, output=output.address)
    assert_same_cells(columns, sorts, source, output)


def test_each_suffix_names_it_in_any_case_and_zipped(project, file_format, output):
    for suffix in file_format.suffixes:
        project.run(TABLE, KEEP, output=(name := f"between{suffix.upper()}.gz"))
        project.run(project.folder / name, KEEP, output=output.address)
        assert as_text(output.read()[1]) == as_text(ROWS)


def test_a_table_without_rows(project, file_format, output):
    project.run(TABLE[:0], "[check: {rows: {min: 0}}]", output=output.address)
    if file_format.has_header:
        names, rows = output.read()
        assert (names, len(rows)) == (["n", "word"], 0)
    else:
        assert output.path.read_bytes() == b""


def test_a_column_without_any_value(project, source, output):
    source.write({"n": [1, 2], "nothing": [None, None]}, ["count", "count"])
    project.run(source.path, KEEP, output=output.address)
    names, rows = output.read()
    assert (names, as_text(rows)) == (["n", "nothing"], [["1", None], ["2", None]])


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_the_same_table_gives_the_same_bytes(project, output, ending):
    project.run(TABLE, KEEP, output=output.address + ending)
    first = project.output.read_bytes()
    project.rerun()
    assert project.output.read_bytes() == first
    output.path.write_bytes(gzip.decompress(first) if ending else first)
    assert as_text(output.read()[1]) == as_text(ROWS)


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_file_that_is_cut_short_is_refused_with_the_cause(project, source, ending):
    source.write({"n": [1, 2], "word": ["a", "a longer cell"]}, ["count", "words"])
    content = source.path.read_bytes()
    cut = project.folder / f"cut.{source.suffix}{ending}"
    cut.write_bytes((gzip.compress(content) if ending else content)[:-6])
    message = project.refusal(cut, KEEP)
    assert any(clue in message for clue in ("is not a whole", "not close it", "is not one JSON"))
    assert not project.output.exists()


def test_keeps_spelling_is_true_or_false_as_declared(project, file_format, output):
    project.run("n,x\n1,1.50\n2,2.50\n", KEEP, output=output.address)
    assert (output.read()[1][0][1] == "1.50") == file_format.keeps_spelling


def test_has_schema_is_true_or_false_as_declared(project, file_format, output):
    arrow = pa.table({"n": pa.array([1, 2], pa.int8())})
    project.run(arrow, KEEP, output=output.address)
    project.run(output.path, KEEP, output="again.parquet")
    assert (project.arrow().schema.types == [pa.int8()]) == file_format.has_schema
    if file_format.has_schema:
        with output.path.open("rb") as stream:
            assert file_format.read_schema(stream).types == [pa.int8()]


def test_is_partitionable_is_true_or_false_as_declared(project, file_format, source, output):
    source.write(TABLE.to_pydict(), ["count", "words"])
    arguments = source.path, KEEP, DASK
    if file_format.is_partitionable:
        project.run(*arguments, output=output.address)
        assert as_text(output.read()[1]) == as_text(ROWS)
    else:
        assert "Dask takes" in project.refusal(*arguments, output=output.address, status=2)
