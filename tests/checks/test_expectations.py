"""`expect` offers what GX can run, and a column's gaps decide only what they should."""

from datetime import date, timedelta
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)
from support import table

from gapwright import ConfigError
from gapwright.checks import Expectation, Suite
from gapwright.checks.suite import raised_in
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow

REGISTERED = set(list_registered_expectation_implementations())
NEED_SQL = {
    *(f"expect_column_values_to_{no}match_like_pattern" for no in ("", "not_")),
    *(f"expect_column_values_to_{no}match_like_pattern_list" for no in ("", "not_")),
    "expect_query_results_to_match_comparison",
    "expect_table_row_count_to_equal_other_table",
    "unexpected_rows_expectation",
}
COLUMNS = {
    "integers": [1, 2, 2, 4],
    "large integers": [2**53 + step for step in (1, 2, 2, 4)],
    "flags": [False, True, True, True],
    "floats": [1, 2, 2, 4.5],
    "decimals": list(map(Decimal, "1224")),
    "words": list("1224"),
    "dates": [date(2027, 1, day) for day in (1, 2, 2, 4)],
}


def is_accepted(name):
    try:
        return Expectation.parse({"type": name}).type == name
    except ConfigError:
        return False


def test_exactly_what_gx_registers_for_pandas_is_accepted():
    modules = Path(find_spec("great_expectations").origin).parent.glob("expectations/core/*.py")
    names = {module.stem for module in modules} | REGISTERED
    assert set(filter(is_accepted, names)) == REGISTERED - NEED_SQL


def entries(name, cells):
    """Entries of `expect` with every argument that this expectation needs."""
    first, second = map(str, cells[:2])
    on_cells = name.endswith(("_values_to_be_between", "min_to_be_between", "max_to_be_between"))
    on_cells &= "proportion" not in name
    arguments = {
        "column": "a",
        "column_A": "a",
        "column_B": "b",
        "column_list": ["a", "b"],
        "column_set": ["a", "b"],
        "value_set": [first, second],
        "value_pairs_set": [[first, first], [second, second]],
        "value": "1",
        "threshold": "1",
        "double_sided": "true",
        "regex": "^[12]$",
        "regex_list": ["^[12]$"],
        "strftime_format": "%d",
        "json_schema": {"type": "integer"},
        "sum_total": "4",
        "quantile_ranges": {"quantiles": ["0.5"], "value_ranges": [["1", "3"]]},
        "partition_object": {"values": ["1", "2", "4"], "weights": ["0.25", "0.5", "0.25"]},
        "min_value": first if on_cells else "1",
        "max_value": second if on_cells else "1.5" if "stdev" in name else "3",
    }
    fields = get_expectation_impl(name).__fields__
    entry = {"type": name} | {key: arguments[key] for key in arguments.keys() & fields}
    kinds = ("int64", "int", "bool", "float64", "str")
    if "type_" in fields:
        return [entry | {"type_": kind} for kind in kinds]
    return [entry | {"type_list": [kind]} for kind in kinds] if "type_list" in fields else [entry]


def verdicts(entry_list, a, b):
    """For each entry, whether it passed and how many rows failed; None if GX raised."""
    source = table_from_arrow(pa.table({"a": a, "b": b}), Declarations())
    compiled = [Expectation.parse(entry).compile(source) for entry in entry_list]
    return [
        None if raised_in(each) else (each["success"], each["result"].get("unexpected_count"))
        for each, _ in Suite("", source, expectations=compiled).evaluate()
    ]


@pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)
def test_an_empty_row_changes_no_verdict(cells):
    counts_gaps = {name for name in REGISTERED if "null" in name or "row_count" in name}
    every = [
        entry
        for name in sorted(REGISTERED - NEED_SQL - counts_gaps)
        for entry in entries(name, cells)
    ]
    whole, holed = verdicts(every, cells, cells), verdicts(every, *[[*cells, None]] * 2)
    assert [each for each, a, b in zip(every, whole, holed, strict=True) if a != b] == []
    assert whole.count(None) < len(every) / 4


@pytest.mark.parametrize("kind", [int, Decimal])
def test_a_gap_on_one_side_fails_its_row_as_it_does_for_floats(kind):
    def judged(kind):
        every = [
            entry
            for name in sorted(REGISTERED - NEED_SQL)
            for entry in entries(name, [1, 2])
            if "column" not in entry
        ]
        a, b = ([cell and kind(cell) for cell in side] for side in ([2, 3, None], [2, None, 1]))
        return verdicts(every, a, b)

    assert judged(kind) == judged(float)
    assert None not in judged(kind)


def test_a_pair_of_integer_columns_with_gaps(project):
    pair = "type: expect_column_pair_values_a_to_be_greater_than_b, column_A: a, column_B: b"
    steps = '[check: {expect: [{%s}]}, impute: {"*": keep}]'
    data = table(a=f"{2**53 + 1}, _, 5, _", b=f"{2**53}, 1, _, _")
    assert "failed for 2 rows" in project.refusal(data, steps % pair)
    assert project.run(data, steps % f"{pair}, ignore_row_if: either_value_is_missing").published


@pytest.mark.parametrize("cells", ["1, 2", "1, _"])
def test_whole_numbers_are_int64_with_gaps_or_without(project, cells):
    steps = """
        - check:
            expect:
              - {type: expect_column_values_to_be_unique, column: id}
              - {type: expect_column_values_to_be_of_type, column: x, type_: %s}
        - impute: {x: keep}
    """
    assert project.run(table(x=cells), steps % "int64").published
    assert "failed" in project.refusal(table(x=cells), steps % "float64")


def test_durations_that_fail_are_reported():
    hour, entry = timedelta(hours=1), entries("expect_column_pair_values_to_be_equal", [1, 2])
    assert verdicts(entry, [hour, hour, None], [hour, 2 * hour, hour]) == [(False, 2)]


@pytest.mark.parametrize("name", sorted(REGISTERED - NEED_SQL))
def test_the_failing_rows_are_those_that_gx_lists(name):
    import great_expectations as gx

    is_map = bool(getattr(get_expectation_impl(name), "map_metric", None)) and "_type" not in name
    assert Expectation.parse({"type": name}).judges_rows == is_map
    if not is_map:
        return
    cells = [1.0, 2.0, None, 2.0, 1.0, None, 1.5, 90.0, 2.0, 2.0]
    if any(word in name for word in ("regex", "length", "pars", "strftime", "json")):
        cells = ["1", "2", None, "{x", "long words", None, "1"]
    source = table_from_arrow(pa.table({"a": cells, "b": cells[::-1]}), Declarations())
    (entry,) = entries(name, cells)
    entry |= {"json_schema": {"maximum": "1"}} if "json_schema" in entry else {}
    if "json_schema" in entry:
        source = source.take(np.array([0, 1, 2, 6]))
    compiled = Expectation.parse(entry).compile(source)
    ((_, row_ids),) = Suite("", source, finds_rows=True, expectations=[compiled]).evaluate()

    frame = pa.table(compiled.data).to_pandas().set_axis(source.row_ids)
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(frame)
    theirs = batch.validate(
        get_expectation_impl(name)(**compiled.arguments), result_format="COMPLETE"
    )
    assert row_ids.tolist() == theirs.result["unexpected_index_list"] != []
