import gzip
import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from support import table

import gapwright

KEEP = '[impute: {"*": keep}]'


def read(project, data, extra=""):
    project.run(data, KEEP, extra, output="out.parquet")
    return project.arrow().to_pydict()


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ("1, -2, +3, _", "integer", [1, -2, 3, None]),
        ("1.0, 2.0", "float", [1.0, 2.0]),
        ("1e3, .5, inf", "float", [1000.0, 0.5, math.inf]),
        ("TRUE, false, NA", "boolean", [True, False, None]),
        ("yes, no", "category", ["yes", "no"]),
        ("2026-01-31, _", "date", [date(2026, 1, 31), None]),
        (
            "2026-01-31 10:00, 2026-02-01",
            "datetime",
            [datetime(2026, 1, 31, 10), datetime(2026, 2, 1)],
        ),
        ("00731, _, 04105", "category", ["00731", None, "04105"]),
        ("+4722334455, +4622334455", "category", ["+4722334455", "+4622334455"]),
        ("0x1F, 0x20", "category", ["0x1F", "0x20"]),
        ("9007199254740993, _", "integer", [9007199254740993, None]),
        ("18446744073709551615, 1", "integer", [2**64 - 1, 1]),
        ("9007199254740993, 0.5", "float", [Decimal(9007199254740993), Decimal("0.5")]),
        ("0.123456789012345678, 1", "float", [Decimal("0.123456789012345678"), 1]),
        ("-0.00012345678901234567, 1", "float", [-0.00012345678901234567, 1]),
        ("None, nuts, Nan, Null, _", "category", ["None", "nuts", "Nan", "Null", None]),
        ("None, 4, Null", "integer", [None, 4, None]),
        ("NA, N/A, NaN, null, #N/A, #DIV/0!, pear", "category", [None] * 6 + ["pear"]),
        ("NA, USA, CAN", "category", [None, "USA", "CAN"]),
        ("1, NaN, 3", "integer", [1, None, 3]),
    ],
)
def test_inference(project, cells, kind, values):
    assert read(project, table(x=cells))["x"] == values
    assert project.record.types["x"] == kind


@pytest.mark.parametrize(
    ("cells", "declared", "values"),
    [
        ("1.0, 007", "type: integer", [1, 7]),
        ("yes, N, 1", "type: boolean", [True, False, True]),
        ("1, 2", "type: text", ["1", "2"]),
        ("1, 2", "type: category", [1, 2]),
        ("1.1, 1.10", "type: category", ["1.1", "1.10"]),
        ("1, 2", "levels: [1, 2, 3+]", ["1", "2"]),
        ("1.0, 2.0", "levels: [1, 2]", [1.0, 2.0]),
        ("NO, 010, SE", "type: ordinal, levels: [NO, SE, 010]", ["NO", "010", "SE"]),
        ("10, -999, -999.0", "missing: [-999]", [10, None, None]),
        ("1.5, -9.90", "missing: -9.9", [1.5, None]),
        ("2026-01-01, 1900-01-01", "missing: 1900-01-01", [date(2026, 1, 1), None]),
        ("NA, ZA", "missing: [NA]", [None, "ZA"]),
    ],
)
def test_declared_columns(project, cells, declared, values):
    assert read(project, table(x=cells), f"columns: {{x: {{{declared}}}}}")["x"] == values


def test_a_value_far_down_decides_the_type(project):
    cells = read(project, table(x="1, " * 5000 + "2.5", y="1, " * 5000 + "007"))
    assert (cells["x"][-1], cells["y"][0], cells["y"][-1]) == (2.5, "1", "007")


def test_ids_and_free_text(project):
    numbers = ", ".join(map(str, range(60)))
    words = ", ".join(f"word{i}" for i in range(60))
    data = table(
        user_id=numbers,
        PassengerId=numbers,
        paid=numbers,
        shop_id="1, " * 59 + "2",
        note=words,
        k=numbers,
    )
    read(project, data, "key: k")
    assert list(project.record.types.values()) == [
        "id",
        "id",
        "id",
        "integer",
        "integer",
        "text",
        "id",
    ]


def test_na_among_country_codes_stops_the_run(project):
    data = table(country="NA, ZA, ZA, _")
    message = project.refusal(data, "[impute: {country: mode}]")
    assert all(part in message for part in ("'country'", "missing: [NA]", "literal: [NA]"))
    project.impute(data, "country: mode", "columns: {country: {literal: [NA]}}")
    assert project.column("country") == "NA, ZA, ZA, ZA"


@pytest.mark.parametrize(
    ("usual", "odd"),
    [("1.5", "unknown"), ("2026-01-01", "2026-02-30"), ("2026-01-01T10:00Z", "2026-01-01T10:00")],
)
def test_one_odd_cell_does_not_retype_a_column(project, usual, odd):
    message = project.refusal(table(x=f"{usual}, " * 30 + odd), KEEP)
    assert all(part in message for part in ("line 32", odd, "type: text"))


def test_a_numeric_method_names_the_stray_word(project):
    message = project.refusal(table(x="1, two, _"), "[impute: {x: mean}]")
    assert "line 3" in message
    assert "'two'" in message


def test_lines_are_counted_through_multi_line_cells_and_blank_rows(project):
    data = 'note,x\n"a\nb\r\nc",1\n\n,\nd,oops\n'
    assert "line 7" in project.refusal(data, KEEP, "columns: {x: {type: integer}}")


def test_a_value_outside_the_levels_is_refused(project):
    assert "line 3" in project.refusal(table(x="a, c"), KEEP, "columns: {x: {levels: [a, b]}}")


def test_offsets_give_distinct_instants(project):
    data = table(t="2026-10-25T02:30+02:00, 2026-10-25T02:30+01:00, _")
    project.impute(data, "t: median", output="out.parquet")
    times = [datetime(2026, 10, 25, *time, tzinfo=UTC) for time in ((0, 30), (1, 30), (1, 0))]
    assert project.arrow()["t"].to_pylist() == times


def test_empty_rows_are_skipped_and_counted(project):
    assert read(project, "a,b\n1,2\n\n,\n , \n3,\n") == {"a": [1, 3], "b": [2, None]}
    assert project.record.blank_rows_skipped == 3


def test_an_empty_line_in_a_single_column_is_a_gap(project):
    assert read(project, "a\n1\n\n3\n") == {"a": [1, None, 3]}


def test_typed_sources_keep_every_row_and_treat_nan_as_null(project):
    record = project.impute(pa.table({"x": [1.0, math.nan, None]}), "x: mean")
    assert (record.filled, record.types) == ({"x": 2}, {"x": "float"})


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffa,b\r\n1,x\r\n,y\r\n",
        "a,b\r1,x\r,y",
        "a;b\n1;x\n;y\n",
        "a\tb\n1\tx\n\ty\n",
        '"a","b"\n"1","x"\n"","y"\n',
        " a , b \n 1 , x \n , y\n",
        "\n\na,b,\n1,x,\n,y,\n",
    ],
)
def test_ways_of_saving_one_table(project, data):
    assert read(project, data) == {"a": [1, None], "b": ["x", "y"]}


def test_source_options(project):
    data = "Export\n\nby;x\nTromsø;1,5\n?;2\n".encode("cp1252")
    source = '{path: in.csv, header: 3, encoding: cp1252, decimal: ",", missing: "?"}'
    project.run(data, KEEP, source=source)
    assert project.output.read_text("utf-8") == "by,x\nTromsø,1.5\n,2\n"


@pytest.mark.parametrize(
    ("data", "clues"),
    [
        ("", ["empty"]),
        ("a,b\n1,2\n3,4,5\n", ["Line 3", "3 cells"]),
        ("a,b,a\n1,2,3\n", ["Columns 1 and 3"]),
        ('a,b\n1,"open\n2,x\n3,y\n', ["quote", "line 2"]),
        ('a,b\n1,"5 inch\n2,x\n3,"7 inch\n', ["quote", "line 2"]),
        (b"a,b\n1,2\n3,\xf8\n", ["line 3", "encoding"]),
        ('a,b\n"1,234",x\n5,y\n', ["line 2", "1,234"]),
    ],
)
def test_damaged_files_are_refused_with_the_cause(project, data, clues):
    message = project.refusal(data, KEEP)
    assert all(clue in message for clue in clues), message


def test_read_gives_nullable_columns(tmp_path):
    path = tmp_path / "t.CSV.GZ"
    path.write_bytes(gzip.compress(b"n,ok,size\n9007199254740993,true,L\n,,S\n"))
    expected = pd.DataFrame(
        {
            "n": pd.array([9007199254740993, None], "Int64"),
            "ok": pd.array([True, None], "boolean"),
            "size": pd.Categorical(["L", "S"], ["S", "L"], ordered=True),
        }
    )
    pd.testing.assert_frame_equal(gapwright.read(path, {"size": {"levels": ["S", "L"]}}), expected)


def test_an_empty_line_above_a_quoted_cell(project):
    project.run('a,b,c,d,e\n1,2,3,4,5\n\n"x",2,3,4,5\n')
    assert project.column("a") == "1, x"


def test_read_holds_unreadable_to_its_limit(tmp_path):
    (path := tmp_path / "in.csv").write_text("x\n1\ntwo\n3\n4\n")

    def read(limit):
        return gapwright.read(path, {"x": {"type": "integer", "unreadable": limit}})

    assert read("25%")["x"].isna().tolist() == [False, True, False, False]
    with pytest.raises(gapwright.DataError, match=r"25% unreadable .* first is at line 3"):
        read("24%")
