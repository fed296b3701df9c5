"""The registry of methods."""

from typing import Any

from gapwright._utils.phrases import suggestion
from gapwright._utils.registry import Registry
from gapwright.methods.base import Method

_METHODS = Registry(Method, "gapwright.methods")


def all_methods() -> dict[str, type[Method]]:
    """Every method by name: those in this folder, and those that other packages declare."""
    return _METHODS.classes


def parse_method(given: Any) -> Method:
    """Validate a method's name, or a mapping of `method` and its parameters."""
    if isinstance(given, Method):
        return given
    parameters = dict(given) if isinstance(given, dict) else {"method": given}
    name = parameters.pop("method", None)
    if not isinstance(name, str):
        raise ValueError("Name the method, as in `median` or `{method: median, by: [region]}`.")
    _METHODS.refuse_broken(name)
    if name not in all_methods():
        raise ValueError(f"Unknown method '{name}'. {suggestion(name, all_methods())}")
    return all_methods()[name].model_validate(parameters)
