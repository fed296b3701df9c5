import pyarrow as pa
import pytest

from gapwright.io import ColumnParser, Declarations, Source, read_source

ROWS, COLUMNS = 5000, 8


@pytest.mark.parametrize("keep_spelling", [False, True])
def test_a_columns_text_is_freed_once_it_is_typed(tmp_path, monkeypatch, keep_spelling):
    cell = "1." + "0" * 100
    header, row = ",".join("abcdefgh"), ",".join([cell] * COLUMNS)
    (path := tmp_path / "in.csv").write_text("\n".join([header, *[row] * ROWS]))
    allocated, parse = [], ColumnParser.parse

    def measuring(*arguments):
        allocated.append(pa.total_allocated_bytes())
        return parse(*arguments)

    monkeypatch.setattr(ColumnParser, "parse", measuring)
    read_source(Source.parse({"path": str(path)}), ColumnParser(Declarations(), keep_spelling))
    freed_columns = (allocated[0] - allocated[-1]) / (ROWS * len(cell))
    assert freed_columns <= 0 if keep_spelling else freed_columns > COLUMNS - 2
