"""A run's record, `run.json`."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from gapwright._utils.notebook import as_iframe
from gapwright._utils.phrases import counted
from gapwright.errors import ConfigError
from gapwright.steps.events import (
    CellsChanged,
    CellsFilled,
    Change,
    Event,
    MethodsAssigned,
    Noted,
    RowsRemoved,
    Warned,
    dropped_columns,
    events_of,
    findings_by_column,
    tallies_by_change,
)

FORMAT_VERSION = 1
_LIBRARIES = (
    "gapwright",
    "great-expectations",
    "numba",
    "numpy",
    "pandas",
    "prefect",
    "pyarrow",
    "scikit-learn",
    "scipy",
)
UNFINISHED = "The run has not finished: it is still going, or it was killed."


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


@dataclass(kw_only=True)
class RunRecord:
    """What a run did. `gapwright.run` returns it, and the run folder keeps it."""

    format_version: int = FORMAT_VERSION
    status: Literal["succeeded", "failed"] = "failed"
    name: str
    run_id: str
    run_dir: str
    config_file: str
    source: str
    source_version: int | None = None
    output: str
    output_pattern: str | None = None
    published: bool = False
    rejects: str | None = None
    flow_run_url: str | None = None
    dry_run: bool
    accepted_drift: bool = False
    error: str | None = UNFINISHED
    failed_stage: str | None = None
    started_at: str
    finished_at: str | None = None
    params: dict[str, str]
    seed: int
    imputations: int | None = None
    model: str | None = None
    rows_in: int | None = None
    rows_out: int | None = None
    removed: dict[str, int] = field(default_factory=dict)
    upserted: dict[str, int] = field(default_factory=dict)
    rows_compared: int | None = None
    blank_rows_skipped: int = 0
    types: dict[str, str] = field(default_factory=dict)
    dropped_columns: list[str] = field(default_factory=list)
    drop_reasons: dict[str, str] = field(default_factory=dict)
    missing_before: dict[str, int] = field(default_factory=dict)
    missing_after: dict[str, int] = field(default_factory=dict)
    methods: dict[str, list[str]] = field(default_factory=dict)
    blanked: dict[str, int] = field(default_factory=dict)
    relabelled: dict[str, int] = field(default_factory=dict)
    reasons: dict[str, dict[str, int]] = field(default_factory=dict)
    filled: dict[str, int] = field(default_factory=dict)
    fallbacks: dict[str, int] = field(default_factory=dict)
    clipped: dict[str, int] = field(default_factory=dict)
    precision: dict[str, dict[str, int]] = field(default_factory=dict)
    infinite: dict[str, int] = field(default_factory=dict)
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    not_applicable: dict[str, int] = field(default_factory=dict)
    lookalike_labels: dict[str, list[list[str]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    warning_details: dict[str, str] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=library_versions)
    hashes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The record in a run folder."""
        path = folder / "run.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise ConfigError(f"A newer Gapwright wrote {path}. Upgrade to read it.")
            known = {each.name for each in fields(cls)}
            return cls(**{name: value for name, value in stored.items() if name in known})
        except (OSError, ValueError, KeyError, TypeError):
            raise ConfigError(
                f"{folder} holds no whole run.json. Name a folder that `gapwright runs` lists."
            ) from None

    def take_from(self, events: Sequence[Event]) -> None:
        """Set the fields that tell what the steps did."""
        fills = list(events_of(CellsFilled, events))
        self.filled = _totals(each.filled for each in fills)
        self.fallbacks = _totals(each.fallbacks for each in fills)
        self.clipped = _totals(each.clipped for each in fills)
        for event in events_of(MethodsAssigned, events):
            for name, methods in event.methods.items():
                self.methods[name] = list(dict.fromkeys([*self.methods.get(name, ()), *methods]))
        self.drop_reasons = dropped_columns(events)
        self.dropped_columns = list(self.drop_reasons)
        self.learned = findings_by_column(events)
        self.notes = list(dict.fromkeys(each.text for each in events_of(Noted, events)))
        details = {each.text: each.detail for each in events_of(Warned, events)}
        self.warnings = list(details)
        self.warning_details = {text: detail for text, detail in details.items() if detail}
        self._count_changes(events)

    def _count_changes(self, events: Sequence[Event]) -> None:
        cells, rows = list(events_of(CellsChanged, events)), events_of(RowsRemoved, events)
        self.blanked, self.relabelled = (
            _totals({each.column: each.count} for each in cells if each.change is change)
            for change in (Change.BLANKED, Change.RELABELLED)
        )
        self.removed = _totals({each.change.value: each.count} for each in rows)
        self.reasons = {
            change.value: {tally.first.reason: tally.count for tally in tallies}
            for change, tallies in tallies_by_change(events).items()
        }

    def to_json(self, indent: int | None = 2) -> str:
        return json.dumps(asdict(self), indent=indent, ensure_ascii=False)

    def _repr_html_(self) -> str | None:
        """The report, for a notebook; None, which shows plain text, once its folder is pruned."""
        return as_iframe(self.report.read_text("utf-8")) if self.report.exists() else None

    @property
    def report(self) -> Path:
        return Path(self.run_dir, "report.html")

    @property
    def achievement(self) -> str:
        """A successful run in one sentence."""
        cells = {"blanked": self.blanked, "relabelled": self.relabelled, "filled": self.filled}
        done = [
            f"{verb} {counted(sum(counts.values()), 'cell')}"
            for verb, counts in cells.items()
            if counts or verb == "filled"
        ]
        removed = Counter(self.removed)
        rows_lost = (self.rows_in or 0) - (self.rows_out or 0) // (self.imputations or 1)
        losses = {
            "column": len(self.dropped_columns),
            "duplicate": removed[Change.DUPLICATE],
            # A record of 0.1.0 has no `removed`.
            "row": removed[Change.DROPPED] if removed else rows_lost,
        }
        if dropped := [counted(count, noun) for noun, count in losses.items() if count]:
            done.append(f"dropped {' and '.join(dropped)}")
        if count := removed[Change.REJECTED]:
            done.append(f"rejected {counted(count, 'row')}")
        if count := removed[Change.SUPERSEDED]:
            done.append(f"skipped {counted(count, 'superseded row')}")
        rows = counted(self.rows_out or 0, "row")
        rows += f" in {self.imputations} imputations" if self.imputations else ""
        if self.upserted:
            rows += " ({inserted:,} new, {updated:,} updated)".format(**self.upserted)
        ending = f"published {rows}" if self.published else f"checked {rows} (dry run)"
        if self.dry_run and self.model and "model" not in self.hashes:
            ending = f"learned from {rows}"
        warned = f", with {counted(len(self.warnings), 'warning')}" if self.warnings else ""
        return f"{', '.join(done)}{',' * (len(done) > 1)} and {ending}{warned}.".capitalize()


def _totals(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for each in counts:
        totals.update(each)
    return dict(+totals)
