"""Running one step, for a flow and for `Imputer` alike."""

from typing import Any

from gapwright._utils.memory import release_freed_memory
from gapwright.steps.base import Context, Step
from gapwright.table import Table


def run_step(
    step: Step, table: Table, context: Context, stored: list[Any] | None = None
) -> tuple[Table, list[Any]]:
    """Fit and apply each operation, or apply what is `stored`. Also returns what was learned."""
    learned = []
    for position, operation in enumerate(step.operations()):
        learned.append(operation.fit(table, context) if stored is None else stored[position])
        release_freed_memory(len(table))
        table = operation.apply(learned[-1], table, context)
        if not context.for_reuse:
            learned.clear()
        release_freed_memory(len(table))
    return table, learned
