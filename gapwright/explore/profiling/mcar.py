"""Little's test of whether gaps are missing completely at random (MCAR).

If they are, the rows with any one pattern of gaps have the same means as the whole table. See
Little (1988), "A test of missing completely at random for multivariate data with missing values",
Journal of the American Statistical Association 83(404).
"""

from dataclasses import dataclass, field

import numpy as np

from gapwright._utils.phrases import counted
from gapwright.explore.profiling.patterns import pattern_codes
from gapwright.numeric.gaussian import Gaussian
from gapwright.table import Column, Floats, Table
from gapwright.table.column import ORDERED
from gapwright.table.number_line import to_floats

_SIGNIFICANCE_LEVEL = 0.05
_MAX_COLUMNS = 30
_OBSERVED_CELLS_PER_COLUMN = 4
"""With fewer for each column in the test, covariances are too rough for its p-value to hold."""


@dataclass(frozen=True)
class LittleTest:
    """The result of Little's test. The first four attributes are None where it does not apply.

    Attributes:
        statistic: Little's d squared, which is chi-squared under MCAR.
        df: Its degrees of freedom.
        p_value: The chance of a statistic this large under MCAR.
        patterns: The number of missingness patterns in the tested columns.
        rows: The number of rows tested.
        columns: The names of the tested columns.
    """

    statistic: float | None = None
    df: int | None = None
    p_value: float | None = None
    patterns: int | None = None
    rows: int = 0
    columns: list[str] = field(default_factory=list)

    @property
    def rejects(self) -> bool:
        """Whether MCAR is rejected at the 5% level."""
        return self.p_value is not None and self.p_value < _SIGNIFICANCE_LEVEL

    @property
    def verdict(self) -> str:
        """The result, in one sentence."""
        if self.p_value is None:
            return "Little's test does not apply."
        if self.rejects:
            return "The gaps are not completely random."
        return "The gaps in the numeric columns could be completely random."

    @property
    def advice(self) -> str:
        """What the result means for choosing a method."""
        if self.p_value is None:
            return "It needs two numeric columns with enough values, and gaps in one of them."
        if self.rejects:
            return (
                "Rows with gaps differ from the rest, so dropping them or filling with one overall "
                "value can bias the table. Fill from the other columns, with by, knn or auto."
            )
        return (
            "Rows with gaps look like the rest. That is no proof: few gaps show little, and no "
            "test can tell whether a value is missing because of what it would have been."
        )

    @property
    def evidence(self) -> str:
        """The figures of the test, in one sentence."""
        if self.p_value is None:
            return ""
        p = "p < 0.0001" if self.p_value < 0.0001 else f"p = {self.p_value:.2g}"
        return (
            f"Little's MCAR test on {counted(len(self.columns), 'column')} and "
            f"{counted(self.rows, 'row')}: chi-squared {self.statistic:,.1f}, df {self.df:,}, {p}."
        )


def little_test(table: Table) -> LittleTest:
    """Run Little's test on the ordered columns, with the mean and covariance estimated by EM."""
    standardised = _testable_columns(table)
    tested = [column for column in table if column.name in standardised]
    if len(tested) < 2 or not any(column.gap_count for column in tested):
        return LittleTest()
    from scipy.special import chdtrc

    rows = np.column_stack([standardised[column.name] for column in tested])
    codes = pattern_codes(table.only(standardised))
    sizes = np.bincount(codes)
    # A gap makes its pattern's sum NaN, which is how the Gaussian knows the pattern.
    means = np.column_stack([np.bincount(codes, values) / sizes for values in rows.T])
    df = int(np.isfinite(means).sum()) - len(tested)
    if df < 1:
        return LittleTest()
    gaussian = Gaussian.fit(rows, prior_rows=0, tolerance=1e-7, most_iterations=1000)
    # Completed by its conditional mean, a row is as far out as its observed cells alone are.
    offsets = gaussian.complete(means) - gaussian.mean
    statistic = max(float(sizes @ (offsets @ gaussian.precision * offsets).sum(axis=1)), 0)
    names = [column.name for column in tested]
    return LittleTest(statistic, df, float(chdtrc(df, statistic)), len(sizes), len(table), names)


def _testable_columns(table: Table) -> dict[str, Floats]:
    """Choose the columns to test, and standardise them.

    A wide table gives its emptiest columns, and some complete ones beside them.
    """
    candidates = [column for column in table if column.kind in ORDERED and not column.is_untyped]
    incomplete = sorted((c for c in candidates if c.gap_count), key=lambda c: -c.gap_count)
    complete = [column for column in candidates if not column.gap_count]
    width = min(len(candidates), _MAX_COLUMNS, len(table) // (2 * _OBSERVED_CELLS_PER_COLUMN))
    half = width // 2
    chosen: dict[str, Floats] = {}
    for column in [*incomplete[:half], *complete[:half], *incomplete[half:], *complete[half:]]:
        is_full_enough = len(column) - column.gap_count >= _OBSERVED_CELLS_PER_COLUMN * width
        if len(chosen) < width and is_full_enough and (scores := _z_scores(column)) is not None:
            chosen[column.name] = scores
    return chosen


def _z_scores(column: Column) -> Floats | None:
    """Standardise a column, or return None if it is constant or has cells that are not finite."""
    numbers = to_floats(column, column.values)
    known = numbers[~column.gaps]
    if not np.isfinite(known).all() or known.min() == known.max():
        return None
    numbers = numbers / np.abs(known).max()
    return np.asarray((numbers - np.nanmean(numbers)) / np.nanstd(numbers))
