"""Checks and the final gate, compiled to Great Expectations (GX), which loads when they run."""

from gapwright.checks.claims import row_count_claim
from gapwright.checks.column_tests import ColumnTests
from gapwright.checks.expectation import Expectation
from gapwright.checks.gate import FinalGate
from gapwright.checks.suite import Suite, Verdict
from gapwright.checks.unchanged import verify_observed_cells

__all__ = [
    "ColumnTests",
    "Expectation",
    "FinalGate",
    "Suite",
    "Verdict",
    "row_count_claim",
    "verify_observed_cells",
]
