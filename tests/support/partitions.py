"""An Arrow table as each engine's `PartitionedTable`, and the cells of one."""

from contextlib import closing, contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.config.engine import Dask
from gapwright.engines import MemoryEngine
from gapwright.engines.dask import DaskEngine
from gapwright.io import ColumnParser, Declarations, Source


@contextmanager
def reading_with(engine_name, folder, partition_size=400):
    """A function that loads an Arrow table; under Dask, in partitions of a few rows."""
    engine = MemoryEngine()
    if engine_name == "dask":
        engine = DaskEngine(Dask(partition_size=partition_size), str(folder / "scratch"))

    def load(arrow, **declared):
        pq.write_table(arrow, path := folder / "table.parquet")
        source = Source.parse({"path": str(path)})
        return engine.read(source, ColumnParser(Declarations.parse(declared)), {}).table

    with closing(engine):
        yield load


def cells(table):
    """With each row's id, as `row`."""
    whole = table.collect()
    return pa.table({"row": whole.row_ids, **{column.name: column.values for column in whole}})
