"""How much probability lies below and above each response, for the families that are no distribution of counts.

Each function takes the responses, their means, their precisions and the dispersion. The variance of a response is
dispersion * V(mu) / precision.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from poisreg.arrays import Floats

_POISSON_REACH = 10.0  # standard deviations, and as many counts: beyond that a Poisson has a probability of 1e-20
_TWEEDIE_TERMS = 64  # where a Poisson ranges more widely, its terms vary so smoothly that every few of them serve


class LogTails(NamedTuple):
    """The logs of P(Y < y), P(Y = y) and P(Y > y). Each keeps its digits where it is small."""

    below: Floats
    at: Floats
    above: Floats


TailFunction: TypeAlias = Callable[[Floats, Floats, Floats, float], LogTails]


def _continuous(below: Floats, above: Floats) -> LogTails:
    return LogTails(below, np.full(len(below), -np.inf), above)


def normal_tails(y: Floats, mu: Floats, precisions: Floats, dispersion: float) -> LogTails:
    z = (y - mu) * np.sqrt(precisions / dispersion)
    return _continuous(special.log_ndtr(z), special.log_ndtr(-z))


def gamma_tails(y: Floats, mu: Floats, precisions: Floats, dispersion: float) -> LogTails:
    shape = precisions / dispersion
    return _standard_gamma_tails(shape * y / mu, shape)


def _standard_gamma_tails(x: Floats, shape: Floats) -> LogTails:
    below = special.gammainc(shape, x)
    above = special.gammaincc(shape, x)
    # Where a tail underflows, it is the density over the slope of its log.
    far_tail = special.xlogy(shape, x) - x - special.gammaln(shape) - np.log(np.abs(x - shape))
    return _continuous(np.where(below > 0, np.log(below), far_tail), np.where(above > 0, np.log(above), far_tail))


def inverse_gaussian_tails(y: Floats, mu: Floats, precisions: Floats, dispersion: float) -> LogTails:
    from scipy import stats  # slow to import

    scale = precisions / dispersion
    distribution = stats.invgauss(mu / scale, scale=scale)
    return _continuous(distribution.logcdf(y), distribution.logsf(y))


def binomial_tails(y: Floats, mu: Floats, precisions: Floats, dispersion: float) -> LogTails:
    """`y` is the share of successes, and the precisions are the trials."""
    from scipy import stats  # slow to import

    successes = np.rint(y * precisions)
    distribution = stats.binom(np.rint(precisions), mu)
    below = np.log(distribution.cdf(successes - 1))
    return LogTails(below, distribution.logpmf(successes), np.log(distribution.sf(successes)))


def compound_poisson_tails(power: float, y: Floats, mu: Floats, precisions: Floats, dispersion: float) -> LogTails:
    """Tweedie's distribution for a power between 1 and 2: the sum of a Poisson number of gamma amounts."""
    row_dispersions = dispersion / precisions
    mean_number = mu ** (2 - power) / ((2 - power) * row_dispersions)
    shape = (2 - power) / (power - 1)  # of one amount
    x = y / ((power - 1) * row_dispersions * mu ** (power - 1))

    reach = _POISSON_REACH * (np.sqrt(mean_number) + 1)
    fewest = np.maximum(np.floor(mean_number - reach), 1)
    # The tails of the sum turn within a range of numbers that narrows as the amounts become more alike.
    terms = int(np.ceil(_TWEEDIE_TERMS * np.sqrt(max(shape, 1))))
    steps = np.where(fewest > 1, np.ceil(2 * reach / terms), 1)

    is_zero = y == 0
    below = np.where(is_zero, -np.inf, -mean_number)
    above = np.where(is_zero, np.log(-np.expm1(-mean_number)), -np.inf)
    rows = np.flatnonzero(~is_zero)
    number = fewest[rows]
    while len(rows):
        log_chance = special.xlogy(number, mean_number[rows]) - mean_number[rows] - special.gammaln(number + 1)
        log_chance += np.log(steps[rows])
        amounts = _standard_gamma_tails(x[rows], number * shape)
        below[rows] = np.logaddexp(below[rows], log_chance + amounts.below)
        above[rows] = np.logaddexp(above[rows], log_chance + amounts.above)
        goes_on = number < mean_number[rows] + reach[rows]
        rows = rows[goes_on]
        number = number[goes_on] + steps[rows]
    return LogTails(below, np.where(is_zero, -mean_number, -np.inf), above)
