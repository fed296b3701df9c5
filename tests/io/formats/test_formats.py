import json
import tempfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project, table

from gapwright.io import ColumnParser, Declarations, Source, read_source
from gapwright.io.restoring import table_to_arrow

KEEP = '[impute: {"*": keep}]'
WORDS = st.text("ab,\"'\\\n=é<&😀", max_size=6).map(lambda text: f"q{text}q")
PLAIN = {
    pa.int64(): st.integers(-(10**14), 10**14),
    pa.float64(): st.floats(allow_nan=False, allow_infinity=False),
    pa.string(): WORDS,
    pa.date32(): st.dates(date(1901, 1, 1)),
    pa.timestamp("s"): st.integers(0, 4 * 10**9).filter(lambda seconds: seconds % 86400),
}
WIDE = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.bool_(): st.booleans(),
    pa.timestamp("ns", "Europe/Oslo"): st.integers(0, 2 * 10**18),
}
TYPED = {
    pa.decimal128(30, 4): st.decimals(-(10**20), 10**20, places=4),
    pa.uint8(): st.integers(0, 255),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.duration("ms"): st.integers(0, 10**9),
    pa.binary(): st.binary(max_size=4),
    pa.list_(pa.struct({"a": pa.int8()})): st.lists(
        st.fixed_dictionaries({"a": st.integers(0, 9)}), max_size=2
    ),
}


@st.composite
def tables(draw, types):
    rows = draw(st.integers(1, 6))
    chosen = draw(st.lists(st.sampled_from(list(types)), min_size=1, max_size=4))
    columns = [
        pa.array(draw(st.lists(st.none() | types[each], min_size=rows, max_size=rows)), each)
        for each in chosen
    ]
    return pa.table({"id": range(rows), **{f"c{i}": column for i, column in enumerate(columns)}})


def round_trip(arrow, name):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        project.run(arrow, KEEP, output=name)
        return table_to_arrow(
            read_source(
                Source.parse({"path": str(project.output)}), ColumnParser(Declarations())
            ).table
        )


def assert_same_values(back, original):
    assert back.column_names == original.column_names
    for got, wanted in zip(back.columns, original.columns, strict=True):
        assert got.to_pylist() == wanted.to_pylist()


@given(tables(PLAIN | WIDE | TYPED), st.sampled_from(["o.parquet", "o.feather", "o.ARROW"]))
def test_typed_formats_keep_types_and_values(arrow, name):
    back = round_trip(arrow, name)
    assert_same_values(back, arrow)
    if pa.timestamp("s") not in arrow.schema.types:  # Parquet has no unit as coarse.
        assert back.schema.types == arrow.schema.types


@given(tables(PLAIN | WIDE), st.sampled_from(["o.csv", "o.tsv.gz", "o.jsonl", "o.ndjson.gz"]))
def test_text_formats_keep_values(arrow, name):
    assert_same_values(round_trip(arrow, name), arrow)


@given(tables(PLAIN | {pa.bool_(): st.booleans()}))
def test_workbooks_keep_values(arrow):
    assert_same_values(round_trip(arrow, "o.xlsx"), arrow)


def test_a_sheet_as_people_keep_it(project):
    rows = [
        ["Deliveries"],
        [],
        ["zip", "code", "kg", "day"],
        ["00731", "12", 1.234, date(2026, 1, 2)],
        [],
        [None, "13", "#N/A", datetime(2026, 1, 3, 4)],
        ["04105", "14", "NA", None],
    ]
    path = project.workbook(Notes=[["nothing"], [1]], Data=rows)
    project.run(path, KEEP, output="o.parquet")
    assert project.arrow().to_pydict() == {
        "zip": ["00731", None, "04105"],
        "code": ["12", "13", "14"],
        "kg": [1.234, None, None],
        "day": [datetime(2026, 1, 2), datetime(2026, 1, 3, 4), None],
    }
    project.workbook(Old=rows[:5], Data=rows)
    assert "They are Old, Data" in project.refusal(path, KEEP)
    assert project.run(path, KEEP, source="{path: in.xlsx, sheet: Old}").rows_out == 1
    assert "Did you mean 'Data'?" in project.refusal(
        path, source="{path: in.xlsx, sheet: data}", status=2
    )


@pytest.mark.parametrize(
    ("rows", "clue"),
    [
        ([["a", "b"], [1, "=A2+1"]], "cell B2"),
        ([["a", "b"], *([1, 2],) * 30, [1, "oops"]], "line 32"),
        ([["a", "b"], ["x", 1], ["y", 2], ["Total", 3]], "footer: 1"),
        ([], "empty"),
    ],
)
def test_a_sheet_that_would_be_misread(project, rows, clue):
    assert clue in project.refusal(project.workbook(Data=rows), KEEP)


def test_nothing_written_to_a_workbook_becomes_a_formula_or_loses_digits(project):
    texts = ["=1+1", "{=SUM(A1)}", "http://example.invalid", "00731", "<r><t>x</t></r>"]
    project.run(
        pa.table({"=name": texts, "big": [2**53 + 1] * 5, "f": [0.1 + 0.2] * 5}), output="o.xlsx"
    )
    header, *rows = openpyxl.load_workbook(project.output).active.rows
    assert [(row[0].value, row[0].data_type, row[0].hyperlink) for row in [header, *rows]] == [
        (text, "s", None) for text in ["=name", *texts]
    ]
    assert [cell.value for cell in rows[0][1:]] == ["9007199254740993", 0.1 + 0.2]


def test_json_lines(project):
    lines = [
        '{"n": 9007199254740993, "code": "007", "at": "2026-01-01T12:00:00+01:00", '
        '"deep": {"on": "2026-01-01"}, "x": 0.1234567890123456789}',
        "",
        '{"n": null, "code": "12", "deep": {"on": "2026-01-02"}, "x": 1, "late": true}',
    ]
    path = project.folder / "in.jsonl"
    path.write_text("\n".join(lines))
    project.impute(path, 'n: mean, "*": keep', output="o.jsonl")
    first, second = (
        json.loads(line, parse_float=Decimal) for line in project.output.read_text().splitlines()
    )
    assert first == json.loads(lines[0], parse_float=Decimal)
    assert (second["n"], second["code"], second["late"]) == (9007199254740993, "12", True)


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ('{"a": 1}\n{"a": \n', "Line 2"),
        ('[{"a": 1}]', "Line 1"),
        ('{"a": 1, "a": 2}', "Line 1"),
        ('{"a": 1}\n{"a": 2}\n{"a": true}', "row 3"),
        ("", "empty"),
    ],
)
def test_damaged_json_lines(project, text, clue):
    path = project.folder / "in.jsonl"
    path.write_text(text)
    assert clue in project.refusal(path)


def test_a_glob_is_typed_as_one_table(project):
    project.put({"b.csv": "x;zip\n2,5;007\n", "a.csv": "zip,x\n10,1\n", "sub/c.csv": "other\n1\n"})
    project.run(project.folder / "in/*.csv", output="o.parquet")
    assert project.arrow().to_pydict() == {"zip": ["10", "007"], "x": [1, 2.5]}


@pytest.mark.parametrize(
    ("suffix", "one", "other"),
    [
        ("csv", "x\n1\n", "x\nNA\n"),
        ("parquet", {"x": pa.array([1], pa.int8())}, {"x": pa.nulls(1, pa.int64())}),
    ],
)
def test_a_folder_of_hive_partitions(project, suffix, one, other):
    files = {
        f"day=2026-01-01/shop=a%2C b/0.{suffix}": one,
        f"day=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/0.{suffix}": other,
    }
    folder = project.put(files | {"_SUCCESS": "", "README.md": "notes"})
    record = project.impute(folder, '"*": mode')
    assert project.output.read_text() == 'x,day,shop\n1,2026-01-01,"a, b"\n1,2026-01-02,"a, b"\n'
    assert record.types["day"] == "date" and "README.md" in record.notes[-1]
    assert f"of day=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/0.{suffix}" in project.refusal(
        folder
    )


@pytest.mark.parametrize(
    ("files", "status", "clue"),
    [
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x\n1\n"}, 1, "has the column 'y'"),
        ({"a.parquet": {"x": [2**53 + 1]}, "b.parquet": {"x": [0.5]}}, 1, "cannot be joined"),
        ({"a.parquet": {"x": [1]}, "b.csv": "x\n1\n"}, 2, "several formats"),
        ({"_SUCCESS": ""}, 2, "There is no file"),
    ],
)
def test_files_that_do_not_belong_together(project, files, status, clue):
    assert clue in project.refusal(project.put(files), status=status)


@pytest.mark.parametrize(
    ("source", "output"),
    [("in", "in/deep/clean.csv"), ("in/*.csv", "in/clean.csv"), ("in/**/*.csv", "in/a/b.csv")],
)
def test_an_output_that_the_source_would_read_is_refused(project, source, output):
    project.put({"a.csv": table(x="1")})
    assert "read as part of it" in project.refusal(project.folder / source, output=output, status=2)
    assert project.run(project.folder / "in/*.csv", output="in/clean.parquet").published


def test_a_name_with_brackets_is_no_glob(project):
    assert (
        project.run(
            project.put({"[old]/a [1].csv": "x\n1\n"}) / "[old]/a [1].csv",
            source="'in/[old]/a [1].csv'",
        ).rows_out
        == 1
    )
