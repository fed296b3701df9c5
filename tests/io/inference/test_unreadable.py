"""`unreadable`: a cell that is no value of its type becomes a gap, and no other cell changes."""

import csv
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ENGINES
from support.other_programs import PROGRAMS
from support.reading import read_file

from gapwright import ConfigError, DataError
from gapwright.engines.dask.reading import partitioning
from gapwright.io import Declarations
from gapwright.io.inference.declarations import ColumnType
from gapwright.io.inference.tables import table_from_arrow
from gapwright.table import CellState


def write(folder, cells, sep=",", **others):
    with (path := folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        rows = zip(range(len(cells)), cells, *others.values(), strict=True)
        csv.writer(file, delimiter=sep).writerows([["k", "x", *others], *rows])
    return path


def read(path, size=None, **settings):
    return read_file(path, size, columns={"x": {"unreadable": "10%"} | settings})["x"]


def blanked(column):
    return column.all_before.filter(column.has_state(CellState.BLANKED)).to_pylist()


def day(n):
    return date(2027, 1, 1) + timedelta(n)


def moment(n):
    return datetime(2027, 1, 1, 8) + timedelta(hours=25 * n)


JUNK = ["abc", "XX", "-", "--5", "1.2.3", "0x1F", "12 kg", "?"]
# Settings, separator, the nth value with its spelling, and cells that are unreadable among them.
SORTS = {
    "integer": (
        {"type": "integer"},
        ",",
        lambda n: (n - 99, f"{n - 99}{'.0' * (n % 7 == 0)}"),
        ["3.5", "3,5", "1e3", "5%", "$5", "inf"],
    ),
    "float": (
        {"type": "float"},
        ",",
        lambda n: (n / 4 - 9, str(n / 4 - 9)),
        ["1,5", "1e999", "5%", "."],
    ),
    "comma": (
        {"type": "float"},
        ";",
        lambda n: (n / 4, str(n / 4).replace(".", ",")),
        ["1.5", "1,2,3"],
    ),
    "amount": (
        {"type": "float"},
        ",",
        lambda n: (n * 10.5, f"${n * 10.5:,.2f}"),
        ["€5", "5%", "$"],
    ),
    "percent": ({"type": "float"}, ",", lambda n: (n / 100, f"{n}%"), ["7", "$7"]),
    "boolean": ({"type": "boolean"}, ",", lambda n: (n % 2 == 1, ["no", "Y"][n % 2]), ["2"]),
    "date": (
        {"type": "date"},
        ",",
        lambda n: (day(n), str(day(n))),
        ["2027-02-30", "03/04/2027", "2027-01-01 10:00", "01/02/03"],
    ),
    "day first": (
        {"type": "date"},
        ",",
        lambda n: (day(n), f"{day(n):%d/%m/%Y}"),
        ["31/02/2027", "2027-01-01"],
    ),
    "format": (
        {"format": "%d.%m.%y"},
        ",",
        lambda n: (day(n), f"{day(n):%d.%m.%y}"),
        ["30.02.27", "today"],
    ),
    "time": (
        {"type": "datetime"},
        ",",
        lambda n: (moment(n), str(moment(n))),
        ["2027-01-01 25:00", "2027-01-01T10:00Z", "2027-01-01 10:00:00.0000000001"],
    ),
    "instant": (
        {"type": "datetime"},
        ",",
        lambda n: (moment(n).replace(tzinfo=UTC), f"{moment(n).isoformat()}Z"),
        ["2027-01-01 10:00"],
    ),
    "levels": (
        {"levels": ["low", "high"]},
        ",",
        lambda n: (["low", "high"][n % 2],) * 2,
        ["Low", "1"],
    ),
    "numbered levels": ({"levels": [0, 1, 2]}, ",", lambda n: (n % 3, str(n % 3)), ["7", "01"]),
    "duration": (
        {"type": "duration"},
        ",",
        lambda n: (timedelta(minutes=n), f"{n} min"),
        ["90", "9" * 30 + " days"],
    ),
}


@pytest.mark.parametrize("sort", SORTS)
def test_only_the_wrong_cells_become_gaps_at_any_partition_size(tmp_path, sort):
    settings, sep, good, wrong = SORTS[sort]
    chance, wrong = random.Random(sort), wrong + JUNK
    rows = [good(chance.randrange(360)) for _ in range(100)]
    rows += [(None, each) for each in [*wrong, "NA", "", "-999"]]
    chance.shuffle(rows)
    path = write(tmp_path, [text for _, text in rows], sep)
    for size in (None, chance.randrange(150, 400)):
        column = read(path, size, missing=[-999], **settings)
        assert column.values.to_pylist() == [value for value, _ in rows]
        assert blanked(column) == [text for _, text in rows if text in wrong]
        assert column.before.to_pylist() == [t or None if v is None else None for v, t in rows]
        assert column.unreadable == Decimal("0.1")


@pytest.mark.parametrize("sort", ["integer", "float", "amount", "date", "day first", "time"])
def test_a_few_wrong_cells_do_not_make_dask_gather_the_column(tmp_path, monkeypatch, sort):
    settings, sep, good, wrong = SORTS[sort]
    cells = [good(n // 4)[1] for n in range(1200)]
    cells[50 : 50 + 100 * len(wrong) : 100] = wrong
    monkeypatch.setattr(partitioning.ValueMap, "of", None)
    assert blanked(read(write(tmp_path, cells, sep), 1500, **settings)) == wrong


@pytest.mark.parametrize("size", [None, 200])
@pytest.mark.parametrize(
    ("kind", "cells", "fix"),
    [
        ("date", [f"0{n % 9 + 1}/11/2027" for n in range(60)] + ["13/11/2027"], "format"),
        ("date", ["01/02/27"] * 60, "century"),
        ("float", [f"1.{n + 100}" for n in range(60)] + ["2.5"], "decimal"),
        ("integer", [f"1.{n + 100}" for n in range(60)] + ["2,5"], "decimal"),
    ],
)
def test_a_few_odd_cells_do_not_decide_for_the_rest(tmp_path, size, kind, cells, fix):
    with pytest.raises(DataError, match=fix):
        read(write(tmp_path, cells, ";"), size, type=kind)


def test_a_lone_number_that_could_be_either_is_not_guessed(tmp_path):
    assert blanked(read(write(tmp_path, ["7"] * 20 + ["1,234"]), type="integer")) == ["1,234"]


@pytest.mark.parametrize("seed", range(24))
def test_no_cell_takes_a_value_that_is_in_doubt(tmp_path, seed):
    chance = random.Random(seed)
    mark, other = chance.sample(".,", 2)
    sure = {f"{n}{mark}5": n + 0.5 for n in range(chance.choice([30, 600]))}
    either = [
        f"{chance.choice(['', '-'])}{chance.randrange(1, 999)}{chance.choice('.,')}250"
        for _ in range(chance.choice([1, 2, 90]))
    ]
    cells = [*sure, *either]
    chance.shuffle(cells)
    cells.insert(chance.choice([0, len(cells)]), f"7{other}25")
    sep = chance.choice(",;")
    proof = f"1{mark}5" if sep != mark and chance.random() < 0.5 else "1"
    path = write(tmp_path, cells, sep, other=[proof] * len(cells))
    outcomes = []
    for size in (None, 20 * len(cells) // 4):
        try:
            outcomes.append(read(path, size, type="float").values.to_pylist())
        except DataError as error:
            outcomes.append(error.message)
    assert outcomes[0] == outcomes[1]
    if len(either) < 3 or isinstance(outcomes[0], list):
        assert outcomes[0] == list(map(sure.get, cells))
    else:
        assert "Add `decimal" in outcomes[0]


def test_a_fraction_among_integers_shows_its_mark(tmp_path):
    path = write(tmp_path, ["1,000,000"] * 20 + ["1,250", "3,5"])
    assert blanked(read(path, type="integer")) == ["1,250", "3,5"]


@pytest.mark.parametrize("size", [None, 60])
def test_one_file_does_not_settle_the_mark_of_another(tmp_path, size):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.csv").write_text("k;x\n1;1,250\n2;1,375\n")
    (folder / "b.csv").write_text("k,x\n" + "7,1.5\n" * 30)
    assert blanked(read(folder, size, type="float")) == ["1,250", "1,375"]


def test_a_column_with_both_marks_settles_no_other(tmp_path):
    path = write(tmp_path, ["1.5"] * 20 + ["1,25"], ";", price=["1,250"] * 21)
    with pytest.raises(DataError, match=r"'price'.*decimal"):
        read(path, type="float")


@ENGINES
def test_a_stated_mark_ends_the_doubt(project, engine):
    columns = "columns: {x: {type: float, unreadable: 10%}}\n" + engine
    data = "k,x\n" + "1,2.125\n" * 20 + '2,"1,5"\n3,"1,250"\n'
    project.impute(data, "x: median", columns, source='{path: in.csv, decimal: "."}')
    assert project.column("x").endswith("2.125, 2.125, 1,250")


def test_the_numbers_of_json_and_of_a_sheet_are_in_no_doubt(project):
    cells = [2.125] * 20 + ["1,5", "1,250"]
    (path := project.folder / "in.jsonl").write_text(
        "".join(json.dumps({"x": each}) + "\n" for each in cells)
    )
    for source in (path, project.workbook(Data=[["k", "x"], *enumerate(cells)])):
        assert blanked(read(source, type="float")) == ["1,5", "1,250"]
    path.write_text('{"x": 1.5}\n' * 20 + '{"x": "1,250"}\n')
    assert blanked(read(path, type="float")) == ["1,250"]


@pytest.mark.parametrize("size", [None, 300])
@pytest.mark.parametrize("odd", ["12/25/2027", "12-25-2027"])
def test_one_date_in_the_other_order_puts_the_rest_in_doubt(tmp_path, size, odd):
    path = write(tmp_path, [*(f"{day(n):%d/%m/%Y}" for n in range(90)), odd])
    with pytest.raises(DataError, match="both day first and month first"):
        read(path, size, type="date")
    assert blanked(read(path, size, format="%d/%m/%Y")) == [odd]


def test_nor_does_a_model_settle_the_order():
    declared = Declarations.parse({"columns": {"x": {"type": "date", "unreadable": "50%"}}})
    fitted = table_from_arrow(pa.table({"x": ["25/12/2027"]}), declared)["x"]
    declared = declared.fixing({"x": ColumnType.of(fitted, "%d/%m/%Y")})
    assert blanked(table_from_arrow(pa.table({"x": ["03/04/2027", "?"]}), declared)["x"]) == ["?"]
    with pytest.raises(DataError, match="other way round"):
        table_from_arrow(pa.table({"x": ["03/04/2027", "12/25/2027"]}), declared)


def test_a_long_number_keeps_its_digits(tmp_path):
    long = "0." + "123456789" * 3
    column = read(write(tmp_path, ["0", long, "x", "2"]), type="float")
    assert column.values.to_pylist() == [0, Decimal(long), None, 2]


def test_a_wrong_cell_does_not_decide_the_mark_of_other_columns(tmp_path):
    path = write(tmp_path, ["1", "3.5", "2"], ";", price=["1,250", "2,500", "3,125"])
    with pytest.raises(DataError, match=r"'price'.*decimal"):
        read(path, type="integer")


@pytest.mark.parametrize("size", [None, 16])
def test_typed_sources(tmp_path, size):
    path = tmp_path / "in.parquet"
    for cells, settings, values, lost in [
        ([1.0, 3.5, float("inf"), float("nan")], {"type": "integer"}, [1], ["3.5", "inf"]),
        ([Decimal("-1.00"), Decimal("9.99")], {"type": "integer"}, [-1], ["9.99"]),
        (["1", "x", "NA", " 2"], {"type": "integer"}, [1, 2], ["x"]),
        ([1, 0, 2], {"type": "boolean"}, [True, False], ["2"]),
        ([1, 9, 2], {"levels": [1, 2]}, [1, 2], ["9"]),
        (pa.array(["a", "z", "b"]).dictionary_encode(), {"levels": ["a", "b"]}, ["a", "b"], ["z"]),
    ]:
        pq.write_table(pa.table({"x": cells}), path)
        column = read(path, size, **settings)
        assert (column.values.drop_null().to_pylist(), blanked(column)) == (values, lost)


def test_text_among_the_numbers_of_json_and_of_a_sheet(project):
    cells = [1, "two", 3, True, "N/A", 2.5, None, 2]
    (path := project.folder / "in.jsonl").write_text(
        "".join(json.dumps({"x": each}) + "\n" for each in cells)
    )
    sheet = project.workbook(Data=[["k", "x"], *enumerate(cells)])
    for source in (path, sheet):
        for settings in ({"type": "integer"}, {"levels": [1, 2, 3]}):
            column = read(source, **settings)
            assert column.values.drop_null().to_pylist() == [1, 3, 2]
            assert blanked(column) == ["two", "true", "2.5"]
    with pytest.raises(DataError, match=r"mixes kinds of value, first in row 2.*unreadable"):
        read(path, type="text")


@pytest.mark.parametrize(
    ("fitted", "settings", "cells", "lost"),
    [
        (pa.array([1], pa.uint8()), {"type": "integer"}, [7, 256, -1], ["256", "-1"]),
        (pa.array([1], pa.uint64()), {"type": "integer"}, [7, -1], ["-1"]),
        ([1], {"type": "integer"}, ["7", "9" * 20, "x"], ["9" * 20, "x"]),
        ([1.0], {"type": "integer"}, [7.0, 3.5], ["3.5"]),
        ([1.5], {"type": "float"}, ["7", "99999999999999.91"], ["99999999999999.91"]),
        ([Decimal("1.5")], {"type": "float"}, ["7", "0.25"], ["0.25"]),
        ([1], {"levels": [1, 7]}, ["7", "3", "x"], ["3", "x"]),
    ],
)
def test_what_a_models_type_would_round_is_unreadable(fitted, settings, cells, lost):
    declared = Declarations.parse({"columns": {"x": settings | {"unreadable": "50%"}}})
    types = {"x": ColumnType.of(table_from_arrow(pa.table({"x": fitted}), declared)["x"], None)}
    column = table_from_arrow(pa.table({"x": cells}), declared.fixing(types))["x"]
    assert (column.values.drop_null().to_pylist(), blanked(column)) == ([7], lost)


def test_it_needs_a_type():
    with pytest.raises(ConfigError, match="Add a type, a format or levels"):
        Declarations.parse({"columns": {"x": {"unreadable": "1%"}}})


@pytest.mark.parametrize(
    "settings", [{}, {"type": "integer"}, {"levels": [1, 2]}, {"format": "%Y%m"}]
)
def test_errors_name_it_as_a_fix(tmp_path, settings):
    with pytest.raises(DataError, match="unreadable: 1%"):
        read_file(write(tmp_path, ["1", "2"] * 30 + ["?"]), columns={"x": settings})


def test_text_among_the_numbers_of_sqlite(project):
    source = PROGRAMS["sqlite"](project.folder, "in", None)
    source.write({"k": [1, 2, 3, 4, 5], "x": [4, "two", 4, "none", 2.5]}, None)
    columns = "columns: {x: {type: integer, unreadable: 50%, aliases: {0: [none]}}}"
    project.impute(source.path, "x: mode", columns, source=source.address)
    assert project.column("x") == "4, 4, 4, 0, 4"
