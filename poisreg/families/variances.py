"""Variance functions, each with the deviance that it implies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.families.links import ALMOST_ONE, Link

_ALMOST_ONE = np.array(ALMOST_ONE)  # NumPy would convert a float anew in every call
_FAR_BELOW = -0.999


class Fitted(NamedTuple):
    """A response beside its mean."""

    mu: np.ndarray
    gap: np.ndarray  # y - mu
    variance: np.ndarray
    divergence: np.ndarray  # half the deviance


def _log_of_one_plus(ratio: np.ndarray) -> np.ndarray:
    """In place. It stays finite at -1, where the caller multiplies it by zero."""
    ratio *= _ALMOST_ONE
    return np.log1p(ratio, out=ratio)


def poisson_divergence(y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """y log(y / mu) - (y - mu), in a form that keeps its digits for counts in the trillions."""
    result = _log_of_one_plus(gap / mu)
    result *= y
    result -= gap
    return result


def negative_binomial_divergence(y: np.ndarray, mu: np.ndarray, gap: np.ndarray, theta: float) -> np.ndarray:
    first = _log_of_one_plus(gap / mu * (theta / (y + theta)))
    return y * first - theta * log_ratio(y + theta, mu + theta, gap)


def log_ratio(top: np.ndarray, bottom: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """log(top / bottom), given their difference: with all its digits near a ratio of 1, and near one of 0."""
    share = gap / bottom
    result = np.log1p(np.maximum(share, _FAR_BELOW))
    if share.min(initial=0) < _FAR_BELOW:
        np.log(top / bottom, out=result, where=share < _FAR_BELOW)
    return result


class Variance(ABC):
    bounds = (0.0, np.inf)  # of the mean
    reaches_bounds = True  # the response may lie on them

    @abstractmethod
    def of(self, mu: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def slope(self, mu: np.ndarray) -> np.ndarray | float: ...

    @abstractmethod
    def compare(self, y: np.ndarray, eta: np.ndarray, link: Link) -> Fitted: ...


class _FromMean(Variance):
    """For those that need only the mean."""

    @abstractmethod
    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray: ...

    def compare(self, y: np.ndarray, eta: np.ndarray, link: Link) -> Fitted:
        mu = link.linkinv(eta)
        gap = y - mu
        return Fitted(mu, gap, self.of(mu), self.divergence(y, mu, gap))


class Constant(_FromMean):
    bounds = (-np.inf, np.inf)

    def of(self, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu)

    def slope(self, mu: np.ndarray) -> float:
        return 0.0

    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return 0.5 * np.square(gap)


class Mean(_FromMean):
    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu

    def slope(self, mu: np.ndarray) -> float:
        return 1.0

    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return poisson_divergence(y, mu, gap)


class Proportion(Variance):
    bounds = (0.0, 1.0)

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu * (1 - mu)

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return 1 - 2 * mu

    def compare(self, y: np.ndarray, eta: np.ndarray, link: Link) -> Fitted:
        # Near 1 the digits are in the complement, which separation and far outliers depend on.
        (mu, rest), failures = link.chances(eta), 1 - y
        gap = y * rest
        gap -= failures * mu
        divergence = _log_of_one_plus(gap / mu)
        divergence *= y
        failures *= _log_of_one_plus(-gap / rest)
        divergence += failures
        rest *= mu
        return Fitted(mu, gap, rest, divergence)


@dataclass(frozen=True)
class Quadratic(_FromMean):
    theta: float

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu + mu * mu / self.theta

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return 1 + 2 * mu / self.theta

    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return negative_binomial_divergence(y, mu, gap, self.theta)


@dataclass(frozen=True)
class PowerOfMean(_FromMean):
    """For powers other than 0 and 1."""

    power: float

    @property
    def reaches_bounds(self) -> bool:  # type: ignore[override]
        return self.power < 2

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu**self.power

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return self.power * mu ** (self.power - 1)

    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
        if self.power == 2:
            return gap / mu - np.log(y / mu)
        if self.power == 3:
            return 0.5 * np.square(gap / mu) / y
        one, two = 1 - self.power, 2 - self.power
        return y**two / (one * two) - y * mu**one / one + mu**two / two


class SquareWithZeros(PowerOfMean):
    """R's `quasi(variance = "mu^2")`. A zero has no finite deviance, so R counts it as a one in the log."""

    reaches_bounds = True

    def divergence(self, y: np.ndarray, mu: np.ndarray, gap: np.ndarray) -> np.ndarray:
        return np.maximum(gap / mu - np.log(np.where(y == 0, 1, y) / mu), 0)
