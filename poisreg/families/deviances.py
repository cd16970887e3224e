"""Half the unit deviances of counts and proportions, in forms that keep their digits.

The textbook's y log(y / mu) - (y - mu) is a small difference of huge terms when counts are large. Written with
log1p of the relative residual, it is exact for counts in the trillions. Each function is given the residual
y - mu, since its caller has it already, and for a proportion near 1 has it with more digits.
"""

import numpy as np

from poisreg.arrays import Floats
from poisreg.families.links import ALMOST_ONE

_ALMOST_ONE = np.array(ALMOST_ONE)  # NumPy would convert a float anew in every call
_NEARLY_MINUS_ONE = -0.999  # below this, log1p has lost three digits that a plain log still has


def _y_log_ratio(y: Floats, relative_residual: Floats) -> Floats:
    """y log(1 + relative_residual), which is 0 at y = 0. It overwrites its second argument, to spare a copy."""
    relative_residual *= _ALMOST_ONE  # so that the log stays finite at y = 0
    np.log1p(relative_residual, out=relative_residual)
    relative_residual *= y
    return relative_residual


def log_ratio(numerator: Floats, denominator: Floats, difference: Floats) -> Floats:
    """log(numerator / denominator), with all its digits both near a ratio of 1 and near a ratio of 0."""
    relative_difference = difference / denominator
    result = np.log1p(np.maximum(relative_difference, _NEARLY_MINUS_ONE))
    if relative_difference.min(initial=0) < _NEARLY_MINUS_ONE:
        np.log(numerator / denominator, out=result, where=relative_difference < _NEARLY_MINUS_ONE)
    return result


def poisson_half_deviance(y: Floats, mu: Floats, residual: Floats) -> Floats:
    """y log(y / mu) - (y - mu)."""
    half_deviance = _y_log_ratio(y, residual / mu)
    half_deviance -= residual
    return half_deviance


def negative_binomial_half_deviance(y: Floats, mu: Floats, residual: Floats, theta: float | Floats) -> Floats:
    """y log(y / mu) - (y + theta) log((y + theta) / (mu + theta)), with the two terms in y taken together."""
    terms_in_y = _y_log_ratio(y, residual / mu * (theta / (y + theta)))
    return terms_in_y - theta * log_ratio(y + theta, mu + theta, residual)


def binomial_half_deviance(y: Floats, mu: Floats, complement: Floats, residual: Floats) -> Floats:
    """y log(y / mu) + (1 - y) log((1 - y) / (1 - mu)), where `complement` is 1 - mu."""
    half_deviance = _y_log_ratio(y, residual / mu)
    half_deviance += _y_log_ratio(1 - y, -residual / complement)
    return half_deviance
