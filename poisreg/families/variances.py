"""Variance functions V(mu), each with the deviance that it implies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.families.deviances import binomial_half_deviance, negative_binomial_half_deviance, poisson_half_deviance
from poisreg.families.links import Link


class Residuals(NamedTuple):
    """How far each response is from its mean, before any weights."""

    mu: Floats
    residual: Floats  # y - mu
    variance: Floats  # V(mu)
    complement: Floats | None = None  # 1 - mu, for a proportion


class VarianceFunction(ABC):
    mean_range: tuple[float, float] = (0.0, np.inf)
    # Whether the deviance is what the score equations minimise, so that a good step always lowers it.
    has_true_deviance = True

    @property
    def includes_range_ends(self) -> bool:
        """Whether a response may lie at an end of the mean's range, as a count may be 0."""
        return True

    @abstractmethod
    def __call__(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def derivative(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        """The integral of (y - t) / V(t) from mu to y."""

    def residuals(self, y: Floats, eta: Floats, link: Link) -> Residuals:
        mu = link.linkinv(eta)
        return Residuals(mu, y - mu, self(mu))


@dataclass(frozen=True)
class ConstantVariance(VarianceFunction):
    """V(mu) = 1."""

    mean_range = (-np.inf, np.inf)

    def __call__(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def derivative(self, mu: Floats) -> Floats:
        return np.zeros_like(mu)

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        return 0.5 * np.square(residuals.residual)


@dataclass(frozen=True)
class PoissonVariance(VarianceFunction):
    """V(mu) = mu."""

    def __call__(self, mu: Floats) -> Floats:
        return mu

    def derivative(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        return poisson_half_deviance(y, residuals.mu, residuals.residual)


@dataclass(frozen=True)
class BinomialVariance(VarianceFunction):
    """V(mu) = mu (1 - mu)."""

    mean_range = (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def derivative(self, mu: Floats) -> Floats:
        return 1 - 2 * mu

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        assert residuals.complement is not None
        return binomial_half_deviance(y, residuals.mu, residuals.complement, residuals.residual)

    def residuals(self, y: Floats, eta: Floats, link: Link) -> Residuals:
        # Near 1 the digits are in 1 - mu, which separation and far outliers depend on.
        mu, complement = link.mean_and_complement(eta)
        residual = y * complement - (1 - y) * mu
        return Residuals(mu, residual, mu * complement, complement)


@dataclass(frozen=True)
class NegativeBinomialVariance(VarianceFunction):
    """V(mu) = mu + mu^2 / theta."""

    theta: float

    def __call__(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def derivative(self, mu: Floats) -> Floats:
        return 1 + 2 * mu / self.theta

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        return negative_binomial_half_deviance(y, residuals.mu, residuals.residual, self.theta)


@dataclass(frozen=True)
class PowerVariance(VarianceFunction):
    """V(mu) = mu ** power, for a power above 1: the gamma's is 2, and the inverse Gaussian's 3."""

    power: float

    @property
    def includes_range_ends(self) -> bool:
        return self.power < 2

    def __call__(self, mu: Floats) -> Floats:
        return mu**self.power

    def derivative(self, mu: Floats) -> Floats:
        return self.power * mu ** (self.power - 1)

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        mu, residual, *_ = residuals
        power = self.power
        if power == 2:
            return residual / mu - np.log(y / mu)
        if power == 3:
            return 0.5 * np.square(residual / mu) / y
        at_y = y ** (2 - power) / ((1 - power) * (2 - power))
        return at_y - y * mu ** (1 - power) / (1 - power) + mu ** (2 - power) / (2 - power)


@dataclass(frozen=True)
class SquareVarianceWithZeros(PowerVariance):
    """R's `quasi(variance = "mu^2")`. A zero has no finite deviance, so R counts it as a one in the log."""

    power: float = 2.0
    has_true_deviance = False

    @property
    def includes_range_ends(self) -> bool:
        return True

    def half_deviance(self, y: Floats, residuals: Residuals) -> Floats:
        mu, residual, *_ = residuals
        return np.maximum(residual / mu - np.log(np.where(y == 0, 1, y) / mu), 0)
