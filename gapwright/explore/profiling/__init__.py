"""`gapwright profile`: a table's gaps, their patterns, and what predicts them."""

from gapwright.explore.profiling.loading import Reading
from gapwright.explore.profiling.profile import Profile

__all__ = ["Profile", "Reading"]
