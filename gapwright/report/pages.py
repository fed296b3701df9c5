"""Rendering the Jinja templates."""

from functools import cache
from typing import TYPE_CHECKING

from gapwright._utils.phrases import counted, listed, percent

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **variables: object) -> str:
    """Render a template from `templates/`, with every variable escaped."""
    return _environment().get_template(template).render(variables)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("gapwright.report")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Most processes render once, so compiling costs more than running.
    )
    environment.globals |= {
        "counted": counted,
        "listed": listed,
        "percent": percent,
        "stylesheet": loader.get_source(environment, "style.css")[0],
    }
    return environment
