"""Blanked and relabelled cells: what is kept of them on reading, and what the writers write."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.other_programs import PROGRAMS
from support.reading import read_file

from gapwright import DataError
from gapwright.io import Output
from gapwright.io.format_spec import FORMATS
from gapwright.io.formats.base import format_named
from gapwright.io.frames import with_fills
from gapwright.io.proof import Proof
from gapwright.io.writing import Publication, publish_output
from gapwright.table import CellState, Column, Kind

FILES = ["csv", "xlsx", "jsonl", "parquet", "feather"]


def changed(table, name, row, value=None):
    column = table.columns[name]
    cells = column.values.to_pylist()
    cells[row] = value
    column = replace(column, values=pa.array(cells, column.arrow_type))
    state = CellState.BLANKED if value is None else CellState.RELABELLED
    return table.with_columns([column.with_state(np.array([row]), state)])


def publish(table, path):
    publish_output(table, Publication(Output.parse({"path": str(path)}), Proof(len(table))))


@pytest.mark.parametrize("name", FILES)
def test_outputs_have_the_gap_or_the_label_and_the_proof_insists(tmp_path, monkeypatch, name):
    source, output = (PROGRAMS[name](tmp_path, each, None) for each in ("in", "out"))
    source.write({"n": [1, -3, 5], "word": ["USA", "bad, one", "x"]}, None)
    read = read_file(source.path)
    tables = [changed(read, "n", 1), changed(read, "word", 1), changed(read, "word", 0, "U, S")]
    publish(changed(changed(tables[0], "word", 1), "word", 0, "U, S"), output.path)
    rows = [[cell and str(cell) for cell in row] for row in output.read()[1]]
    assert rows == [["1", "U, S"], [None, None], ["5", "x"]]

    write = format_named(name).write
    stale = staticmethod(lambda _, *rest: write(read, *rest))
    monkeypatch.setattr(FORMATS.classes[name], "write", stale)
    for table in tables:
        with pytest.raises(DataError, match="would change the cell"):
            publish(table, output.path)


def test_blanked_spellings_do_not_style_a_fill(tmp_path):
    (path := tmp_path / "in.csv").write_text('k,x\n1,1.5\n2,28\n3,\n4,"7"\n')
    table = changed(changed(read_file(path), "x", 1), "x", 3, 2.0)
    filled = table.columns["x"].with_fills(np.array([2]), pa.array([3.0]))
    publish(table.with_columns([filled]), path)
    assert path.read_text() == "k,x\n1,1.5\n2,\n3,3.0\n4,2.0\n"


def test_a_blanked_cell_that_is_alone_in_its_row_is_no_empty_line(tmp_path):
    (path := tmp_path / "in.csv").write_text("x\n1\n2\n3\n")
    publish(changed(read_file(path), "x", 1), path)
    assert pd.read_csv(path)["x"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", ["int64", "Int8", "float32", "object", "category"])
def test_frames_get_the_gap_and_the_label(dtype):
    series, states = pd.Series([1, 2, 3], [7, 7, 8], dtype), np.array([0, 3, 4], np.uint8)
    result = with_fills(series, Column("n", Kind.INTEGER, pa.array([1, None, 9]), states))
    assert result.isna().tolist() == [False, True, False] and result.dropna().tolist() == [1, 9]
    assert series.tolist() == [1, 2, 3]


@pytest.mark.parametrize("size", [None, 16])
def test_before_has_the_text_of_cells_that_are_read_as_gaps(tmp_path, size):
    (path := tmp_path / "in.csv").write_text(
        "clean,n,word\n1,NA,1\n2,,None\n3,-999.0,2\n4,4,a\n5, null,b\n6,6,c\n7,7,d\n8,8,e\n"
    )
    table = read_file(path, size, missing=[-999])
    assert table["clean"].before is None
    assert table["n"].before.to_pylist() == ["NA", None, "-999.0", None, " null", None, None, None]
    assert table["word"].all_before.null_count == 8  # Alone, the first rows are numbers and a gap.

    pq.write_table(pa.table({"x": [np.nan, None, -999.0, 1.0]}), path := tmp_path / "in.parquet")
    before = read_file(path, size, missing=[-999])["x"].before
    assert before.to_pylist() == ["nan", None, "-999", None]


def test_before_has_the_markers_among_json_numbers(tmp_path):
    (path := tmp_path / "in.jsonl").write_text('{"n": 1}\n{"n": "N/A"}\n{"n": null}\n{"n": -9}\n')
    assert read_file(path, missing=[-9])["n"].before.to_pylist() == [None, "N/A", None, "-9"]
