"""Rubin's rules, which turn one analysis of each imputed table into one result."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def pool(
    estimates: ArrayLike | pd.DataFrame | list[pd.Series],
    variances: ArrayLike | pd.DataFrame | list[pd.Series],
    df_complete: float | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Pool the analyses of multiply imputed tables by Rubin's rules.

    See Rubin (1987), Multiple Imputation for Nonresponse in Surveys, chapter 3, and Barnard and
    Rubin (1999), "Small-sample degrees of freedom with multiple imputation", Biometrika 86(4).

    Args:
        estimates: A row for each imputation, and a column for each term.
        variances: The squared standard errors, in the same shape.
        df_complete: The analysis's degrees of freedom had no cell been missing. Give it for
            small samples, where it brings in Barnard and Rubin's correction.
        confidence: The level of the intervals.

    Returns:
        A row for each term: `estimate`, `std_error`, `ci_low`, `ci_high`, `statistic`, `p_value`
        and `df`; and, named as in R's mice, `m`, `ubar`, `b`, `t`, `riv`, `lambda` and `fmi`.

    Raises:
        ValueError: There are under two imputations, the shapes or the terms differ, a value is
            not finite, a variance is negative, or `confidence` or `df_complete` is out of range.

    >>> pooled = pool([10.0, 11.0, 12.0], [2.0, 2.0, 2.0])
    >>> pooled[["estimate", "ubar", "b", "t", "df"]].round(2).values.tolist()
    [[11.0, 2.0, 1.0, 3.33, 12.5]]
    """
    from scipy import stats

    q_table, u_table = _by_term(estimates), _by_term(variances)
    if q_table.shape != u_table.shape or len(q_table) < 2:
        raise ValueError(
            "pool needs an estimate and a variance for each term from each of at least two "
            f"imputations, but got shapes {q_table.shape} and {u_table.shape}."
        )
    if not any(isinstance(each.columns, pd.RangeIndex) for each in (q_table, u_table)):
        if set(q_table.columns) != set(u_table.columns):
            raise ValueError("The estimates and the variances name different terms.")
        u_table = u_table[q_table.columns]
    q, u, m = q_table.to_numpy(), u_table.to_numpy(), len(q_table)
    if not (np.isfinite(q).all() and np.isfinite(u).all() and (u >= 0).all()):
        raise ValueError(
            "Every estimate must be finite, and every variance finite and not negative."
        )
    if not 0 < confidence < 1 or (df_complete is not None and not df_complete > 0):
        raise ValueError("confidence must lie between 0 and 1, and df_complete above 0.")

    estimate, within, between = q.mean(axis=0), u.mean(axis=0), q.var(axis=0, ddof=1)
    added = (1 + 1 / m) * between
    total = within + added
    with np.errstate(divide="ignore", invalid="ignore"):
        lambda_ = np.where(added > 0, added / total, 0)
        df = (m - 1) / lambda_**2
        if df_complete is not None and np.isfinite(df_complete):
            df_observed = (df_complete + 1) / (df_complete + 3) * df_complete * (1 - lambda_)
            df = 1 / (1 / df + 1 / df_observed)
        std_error = np.sqrt(total)
        margin = stats.t.ppf((1 + confidence) / 2, df) * std_error
        columns = {
            "estimate": estimate,
            "std_error": std_error,
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
            "statistic": estimate / std_error,
            "p_value": 2 * stats.t.sf(np.abs(estimate / std_error), df),
            "df": df,
            "m": m,
            "ubar": within,
            "b": between,
            "t": total,
            "riv": lambda_ / (1 - lambda_),
            "lambda": lambda_,
            "fmi": lambda_ + (1 - lambda_) * 2 / (df + 3),
        }
    return pd.DataFrame(columns, index=q_table.columns.rename("term"))


def _by_term(given: ArrayLike | pd.DataFrame | list[pd.Series]) -> pd.DataFrame:
    """Convert to a frame of floats, with a row for each imputation and a column for each term."""
    if isinstance(given, pd.Series):
        return pd.DataFrame(given.to_numpy(float))
    return pd.DataFrame(given).astype(float)  # type: ignore[arg-type]
