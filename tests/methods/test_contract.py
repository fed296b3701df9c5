"""What every registered method must do, whatever it is."""

import inspect
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from gapwright import DataError
from gapwright.engines import InMemoryTable
from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow
from gapwright.methods import all_methods
from gapwright.methods.randomness import RandomStream
from gapwright.methods.series import SeriesMethod
from gapwright.steps import Context
from gapwright.steps.impute import Impute

pytestmark = pytest.mark.parametrize("name", all_methods())
ROWS = 60


def mixed_table(gap_share=0.2, **changes):
    random = np.random.default_rng(0)
    base = random.normal(size=ROWS)
    steps = np.rint(base * 3).astype(int).tolist()
    columns = {
        "integer": pa.array(steps, pa.int16()),
        "float": pa.array(base + random.normal(size=ROWS)),
        "single": pa.array(base**2, pa.float32()),
        "decimal": pa.array([Decimal(step) / 4 for step in steps], pa.decimal128(9, 2)),
        "boolean": pa.array(base > 0),
        "category": pa.array(random.choice(["u", "v", "w"], ROWS)),
        "ordinal": pa.array(np.array(["low", "mid", "high"])[np.digitize(base, [-0.5, 0.5])]),
        "date": pa.array([date(2026, 1, 1) + timedelta(step) for step in steps]),
        "datetime": pa.array(np.array(steps) * 10**12 + 17 * 10**17, pa.timestamp("ns", "UTC")),
    }
    holed = {
        label: values.take(pa.array(range(ROWS), mask=random.random(ROWS) < gap_share))
        for label, values in columns.items()
    }
    declared = {"key": "id", "columns": {"ordinal": {"levels": ["low", "mid", "high"]}}}
    return table_from_arrow(
        pa.table({"id": range(ROWS), **holed, **changes}), Declarations.parse(declared)
    )


def fit(name, table, for_reuse=True, selector="*", seed=0):
    """A function that applies the method, as fitted on `table`."""
    required = {"value": 1} if name == "constant" else {}
    (operation,) = Impute.parse({selector: {"method": name, **required}}).operations()
    source = InMemoryTable(table)
    context = Context(source, RandomStream((seed, 0), ("id",)), for_reuse=for_reuse)
    learned = operation.fit(source, context)
    return lambda rows: operation.apply(learned, InMemoryTable(rows), context).collect()


def cells(table):
    return pa.table({column.name: column.values for column in table})


def assert_same(left, right):
    for one, other in zip(left.columns, right.columns, strict=True):
        if pa.types.is_floating(one.type):
            np.testing.assert_allclose(one.to_numpy(), other.to_numpy(), rtol=1e-9, atol=1e-9)
        else:
            assert one.equals(other)


def test_it_says_when_not_to_use_it(name):
    assert "\nNot " in inspect.getdoc(all_methods()[name])


def test_observed_cells_types_and_the_input_are_unchanged(name):
    table = mixed_table()
    result = fit(name, table)(table)
    assert cells(table).equals(cells(mixed_table()))
    assert cells(result).schema == cells(table).schema
    for column in table:
        observed = column.values.is_valid()
        assert result[column.name].values.filter(observed).equals(column.values.filter(observed))


def test_it_fills_each_type_that_it_declares_with_existing_levels(name):
    table = mixed_table()
    result = fit(name, table)(table)
    if name in ("keep", "constant"):
        assert result["float"].gap_count == (table["float"].gap_count if name == "keep" else 0)
        return
    method = all_methods()[name]
    for column in list(table)[1:]:
        after = result[column.name]
        if column.kind not in method.kinds:
            assert after.gap_count == column.gap_count
        else:
            assert after.gap_count < (column.gap_count if issubclass(method, SeriesMethod) else 1)
    assert set(result["category"].values.to_pylist()) <= {"u", "v", "w", None}


def test_fitting_only_for_todays_gaps_gives_the_same_fills(name):
    table = mixed_table(float=pa.array(np.linspace(0, 1, ROWS)))
    assert_same(cells(fit(name, table, for_reuse=False)(table)), cells(fit(name, table)(table)))


def test_a_row_gets_the_same_fill_alone_and_in_any_order(name):
    table = mixed_table()
    apply = fit(name, table)
    whole = cells(apply(table))
    assert_same(cells(fit(name, table)(table)), whole)
    if not issubclass(all_methods()[name], SeriesMethod):  # There, a row's series counts too.
        for rows in (np.arange(ROWS)[::-1], *np.arange(8).reshape(-1, 1)):
            assert_same(cells(apply(table.take(rows))), whole.take(rows))


def test_gaps_and_levels_that_appear_only_after_fit(name):
    later = mixed_table(category=pa.array(["unseen"] * ROWS))
    result = fit(name, mixed_table(gap_share=0))(later)
    assert set(result["category"].values.to_pylist()) == {"unseen"}
    assert (result["float"].gap_count < later["float"].gap_count) == (name != "keep")


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_tiny_tables(name, rows):
    tiny = mixed_table(gap_share=0).take(np.arange(rows))
    apply = fit(name, tiny)
    assert cells(apply(tiny)).equals(cells(tiny))
    assert len(apply(mixed_table())) == ROWS


def test_a_column_without_observations_is_never_invented(name):
    table = mixed_table(float=pa.nulls(ROWS, pa.float64()))
    if all_methods()[name].needs_observations:
        with pytest.raises(DataError, match="'float' has no observed value"):
            fit(name, table)
    else:
        assert set(fit(name, table)(table)["float"].values.to_pylist()) <= {1, None}


def test_an_empty_or_infinite_neighbour_does_no_harm(name):
    wild = pa.array([np.inf, None, -np.inf, 1.0, None, 2.0] * 10)
    table = mixed_table(float=wild, single=pa.nulls(ROWS, pa.float32()))
    result = fit(name, table, selector="float")(table)["float"]
    assert np.isfinite(result.values.filter(table["float"].gaps).drop_null().to_numpy()).all()
    assert np.isinf(result.values.to_numpy(zero_copy_only=False)).sum() == 20
