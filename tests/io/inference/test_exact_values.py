"""A cell's conversion is exact, or the run stops."""

import json
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ENGINES, KEEP, table

from gapwright import DataError
from gapwright.runs import Job, Run, execute
from gapwright.table import parsing


def stored(project, name="x"):
    return pl.read_parquet(project.output)[name].to_list()


def json_file(project, *lines, name="in.jsonl"):
    (project.folder / name).write_text("".join(f"{line}\n" for line in lines))
    return project.folder / name


def json_rows(path):
    return [json.loads(line, parse_float=Decimal) for line in path.read_text().splitlines()]


def test_a_sheet_becomes_valid_csv(project):
    rows = [["city, country", "n"], ["Oslo, Norway", "5"], ['a "b"', "6"], ["two\nlines", "7"]]
    project.run(project.workbook(Data=[rows[0], *([a, int(b)] for a, b in rows[1:])]))
    assert project.rows() == rows


def test_a_column_that_is_left_alone_keeps_its_empty_rows(project):
    project.run("a,b\n1,x\n2,\n3,y\n", '[drop_columns: {names: a}, impute: {"*": keep}]')
    assert duckdb.read_csv(project.output, header=True).fetchall() == [("x",), (None,), ("y",)]
    assert project.rows() == [["b"], ["x"], [""], ["y"]]


def as_int96(project, *times, unit="us"):
    columns = {"x": pa.array(times, pa.timestamp(unit)), "nested": [[each] for each in times]}
    columns["nested"] = pa.array(columns["nested"], pa.list_(pa.timestamp(unit)))
    path = project.folder / "spark.parquet"
    pq.write_table(
        pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    return path


@ENGINES
def test_sparks_times_keep_their_instants(project, engine):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2026, 1, 2, 3, 4, 5, 6)]
    project.run(as_int96(project, *times), extra=engine, output="out.parquet")
    assert duckdb.read_parquet(str(project.output)).fetchall() == [(t, [t]) for t in times]
    assert pl.read_parquet_schema(project.output)["x"] == pl.Datetime("us")
    project.run(as_int96(project, 10**18 + 1, unit="ns"), extra=engine, output="out.parquet")
    assert pl.read_parquet(project.output)["x"].to_physical().to_list() == [10**18 + 1]


@ENGINES
def test_a_decimal_comma_is_not_assumed_among_commas(project, engine):
    lists = 'id,picks\n1,"1,2"\n2,"2,10"\n3,\n'
    project.run(lists, KEEP, engine)
    assert project.output.read_text() == lists
    amounts = 'id,x\n1,"1234,5"\n2,"0,25"\n'
    assert '`decimal: ","`' in project.refusal(amounts, KEEP, engine)
    source = '{path: in.csv, decimal: ","}'
    project.run(amounts, KEEP, engine, source=source, output="out.parquet")
    assert stored(project) == [1234.5, 0.25]


def test_a_respelled_number_is_reported_and_can_be_kept(project):
    data = "a;x\nb;1.234,50\n"
    (note,) = project.run(data).notes
    assert project.rows()[1] == ["b", "1234.50"] and "'x' were respelled" in note
    project.config.write_text(
        'source: in.csv\nsteps: []\noutput: {path: out.csv, sep: ";", decimal: ","}'
    )
    assert (project.rerun().notes, project.output.read_text()) == ([], data)


@ENGINES
def test_one_files_decimal_mark_is_not_anothers(project, engine):
    folder = project.put({"1.csv": "a;b\n1,5;2\n", "2.csv": "a,b\n1.250,3\n"})
    assert "line 2 of 2.csv" in project.refusal(folder, extra=engine)


@ENGINES
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([Decimal("0.12345678901234567891")], [0.5]),
        ([[2**53 + 1]], [[0.5]]),
        ([{"a": Decimal("0.12345678901234567891")}], [{"a": 0.5}]),
        (pa.array([datetime(9999, 1, 1)]), pa.array([1], pa.timestamp("ns"))),
    ],
)
def test_files_are_joined_only_where_no_value_changes(project, engine, one, other):
    folder = project.put({"a.parquet": {"x": one}, "b.parquet": {"x": other}})
    assert "cannot be joined" in project.refusal(folder, extra=engine)


@ENGINES
@pytest.mark.parametrize("cells", ["1E2, 20E500", "1E2, 3E5, 12", "1.5, 1e999", "1.5, 1e-999"])
def test_codes_and_numbers_beyond_a_float_stop_the_run(project, engine, cells):
    assert "type: text" in project.refusal(table(x=cells), extra=engine, output="out.parquet")
    project.run(
        table(x=cells), extra=f"{engine}\ncolumns: {{x: {{type: text}}}}", output="o.parquet"
    )
    assert stored(project) == cells.split(", ")


@ENGINES
@pytest.mark.parametrize("amount", ["99999999999999.99", "99999999999999.91", "999999999999999.88"])
def test_long_amounts_are_exact(project, engine, amount):
    project.run(table(x=f"1.5, 2.5, 3.5, {amount}"), extra=engine, output="out.parquet")
    assert stored(project)[-1] == Decimal(amount)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.18e}"]))
def test_a_printed_float_stays_a_float(number, style):
    assert parsing.numbers(pa.array([style.format(number)])).to_pylist() == [number]


@given(st.decimals(-(10**16), 10**16, places=2), st.integers(0, 6))
def test_an_amount_reads_back_with_its_digits(amount, places):
    written = amount.scaleb(-places)
    assert Decimal(str(parsing.numbers(pa.array([f"{written:f}"]))[0].as_py())) == written


def test_nanoseconds_survive_a_date_format(project):
    extra = "columns: {x: {format: '%d/%m/%Y %H:%M:%S.%f'}}"
    project.run(table(x="01/01/1970 00:00:00.000000001"), extra=extra, output="out.parquet")
    assert pl.read_parquet(project.output)["x"].to_physical().to_list() == [1]


@ENGINES
@pytest.mark.parametrize(
    ("fitted", "later", "clue"),
    [
        ("10001, 94110", "10001, 02134", "`x: {type: text}`, and refit"),
        ("1.5, 2.5", "9007199254740993", "would change"),
        ("1.5, 2.5", "99999999999999.99", "would change"),
        ("1, 2", "12.5", "`x: {type: float}`, and refit"),
        ("2026-01-01, 2026-01-02", "2026-01-01T10:00", "when the model was fitted"),
    ],
)
def test_a_models_types_change_no_cell(project, engine, fitted, later, clue):
    project.write(table(x=fitted), "[impute: {x: mode}]", f"model: m.gw\n{engine}", "out.parquet")
    execute(Run(Job.for_fit(project.config, project.folder / "m.gw", None, None)))
    project.source.write_text(table(x=later))
    with pytest.raises(DataError) as caught:
        project.rerun()
    assert clue in caught.value.message and "declared as" not in caught.value.message


AWKWARD_JSON = [
    '{"n":1,"mixed":[true,2],"deep":{"x":12345678901234567890123.5},"at":"2027-01-31T00:30+02:00"}',
    '{"n":"N/A","mixed":[1.10,null],"deep":{"other":1e2},"at":"","amount":99999999999999.99}',
    '{"mixed":{},"deep":null,"at":"2027-01-31 00:30:00.50Z","nulls":[null,null]}',
]


@pytest.mark.parametrize(
    "extra", ["", "columns: {at: {type: text}}", "columns: {at: {type: datetime}}"]
)
@pytest.mark.parametrize("padding", [0, 1500])
def test_json_lines_come_out_as_they_went_in(project, extra, padding):
    lines = ['{"n":2}'] * padding + AWKWARD_JSON
    project.run(json_file(project, *lines), KEEP, extra, output="out.jsonl")
    assert project.output.read_text().splitlines() == lines


@pytest.mark.parametrize(
    "late",
    [
        '{"n":5,"x":99999999999999.99,"s":"é"}',
        '{"n":5,"x":null}',
        '{"n":null,"x":0.30000000000000004,"s":null}',
        '{"n":123456789012345678901,"x":1.5,"s":"2026-01-01T00:00:00+01:00"}',
    ],
)
def test_flat_json_is_exact_far_below_its_first_lines(project, late):
    source = json_file(project, *['{"n":1,"x":2.5,"s":"a"}'] * 1500, late)
    project.run(source, KEEP, output="out.jsonl")
    assert json_rows(project.output) == json_rows(source)


def test_json_that_no_type_holds_reaches_parquet_as_json(project):
    project.run(json_file(project, *AWKWARD_JSON, '{"empty":{}}'), KEEP, output="out.parquet")
    rows = duckdb.read_parquet(str(project.output)).select("mixed, empty, len(nulls)").fetchall()
    assert rows == [
        ("[true,2]", None, None),
        ("[1.10,null]", None, None),
        ("{}", None, 2),
        (None, "{}", None),
    ]


FAR = pa.array([1, 3_000_000], pa.date32())


@pytest.mark.parametrize(
    ("cells", "outputs", "clue"),
    [
        ([1.5, math.inf], ["jsonl"], "infinity or NaN at row 2"),
        ([[1.5], [math.nan]], ["jsonl"], "infinity or NaN at row 2"),
        (pa.array([1, 2**31 - 1], pa.date32()), ["csv", "jsonl", "xlsx"], "9999 at row 2"),
        (pa.StructArray.from_arrays([FAR], ["day"]), ["csv", "jsonl", "xlsx"], "9999 at row 2"),
    ],
)
def test_what_an_output_cannot_hold_stops_the_run(project, cells, outputs, clue):
    for suffix in outputs:
        assert clue in project.refusal(pa.table({"x": cells}), output=f"out.{suffix}")
    assert project.run(pa.table({"x": cells}), output="out.parquet").published


def test_json_has_a_spelling_for_every_other_value(project):
    source = {
        "bytes": [b"\xff"],
        "words": ["NaN Infinity"],
        "deep": [{"exact": Decimal("1.10"), "bytes": b"\x00", "day": date(2026, 1, 2)}],
        "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "span": [timedelta(1, 5)],
        "old": pa.array([-(2**32)], pa.timestamp("s", "Europe/Amsterdam")),
    }
    project.run(pa.table(source), output="out.jsonl")
    (row,) = json_rows(project.output)
    assert datetime.fromisoformat(row.pop("old")).timestamp() == -(2**32)
    assert row == {
        "bytes": "\\xff",
        "words": "NaN Infinity",
        "deep": {"exact": Decimal("1.10"), "bytes": "\\x00", "day": "2026-01-02"},
        "map": {"k": 1},
        "span": "1 day, 0:00:05",
    }


@pytest.mark.parametrize("cells", [[5, "1E5"], [5, "1.10"], ["5", "6"]])
def test_a_sheets_text_is_not_made_a_number_unasked(project, cells):
    path = project.workbook(Data=[["n", "x"], *enumerate(cells)])
    assert "stored as text" in project.refusal(path, output="out.parquet")
    project.run(path, extra="columns: {x: {type: text}}", output="out.parquet")
    assert stored(project) == list(map(str, cells))
    project.run(path, extra="columns: {x: {type: float}}", output="out.parquet")
    assert stored(project) == list(map(float, cells))


def test_a_sheets_cells_keep_their_own_types_and_spaces(project):
    rows = [
        ("mixed", "clock", "n"),
        ("  indented", time(10, 30), 1),
        (5, time(0, 0, 1), "N/A"),
        ("1E5", time(23), 2),
        (True, time(1), 3),
    ]
    project.run(project.workbook(Data=rows), KEEP, output="out.xlsx")
    found = list(openpyxl.load_workbook(project.output).active.values)
    assert (found, found[-1][0] is True) == (rows, True)
    project.run(project.source, KEEP, output="out.parquet")
    assert stored(project, "mixed") == ["  indented", "5", "1E5", "true"]


@ENGINES
def test_a_marker_that_is_not_filled_is_written_as_it_was_read(project, engine):
    words, numbers = ["", "N/A", "null", None, "a", "?"], [math.nan, None, 1, 2, 3, 4]
    source = pa.table({"x": words, "coded": pa.array(words).dictionary_encode(), "f": numbers})
    record = project.run(source, KEEP, f"{engine}\ncolumns: {{x: {{missing: '?'}}}}", "out.parquet")
    assert (stored(project), stored(project, "coded")) == ([*words[:-1], None], words)
    assert repr(stored(project, "f")[:2]) == "[nan, None]"
    assert record.missing_after == {"x": 5, "coded": 4, "f": 2}


def test_feather_from_polars(project):
    frame = pl.DataFrame(
        {
            "n": [1, None, 3, 4],
            "kind": pl.Series(["a", "b", None, "a"], dtype=pl.Categorical),
            "size": pl.Series(["S", "L", "L", "S"], dtype=pl.Enum(["S", "L"])),
            "tags": [["x"], [], ["y", None], None],
            "deep": [{"s": "a", "b": b"1"}] * 4,
            "bytes": [b"\xff", b"", None, b"a"],
        }
    )
    frame.write_ipc(source := project.folder / "in.feather")
    expected = frame.drop_nulls("n").with_columns(pl.col("kind").fill_null("a"))
    steps = '[drop_rows: {missing_in: n}, impute: {kind: mode, "*": keep}]'
    project.run(source, steps, output="out.feather")
    assert pl.read_ipc(project.output.read_bytes()).equals(expected)
    project.run(source, steps, output="out.parquet")
    assert pl.read_parquet(project.output).rows() == expected.rows()


@ENGINES
@pytest.mark.parametrize("method", ["median", "mean", "interpolate", "knn", "linear"])
def test_durations_are_filled_as_measures(project, engine, method):
    minutes = [timedelta(minutes=each) for each in range(9)]
    source = pa.table({"n": range(9), "x": [*minutes[:4], None, *minutes[5:]]})
    extra = f"{engine}\ncolumns: {{x: {{min: 1 min}}}}"
    record = project.impute(source, f"x: {method}", extra, output="out.parquet")
    assert record.types["x"] == "duration" and not record.notes
    assert abs(stored(project)[4] - minutes[4]) <= timedelta(minutes=1)
