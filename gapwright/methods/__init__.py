"""Imputation methods, one module each. A module that subclasses `Method` is all it takes."""

from gapwright.methods.base import Fills, Method, Request, Training
from gapwright.methods.randomness import RandomStream
from gapwright.methods.registry import all_methods

__all__ = ["Fills", "Method", "RandomStream", "Request", "Training", "all_methods"]
