"""What the steps did, as they do it, so that a failed run has its record too."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from gapwright.checks import Verdict
from gapwright.table import Mask, Rows


@dataclass(frozen=True)
class FilledCells:
    """The cells of one column that one method filled."""

    column: str
    source_rows: Rows
    values: pa.Array
    method: str
    fallback: Mask
    imputation: int | None


@dataclass
class Journal:
    fills: list[FilledCells] = field(default_factory=list)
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
