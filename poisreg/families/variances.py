"""Variance functions, each with the deviance that it implies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

_ALMOST_ONE = 1 - 2.0**-53


def _log_of_one_plus(ratio: np.ndarray) -> np.ndarray:
    """In place. It stays finite at -1, where the caller multiplies it by zero."""
    ratio *= _ALMOST_ONE
    return np.log1p(ratio, out=ratio)


def poisson_divergence(y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """y log(y / mu) - (y - mu), in a form that keeps its digits for counts in the trillions."""
    gap = y - mu
    result = _log_of_one_plus(gap / mu)
    result *= y
    result -= gap
    return result


def negative_binomial_divergence(y: np.ndarray, mu: np.ndarray, theta: float | np.ndarray) -> np.ndarray:
    gap = y - mu
    first = _log_of_one_plus(gap / mu * (theta / (y + theta)))
    return y * first - theta * _log_of_one_plus(gap / (mu + theta))


class Variance(ABC):
    bounds = (0.0, np.inf)  # of the mean
    reaches_bounds = True  # the response may lie on them

    @abstractmethod
    def of(self, mu: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def slope(self, mu: np.ndarray) -> np.ndarray | float: ...

    @abstractmethod
    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Half of each row's deviance."""


class Constant(Variance):
    bounds = (-np.inf, np.inf)

    def of(self, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu)

    def slope(self, mu: np.ndarray) -> float:
        return 0.0

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 0.5 * np.square(y - mu)


class Mean(Variance):
    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu

    def slope(self, mu: np.ndarray) -> float:
        return 1.0

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return poisson_divergence(y, mu)


class Proportion(Variance):
    bounds = (0.0, 1.0)

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu * (1 - mu)

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return 1 - 2 * mu

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return poisson_divergence(y, mu) + poisson_divergence(1 - y, 1 - mu)


@dataclass(frozen=True)
class Quadratic(Variance):
    theta: float

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu + mu * mu / self.theta

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return 1 + 2 * mu / self.theta

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return negative_binomial_divergence(y, mu, self.theta)


@dataclass(frozen=True)
class PowerOfMean(Variance):
    """For powers other than 0 and 1."""

    power: float

    @property
    def reaches_bounds(self) -> bool:  # type: ignore[override]
        return self.power < 2

    def of(self, mu: np.ndarray) -> np.ndarray:
        return mu**self.power

    def slope(self, mu: np.ndarray) -> np.ndarray:
        return self.power * mu ** (self.power - 1)

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        if self.power == 2:
            return (y - mu) / mu - np.log(y / mu)
        if self.power == 3:
            return 0.5 * np.square((y - mu) / mu) / y
        one, two = 1 - self.power, 2 - self.power
        return y**two / (one * two) - y * mu**one / one + mu**two / two


class SquareWithZeros(PowerOfMean):
    """R's `quasi(variance = "mu^2")`. A zero has no finite deviance, so R counts it as a one in the log."""

    reaches_bounds = True

    def divergence(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.maximum((y - mu) / mu - np.log(np.where(y == 0, 1, y) / mu), 0)
