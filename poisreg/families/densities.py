"""The probability laws behind the GLM families that have a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from poisreg.families.counts import Count
from poisreg.families.gamma import LOG_TWO_PI, stirling_remainder
from poisreg.families.links import LINKS
from poisreg.families.variances import PowerOfMean


class Density(ABC):
    has_scale = True  # a dispersion, which AIC counts as a parameter
    weights_are_precisions = False  # else R's likelihood reads a prior weight as a number of repeats

    @abstractmethod
    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        """Each row's weighted log-density."""

    @abstractmethod
    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any: ...


class Normal(Density):
    weights_are_precisions = True

    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        return -0.5 * (LOG_TWO_PI + np.log(dispersion / weights) + weights * (y - mu) ** 2 / dispersion)

    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any:
        return random.normal(mu, np.sqrt(dispersion / weights))


class GammaDensity(Density):
    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        peak = -0.5 * (LOG_TWO_PI + np.log(dispersion)) - stirling_remainder(1 / dispersion) - np.log(y)
        return weights * (peak - PowerOfMean(2).divergence(y, mu, y - mu) / dispersion)

    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any:
        return random.gamma(weights / dispersion, mu * dispersion / weights)


class InverseNormal(Density):
    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        peak = -0.5 * (LOG_TWO_PI + np.log(dispersion) + 3 * np.log(y))
        return weights * (peak - PowerOfMean(3).divergence(y, mu, y - mu) / dispersion)

    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any:
        return random.wald(mu, weights / dispersion)


class Binomial(Density):
    has_scale = False

    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        size = weights if trials is None else trials
        successes = np.rint(size * y)
        failures = np.rint(size) - successes
        ways = -special.betaln(successes + 1, failures + 1) - np.log1p(successes + failures)
        return weights / size * (ways + special.xlogy(successes, mu) + special.xlog1py(failures, -mu))

    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any:
        return random.binomial(np.ceil(weights).astype(np.int64), mu) / np.ceil(weights)


@dataclass(frozen=True)
class CountDensity(Density):
    theta: float
    has_scale = False

    def log(self, y: np.ndarray, mu: np.ndarray, weights: Any, trials: Any, dispersion: float) -> np.ndarray:
        value = weights * Count(self.theta, LINKS["identity"]).log_probability(y, [mu])
        # As in R, the Poisson gives a fraction no probability, while MASS lets it through.
        return np.where(is_fraction(y), -np.inf, value) if self.theta == np.inf else value

    def draw(self, random: np.random.Generator, mu: np.ndarray, weights: Any, dispersion: float) -> Any:
        # The mean of w counts is their sum, which has w times the mean and w times the shape, over w.
        theta = self.theta if self.theta == np.inf else self.theta * weights
        return Count(theta, LINKS["identity"]).draw(random, [mu * weights]) / weights


def is_fraction(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values - np.rint(values)) > 1e-7 * np.maximum(np.abs(values), 1))
