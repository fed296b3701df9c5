"""A guess that would change a cell or lose a row stops the run. The unambiguous just works."""

import gzip
from decimal import Decimal

import polars as pl
import pytest
from support import ENGINES, KEEP, table
from typer.testing import CliRunner

from gapwright.cli.commands import app

ROWS = [["site", "note", "kg"], ["a", "x", "1"], ["b", "", ""], ["c", "y", ""], ["d", "z", "4"]]
PLAIN = "".join(",".join(row) + "\n" for row in ROWS)
SHORT = "site,note,kg\na,x,1\nb\nc,y\nd,z,4\n"


def stored(project, name="x"):
    return pl.read_parquet(project.output)[name].to_list()


@ENGINES
@pytest.mark.parametrize(
    "data",
    [
        '# Station 5, "north\n#\n# Units: kg\n' * 40 + PLAIN,
        "# one,two,three\n" + PLAIN,
        "# Gauge\n# Units\n" + PLAIN.replace(",", "\t"),
        PLAIN.replace("c,y", "# checked\nc,y") + "# end\n",
        SHORT,
        SHORT.replace("\n", "\r\n"),
        SHORT.replace("c,y", '"c","y"'),
        PLAIN.replace(",", "\t").encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
    ],
)
def test_what_is_not_ambiguous_just_works(project, engine, data):
    project.run(data, KEEP, engine)
    assert project.rows() == ROWS


@ENGINES
@pytest.mark.parametrize("header", ["#,name", "# n,name"])
def test_a_header_and_rows_may_begin_with_a_hash(project, engine, header):
    project.run(data := f"{header}\n#1,ann\n#2,bob\n3,cy\n", KEEP, engine)
    assert project.output.read_text() == data


@ENGINES
@pytest.mark.parametrize("suffix", ["csv", "csv.gz"])
def test_sparks_backslashes(project, engine, suffix):
    data = b'n,x\n1,"a\\\\b,c"\n2,plain\\\n3,"say \\"hi\\", then\ngo"\n4,"5\\""\n'
    source = project.folder / f"in.{suffix}"
    source.write_bytes(gzip.compress(data) if "gz" in suffix else data)
    project.run(source, KEEP, engine)
    assert project.column("x") == 'a\\b,c, plain\\, say "hi", then\ngo, 5"'
    project.run('n,x\n1,"C:\\dir\\"\n2,"a\\""b"\n', KEEP, engine)
    assert project.column("x") == 'C:\\dir\\, a\\"b'


@ENGINES
@pytest.mark.parametrize(
    ("data", "fix", "rows"),
    [
        ("a,b,c\nann,oslo,1\nbo,2\ncy,rome,3\n", "short_rows: true", 3),
        ("n,b,c\n1,two\nlines,5\n2,x,6\n3,y,7\n", "skip: [3]", 3),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "footer: 1", 2),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "footer: 0", 3),
        ("city,n\nNew York,1\nOslo,2\nSource: the census\n", "footer: 1", 2),
        ("a,b\n1,2\n3,4\na,b\n5,6\n", "skip: [4]", 3),
        ("a,b\nx,y\n\ufeffa,b\nz,w\n\ufeffa,b\nu,v\n", "skip: [header]", 3),
        (
            'age,city\nHow old are you?,Where?\n{"ImportId":"QID1"},{}\n34,a\n,b\n41,c\n',
            "skip: [2, 3]",
            3,
        ),
        ("#  USGS\nsite\tflow\n15s\t14n\n1\t2.5\n2\t3.5\n", "skip: [3]", 2),
        ("6,148,72\n1,85,66\n8,,64\n", "header: false", 3),
        ("6,148,72\n1,85,66\n8,,64\n", "header: 1", 2),
        ("ann,2026-01-02\nbo,2026-01-03\n", "header: false", 2),
        ("ann,cat\nbo,cow\ncy,cat\n", "header: false", 3),
        ("Norway,2019\nSweden,2020\n", "header: false", 2),
    ],
)
def test_a_stop_names_a_setting_that_works(project, engine, data, fix, rows):
    assert f"`{fix}`" in project.refusal(data, KEEP, engine)
    extra = engine + "\ncolumns: {b: {type: text}}" * data.startswith("a,b,c\nann")
    assert project.run(data, KEEP, extra, source=f"{{path: in.csv, {fix}}}").rows_out == rows


@ENGINES
def test_names_for_a_file_without_a_header(project, engine):
    data = "6,148,72\n1,85,66\n8,,64\n"
    project.run(data, KEEP, engine, source='{path: in.csv, header: false, names: [a, "b,c", d]}')
    assert project.output.read_text() == 'a,"b,c",d\n' + data
    message = project.refusal(data, extra=engine, source="{path: in.csv, names: [a, b, c]}")
    assert "'b' has 1 gap, the first at line 3" in message
    assert "2 names" in project.refusal(
        data, extra=engine, source="{path: in.csv, names: [a, b]}", status=2
    )
    project.run(data, KEEP, engine, source="{path: in.csv, header: 1, names: [a, b, c]}")
    assert project.output.read_text() == "a,b,c\n1,85,66\n8,,64\n"


def test_a_sheet_without_a_header(project):
    path = project.workbook(Data=[[], [None, 6, 148], [None, 1, None]])
    assert "`header: false`" in project.refusal(path)
    message = project.refusal(path, source="{path: in.xlsx, header: false}")
    assert "'column_2' has 1 gap, the first at line 3" in message


@pytest.mark.parametrize("header", ["country,2019,2020", "id,1,2", "country,1/22/20,1/23/20"])
def test_numbers_and_dates_can_be_names(project, header):
    first = "7" if header.startswith("id") else "Norway"
    assert project.run(f"{header}\n{first},5,6\n{first},7,8\n").rows_out == 2


@ENGINES
@pytest.mark.parametrize(
    "data",
    [
        "name,city,,\nAnn,Oslo,,\nBob,Rome,note,x\nCy,Bern,,\n",
        "name,city,,\nAnn,Oslo,a,b\nBob,Rome,c,d\nCy,Bern,e,f\n",
    ],
)
def test_a_header_with_empty_names_is_the_header(project, engine, data):
    record = project.run(data, KEEP, engine)
    assert list(record.types) == ["name", "city", "column_3", "column_4"]
    assert project.output.read_text() == data


def test_a_stray_separator_does_not_make_the_rows_above_it_titles(project):
    assert "Line 4" in project.refusal("name\nann\nbob\nsmith, j\ncy\n")


def test_merged_cells_hold_their_value_in_every_row(project):
    rows = [
        ["Sales"],
        ["region", "n"],
        ["North", 1],
        [None, 2],
        [None, 3],
        ["South", 4],
        ["South", 5],
    ]
    record = project.impute(project.workbook(["A1:B1", "A3:A5"], Data=rows), "region: mode")
    assert (project.column("region"), record.filled) == ("North, North, North, South, South", {})


@ENGINES
@pytest.mark.parametrize(
    "cells", ["NA, EU, APAC, LATAM", "NA, EMEA, APAC", "NA, ZA, DE, NO, Other"]
)
def test_na_among_regions_stops_the_run(project, engine, cells):
    assert "literal: [NA]" in project.refusal(table(x=cells), "[impute: {x: mode}]", engine)


@ENGINES
@pytest.mark.parametrize("marker", [".", "?", "-", ":", "***", "unknown"])
@pytest.mark.parametrize("count", [1, 30])
def test_markers_among_numbers_stop_the_run_however_many(project, engine, marker, count):
    data = table(x=", ".join(["1", *[marker] * count, "3"]))
    assert "missing: [THE VALUE]" in project.refusal(data, '[impute: {"*": mode}]', engine)
    project.impute(data, "x: mean", f'{engine}\ncolumns: {{x: {{missing: "{marker}"}}}}')
    assert project.column("x") == "1, " + "2, " * count + "3"


@ENGINES
def test_a_frequent_word_among_numbers_stops_the_run(project, engine):
    cells = ", ".join(f"{n}, refused" for n in range(30))
    assert "line 3" in project.refusal(table(x=cells), KEEP, engine.replace("16", "100"))
    labels = table(x="0, 1, 2, 3+, " * 20 + "0", y="4, f, r, 4, " * 20 + "4")
    assert project.run(labels, KEEP, engine.replace("16", "100")).published


@ENGINES
@pytest.mark.parametrize(
    ("cells", "fill", "values"),
    [
        (['"$1,200.00"', "-$3.50"], "$598.25", [1200, -3.5]),
        (['"$1,200"', "$4"], "$602", [1200, 4]),
        (["5 €", "7.50 €"], "6.25 €", [5, 7.5]),
        (["12%", "-3.4%"], "4.3%", [0.12, -0.034]),
        (
            ["£99999999999999.99", "£0.01"],
            "£50000000000000.00",
            [Decimal("99999999999999.99"), Decimal("0.01")],
        ),
    ],
)
@pytest.mark.parametrize("declared", ["", "columns: {x: {type: float}}"])
def test_amounts_and_percentages_are_numbers(project, engine, cells, fill, values, declared):
    data = f"n,x\n1,{cells[0]}\n2,{cells[1]}\n3,\n"
    project.impute(data, "<numeric>: median", f"{engine}\n{declared}")
    assert project.output.read_text() == f"{data[:-1]}{fill}\n"
    project.run(data, KEEP, f"{engine}\n{declared}", "out.parquet")
    assert stored(project) == [*values, None]


@ENGINES
@pytest.mark.parametrize(
    "cells",
    ["1.5, <0.5, <0.5", "4.9 p, 5.1, 5.0 p", "4.9 p, 5.1 e", "$5, €6", "12%, 0.5", "$5, ($6)"],
)
@pytest.mark.parametrize("declared", ["", "columns: {x: {type: float}}"])
def test_numbers_with_other_remarks_stop_the_run(project, engine, cells, declared):
    assert "type: text" in project.refusal(table(x=cells), KEEP, f"{engine}\n{declared}")


@pytest.mark.parametrize(("name", "fix"), [("a.xls", "Save it as .xlsx"), ("a.zip", "Unpack it")])
def test_a_format_that_is_not_read_says_what_to_do(project, name, fix):
    assert fix in project.refusal(project.put({name: "x"}) / name, status=2)


def drafted(project, data):
    project.write(data)
    project.config.unlink()
    assert (
        CliRunner().invoke(app, ["init", str(project.source), "-o", str(project.config)]).exit_code
        == 0
    )
    project.output = project.folder / "out" / "job_clean.csv"
    return project.rerun()


@ENGINES
@pytest.mark.parametrize("name", ["customer_id", "CustomerID", "store_key"])
@pytest.mark.parametrize("cells", ["1, 1, 9, _", "1.0, 1.0, 9.0, _", "a, a, b, _"])
def test_no_pattern_invents_a_key(project, engine, name, cells):
    message = project.refusal(
        table(**{name: cells}), '[impute: {<numeric>: median, "*": mode}]', engine
    )
    assert f"`{name}: keep`" in message
    assert project.impute(table(**{name: cells}), f"{name}: mode", engine).filled == {name: 1}


def test_a_draft_invents_no_key_and_no_half_flag(project):
    drafted(
        project,
        table(customer_id="1, 1, 9, _", paid="0.0, 1.0, _, _", zip="10001, 94110, 10001, 10001"),
    )
    assert project.column("customer_id") == "1, 1, 9, _"
    assert set(project.column("paid").split(", ")[2:]) <= {"0", "1"}
    assert "zip: {type: category}" in project.config.read_text()


@ENGINES
@pytest.mark.parametrize("method", ["mean", "linear", "{method: em, draw: true}"])
def test_a_flag_that_is_stored_as_floats_is_filled_with_0_or_1(project, engine, method):
    data = table(n="1, 2, 3, 4, 5, 6, 7, 8", x="0.0, 1.0, 0.0, 0.0, 1.0, _, _, _")
    project.impute(data, f"x: {method}", engine)
    assert set(project.column("x").split(", ")) == {"0.0", "1.0"}
    project.impute(data, "x: mean", f"{engine}\ncolumns: {{x: {{type: float}}}}")
    assert project.column("x").endswith("0.4")


@ENGINES
def test_a_fill_is_never_a_sentinel(project, engine):
    data, extra = table(x="-1, 1, -2, 8, 0"), f"{engine}\ncolumns: {{x: {{missing: [0]}}}}"
    assert "means missing" in project.refusal(data, "[impute: {x: median}]", extra)
    project.impute(data, "x: [median, mean]", extra)
    assert (project.column("x"), project.fills()[0]["method"]) == ("-1, 1, -2, 8, 2", "mean")


@ENGINES
def test_a_filled_time_is_recorded_as_its_format_writes_it(project, engine):
    project.impute(table(x="13/01/2026 10:00, 13/01/2026 10:01, _"), "x: mean", engine)
    assert project.column("x").endswith(", 13/01/2026 10:01")
    assert project.fills()[0]["value"] == "2026-01-13 10:01:00"
