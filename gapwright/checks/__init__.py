"""Checks and the final gate, compiled to Great Expectations (GX), which loads when they run."""

from gapwright.checks.column_tests import ColumnTests
from gapwright.checks.expectation import Expectation
from gapwright.checks.gate import FinalGate
from gapwright.checks.suite import Suite, ValidationResult

__all__ = ["ColumnTests", "Expectation", "FinalGate", "Suite", "ValidationResult"]
