"""Tail areas of a sum of independent terms, from its first four cumulants.

The statistics of rare events and of small tables are far from normal. The curves used here have their skewness
and kurtosis, and tend to the normal as those vanish.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.errors import choose

ALTERNATIVES = ("greater", "less", "two.sided")

_NO_SKEWNESS = 1e-4  # below this the gamma's shape passes 4e8, and the curve is the normal
# The excess kurtosis over the squared skewness.
_POISSON_KURTOSIS = 1.0
_GAMMA_KURTOSIS = 1.5
_NORMAL_NODES = np.linspace(-12, 12, 2401)


def read_alternative(alternative: str) -> str:
    return choose("alternative", str(alternative).replace("-", ".").replace("_", "."), ALTERNATIVES)


class Tails(NamedTuple):
    lower: float
    upper: float

    def p_value(self, alternative: str) -> float:
        if alternative == "two.sided":
            return min(2 * min(self), 1.0)
        return self.upper if alternative == "greater" else self.lower


def skewed_tails(z: float, skewness: float, kurtosis: float) -> Tails:
    """The tails at `z` for a mean of 0, a variance of 1, and this skewness and excess kurtosis."""
    if abs(skewness) < _NO_SKEWNESS:
        return Tails(float(special.ndtr(z)), float(special.ndtr(-z)))
    if skewness < 0:
        mirrored = skewed_tails(-z, -skewness, kurtosis)
        return Tails(mirrored.upper, mirrored.lower)
    relative_kurtosis = kurtosis / skewness**2
    if relative_kurtosis > _GAMMA_KURTOSIS:
        tails = _gamma_plus_normal_tails(z, skewness, _GAMMA_KURTOSIS / relative_kurtosis)
    else:
        gamma_share = max(relative_kurtosis - _POISSON_KURTOSIS, 0) / (_GAMMA_KURTOSIS - _POISSON_KURTOSIS)
        gamma_tails = _gamma_plus_normal_tails(z, skewness, 1.0)
        tails = gamma_share * gamma_tails + (1 - gamma_share) * _poisson_tails(z, skewness)
    return Tails(*tails.clip(0, 1).tolist())


def _gamma_plus_normal_tails(z: float, skewness: float, gamma_share: float) -> np.ndarray:
    """A gamma variable has `gamma_share` of the variance and all the skewness, and a normal one has the rest."""
    scale = skewness / (2 * gamma_share)
    shape = gamma_share / scale**2
    densities = np.exp(-(_NORMAL_NODES**2) / 2)
    values = np.maximum(shape + (z - np.sqrt(1 - gamma_share) * _NORMAL_NODES) / scale, 0)
    tails = np.array([special.gammainc(shape, values), special.gammaincc(shape, values)])
    return np.asarray(tails @ densities / densities.sum())


def _poisson_tails(z: float, skewness: float) -> np.ndarray:
    """The mid-p-values of a Poisson count, for a sum that moves in a few equal jumps."""
    mean = 1 / skewness**2
    count = mean + z / skewness
    # P(N >= k) is the incomplete gamma function of k, which also serves between whole numbers.
    bounds = np.maximum([count, count + 1], np.finfo(float).tiny)
    return np.array([special.gammaincc(bounds, mean).mean(), special.gammainc(bounds, mean).mean()])
