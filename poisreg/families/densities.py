"""The densities and probabilities behind the GLM families that have a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Mask
from poisreg.families.distribution import CountDistribution
from poisreg.families.gamma_function import LOG_TWO_PI, stirling_remainder
from poisreg.families.links import IDENTITY, Link
from poisreg.families.negative_binomial import FixedNegativeBinomial, NegativeBinomial
from poisreg.families.poisson import Poisson
from poisreg.families.variances import PowerVariance
from poisreg.predictors import Etas

_WHOLE_UP_TO = 1e-7  # R's allowance, relative to its size, for a count that arithmetic has left inexact


class Density(ABC):
    is_continuous = True  # it then has a dispersion, which AIC counts as a parameter
    is_normal = False
    has_chi_square_deviance = False  # exactly so, over the dispersion, which the deviance then estimates best

    @abstractmethod
    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        """Each row's log-likelihood. As in R, a weight multiplies it, except that the normal's is a precision."""

    @abstractmethod
    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        """A response for each row, of variance dispersion * V(mu) / precision."""

    def count_distribution(self, link: Link) -> CountDistribution | None:
        """The distribution of the response, if that is a count."""
        return None


class NormalDensity(Density):
    is_normal = True
    has_chi_square_deviance = True

    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        variance = dispersion / weights
        return -0.5 * (LOG_TWO_PI + np.log(variance) + (y - mu) ** 2 / variance)

    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        return random.normal(mu, np.sqrt(dispersion / precisions))


class GammaDensity(Density):
    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        saturated = -0.5 * (LOG_TWO_PI + np.log(dispersion)) - stirling_remainder(1 / dispersion) - np.log(y)
        return weights * (saturated - _half_deviance(y, mu, power=2) / dispersion)

    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        shape = precisions / dispersion
        return random.gamma(shape, mu / shape)


class InverseGaussianDensity(Density):
    has_chi_square_deviance = True

    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        saturated = -0.5 * (LOG_TWO_PI + np.log(dispersion) + 3 * np.log(y))
        return weights * (saturated - _half_deviance(y, mu, power=3) / dispersion)

    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        return random.wald(mu, precisions / dispersion)


class BinomialDensity(Density):
    """The response is the share of successes. Without `trials`, the weights are the trials."""

    is_continuous = False

    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        if trials is None:
            trials = weights
        successes = np.rint(trials * y)
        failures = np.rint(trials) - successes
        log_orderings = -special.betaln(successes + 1, failures + 1) - np.log1p(successes + failures)
        log_probability = log_orderings + special.xlogy(successes, mu) + special.xlog1py(failures, -mu)
        return weights / trials * log_probability

    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        trials = np.ceil(precisions)
        return random.binomial(trials.astype(np.int64), mu) / trials


@dataclass(frozen=True)
class CountDensity(Density):
    """The negative binomial with a given theta, which at infinity is the Poisson."""

    theta: float

    is_continuous = False

    def count_distribution(self, link: Link) -> CountDistribution:
        return Poisson(link) if self.theta == np.inf else FixedNegativeBinomial(link, self.theta)

    def loglik(self, y: Floats, mu: Floats, weights: Floats, trials: Floats | None, dispersion: float) -> Floats:
        loglik = weights * self.count_distribution(IDENTITY).log_probability(y, {"mean": mu})
        if self.theta < np.inf:
            return loglik
        # As in R, the Poisson gives a fraction no probability, while MASS lets it through.
        return np.where(is_fraction(y), -np.inf, loglik)

    def draw(self, random: np.random.Generator, mu: Floats, precisions: Floats, dispersion: float) -> Floats:
        # The sum of w counts has w times their mean, and w times their theta.
        sums: Etas = {"mean": precisions * mu, "dispersion": np.log(precisions * self.theta)}
        return NegativeBinomial(IDENTITY).draw(random, sums) / precisions


def _half_deviance(y: Floats, mu: Floats, power: float) -> Floats:
    variance_function = PowerVariance(power)
    return variance_function.half_deviance(y, variance_function.residuals(y, mu, IDENTITY))


def is_fraction(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > _WHOLE_UP_TO * np.maximum(np.abs(values), 1)
