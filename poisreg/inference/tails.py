"""Tail areas and quantiles from scipy.special, which imports far quicker than scipy.stats."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from poisreg.errors import ArgumentError


def two_sided(statistic: Any, df: float) -> Any:
    return 2 * (special.ndtr(-np.abs(statistic)) if df == np.inf else special.stdtr(df, -np.abs(statistic)))


def chi_square_tail(statistic: Any, df: Any) -> Any:
    return np.where(np.greater(df, 0), special.chdtrc(df, np.maximum(statistic, 0)), np.nan)[()]


def f_tail(statistic: Any, df: Any, df_residual: Any) -> Any:
    if np.all(df_residual == np.inf):
        return chi_square_tail(statistic * df, df)
    return np.where(np.greater(df, 0), special.fdtrc(df, df_residual, np.maximum(statistic, 0)), np.nan)[()]


def critical_value(level: float, df: float = np.inf) -> float:
    """The multiple of a standard error that reaches the end of a two-sided interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ArgumentError(f"level must lie between 0 and 1, as in level=0.95, not {level!r}.")
    share = (1 + level) / 2
    return float(special.ndtri(share) if df == np.inf else special.stdtrit(df, share))
