"""A profile as a page, made of the report's parts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from gapwright._utils.phrases import counted, percent
from gapwright.report.distributions import Histogram, commonest, is_on_a_scale
from gapwright.report.figures import full_scale
from gapwright.report.gap_map import GapMap
from gapwright.report.pages import render
from gapwright.report.sampling import Cells, Glimpse, Looking, top_by_count
from gapwright.table import Table

if TYPE_CHECKING:
    from gapwright.explore.profiling.profile import ColumnProfile, Profile

_MOST_COLUMNS = 500
_MOST_IN_FILE_ORDER = 30


def look_at(table: Table) -> Glimpse:
    counts = table.gap_counts()
    shown = top_by_count(list(counts), counts, _MOST_COLUMNS)
    return Looking(len(table), counts, dict.fromkeys(shown, 0))(table, table)


@dataclass(frozen=True)
class _Line:
    column: "ColumnProfile"
    histogram: Histogram | None = None
    values: str = ""

    @classmethod
    def of(cls, column: "ColumnProfile", cells: Cells | None) -> Self:
        if cells is None or not len(cells.observed):
            return cls(column)
        if is_on_a_scale(cells.observed) and (histogram := Histogram.of(cells)):
            return cls(column, histogram, histogram.extent)
        counts, distinct = commonest(cells.observed.values, 3)
        if distinct > max(len(cells.observed) / 2, 3):
            cardinality = "at least " * cells.is_sample + counted(distinct, "different value")
            return cls(column, values=cardinality)
        top = [f"{label} {count / len(cells.observed):.0%}" for label, count in counts.items()]
        rest = [f"{distinct - len(top):,} more"] * (distinct > len(top))
        return cls(column, values=" · ".join(top + rest))


def profile_page(profile: "Profile", glimpse: Glimpse) -> str:
    columns = list(profile.columns.values())
    emptiest = sorted(columns, key=lambda column: -column.missing)
    shown = columns if len(columns) <= _MOST_IN_FILE_ORDER else emptiest[:_MOST_COLUMNS]
    gappy = sum(bool(column.missing) for column in columns)
    cells, complete = profile.rows * len(columns), profile.complete_rows
    tiles = [
        ("Rows", f"{profile.rows:,}", counted(cells, "cell")),
        ("Columns", f"{len(columns):,}", f"{gappy:,} with gaps"),
        ("Gaps", f"{profile.missing:,}", f"{percent(profile.missing, cells)} of the cells"),
        ("Complete rows", f"{complete:,}", f"{percent(complete, profile.rows)} of the rows"),
    ]
    return render(
        "profile.html",
        profile=profile,
        tiles=tiles,
        lines=[_Line.of(column, glimpse.cells.get(column.name)) for column in shown],
        is_sampled=any(each.is_sample for each in glimpse.cells.values()),
        scale=full_scale([column.share for column in columns]),
        gap_map=GapMap.of(glimpse, {}),
        predicted=[column for column in emptiest if column.predictors],
    )
