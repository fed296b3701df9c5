"""Stored models: what the steps learned, kept to be applied to other rows."""

from gapwright.stored.archive import read_model, write_model
from gapwright.stored.model import Model, Recipe

__all__ = ["Model", "Recipe", "read_model", "write_model"]
