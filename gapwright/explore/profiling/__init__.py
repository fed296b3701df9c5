"""`gapwright profile`: a table's gaps, their patterns, and what predicts them."""

from gapwright.explore.profiling.dataset import Dataset
from gapwright.explore.profiling.profile import Profile

__all__ = ["Dataset", "Profile"]
