"""What the steps did, as they do it, so that a failed run has its record too."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from gapwright.checks import Verdict
from gapwright.steps.fills_file import FilledCells, FillRows


@dataclass
class Journal:
    fills: list[FillRows] = field(default_factory=list)
    filled: Counter[str] = field(default_factory=Counter)
    fallbacks: Counter[str] = field(default_factory=Counter)
    methods: dict[str, list[str]] = field(default_factory=dict)
    """For each column, the methods that covered it."""
    clipped: Counter[str] = field(default_factory=Counter)
    dropped_columns: dict[str, str] = field(default_factory=dict)
    """For each column, why."""
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each column, by method, what is worth knowing about the fit."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    validations: list[dict[str, Any]] = field(default_factory=list)

    def note_fills(self, cells: FilledCells) -> None:
        self.fills.append(cells.as_rows)
        self.filled[cells.column] += len(cells.values)
        self.fallbacks[cells.column] += int(cells.fallback.sum())

    def absorb(self, batch: "Journal") -> None:
        """Add what a step did to one more batch of rows."""
        self.fills += batch.fills
        self.filled += batch.filled
        self.fallbacks += batch.fallbacks
        self.clipped += batch.clipped
        for column, methods in batch.methods.items():
            self.methods[column] = list(dict.fromkeys([*self.methods.get(column, ()), *methods]))
        for column, found in batch.learned.items():
            self.learned.setdefault(column, {}).update(found)
        self.notes += [note for note in batch.notes if note not in self.notes]

    def note_findings(self, method: str, findings: dict[str, dict[str, Any]]) -> None:
        for column, found in findings.items():
            self.learned.setdefault(column, {})[method] = found
            if found.get("is_sample"):
                self.notes.append(
                    f"{method} learned from a seeded sample of {found['fit_rows']:,} rows; "
                    "max_fit_rows sets its size."
                )

    def note_verdict(self, verdict: Verdict) -> None:
        """Keep a suite's results, and stop the run if it failed."""
        self.validations.append(verdict.report)
        if verdict.severity == "warn":
            self.warnings += verdict.failures
        elif verdict.failures:
            raise verdict.error()
