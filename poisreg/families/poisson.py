"""The Poisson distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.families.deviances import poisson_half_deviance
from poisreg.families.distribution import CountDistribution
from poisreg.families.gamma_function import LOG_TWO_PI, for_each_count, stirling_remainder
from poisreg.predictors import Derivatives, Etas

# From this mean on, SciPy's series for the far upper tail stops short, and a saddlepoint is good to 1e-9.
_HUGE_MEAN = 1e6
_FAR_OUT = 4.0  # standard deviations; nearer the mean SciPy uses an expansion that is exact


@dataclass(frozen=True)
class Poisson(CountDistribution):
    """P(Y = y) = exp(-mu) mu^y / y!, with variance mu."""

    name = "poisson"
    full_name = "Poisson"

    def log_probability(self, y: Floats, eta: Etas) -> Floats:
        return _log_probability(y, self.mean(eta))

    def derivatives_by_log_mean(self, y: Floats, eta: Etas) -> Derivatives:
        mu = self.mean(eta)
        return Derivatives(_log_probability(y, mu), {"mean": y - mu}, {("mean", "mean"): mu})

    def variance(self, mu: Floats, eta: Etas) -> Floats:
        return mu

    def exceeds(self, y: Floats, eta: Etas) -> Floats:
        mu = self.mean(eta)
        tail = special.pdtrc(y, mu)
        is_far = (mu > _HUGE_MEAN) & (y > mu + _FAR_OUT * np.sqrt(mu))
        return np.where(is_far, _saddlepoint_tail(y, mu), tail) if is_far.any() else tail

    def at_most(self, y: Floats, eta: Etas) -> Floats:
        return special.pdtr(y, self.mean(eta))

    def draw(self, random: np.random.Generator, eta: Etas) -> Floats:
        return random.poisson(self.mean(eta)).astype(float)


def saturated_log_probability(y: Floats) -> Floats:
    """log P(Y = y) where the mean is y too."""
    return np.where(y > 0, -stirling_remainder(y) - 0.5 * (LOG_TWO_PI + np.log(y)), 0.0)


def _log_probability(y: Floats, mu: Floats) -> Floats:
    """The saturated model's, less half the deviance. Neither is a difference of huge terms."""
    return for_each_count(saturated_log_probability, y) - poisson_half_deviance(y, mu, y - mu)


def _saddlepoint_tail(y: Floats, mu: Floats) -> Floats:
    """P(Y > y) for y > mu. It is P(G < mu) for a gamma variable G of shape y + 1, here by Barndorff-Nielsen's r*."""
    shape = y + 1
    shortfall = (shape - mu) / shape
    signed_root = np.sqrt(-2 * shape * (shortfall + np.log1p(-shortfall)))
    wald = shortfall * np.sqrt(shape)
    return special.ndtr(-signed_root - np.log(wald / signed_root) / signed_root)
