"""`aliases`: the values that stand for a label become that label."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import KEEP
from support.reading import read_file

from gapwright import Imputer
from gapwright.io.restoring import as_stored
from gapwright.table import CellState, Kind

US = {"aliases": {"US": ["U.S.", "United States"], "Namibia": ["NA"], "Köln": []}}
FULL_WIDTH = "\N{FULLWIDTH LATIN CAPITAL LETTER U}\N{FULLWIDTH LATIN CAPITAL LETTER S}"
SPELLINGS = ["u.s.", " us ", "united  STATES", FULL_WIDTH, "NA", "Ko\N{COMBINING DIAERESIS}ln"]


def relabelled(column):
    return column.all_before.filter(column.has_state(CellState.RELABELLED)).to_pylist()


@pytest.mark.parametrize("size", [None, 16])
@pytest.mark.parametrize(
    ("settings", "cells", "values", "changed"),
    [
        (US, ["US", "DE", *SPELLINGS], ["US", "DE", *["US"] * 4, "Namibia", "Köln"], SPELLINGS),
        (
            {"aliases": {"NA": ["Namibia"]}},
            ["DE", "Namibia", "NA"],
            ["DE", "NA", "NA"],
            ["Namibia"],
        ),
        ({"aliases": {"true": ["ja"]}}, ["false", "JA", "true"], [False, True, True], ["JA"]),
        ({"aliases": {0: ["none"]}}, ["2", "None", "0", "NA"], [2, 0, 0, None], ["None"]),
        ({"aliases": {"0.5": ["half"]}, "type": "float"}, ["1,5", "half"], [1.5, 0.5], ["half"]),
        (
            {"aliases": {"lo": ["low"]}, "levels": ["lo", "hi"]},
            ["hi", "low"],
            ["hi", "lo"],
            ["low"],
        ),
        ({"aliases": {0: [99]}}, ["1.0", "99.0", "0.0", "9.9"], [1, 0, 0, 9.9], ["99.0"]),
        ({"aliases": {0: [99]}, "type": "integer"}, ["1.0", "99.0"], [1, 0], ["99.0"]),
        ({"aliases": {0: ["9.5"]}}, ["9,5", "9,50", "1,5"], [0, 0, 1.5], ["9,5", "9,50"]),
        ({"aliases": {0: [99]}}, ["$1.50", "$99.00", "$99,000"], [1.5, 0, 99000], ["$99.00"]),
        ({"aliases": {"1.250": ["std"]}}, ["1,5", "std"], [1.5, 1.25], ["std"]),
        ({"aliases": {"m": [1]}}, ["1.0", "01", "1", "10"], ["m", "01", "m", "10"], ["1.0", "1"]),
        ({"aliases": {"a": ["2.1"]}}, ["2.1", "2.10", "b"], ["a", "2.10", "b"], ["2.1"]),
        ({"aliases": {"a": ["007"]}}, ["007", "7", "b"], ["a", "7", "b"], ["007"]),
        ({"aliases": {1: ["one"]}}, ["one", *"234567", "x", *"abcdefghi"], None, ["one"]),
    ],
)
def test_in_text(tmp_path, size, settings, cells, values, changed):
    (path := tmp_path / "in.csv").write_text(
        "k;x\n" + "".join(f'{n};"{each}"\n' for n, each in enumerate(cells)), encoding="utf-8"
    )
    column = read_file(path, size, columns={"x": settings})["x"]
    assert column.values.to_pylist() == (values or ["1", *cells[1:]])
    assert relabelled(column) == changed and column.has_aliases


@pytest.mark.parametrize("size", [None, 16])
def test_in_typed_columns(tmp_path, size):
    levels = pa.array(["low", "LOW", "hi", "high"])
    grade = pa.DictionaryArray.from_arrays([3, 1, 2, 0], levels, ordered=True)
    source = {"grade": grade, "n": [1.0, 99.0, 2.0, None], "sex": [1, 1, 3, 2], "id": list("aBcd")}
    pq.write_table(pa.table(source), path := tmp_path / "in.parquet")
    columns = {
        "grade": {"aliases": {"low": [], "high": ["hi"]}},
        "n": {"aliases": {0: ["99.0", "none"]}},
        "sex": {"aliases": {"m": [1], "f": [2]}},
        "id": {"aliases": {"b": []}},
    }
    table = read_file(path, size, columns=columns, key="id")
    stored = as_stored(table)
    assert stored.to_pydict() == {
        "grade": ["high", "low", "high", "low"],
        "n": [1.0, 0.0, 2.0, None],
        "sex": ["m", "m", "3", "f"],
        "id": list("abcd"),
    }
    assert stored["grade"].chunk(0).dictionary.to_pylist() == ["low", "high"]
    assert table["grade"].levels.to_pylist() == ["low", "high"] and table["id"].kind is Kind.ID
    assert relabelled(table["n"]) == ["99"]


def test_among_the_numbers_of_json_and_of_a_sheet(project):
    cells = [1, "none", 3, "N/A"]
    (path := project.folder / "in.jsonl").write_text(
        "".join(json.dumps({"x": each}) + "\n" for each in cells)
    )
    for source in (path, project.workbook(Data=[["k", "x"], *enumerate(cells)])):
        column = read_file(source, columns={"x": {"aliases": {0: ["none", "N/A"]}}})["x"]
        assert (column.values.to_pylist(), relabelled(column)) == ([1, 0, 3, 0], ["none", "N/A"])


def test_json_that_mixes_kinds_of_value_becomes_text(tmp_path):
    (path := tmp_path / "in.jsonl").write_text(
        "".join(f'{{"x": {each}}}\n' for each in ('"usa"', "5", "true", '"US"', "1.50"))
    )
    column = read_file(path, columns={"x": {"aliases": {"US": ["usa"]}}})["x"]
    assert column.values.to_pylist() == ["US", "5", "true", "US", "1.50"]


@pytest.mark.parametrize(
    ("settings", "clue"),
    [
        ("aliases: {US: [a], UK: [A]}", "alias of both"),
        ("aliases: {US: [USA], USA: [America]}", "both a label and an alias"),
        ("aliases: {US: [], us: []}", "spelled alike"),
        ("aliases: {US: ['']}", "cannot be empty"),
        ("aliases: {US: [x]}, missing: [X]", "both missing and aliases"),
        ("aliases: {US: [a]}, levels: [a, b]", "turns the level"),
    ],
)
def test_contradictions_are_refused_at_their_line(project, settings, clue):
    message = project.refusal("k,x\n1,a\n", KEEP, f"columns:\n  x: {{{settings}}}", status=2)
    assert clue in message and "job.yaml:5" in message


def test_through_a_loaded_imputer(tmp_path):
    columns = {
        "c*": US,
        "qty": {"type": "integer", "unreadable": "50%"},
        "<numeric>": {"missing": -9},
    }
    frame = pd.DataFrame({"country": ["U.S.", "us", "DE"], "qty": [4, "x", 4], "t": [1.5, -9, 2.5]})
    Imputer("mode", columns).fit(frame).save(tmp_path / "model")
    new = pd.DataFrame({"country": [None, "NA"], "qty": [3.5, 7], "t": [-9, 7.0]})
    assert Imputer.load(tmp_path / "model").transform(new).to_dict("list") == {
        "country": ["US", "Namibia"],
        "qty": [4, 7],
        "t": [1.5, 7],
    }
    kept = Imputer("keep", columns).fit_transform(frame)
    assert kept["qty"].isna().tolist() == [False, True, False] and frame["qty"][1] == "x"


def test_in_a_frames_categories_and_codes():
    grade = pd.Categorical(["hi", "lo", "mid"], ["lo", "mid", "hi"], ordered=True)
    columns = {"grade": {"aliases": {"low": ["lo"]}}, "sex": {"aliases": {"m": [1], "f": [2]}}}
    frame = pd.DataFrame({"grade": grade, "sex": [2, None, 2]})
    result = Imputer("mode", columns).fit_transform(frame)
    assert result.to_dict("list") == {"grade": ["hi", "low", "mid"], "sex": ["f"] * 3}
    assert result["grade"].cat.categories.tolist() == ["low", "mid", "hi"]
