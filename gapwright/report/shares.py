"""Each column's missing share, split by what became of those gaps."""

from dataclasses import dataclass

from gapwright._utils.settings import find_all, ratio_text
from gapwright.config import Config
from gapwright.runs.record import RunRecord
from gapwright.runs.summary import before_and_after
from gapwright.steps.drop_columns import DropColumns

_MAX_COLUMNS = 600


@dataclass(frozen=True)
class MissingShare:
    """One column's gaps before and after a run, and what was done to them."""

    name: str
    before: str
    after: str
    action: str
    parts: dict[str, float]
    """The share of the source's rows that is still `missing`, was `filled` or was `dropped`."""

    @property
    def total(self) -> float:
        return sum(self.parts.values())

    @property
    def css_class(self) -> str:
        """The column's colour in the gap map. Gaps that remain decide it, however few."""
        return next((state for state in ("missing", "filled") if state in self.parts), "dropped")


def column_shares(record: RunRecord) -> list[MissingShare]:
    """List the columns that had gaps or were dropped, the emptiest first."""
    rows = before_and_after(record, _MAX_COLUMNS)[0]
    shares = [MissingShare(*row, parts=_parts(row[0], record)) for row in rows]
    return sorted(shares, key=lambda share: -all_gaps(record, share.name))


def all_gaps(record: RunRecord, name: str) -> int:
    """A column's gaps in the source, and those that blanking made."""
    return record.missing_before[name] + record.blanked.get(name, 0)


def _parts(name: str, record: RunRecord) -> dict[str, float]:
    gaps, tables = all_gaps(record, name), record.imputations or 1
    filled = 0 if name in record.drop_reasons else record.filled.get(name, 0) / tables
    # A run that failed early has not yet made its several tables.
    tables_made = tables if (record.rows_out or 0) > (record.rows_in or 0) else 1
    left = min(record.missing_after.get(name, 0) / tables_made, gaps)
    counts = {"missing": left, "filled": filled, "dropped": gaps - left - filled}
    return {state: count / (record.rows_in or 1) for state, count in counts.items() if count > 0}


def thresholds(config: Config) -> dict[str, float]:
    """Map the text of each `missing_above` that drops columns to its ratio."""
    steps = find_all(DropColumns, config.steps)
    ratios = [step.missing_above for step in steps if step.missing_above is not None]
    return {ratio_text(ratio): float(ratio) for ratio in ratios}
