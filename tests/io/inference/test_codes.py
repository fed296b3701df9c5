"""Cells that look like numbers but are codes: keys, error codes and sentinels."""

import pytest
from support import ENGINES
from support.reading import read_file

from gapwright import DataError
from gapwright.io import ColumnParser, Declarations, Source, read_source
from gapwright.io.inference.declarations import ColumnType
from gapwright.table import Kind

SIZES = pytest.mark.parametrize("size", [None, 32])


def write(folder, cells):
    (path := folder / "in.csv").write_text("x,y\n" + "".join(f'"{each}",a\n' for each in cells))
    return path


@SIZES
@pytest.mark.parametrize("pair", [("250.1", "250.10"), ("50", "+50"), ("50", "50.0"), ("0", "-0")])
def test_two_spellings_of_a_number_stay_two_keys(tmp_path, size, pair):
    cells = [pair[0], *map(str, range(1, 20)), pair[1]]
    column = read_file(write(tmp_path, cells), size, key="X")["x"]
    assert (column.values.to_pylist(), column.kind) == (cells, Kind.ID)


@SIZES
def test_keys_that_do_not_collide_stay_numbers(tmp_path, size):
    path = write(tmp_path, [f"{n}.10" for n in range(20)] * 2)
    assert read_file(path, size, key="x")["x"].values.to_pylist()[:2] == [0.1, 1.1]


@ENGINES
def test_drop_duplicates_keeps_both(project, engine):
    project.run("x,y\n250.1,a\n250.10,b\n", "[drop_duplicates: {keep: last}]", f"key: x\n{engine}")
    assert project.column("x") == "250.1, 250.10"


def test_a_models_numbers_do_not_merge_keys(tmp_path):
    fitted = ColumnType.of(read_file(write(tmp_path, ["1.5"]), key="x")["x"], None)
    parser = ColumnParser(Declarations.parse({"key": "x"}).fixing({"x": fitted}))
    with pytest.raises(DataError, match="one number in two ways"):
        read_source(Source.parse({"path": str(write(tmp_path, ["1.1", "1.10"]))}), parser)


@SIZES
def test_error_codes_do_not_turn_numbers_into_labels(tmp_path, size):
    cells = ["0", "1", "2", "999"] * 11
    cells[::8] = ["E1", "E2", "E3", "E1", "E2", "E3"]
    assert read_file(write(tmp_path, cells), size)["x"].kind is Kind.CATEGORY
    with pytest.raises(DataError, match="like numbers"):
        read_file(write(tmp_path, [*cells, "ERR"]), size)


@SIZES
def test_a_sentinel_is_not_its_thousandfold(tmp_path, size):
    path = write(tmp_path, ["1,250,000", "99,000", "99", "99.000"])
    column = read_file(path, size, missing=[99])["x"]
    assert column.values.to_pylist() == [1_250_000, 99_000, None, None]
