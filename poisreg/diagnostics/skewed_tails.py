"""Tail areas of a sum of independent terms, from its first four cumulants.

The statistics of rare events and of small tables are far from normal. They are referred to a distribution with their
skewness and kurtosis, which tends to the normal as those vanish. The ratio of the excess kurtosis to the squared
skewness picks it:

- up to 1, a Poisson count;
- from 1 to 1.5, a mixture of that and a gamma variable;
- above 1.5, a gamma variable plus a normal one.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

_NO_SKEWNESS = 1e-4  # below this the gamma's shape passes 4e8, and it is the normal
_POISSON_RATIO = 1.0  # of the excess kurtosis to the squared skewness, whatever the mean
_GAMMA_RATIO = 1.5  # likewise, whatever the shape
_NORMAL_GRID = np.linspace(-12, 12, 2401)  # for integrating over a normal variable; 1e-32 of it lies beyond


class TailAreas(NamedTuple):
    """The chances of a statistic below and above the observed one."""

    lower: float
    upper: float

    def p_value(self, alternative: str) -> float:
        if alternative == "two.sided":
            return min(2 * min(self.lower, self.upper), 1.0)
        return self.upper if alternative == "greater" else self.lower


def normal_tails(z: float) -> TailAreas:
    return TailAreas(float(special.ndtr(z)), float(special.ndtr(-z)))


def skewed_tails(z: float, skewness: float, kurtosis: float) -> TailAreas:
    """The tails at `z` for a mean of 0, a variance of 1, and this skewness and excess kurtosis."""
    if abs(skewness) < _NO_SKEWNESS:
        return normal_tails(z)
    if skewness < 0:
        mirrored = skewed_tails(-z, -skewness, kurtosis)
        return TailAreas(lower=mirrored.upper, upper=mirrored.lower)
    ratio = kurtosis / skewness**2
    if ratio > _GAMMA_RATIO:
        return _gamma_plus_normal_tails(z, skewness, gamma_share=_GAMMA_RATIO / ratio)
    gamma = _gamma_plus_normal_tails(z, skewness, gamma_share=1.0)
    poisson = _poisson_tails(z, skewness)
    gamma_weight = float(max(ratio - _POISSON_RATIO, 0) / (_GAMMA_RATIO - _POISSON_RATIO))
    return TailAreas(
        lower=gamma_weight * gamma.lower + (1 - gamma_weight) * poisson.lower,
        upper=gamma_weight * gamma.upper + (1 - gamma_weight) * poisson.upper,
    )


def _gamma_plus_normal_tails(z: float, skewness: float, gamma_share: float) -> TailAreas:
    """A gamma variable has `gamma_share` of the variance and all the skewness, and a normal one has the rest."""
    scale = skewness / (2 * gamma_share)
    shape = gamma_share / scale**2
    # For each value of the normal variable, the value of the gamma variable that brings their sum to z.
    normal_values = np.sqrt(1 - gamma_share) * _NORMAL_GRID
    gamma_values = np.maximum(shape + (z - normal_values) / scale, 0)
    densities = np.exp(-(_NORMAL_GRID**2) / 2)
    return TailAreas(
        lower=float(np.average(special.gammainc(shape, gamma_values), weights=densities)),
        upper=float(np.average(special.gammaincc(shape, gamma_values), weights=densities)),
    )


def _poisson_tails(z: float, skewness: float) -> TailAreas:
    """The mid-p-values of a Poisson count N, for a sum that moves in a few equal jumps.

    The upper one is the mean of P(N >= k) and P(N >= k + 1). P(N >= k) is the incomplete gamma function of k, which
    also serves between whole numbers.
    """
    mean = 1 / skewness**2
    count = mean + z / skewness
    count_and_next = np.maximum([count, count + 1], np.finfo(float).tiny)
    return TailAreas(
        lower=float(special.gammaincc(count_and_next, mean).mean()),
        upper=float(special.gammainc(count_and_next, mean).mean()),
    )
