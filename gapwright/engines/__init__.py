"""Where a table's rows are held and worked on: in memory, or on Dask."""

from gapwright.engines.memory import InMemoryTable, MemoryEngine
from gapwright.engines.protocol import Engine

__all__ = ["Engine", "InMemoryTable", "MemoryEngine"]
