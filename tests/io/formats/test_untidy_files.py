from datetime import date, datetime

import pytest
from support import table

from gapwright.runs import Job, Run, execute

KEEP = '[impute: {"*": keep}]'
CLEAN = {
    "day": [date(2026, 1, 31), date(2026, 2, 1), None],
    "amount": [1234.5, None, 0.25],
    "shop": ["a, b", "c", "d"],
}


def read(project, data, extra="", **options):
    project.run(data, KEEP, extra, output="out.parquet", **options)
    return project.arrow().to_pydict()


def saved(sep=",", days=("2026-01-31", "2026-02-01"), amounts=("1234.5", "0.25"), end="\n"):
    rows = [
        ["day", "amount", "shop"],
        [days[0], amounts[0], '"a, b"'],
        [days[1], "", "c"],
        ["", amounts[1], "d"],
    ]
    return "".join(sep.join(row) + end for row in rows)


@pytest.mark.parametrize(
    "data",
    [
        *(saved(sep) for sep in (",", ";", "\t", "|", ", ", " ; ")),
        *(saved(end=end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n  \n", "\n,,\n")),
        saved(end=",\n").replace("shop,", "shop"),
        saved().replace("shop", "shop,"),
        "sep=;\r\n" + saved(";"),
        "Sales report\n" + saved(),
        "Sales report,,\n,,\n" + saved(),
        "Exported by; sales desk, north\nRows: 3\n\n" + saved(";"),
        saved(";", amounts=("1234,5", "0,25")),
        saved(";", amounts=("1.234,50", "0,25")),
        saved(";", amounts=("1\N{NO-BREAK SPACE}234,5", "0,25")),
        saved(amounts=('"1,234.50"', ".25")),
        saved(amounts=("1'234.5", "0.25")),
        saved(days=("31/01/2026", "01/02/2026")),
        saved(days=("1/31/2026", "2/1/2026")),
        saved(days=("31.01.2026", "01.02.2026")),
        saved(days=("2026/01/31", "2026/02/01")),
        saved(days=("31 Jan 2026", "1 Feb 2026")),
        saved(days=("31-Jan-2026", "01-Feb-2026")),
        saved(days=('"January 31, 2026"', '"February 1, 2026"')),
    ],
)
def test_every_way_of_saving_gives_the_clean_table(project, data):
    assert read(project, data) == CLEAN


def test_a_skipped_title_is_reported(project):
    read(project, "Sales\n\n" + saved())
    assert "was found on line 3" in project.record.notes[0]


def test_times_of_day(project):
    cells = read(
        project,
        table(a="13/01/2026 09:05, 01/02/2026 23:00", b="1/13/2026 9:05 AM, 2/1/2026 11:00 PM"),
    )
    assert cells["a"] == cells["b"] == [datetime(2026, 1, 13, 9, 5), datetime(2026, 2, 1, 23)]


@pytest.mark.parametrize(
    ("data", "count"),
    [
        ("n;x\n1.234;0,5\n", 1234),
        ('n,x\n"1,234",0.5\n', 1234),
        ("n;x\n1,234;0,5\n", 1.234),
        ("n,x\n1.234,a\n", 1.234),
    ],
)
def test_another_column_settles_a_mark(project, data, count):
    assert read(project, data)["n"] == [count]


def test_a_cell_far_down_settles_a_column(project):
    data = "day;n\n" + "01/02/2026;1,234\n" * 3000 + "01/13/2026;1,5\n"
    cells = read(project, data)
    assert (cells["day"][0], cells["n"][0]) == (date(2026, 1, 2), 1.234)


def test_a_cell_far_down_that_breaks_the_rule_stops_the_run(project):
    assert "line 3002" in project.refusal("a;n\n" + "x;1,5\n" * 3000 + "x;1.5\n", KEEP)
    assert "line 3002" in project.refusal(
        "a,d\n" + "x,13/01/2026\n" * 3000 + "x,01/13/2026\n", KEEP
    )


@pytest.mark.parametrize(
    ("data", "clues", "source", "columns", "expected"),
    [
        (
            table(x="01/01/2026, 01/02/2026"),
            ["'x'", "line 3", 'format: "%d/%m/%Y"'],
            "",
            "format: '%d/%m/%Y'",
            [date(2026, 1, 1), date(2026, 2, 1)],
        ),
        (
            table(x="1/31/55"),
            ["'x'", "line 2", "format:"],
            "",
            "format: '%m/%d/%y'",
            [date(2055, 1, 31)],
        ),
        ('a,x\nb,5\nb,"1,234"\n', ["'x'", "line 3", 'decimal: "."'], "decimal: '.'", "", [5, 1234]),
        ("a;x\nb;1.234\n", ["'x'", "line 2", 'decimal: ","'], "decimal: ','", "", [1234]),
        (
            table(x="kg, 1, 2", y="cm, 1, 2"),
            ["Line 2", "column 2", "skip: [2]"],
            "skip: [2]",
            "",
            [1, 2],
        ),
        (
            "shop,x\na,1\nb,2\nTotal,3\n",
            ["Line 4", "column 1", "footer: 1"],
            "footer: 1",
            "",
            [1, 2],
        ),
        ("shop,x\na,1\nb,2\nTotal,3\n", ["footer: 0"], "footer: 0", "", [1, 2, 3]),
        (
            "shop,x,y\na,1,5\nb,2,5\nc,4,5\n,7,15\n",
            ["line 5", "'x'", "footer: 1"],
            "footer: 1",
            "",
            [1, 2, 4],
        ),
        ("a,x\n1,2\n3,4\nExported today\n", ["Line 4", "footer: 1"], "footer: 1", "", [2, 4]),
    ],
)
def test_an_ambiguous_file_stops_with_a_fix_that_works(
    project, data, clues, source, columns, expected
):
    message = project.refusal(data, KEEP)
    assert all(clue in message for clue in clues), message
    assert (
        read(project, data, f"columns: {{x: {{{columns}}}}}", source=f"{{path: in.csv, {source}}}")[
            "x"
        ]
        == expected
    )


@pytest.mark.parametrize("data", ["a\n1,2,3\n4,5,6\n", "a,b\nx,1,2,3\ny,4,5,6\n"])
def test_a_short_header_is_not_taken_for_a_title(project, data):
    assert "Line 2" in project.refusal(data, KEEP)


def test_a_header_without_a_first_name_is_not_taken_for_a_title(project):
    assert read(project, ",kind\nann,cat\nbo,cow\n") == {"": ["ann", "bo"], "kind": ["cat", "cow"]}


@pytest.mark.parametrize("negative", ["(5)", "5-"])
def test_an_accountants_negative_does_not_turn_numbers_into_words(project, negative):
    assert "line 3" in project.refusal(table(x=f"1, {negative}, 2"), KEEP)


@pytest.mark.parametrize("code", ["192.168.100.200", "555 123 456"])
def test_codes_are_not_taken_for_thousands_and_settle_no_mark(project, code):
    data = table(code=code, x="1.234")
    assert "`code: {type: text}`" in project.refusal(data, KEEP)
    cells = read(project, data, "columns: {code: {type: text}}")
    assert (cells["code"], cells["x"]) == ([code], [1.234])


def test_fills_are_spelled_as_their_column_is(project):
    project.impute(
        "day;n;x\n13.01.2026;1.000;1,50\n;;\n15.01.2026;3.000;2,50\n;2.000;\n", '"*": mean'
    )
    assert (
        project.output.read_text()
        == "day,n,x\n13.01.2026,1000,1.50\n15.01.2026,3000,2.50\n14.01.2026,2000,2.0\n"
    )


def test_lookalike_labels_are_reported_without_their_values(project):
    read(
        project,
        table(
            x="Oslo, oslo, \N{LATIN SMALL LETTER E WITH ACUTE}, e\N{COMBINING ACUTE ACCENT}, other"
        ),
    )
    assert [len(group) for group in project.record.lookalike_labels["x"]] == [2, 2]
    assert (
        "'x' has 4 labels" in project.record.warnings[0]
        and "Oslo" not in project.record.warnings[0]
    )


def test_a_stored_model_remembers_which_is_the_day(project):
    project.write(
        table(day="13/01/2026, 14/01/2026"),
        "[impute: {day: mode}]",
        "model: m.gw",
        output="o.parquet",
    )
    execute(Run(Job.for_fit(project.config, project.folder / "m.gw", None, None)))
    project.source.write_text(table(day="01/02/2026"))
    project.rerun()
    assert project.arrow()["day"].to_pylist() == [date(2026, 2, 1)]
