"""The adapter gives what GX's public API gives."""

import great_expectations as gx
import numpy as np
import pyarrow as pa

from gapwright.checks import ColumnTests
from gapwright.checks.compiled import CompiledExpectation
from gapwright.checks.gx import validator
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow


def test_the_validator_agrees_with_a_data_context(capsys, monkeypatch):
    arrow, limits = pa.table({"x": [1.0, None, 7.0, 9.0]}), {"min_value": 0, "max_value": 5}
    table = table_from_arrow(arrow, Declarations())
    name, data = "expect_column_values_to_be_between", {"x": table["x"].values}
    compiled = CompiledExpectation(name, {"column": "x", **limits}, str, data)
    (ours,) = validator.evaluate([compiled], table, "fail")
    assert capsys.readouterr().err == ""  # No progress bar.

    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("frames")
    definition = source.add_dataframe_asset("x").add_batch_definition_whole_dataframe("whole")
    theirs = definition.get_batch({"dataframe": arrow.to_pandas()}).validate(
        gx.expectations.ExpectColumnValuesToBeBetween(column="x", **limits),
        result_format="COMPLETE",
    )
    assert ours["success"] is theirs.success is False
    assert ours["result"].items() <= theirs.result.items()
    assert validator.evaluate_rows(compiled, 0, table, "fail")[1].tolist() == [2, 3]
    assert theirs.result["unexpected_index_list"] == [2, 3]


def test_a_long_column_is_judged_as_gx_judges_it_with_its_gaps():
    random = np.random.default_rng(0)
    values = pa.array(
        random.integers(100, size=6000, dtype=np.int8), mask=random.random(6000) < 0.3
    )
    table = table_from_arrow(pa.table({"x": values}), Declarations())
    (compiled,) = ColumnTests.parse({"between": ["1", "98"]}).compile(table["x"], table)
    ours, rows = validator.evaluate_rows(compiled, 0, table, "fail")

    source = gx.get_context(mode="ephemeral").data_sources.pandas_default
    theirs = source.read_dataframe(values.to_pandas().to_frame("x")).validate(
        gx.expectations.ExpectColumnValuesToBeBetween(column="x", min_value=1, max_value=98),
        result_format="COMPLETE",
    )
    assert rows.tolist() == theirs.result["unexpected_index_list"]
    del ours["result"]["partial_unexpected_list"]
    assert ours["result"].items() <= theirs.result.items()
