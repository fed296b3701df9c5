"""Reading a file into one table in memory, on either engine."""

from contextlib import closing

from gapwright.config.engine import Dask
from gapwright.engines.dask import DaskEngine
from gapwright.io import ColumnParser, Declarations, Source, read_source


def read_file(path, partition_size=None, **declared):
    """With a `partition_size`, under Dask."""
    source = Source.parse({"path": str(path)})
    parser = ColumnParser(Declarations.parse(declared), keep_spelling=True)
    if partition_size is None:
        return read_source(source, parser).table
    engine = DaskEngine(Dask(partition_size=partition_size), str(path.parent / "scratch"))
    with closing(engine):
        return engine.read(source, parser, {}).table.collect()
