"""Rewrite the reference in docs/reference/methods.md from the methods' own declarations."""

import inspect
import json
from pathlib import Path

from gapwright.methods import Method, all_methods
from gapwright.table import Kind

PAGE = Path(__file__).parents[1] / "docs/reference/methods.md"
MARK = "<!-- Below is written by scripts/write_method_reference.py. -->\n"


def section(method: type[Method]) -> str:
    kinds = [kind for kind in Kind if kind in method.kinds]
    fills = "every type" if len(kinds) == len(Kind) else ", ".join(kinds)
    lines = [
        f"## `{method.name}`",
        "",
        inspect.cleandoc(method.__doc__ or ""),
        "",
        f"Takes {fills}.",
    ]
    if method.model_fields:
        lines += ["", "| Parameter | Default | Meaning |", "|---|---|---|"]
    for name, field in method.model_fields.items():
        if field.is_required():
            default = "required"
        else:
            is_unset = field.default in (None, (), {})
            default = "" if is_unset else f"`{json.dumps(field.default).strip(chr(34))}`"
        lines.append(f"| `{name}` | {default} | {' '.join((field.description or '').split())} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    introduction = PAGE.read_text("utf-8").partition(MARK)[0]
    own = [each for each in all_methods().values() if each.__module__.startswith("gapwright.")]
    return "\n".join([introduction + MARK, *map(section, own)])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
