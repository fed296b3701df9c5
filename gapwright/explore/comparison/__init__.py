"""`gapwright compare`: trying every method on cells whose values are known."""

from gapwright.explore.comparison.best_methods import impute_step
from gapwright.explore.comparison.evaluation import Comparison, Score, compare
from gapwright.explore.comparison.source import load_table

__all__ = ["Comparison", "Score", "compare", "impute_step", "load_table"]
