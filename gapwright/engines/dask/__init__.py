"""`engine: dask`: the same steps, on a table that is never all in memory.

Workers keep the table as partitions in a scratch folder, and each task reads and writes files
there. So a task depends on no other task's memory, and a lost one is simply run again.
"""

from gapwright.engines.dask.engine import DaskEngine

__all__ = ["DaskEngine"]
