"""The steps of a config, one module each. A module that subclasses `Step` is all it takes."""

from gapwright.steps.base import Context, Step
from gapwright.steps.events import Event, Noted, Warned
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.steps.registry import all_steps

__all__ = ["Context", "Event", "Noted", "PartitionedTable", "Step", "Warned", "all_steps"]
