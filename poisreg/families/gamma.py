"""What is left of the gamma function and its derivatives once their leading terms are taken away.

Count likelihoods are differences of huge log-gamma values. In terms of these remainders the huge parts
cancel on paper, so counts in the trillions and a theta in the millions keep their digits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_SERIES_FROM = 30.0  # the asymptotic series are exact to rounding from here
LOG_TWO_PI = float(np.log(2 * np.pi))


def _remainder(x: Any, direct: Callable[[Any], Any], series: Callable[[Any, Any], Any]) -> np.ndarray:
    x = np.atleast_1d(x)
    result = series(1 / x, 1 / (x * x))
    small = x < _SERIES_FROM
    result[small] = direct(x[small])
    return result


def stirling_remainder(x: Any) -> np.ndarray:
    """log(x!) less Stirling's approximation to it."""
    return _remainder(
        x,
        lambda x: special.gammaln(x + 1) - (x + 0.5) * np.log(x) + x - LOG_TWO_PI / 2,
        lambda r, s: r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680))),
    )


def digamma_remainder(x: Any) -> np.ndarray:
    """digamma(x) - log(x)."""
    return _remainder(
        x,
        lambda x: special.digamma(x) - np.log(x),
        lambda r, s: -r / 2 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240))),
    )


def trigamma_remainder(x: Any) -> np.ndarray:
    """trigamma(x) - 1 / x."""
    return _remainder(
        x,
        lambda x: special.zeta(2, x) - 1 / x,
        lambda r, s: s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30))),
    )


def by_count(y: np.ndarray, *functions: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    """Each function of `y`, through a table where `y` is many small whole numbers."""
    highest = y.max(initial=0)
    if highest < y.size / 2:
        counts = y.astype(np.intp)
        if (counts == y).all():
            return [function(np.arange(highest + 1)).take(counts) for function in functions]
    return [function(y) for function in functions]
