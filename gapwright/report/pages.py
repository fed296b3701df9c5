"""Filling in a template, and showing the result in a notebook."""

import html
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gapwright.phrases import counted, listed, percent

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **parts: object) -> str:
    return _environment().get_template(template).render(parts)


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


def for_notebook(page: str) -> str:
    """In a frame, so that neither the page nor the notebook restyles the other."""
    return (
        f'<iframe sandbox title="Gapwright" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:720px;border:0;resize:vertical"></iframe>'
    )


def report_path(run_dir: str) -> Path:
    return Path(run_dir, "report.html")


def report_for_notebook(run_dir: str) -> str | None:
    """None, once the run's folder is pruned, makes a notebook show plain text."""
    path = report_path(run_dir)
    return for_notebook(path.read_text("utf-8")) if path.exists() else None
