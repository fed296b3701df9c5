"""The steps of a config. Each is a list of operations, which `fit` and then `apply`."""

from gapwright.steps.base import Context, Operation, Step
from gapwright.steps.check import Check
from gapwright.steps.drop_columns import DropColumns
from gapwright.steps.drop_rows import DropRows
from gapwright.steps.engine import Engine
from gapwright.steps.impute import Impute
from gapwright.steps.journal import Journal

__all__ = [
    "Check",
    "Context",
    "DropColumns",
    "DropRows",
    "Engine",
    "Impute",
    "Journal",
    "Operation",
    "Step",
]
