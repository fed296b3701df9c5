"""Finding the methods, so that nobody keeps a list of them."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

from gapwright.methods.base import Method
from gapwright.phrases import suggestion


@cache
def all_methods() -> dict[str, type[Method]]:
    """Every method by name."""
    found = {}
    for listed in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = importlib.import_module(f"gapwright.methods.{listed.name}")
        for member in vars(module).values():
            if isinstance(member, type) and issubclass(member, Method) and "name" in vars(member):
                found[member.name] = member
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
        raise ValueError(f"Unknown method '{name}'. {suggestion(name, all_methods())}")
    return all_methods()[name].model_validate(parameters)
