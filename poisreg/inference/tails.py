"""Tail areas and quantiles of the normal, t, chi-square and F distributions.

They come from scipy.special, which imports far quicker than scipy.stats.
"""

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.errors import ArgumentError


def two_sided(statistic: Floats | float, df: Floats | float) -> Floats:
    """The p-value of a t statistic, or at infinite `df` of a z statistic."""
    lower = -np.abs(statistic)
    if isinstance(df, np.ndarray):
        return 2 * np.where(df == np.inf, special.ndtr(lower), special.stdtr(df, lower))
    return 2 * (special.ndtr(lower) if df == np.inf else special.stdtr(df, lower))


def chi_square_tail(statistic: Floats | float, df: Floats | float) -> Floats:
    """The upper tail; NaN where there is no degree of freedom."""
    return np.where(np.greater(df, 0), special.chdtrc(df, np.maximum(statistic, 0)), np.nan)[()]


def f_tail(statistic: Floats | float, df: Floats | float, df_error: Floats | float) -> Floats:
    """The upper tail. At infinite `df_error`, df times F is a chi-square."""
    if np.all(df_error == np.inf):
        return chi_square_tail(statistic * df, df)
    return np.where(np.greater(df, 0), special.fdtrc(df, df_error, np.maximum(statistic, 0)), np.nan)[()]


def chi_bar_square_tail(statistic: float, df: int) -> float:
    """The upper tail where one of `df` parameters lies on its boundary under the hypothesis.

    The statistic is then an equal mixture of chi-squares on df - 1 and df (Self and Liang, 1987).
    """
    with_one_fewer = chi_square_tail(statistic, df - 1) if df > 1 else float(statistic <= 0)
    return float((with_one_fewer + chi_square_tail(statistic, df)) / 2)


def critical_value(level: float, df: float = np.inf) -> float:
    """The multiple of a standard error that reaches the end of a two-sided interval."""
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise ArgumentError(f"level must lie between 0 and 1, as in level=0.95, not {level!r}.")
    probability = (1 + level) / 2
    return float(special.ndtri(probability) if df == np.inf else special.stdtrit(df, probability))


def critical_values(level: float, df: Floats | float) -> Floats | float:
    """The same, where each estimate may have its own degrees of freedom."""
    if not isinstance(df, np.ndarray):
        return critical_value(level, df)
    return np.where(df == np.inf, critical_value(level), special.stdtrit(df, (1 + level) / 2))
