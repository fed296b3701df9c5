"""The before-and-after table, which the terminal and Prefect both show."""

from gapwright._utils.phrases import percent
from gapwright.runs.record import RunRecord

HEADINGS = ("Column", "Missing before", "Missing after", "What was done")


def before_and_after(record: RunRecord, most: int) -> tuple[list[tuple[str, str, str, str]], int]:
    """A row for each column that had gaps or was dropped, and how many did not fit."""
    names = [
        name
        for name, gaps in record.missing_before.items()
        if gaps or name in record.dropped_columns
    ]
    shown = set(sorted(names, key=lambda name: -record.missing_before[name])[:most])
    rows = [
        (
            name,
            _gaps(record.missing_before[name], record.rows_in),
            _gaps(record.missing_after[name], record.rows_out)
            if name in record.missing_after
            else "",
            _action(record, name),
        )
        for name in names
        if name in shown
    ]
    return rows, len(names) - len(rows)


def _gaps(count: int, rows: int | None) -> str:
    return f"{count:,} ({percent(count, rows or 0)})" if count else "0"


def _action(record: RunRecord, name: str) -> str:
    if name in record.drop_reasons:
        return f"dropped: {record.drop_reasons[name]}"
    if name not in record.methods:
        if record.missing_after.get(name):
            return "nothing"
        return "does not apply" if name in record.not_applicable else "rows dropped"
    extras = [
        f"{counts[name]:,} {what}"
        for what, counts in (("by fallback", record.fallbacks), ("clipped", record.clipped))
        if name in counts
    ]
    return ", then ".join(record.methods[name]) + (f" ({', '.join(extras)})" if extras else "")
