"""`gapwright compare`: trying every method on cells whose values are known."""

from gapwright.explore.comparison.evaluation import Comparison, Score, compare
from gapwright.explore.comparison.loading import load_subject
from gapwright.explore.comparison.suggestions import impute_step

__all__ = ["Comparison", "Score", "compare", "impute_step", "load_subject"]
