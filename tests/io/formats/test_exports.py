"""Files as other programs export them: with notes, two headers, formulas and their own types."""

import json
from datetime import date, time, timedelta

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import ENGINES, KEEP

from gapwright import Imputer
from gapwright.errors import DataError

ROWS = "k,a,b\nx,1,2\ny,,3\nz,4,4\n"


def source(project, settings, name="in.csv"):
    return f"{{path: {project.folder / name}, {settings}}}"


def cells(project):
    return [list(row) for row in openpyxl.load_workbook(project.output).active.values]


@ENGINES
@pytest.mark.parametrize(("sep", "gap"), [(";", "2,5"), (";", ""), ("\t", "2,5")])
def test_commas_in_names_and_numbers_do_not_pass_for_the_separator(project, engine, sep, gap):
    data = f"Name;Preis, EUR\nA;1,5\nB;{gap}\nC;3,5\n".replace(";", sep)
    assert "could be separated by" in project.refusal(data, KEEP, engine)
    project.run(data, KEEP, engine, source=source(project, f"sep: {json.dumps(sep)}"))
    assert project.rows()[:2] == [["Name", "Preis, EUR"], ["A", "1.5"]]


@ENGINES
@pytest.mark.parametrize(
    ("footer", "count"),
    [
        ("Source: ONS,,\n", 1),
        ('"* Provisional, as of May",,\nsee above,,\n', 2),
        (",,\n,,\nData from the census,,\nLast Updated: 12/16/2024,,\n", 2),
        ("All,2.5,3\n", 1),
    ],
)
def test_notes_below_a_table_are_no_rows(project, engine, footer, count):
    assert f"`footer: {count}`" in project.refusal(ROWS + footer, KEEP, engine)
    project.run(ROWS + footer, KEEP, engine, source=source(project, f"footer: {count}"))
    assert project.column("k") == "x, y, z"


@ENGINES
def test_a_last_row_may_have_only_its_name(project, engine):
    project.run(ROWS + "New Zealand,,\n", KEEP, engine)
    assert project.column("k") == "x, y, z, New Zealand"


def test_a_heading_merged_across_a_sheet_is_no_row(project):
    rows = [["k", "a", "b"], ["North"], ["x", 1, 2], ["South"], ["y", 3, 4]]
    book = project.workbook(["A2:C2", "A4:C4"], data=rows)
    assert "`skip: [2, 4]`" in project.refusal(book, KEEP)
    project.run(book, KEEP, source=source(project, "skip: [2, 4]", book.name))
    assert project.column("a") == "1, 3"


@ENGINES
def test_years_below_a_title_are_the_header(project, engine):
    project.run("Sales by year,,\n,2023,2024\na,2,3\nb,,3\nc,2,3\n", KEEP, engine)
    assert project.rows()[:2] == [["", "2023", "2024"], ["a", "2", "3"]]


@ENGINES
@pytest.mark.parametrize(("top", "fix"), [("k,Sales,", "header: 2"), ("k,A,B", "skip: [2]")])
def test_years_below_a_header_are_no_row(project, engine, top, fix):
    assert f"`{fix}`" in project.refusal(f"{top}\nk,2023,2024\na,2,3\nb,,3\nc,2,3\n", KEEP, engine)


def test_the_fix_for_a_pivot_table_gives_its_cells(project):
    long = pd.DataFrame({"kind": list("aabbcc"), "site": ["n", "s"] * 3, "kg": range(6)})
    book = project.folder / "in.xlsx"
    long.pivot_table(index="kind", columns="site", values=["kg"]).to_excel(book)
    assert "`header: 2` and `skip: [3]`" in project.refusal(book, KEEP)
    project.run(book, KEEP, source=source(project, "header: 2, skip: [3]", book.name))
    assert project.rows() == [["site", "n", "s"], ["a", "0", "1"], ["b", "2", "3"], ["c", "4", "5"]]


@ENGINES
def test_a_first_row_whose_number_is_a_gap_is_no_header(project, engine):
    data = "Ann,Oslo,\nBob,Rome,34\nCy,Bonn,41\nDi,Linz,22\n"
    assert "`header: false`" in project.refusal(data, KEEP, engine)


@ENGINES
def test_row_names_from_r(project, engine):
    data = '"mpg"\t"cyl"\n"Mazda"\t21\t6\n"Datsun"\t22.8\tNA\n"Fiat"\t30\t4\n'
    assert "row names" in project.refusal(data, KEEP, engine)
    fix = "header: false, names: [car, mpg, cyl], skip: [1]"
    project.run(data, KEEP, engine, source=source(project, fix))
    assert project.column("car") == "Mazda, Datsun, Fiat"


@ENGINES
def test_a_short_row_that_begins_with_a_hash_is_kept_and_comments_are_counted(project, engine):
    record = project.run("item,n,note\nbolt,5,a\n#2 pencil,7\n# seen\nnut,3,b\n", KEEP, engine)
    assert project.column("item") == "bolt, #2 pencil, nut"
    assert record.blank_rows_skipped == 1
    project.run("tag,n\n#red,1\n" + "blue,2\n" * 70 + "#random\nblue,3\n", KEEP, engine)
    assert project.column("tag").endswith("#random, blue")


@ENGINES
def test_stray_quotes_in_a_file_without_quoting_take_no_rows(project, engine):
    data = 'id\ttitle\tn\n1\t"Heroes\t5\n2\tLow\t\n3\tdisk 12"\t7\n4\t"x"\t\n'
    assert "`escape: none`" in project.refusal(data, KEEP, engine)
    project.run(data, KEEP, engine, source=source(project, "escape: none"))
    assert project.column("title") == '"Heroes, Low, disk 12", "x"'
    project.run(data, KEEP, engine, source=source(project, "escape: double"))
    assert project.column("id") == "1, 4"


@ENGINES
def test_spaces_before_a_quote_are_layout_far_down_a_file_too(project, engine):
    project.run("n,x\n" + f"1,{'a' * 4000}\n" * 20 + '2, "b"\n', KEEP, engine, "out.parquet")
    assert pl.read_parquet(project.output)["x"][-1] == "b"
    assert "quotes" in project.refusal('c\nx\nx\n "\nx\n', KEEP, engine)


@ENGINES
def test_a_run_says_when_another_column_settles_the_thousands(project, engine):
    record = project.run("lat;price\n52.520;1,5\n48.137;\n50.110;2,5\n", KEEP, engine)
    assert any("1.234 in lat are read as thousands" in note for note in record.notes)


@ENGINES
def test_addresses_are_not_blamed_for_a_comma(project, engine):
    data = "ip,p\n192.168.100.101,1\n172.217.160.110,\n"
    assert "`ip: {type: text}`" in project.refusal(data, KEEP, engine)
    assert "comma" not in project.refusal(data, KEEP, engine)


@ENGINES
def test_bigquerys_times(project, engine):
    data = "t\n2024-01-01 00:00:00 UTC\n2024-01-01 06:00:00.25 UTC\n"
    project.run(data, KEEP, engine, "out.parquet")
    assert pl.read_parquet(project.output)["t"].dt.epoch("ms").to_list() == [
        1704067200_000,
        1704088800_250,
    ]


def test_formulas_from_xlsxwriter_have_no_result(project):
    book = project.folder / "in.xlsx"
    frame = pl.DataFrame({"k": list("xyz"), "a": [1, 2, 3]})
    frame.write_excel(book, formulas={"b": "=[@a]*2"})
    assert "C2" in project.refusal(book, KEEP)
    frame.write_excel(book, column_totals=True)
    assert "`footer: 1`" in project.refusal(book, KEEP)
    project.run(book, KEEP, source=source(project, "footer: 1", book.name))
    assert project.column("a") == "1, 2, 3"


def test_a_formula_may_give_zero_and_other_sheets_do_not_matter(project):
    with xlsxwriter.Workbook(path := project.folder / "in.xlsx") as book:
        book.add_worksheet("other").write("A1", "=1+1")
        sheet = book.add_worksheet("data")
        sheet.write("A1", "a")
        sheet.write_formula("A2", "=0*1", value=0)
        sheet.write_formula("A3", "=2*1", value=2)
    project.run(path, KEEP, source=source(project, "sheet: data", path.name))
    assert project.column("a") == "0, 2"


def test_a_sheets_postcodes_keep_the_zeros_that_it_shows(project):
    book = openpyxl.load_workbook(path := project.workbook(data=[["zip"], [2134], [90210], [501]]))
    for cell in book.active["A"]:
        cell.number_format = "00000"
    book.save(path)
    project.run(path, KEEP)
    assert project.column("zip") == "02134, 90210, 00501"


@pytest.mark.parametrize("cell", [time(6, 30), timedelta(hours=30)])
def test_a_fill_in_a_sheet_has_its_columns_type(project, cell):
    book = project.workbook(data=[["k", "t"], ["a", cell], ["b", None], ["c", cell]])
    project.impute(book, "t: mode", output="out.xlsx")
    assert cells(project)[2] == ["b", cell]


def test_a_workbooks_only_sheet_is_not_replaced_under_another_name(project):
    project.workbook(Budget=[["a"], [1]]).rename(project.folder / "out.xlsx")
    assert "`sheet`" in project.refusal(ROWS, KEEP, output="out.xlsx", status=2)
    assert cells(project) == [["a"], [1]]


def test_a_name_with_a_nul_is_refused(project):
    assert "NUL" in project.refusal(pa.table({"a\0b": [1]}), KEEP, output="out.feather")


@ENGINES
def test_an_index_that_pandas_stored_as_a_range_is_a_column(project, engine):
    frame = pd.DataFrame({"v": range(40)}, pd.RangeIndex(1980, 2060, 2, name="year"))
    frame.to_parquet(path := project.folder / "in.parquet", row_group_size=7)
    project.run(path, KEEP, engine)
    assert pd.read_csv(project.output, index_col="year")["v"].to_dict() == frame["v"].to_dict()


@ENGINES
def test_duckdbs_intervals_stay_intervals(project, engine):
    query = "from (values (interval '1 month'), (interval '2 days 25:00:00.5'), (null)) t(i)"
    duckdb.sql(query).write_parquet(str(path := project.folder / "in.parquet"))
    project.run(path, KEEP, engine, "out.parquet")
    found = duckdb.sql(f"select i::interval::text from '{project.output}'").fetchall()
    assert found == duckdb.sql(f"select i::text from ({query})").fetchall()


def test_pandas_periods_are_written_as_they_print(project):
    months = pd.PeriodIndex(["2024-01", None], freq="M")
    pd.DataFrame({"m": months, "n": [1, 2]}).to_parquet(path := project.folder / "in.parquet")
    config = project.write(path, KEEP)
    assert project.call("run", "--no-prefect", config).returncode == 0
    assert project.column("m") == "2024-01, _"


@ENGINES
def test_an_infinite_date_can_be_declared_missing(project, engine):
    query = "from (values (date '2024-01-01', 1), ('infinity'::date, 2)) t(d, n)"
    duckdb.sql(query).write_parquet(str(path := project.folder / "in.parquet"))
    project.run(path, KEEP, engine + "\ncolumns: {d: {missing: [infinity]}}")
    assert project.column("d") == "2024-01-01, _"


def ordered(cells, levels):
    return {"x": pa.array(pd.Categorical(cells, levels, ordered=True))}


@ENGINES
def test_ordered_levels_of_several_files_keep_their_order(project, engine):
    files = {
        "a.parquet": ordered(["mid", "high", None], ["mid", "high"]),
        "b.parquet": ordered(["low", "low", "mid"], ["low", "mid", "high"]),
    }
    project.impute(project.put(files), "x: median", engine, output="out.parquet")
    found = pd.read_parquet(project.output)["x"]
    assert (list(found.cat.categories), found[2]) == (["low", "mid", "high"], "mid")
    folder = project.put({"b.parquet": ordered(["low", "high"], ["low", "high"])})
    assert "levels: [...]" in project.refusal(folder, KEEP, engine)
    project.impute(folder, "x: median", engine + "\ncolumns: {x: {levels: [low, mid, high]}}")


@ENGINES
def test_a_files_empty_column_takes_the_other_files_type(project, engine):
    files = {"a.parquet": {"x": pa.nulls(2, pa.float64())}, "b.parquet": {"x": ["p", "q"]}}
    project.run(project.put(files), KEEP, engine, "out.parquet")
    assert pq.read_table(project.output)["x"].to_pylist() == [None, None, "p", "q"]


def test_nan_among_json_strings_is_a_gap(project):
    rows = [{"sex": "f"}, {"sex": float("nan")}, {"sex": "f"}]
    (path := project.folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    project.impute(path, "sex: mode")
    assert project.column("sex") == "f, f, f"


def test_bands_from_pd_cut_are_filled():
    frame = pd.DataFrame(
        {"band": pd.cut([1, 5, 5, float("nan")], [0, 3, 6]), "v": [1.0, None, 3, 3]}
    )
    filled = Imputer().fit_transform(frame)
    assert filled["band"].dtype == frame["band"].dtype
    assert not filled.isna().any(axis=None)


def test_a_model_of_times_without_a_zone_takes_none_with_one():
    frame = pd.DataFrame({"t": pd.to_datetime([date(2024, 1, 1), None])})
    with pytest.raises(DataError, match="time zone"):
        Imputer("median").fit(frame).transform(frame.assign(t=frame["t"].dt.tz_localize("UTC")))
