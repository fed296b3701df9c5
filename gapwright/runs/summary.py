"""The tables of gaps and of changes, which the terminal and Prefect both show."""

from collections import Counter

from gapwright._utils.phrases import counted, percent
from gapwright.runs.record import RunRecord
from gapwright.steps.events import Change

HEADINGS = ("Column", "Missing before", "Missing after", "What was done")
CHANGE_HEADINGS = ("Change", "Count", "Reason")


def before_and_after(record: RunRecord, most: int) -> tuple[list[tuple[str, str, str, str]], int]:
    """A row for each column that had gaps or blanks or was dropped, and how many did not fit."""
    names = [
        name
        for name, gaps in record.missing_before.items()
        if gaps or name in record.dropped_columns or name in record.blanked
    ]
    gaps = Counter(record.missing_before) + Counter(record.blanked)
    shown = set(sorted(names, key=lambda name: -gaps[name])[:most])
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


def changes(record: RunRecord, most: int) -> tuple[list[tuple[str, str, str]], int]:
    """A row for each reason for which cells or rows were changed, and how many did not fit."""
    found = [
        (change, count, reason)
        for change, reasons in record.reasons.items()
        for reason, count in reasons.items()
        # Those cells are among the gaps, and each step that drops rows leaves a note.
        if change not in (Change.DECLARED_MISSING, Change.DROPPED)
    ]
    shown = set(sorted(found, key=lambda each: -each[1])[:most])
    rows = [
        (change, counted(count, Change(change).unit), reason)
        for change, count, reason in filter(shown.__contains__, found)
    ]
    return rows, len(found) - len(rows)


def _gaps(count: int, rows: int | None) -> str:
    return f"{count:,} ({percent(count, rows or 0)})" if count else "0"


def _action(record: RunRecord, name: str) -> str:
    if name in record.drop_reasons:
        return f"dropped: {record.drop_reasons[name]}"
    blanked = [f"{record.blanked[name]:,} blanked"] if name in record.blanked else []
    if name not in record.methods:
        if record.missing_after.get(name):
            return blanked[0] if blanked else "nothing"
        ending = "does not apply" if name in record.not_applicable else "rows removed"
        return ", then ".join([*blanked, ending])
    extras = [
        f"{counts[name]:,} {what}"
        for what, counts in (("by fallback", record.fallbacks), ("clipped", record.clipped))
        if name in counts
    ]
    done = ", then ".join([*blanked, *record.methods[name]])
    return done + (f" ({', '.join(extras)})" if extras else "")
