"""`gapwright compare`: trying every method on cells whose values are known."""

from gapwright.comparing.advice import impute_step
from gapwright.comparing.contest import Comparison, Score, compare
from gapwright.comparing.subject import load_subject

__all__ = ["Comparison", "Score", "compare", "impute_step", "load_subject"]
