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
    """Pool estimates and their variances (squared standard errors), given one row per imputation.

    `df_complete` is the analysis's degrees of freedom had no cell been missing. Give it for small
    samples, where it brings in Barnard and Rubin's correction. The result has one row per term.

    >>> pooled = pool([10.0, 11.0, 12.0], [2.0, 2.0, 2.0])
    >>> pooled[["estimate", "ubar", "b", "t", "df"]].round(2).values.tolist()
    [[11.0, 2.0, 1.0, 3.33, 12.5]]
    """
    from scipy import stats

    means, spreads = _by_term(estimates), _by_term(variances)
    if means.shape != spreads.shape or len(means) < 2:
        raise ValueError(
            "pool needs an estimate and a variance for each term from each of at least two "
            f"imputations, but got shapes {means.shape} and {spreads.shape}."
        )
    if not any(isinstance(each.columns, pd.RangeIndex) for each in (means, spreads)):
        if set(means.columns) != set(spreads.columns):
            raise ValueError("The estimates and the variances name different terms.")
        spreads = spreads[means.columns]
    q, u, m = means.to_numpy(), spreads.to_numpy(), len(means)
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
        share = np.where(added > 0, added / total, 0)
        df = (m - 1) / share**2
        if df_complete is not None and np.isfinite(df_complete):
            observed = (df_complete + 1) / (df_complete + 3) * df_complete * (1 - share)
            df = 1 / (1 / df + 1 / observed)
        error = np.sqrt(total)
        margin = stats.t.ppf((1 + confidence) / 2, df) * error
        columns = {
            "estimate": estimate,
            "std_error": error,
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
            "statistic": estimate / error,
            "p_value": 2 * stats.t.sf(np.abs(estimate / error), df),
            "df": df,
            "m": m,
            "ubar": within,
            "b": between,
            "t": total,
            "riv": share / (1 - share),
            "lambda": share,
            "fmi": share + (1 - share) * 2 / (df + 3),
        }
    return pd.DataFrame(columns, index=means.columns.rename("term"))


def _by_term(given: ArrayLike | pd.DataFrame | list[pd.Series]) -> pd.DataFrame:
    if isinstance(given, pd.Series):
        return pd.DataFrame(given.to_numpy(float))
    return pd.DataFrame(given).astype(float)  # type: ignore[arg-type]
