"""Marking the classes that a stored model may hold."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)

STORABLE: dict[str, type] = {}
"""Loading a model builds instances of these and of nothing else."""


def tag_of(cls: type) -> str:
    """The class's name in a model file, which stays the same if it moves within its package."""
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


@dataclass_transform(frozen_default=True, eq_default=False)
def storable(cls: Class) -> Class:
    """Make a frozen dataclass whose name and fields are part of the model format.

    Its fields may hold JSON values, NumPy and Arrow arrays, and other storable classes.
    """
    STORABLE[tag_of(cls)] = dataclass(frozen=True, eq=False)(cls)
    return cls
