"""Stored models: what the steps learned, kept to be applied to other rows."""

from gapwright.persistence.archive import read_model, write_model
from gapwright.persistence.model import Model, Recipe

__all__ = ["Model", "Recipe", "read_model", "write_model"]
