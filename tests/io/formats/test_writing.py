from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from support import table

from gapwright.io.formats.csv import writer as csv_writer


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x,y\n1.10,TRUE\n1.10,\n,TRUE\n", "x,y\n1.10,TRUE\n1.10,TRUE\n1.1,TRUE\n"),
        ("x,y\n2.0,1\n,2\n", "x,y\n2.0,1\n2.0,2\n"),
        ("x,y\n2,1\n2,1\n2.5,1\n,2\n", "x,y\n2,1\n2,1\n2.5,1\n2,2\n"),
        ('\ufeff"x","y"\r\n"a",1\r\nNA,2', '\ufeff"x","y"\r\n"a",1\r\n"a",2'),
        ('x,y\n"a,""b""\nc", 1\n,"2"\n', 'x,y\n"a,""b""\nc", 1\n"a,""b""\nc","2"\n'),
        ('x,y\n5" disk,1\n,2\n', 'x,y\n5" disk,1\n"5"" disk",2\n'),
        (
            "x,y\n2026-10-25T02:30+02:00,1\n,2\n",
            "x,y\n2026-10-25T02:30+02:00,1\n2026-10-25T00:30:00Z,2\n",
        ),
    ],
)
def test_csv_changes_only_where_it_is_filled(project, before, after):
    project.impute(before, '"*": mode')
    assert project.output.read_bytes().decode() == after


def test_unfilled_markers_stay_and_sentinels_are_written_as_missing(project):
    project.impute(table(x="1, NA, -999"), "x: keep", "columns: {x: {missing: -999}}")
    assert project.column("x") == "1, NA, _"


def test_batches_join_up_after_rows_are_dropped(project, monkeypatch):
    monkeypatch.setattr(csv_writer, "_CELLS_PER_BATCH", 1)
    lines = [f"{i},{'' if i % 3 == 0 else i},{'' if i % 5 == 0 else '0.50'}\n" for i in range(4000)]
    project.run("i,a,b\n" + "".join(lines), "[drop_rows: {missing_in: a}, impute: {b: mean}]")
    expected = [f"{i},{i},{'0.50' if i % 5 else '0.5'}\n" for i in range(4000) if i % 3]
    assert project.output.read_text() == "i,a,b\n" + "".join(expected)


def test_parquet_keeps_every_type(project):
    levels = pa.DictionaryArray.from_arrays(
        pa.array([1, None], pa.int8()), ["z", "a", "unused"], ordered=True
    )
    source = pa.table(
        {
            "small": pa.array([3, None], pa.int8()),
            "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
            "single": pa.array([0.1, None], pa.float32()),
            "money": pa.array([Decimal("1.10"), None], pa.decimal128(9, 2)),
            "moment": pa.array(
                [1_700_000_000_000_000_001, None], pa.timestamp("ns", "Europe/Oslo")
            ),
            "day": [date(2026, 1, 1), None],
            "level": levels,
            "word": ["é", None],
            "clock": [time(1, 2), None],
            "nested": [[float("inf")], None],
        }
    )
    project.impute(
        source,
        '"*": [median], <categorical>: mode, clock: forward, nested: keep',
        output="o.parquet",
    )
    output = project.arrow()
    assert output.schema == source.schema
    assert output.drop_columns("nested").equals(source.drop_columns("nested").take([0, 0]))
    assert output["nested"].equals(source["nested"])


def test_typed_values_read_back_from_csv(project):
    source = pa.table({"f": [1.0, 2.0], "t": [datetime(2026, 1, 1, 1), None], "s": ['a,"b"', " c"]})
    project.impute(source, '"*": keep')
    assert project.output.read_text() == 'f,t,s\n1.0,2026-01-01 01:00:00,"a,""b"""\n2.0,," c"\n'


def test_cells_that_csv_has_no_type_for(project):
    source = pa.table({"list": [["a", None]], "bytes": [b"\xff"], "span": [timedelta(1, 5)]})
    project.run(source, extra="key: list")
    assert project.output.read_text().splitlines()[1] == r'"[""a"", null]",\xff,"1 day, 0:00:05"'


def test_a_lone_column_keeps_its_gaps(project):
    project.impute(pa.table({"x": [1, None, 3]}), "x: keep")
    assert len(pd.read_csv(project.output)) == 3


def test_output_options(project):
    project.write("x,y\n1.5,ø;\n,b\n", "[impute: {x: mean}]")
    options = 'output: {path: out.csv, sep: ";", decimal: ",", encoding: cp1252}'
    project.config.write_text(project.config.read_text().replace("output: out.csv", options))
    project.rerun()
    assert project.output.read_bytes() == b'x;y\n1,5;"\xf8;"\n1,5;b\n'


def test_a_declared_type_gives_one_schema_on_every_day(project):
    schemas = []
    for cells in ("_, _", "1.5, _"):
        project.impute(table(x=cells), "x: keep", "columns: {x: {type: float}}", output="o.parquet")
        schemas.append(project.arrow().schema)
    assert schemas[0] == schemas[1]
    assert schemas[0].field("x").type == pa.float64()
