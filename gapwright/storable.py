"""Marking the classes that a stored model may hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)

CLASS_OF_TAG: dict[str, type] = {}
"""Loading a model builds instances of these and of nothing else."""
TAG_OF_CLASS: dict[type, str] = {}


@overload
def storable(cls: Class, /) -> Class: ...
@overload
def storable(*, tag: str) -> Callable[[Class], Class]: ...
@dataclass_transform(frozen_default=True, eq_default=False)
def storable(cls: type | None = None, /, *, tag: str = "") -> Any:
    """Make a frozen dataclass that a model file can hold. Its fields are part of the format.

    They may hold JSON values, NumPy and Arrow arrays, and other storable classes.

    Args:
        cls: The class, when the decorator is used without brackets.
        tag: Its name in model files, which lets the class be renamed. By default, its own name.

    Returns:
        The dataclass; or, without `cls`, a decorator that makes it.
    """
    if cls is None:
        return partial(storable, tag=tag)
    TAG_OF_CLASS[cls] = f"{cls.__module__.partition('.')[0]}.{tag or cls.__name__}"
    CLASS_OF_TAG[TAG_OF_CLASS[cls]] = dataclass(frozen=True, eq=False)(cls)
    return cls
