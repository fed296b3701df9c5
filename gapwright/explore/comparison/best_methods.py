"""The `impute` step that a comparison suggests."""

from collections import defaultdict

from gapwright._utils.phrases import as_yaml
from gapwright.explore.comparison.evaluation import Comparison
from gapwright.table import FREE_FORM, Table


def impute_step(comparison: Comparison, table: Table) -> str:
    """Write each column's most accurate method as YAML, to paste under `steps`."""
    errors: dict[str, list[float]] = defaultdict(list)
    for scores in comparison.scores.values():
        for score in scores:
            errors[score.method].append(score.error)
    fill_every_column = [
        method for method in errors if len(errors[method]) == len(comparison.scores)
    ]
    best_overall = min(fill_every_column, key=lambda method: sum(errors[method]), default="auto")

    def depth(name: str) -> int:
        """Count the deciding columns, one behind another, that must be filled before this one."""
        conditions = table.columns[name].applies_when if name in table.columns else ()
        return max((1 + depth(condition.column) for condition in conditions), default=0)

    rules: dict[tuple[int, str], list[str]] = defaultdict(list)
    for column in table:
        if column.name in comparison.scores:
            rules[depth(column.name), comparison.scores[column.name][0].method].append(column.name)
        elif column.gap_count:
            can_be_filled = column.kind not in FREE_FORM and column.usable.any()
            rules[depth(column.name), best_overall if can_be_filled else "keep"].append(column.name)

    lines = ["  - impute:"]
    for (level, method), names in sorted(rules.items(), key=lambda rule: rule[0][0]):
        if len(names) == 1 or method == "keep":
            lines += [f"      {as_yaml(name)}: {method}" for name in names]
            continue
        label = f"{method} columns" + (f" {level + 1}" if level else "")
        columns = ", ".join(map(as_yaml, names))
        lines.append(f"      {label}: {{method: {method}, columns: [{columns}]}}")
    return "\n".join(lines)
