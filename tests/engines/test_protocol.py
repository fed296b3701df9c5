"""What a step may rely on in a `PartitionedTable`."""

import pyarrow as pa
import pytest
from support.partitions import reading_with

from gapwright.table import Table


def test_dask_shows_counts_and_refuses_cells(tmp_path):
    with reading_with("dask", tmp_path, partition_size=16) as load:
        table = load(pa.table({"x": [1.0, None, float("inf"), 4.0]}))
        assert (len(table), table["x"].gap_count, table["x"].usable_count) == (4, 1, 2)
        assert table["x"].arrow_type == pa.float64()
        for attribute in ("values", "gaps", "observed", "usable", "states"):
            with pytest.raises(AttributeError):
                getattr(table["x"], attribute)


def test_it_does_not_pass_for_a_table(load):
    table = load(pa.table({"x": [1, 2]}))
    assert not isinstance(table, Table)
    assert not any(hasattr(table, each) for each in ("row_ids", "take", "with_columns"))


def test_map_sees_every_row_once_and_in_order(load):
    table = load(pa.table({"x": range(200)}))
    assert [row for rows in table.map(row_ids) for row in rows] == list(range(200))


def row_ids(table):
    return table.row_ids.tolist()
