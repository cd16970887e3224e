"""What is left of the log-gamma function and its derivatives once their leading terms are taken away.

The log-probability of a count is a difference of huge log-gamma values. In terms of these remainders the huge
parts cancel on paper, so counts in the trillions and a theta in the millions keep their digits.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from poisreg.arrays import Floats

LOG_TWO_PI = float(np.log(2 * np.pi))
_SERIES_FROM = 30.0  # from here, four terms of each asymptotic series are exact to rounding
_FEWEST_TO_SPLIT = 500  # small counts; with fewer, a second call of a function costs more than it saves


def stirling_remainder(x: float | Floats) -> Floats:
    """log(x!) less Stirling's approximation, (x + 1/2) log(x) - x + log(2 pi) / 2."""
    x = np.atleast_1d(x)
    inverse_square = 1 / (x * x)
    remainder = (1 / 12 - inverse_square * (1 / 360 - inverse_square * (1 / 1260 - inverse_square / 1680))) / x
    is_small = x < _SERIES_FROM
    small = x[is_small]
    remainder[is_small] = special.gammaln(small + 1) - (small + 0.5) * np.log(small) + small - LOG_TWO_PI / 2
    return remainder


def digamma_remainder(x: float | Floats) -> Floats:
    """digamma(x) - log(x)."""
    x = np.atleast_1d(x)
    inverse_square = 1 / (x * x)
    series = 1 / 12 - inverse_square * (1 / 120 - inverse_square * (1 / 252 - inverse_square / 240))
    remainder = -0.5 / x - inverse_square * series
    is_small = x < _SERIES_FROM
    remainder[is_small] = special.digamma(x[is_small]) - np.log(x[is_small])
    return remainder


def trigamma_remainder(x: float | Floats) -> Floats:
    """trigamma(x) - 1 / x."""
    x = np.atleast_1d(x)
    inverse_square = 1 / (x * x)
    series = 1 / 6 - inverse_square * (1 / 30 - inverse_square * (1 / 42 - inverse_square / 30))
    remainder = inverse_square * (0.5 + series / x)
    is_small = x < _SERIES_FROM
    remainder[is_small] = special.zeta(2, x[is_small]) - 1 / x[is_small]
    return remainder


def for_each_count(function: Callable[[Floats], Floats], y: Floats) -> Floats:
    """`function(y)`. Where many rows share a few small counts, it is computed once for each count."""
    highest = y.max(initial=0)
    if highest < y.size / 2:
        counts = y.astype(np.intp)
        is_whole = (counts == y).all()
        return function(np.arange(highest + 1)).take(counts) if is_whole else function(y)
    # Some counts are too large for a table. The small ones may still have one, and need it most: they take no series.
    is_small = y < _SERIES_FROM
    if np.count_nonzero(is_small) < _FEWEST_TO_SPLIT:
        return function(y)
    values = np.empty(y.shape)
    values[is_small] = for_each_count(function, y[is_small])
    values[~is_small] = function(y[~is_small])
    return values
