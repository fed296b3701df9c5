"""Finding the methods, so that nobody keeps a list of them."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from gapwright.methods.base import Method
from gapwright.phrases import suggestion

_broken: dict[str, str] = {}


@cache
def all_methods() -> dict[str, type[Method]]:
    """Every method by name: those in this folder, and those that other packages declare."""
    found = {}
    for listed in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = importlib.import_module(f"gapwright.methods.{listed.name}")
        for member in vars(module).values():
            if isinstance(member, type) and issubclass(member, Method) and "name" in vars(member):
                found[member.name] = member
    for entry in entry_points(group="gapwright.methods"):
        try:
            method = entry.load()
            if (
                not issubclass(method, Method)
                or found.setdefault(method.name, method) is not method
            ):
                raise TypeError("it must be a subclass of Method, with a name of its own")
        except (
            Exception
        ) as error:  # One broken package must not stop the configs that do not use it.
            _broken[entry.name] = f"{entry.value} ({type(error).__name__}: {error})"
    return dict(sorted(found.items()))


def parse_method(given: Any) -> Method:
    """Validate a method's name, or a mapping of `method` and its parameters."""
    if isinstance(given, Method):
        return given
    parameters = dict(given) if isinstance(given, dict) else {"method": given}
    name = parameters.pop("method", None)
    if not isinstance(name, str):
        raise ValueError("Name the method, as in `median` or `{method: median, by: [region]}`.")
    if name not in all_methods():
        if name in _broken:
            raise ValueError(
                f"The method '{name}' cannot be loaded from {_broken[name]}. Repair that package."
            )
        raise ValueError(f"Unknown method '{name}'. {suggestion(name, all_methods())}")
    return all_methods()[name].model_validate(parameters)
