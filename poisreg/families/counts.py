"""Count distributions as functions of their linear predictors, with exact derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from poisreg.families import gamma
from poisreg.families.links import LINKS, Link, Log
from poisreg.families.tails import negative_binomial_exceeds, poisson_exceeds
from poisreg.families.variances import log_ratio, negative_binomial_divergence, poisson_divergence

Predictors = Sequence[np.ndarray]

POISSON_LOG_THETA = 300.0  # stands for infinity, in a coefficient vector that must stay finite


class Derivatives(NamedTuple):
    """Each row's log-probability, its gradient by predictor, and minus its Hessian's lower triangle."""

    value: np.ndarray
    scores: list[np.ndarray]
    curvatures: list[list[np.ndarray]]


class Edge(NamedTuple):
    """The rows that lose nothing when one predictor runs to minus or to plus infinity."""

    falls: Any
    rises: Any
    informative: Any = True  # the rows in whose likelihood the predictor appears at all


class Distribution(ABC):
    predictors: int

    @property
    def is_hurdle(self) -> bool:
        return False

    @property
    def is_inflated(self) -> bool:
        return False

    @property
    def is_truncated(self) -> bool:
        """Whether the count inside cannot be zero, as in a hurdle."""
        return False

    @abstractmethod
    def log_probability(self, y: np.ndarray, etas: Predictors) -> np.ndarray: ...

    @abstractmethod
    def derivatives(self, y: np.ndarray, etas: Predictors) -> Derivatives: ...

    @abstractmethod
    def moments(self, etas: Predictors) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance."""

    @abstractmethod
    def exceeds(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        """P(Y > y), for y >= 0."""

    @abstractmethod
    def at_most(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        """P(Y <= y), for y >= 0. Unlike 1 - `exceeds`, it keeps its digits far out in the tail."""

    @abstractmethod
    def edges(self, y: np.ndarray) -> list[Edge | None]: ...

    def quantile(self, share: np.ndarray | float, etas: Predictors) -> np.ndarray:
        """The least count whose cumulative probability reaches `share`, by bisection."""
        mean, variance = self.moments(etas)
        tail = 1 - share
        # Cantelli's inequality bounds any quantile.
        high = np.ceil(mean + np.sqrt(variance * share / tail)) + 1
        low = np.full_like(high, -1.0)
        while ((middle := np.floor((low + high) / 2)) > low)[middle < high].any():
            enough = self.exceeds(np.maximum(middle, 0), etas) <= tail
            high, low = np.where(enough & (middle > low), middle, high), np.where(enough, low, middle)
        return high

    def draw(self, random: np.random.Generator, etas: Predictors) -> np.ndarray:
        return self.quantile(random.random(len(etas[0])), etas)


def _is_poisson(theta: Any) -> bool:
    return isinstance(theta, float) and theta == np.inf


def _peak(y: np.ndarray, theta: Any) -> np.ndarray:
    """The log-probability of y when the mean is y too."""
    remainder = gamma.stirling_remainder
    value = -remainder(y) - 0.5 * (gamma.LOG_TWO_PI + np.log(y) + np.log1p(y / theta))
    return np.where(y > 0, value + (remainder(y + theta) - remainder(theta)), 0.0)


@dataclass(frozen=True)
class Count(Distribution):
    """The negative binomial with a given `theta`: Poisson at infinity, geometric at 1.

    With `theta=None`, log(theta) is a second predictor, the same in all rows.
    """

    theta: Any = np.inf
    link: Link = LINKS["log"]

    @property
    def predictors(self) -> int:  # type: ignore[override]
        return 1 + (self.theta is None)

    def _parameters(self, etas: Predictors) -> tuple[np.ndarray, float]:
        if self.theta is not None:
            return self.link.linkinv(etas[0]), self.theta
        log_theta = etas[1].flat[0] if etas[1].size else 0.0
        return self.link.linkinv(etas[0]), np.exp(log_theta) if log_theta < POISSON_LOG_THETA else np.inf

    def log_probability(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        return self._log_probability(y, *self._parameters(etas))

    def _log_probability(self, y: np.ndarray, mu: np.ndarray, theta: float) -> np.ndarray:
        (peak,) = gamma.by_count(y, lambda y: _peak(y, theta))
        if _is_poisson(theta):
            return peak - poisson_divergence(y, mu, y - mu)
        return peak - negative_binomial_divergence(y, mu, y - mu, theta)

    def derivatives(self, y: np.ndarray, etas: Predictors) -> Derivatives:
        mu, theta = self._parameters(etas)
        value = self._log_probability(y, mu, theta)
        if _is_poisson(theta):
            flat, count = np.zeros_like(mu), self.predictors
            found = Derivatives(value, [y - mu, flat][:count], [[mu], [flat, flat]][:count])
            return self._through_link(found, etas[0], mu)
        total, reached = mu + theta, y + theta
        gap, share = (y - mu) / total, mu / total
        scores, curvatures = [theta * gap], [[theta * share * (reached / total)]]
        if self.theta is None:
            first, second = gamma.by_count(
                y,
                lambda y: gamma.digamma_remainder(y + theta) - gamma.digamma_remainder(theta),
                lambda y: gamma.trigamma_remainder(y + theta) - gamma.trigamma_remainder(theta),
            )
            score = theta * (first + (log_ratio(reached, total, y - mu) - gap))
            curvatures.append([-scores[0] * share, -score - theta**2 * (second + gap * gap / reached)])
            scores.append(score)
        return self._through_link(Derivatives(value, scores, curvatures), etas[0], mu)

    def _through_link(self, found: Derivatives, eta: np.ndarray, mu: np.ndarray) -> Derivatives:
        """The chain rule, from log(mu) to the linear predictor."""
        if isinstance(self.link, Log):
            return found
        value, scores, curvatures = found
        rate = self.link.slope(eta, mu) / mu
        curvatures[0][0] = curvatures[0][0] * rate**2 - scores[0] * rate * (self.link.bend(eta, mu) - rate)
        for row in curvatures[1:]:
            row[0] = row[0] * rate
        return Derivatives(value, [scores[0] * rate, *scores[1:]], curvatures)

    def moments(self, etas: Predictors) -> tuple[np.ndarray, np.ndarray]:
        mu = self.link.mean(etas[0])
        return mu, mu + mu * mu / self._parameters(etas)[1]

    def exceeds(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        mu, theta = self._parameters(etas)
        return poisson_exceeds(y, mu) if _is_poisson(theta) else negative_binomial_exceeds(y, mu, theta)

    def at_most(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        mu, theta = self._parameters(etas)
        return special.pdtr(y, mu) if _is_poisson(theta) else special.betainc(theta, y + 1, theta / (mu + theta))

    def edges(self, y: np.ndarray) -> list[Edge | None]:
        return [Edge(y == 0, False) if isinstance(self.link, Log) else None, None][: self.predictors]

    def draw(self, random: np.random.Generator, etas: Predictors) -> np.ndarray:
        mu, theta = self._parameters(etas)
        return random.poisson(mu if _is_poisson(theta) else random.gamma(theta, mu / theta)).astype(float)
