"""Likelihoods as the engine sees them: an objective on the scale of the deviance, and its derivatives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from poisreg.families.counts import Distribution, Edge, Predictors
from poisreg.families.family import Family
from poisreg.families.variances import SquareWithZeros

Sums = tuple[float, list[np.ndarray], list[list[np.ndarray]]]


class Rows(Protocol):
    y: np.ndarray
    weights: np.ndarray | None
    trials: np.ndarray | None
    exposure: np.ndarray | None


def rates_and_weights(rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
    """A count y with mean t mu has the Poisson likelihood of the rate y / t with weight t."""
    if rows.exposure is None:
        return rows.y, rows.weights
    weights = rows.exposure if rows.weights is None else rows.exposure * rows.weights
    return rows.y / rows.exposure, weights


def _total(values: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.add.reduce(values) if weights is None else values.dot(weights))


@dataclass(frozen=True)
class Likelihood(ABC):
    family: Family  # of the first predictor: its link, and the range of its mean
    is_newton: bool = False  # the curvature is the observed information, not the expected
    # Moves responses off a reachable boundary, which adds a logarithmic barrier there.
    barrier: float = 0.0

    @abstractmethod
    def objective(self, rows: Rows, etas: Predictors) -> float:
        """Minus twice the log-likelihood, up to a constant. It is not finite at invalid predictors."""

    @abstractmethod
    def derivatives(self, rows: Rows, etas: Predictors) -> Sums:
        """The objective, then each row's weighted scores and curvatures of the log-likelihood."""

    @abstractmethod
    def edges(self, y: np.ndarray) -> list[Edge | None]: ...

    def informative(self, y: np.ndarray, which: int) -> Any:
        """The rows in whose likelihood a predictor appears at all."""
        edge = self.edges(y)[which]
        return edge.informative if edge else True

    @property
    def is_monotone(self) -> bool:
        """Whether the objective is what the scores minimise, so that a good step lowers it."""
        return not isinstance(self.family.spread, SquareWithZeros)

    def observe(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        """The response and the weights that the likelihood works on."""
        y, weights = rates_and_weights(rows)
        if self.barrier:
            for end in self.family.boundaries:
                y = np.where(y == end, abs(end - self.barrier), y)
        return y, weights

    def starting_predictor(self, rows: Rows) -> np.ndarray:
        y, weights = self.observe(rows)
        sizes = weights if rows.trials is None else rows.trials
        return np.asarray(self.family.link.linkfun(self.family.start(y, 1.0 if sizes is None else sizes)))

    def is_valid(self, eta: np.ndarray) -> bool:
        family = self.family
        if not (family.is_restricted and len(eta)):
            return True
        mu, (low, high) = family.link.linkinv(eta), family.spread.bounds
        return bool(low < mu.min() and mu.max() < high and (eta.min() > 0 or not family.link.needs_positive_eta))

    def with_barrier(self, barrier: float) -> "Likelihood":
        return replace(self, is_newton=True, barrier=barrier)


@dataclass(frozen=True)
class GlmLikelihood(Likelihood):
    def objective(self, rows: Rows, etas: Predictors) -> float:
        y, weights = self.observe(rows)
        divergence = self.family.spread.compare(y, etas[0], self.family.link).divergence
        return 2 * _total(divergence, weights) if self.is_valid(etas[0]) else np.inf

    def derivatives(self, rows: Rows, etas: Predictors) -> Sums:
        family, eta = self.family, etas[0]
        y, weights = self.observe(rows)
        mu, score, curvature, divergence = family.spread.compare(y, eta, family.link)
        if not family.is_canonical:
            slope = family.link.slope(eta, mu)
            ratio = slope / curvature
            score, curvature = score * ratio, slope * ratio
            if self.is_newton:
                curvature -= score * (family.link.bend(eta, mu) - ratio * family.spread.slope(mu))
        if weights is not None:
            score, curvature = score * weights, curvature * weights
        return 2 * _total(divergence, weights) if self.is_valid(eta) else np.inf, [score], [[curvature]]

    def edges(self, y: np.ndarray) -> list[Edge | None]:
        lowest, highest = self.family.link.asymptotes
        return [Edge(y <= lowest, y >= highest) if np.isfinite(lowest) else None]


@dataclass(frozen=True, kw_only=True)
class CountLikelihood(Likelihood):
    distribution: Distribution
    is_newton: bool = True

    def objective(self, rows: Rows, etas: Predictors) -> float:
        y, weights = self.observe(rows)
        value = self.distribution.log_probability(y, etas)
        return -2 * _total(value, weights) if self.is_valid(etas[0]) else np.inf

    def derivatives(self, rows: Rows, etas: Predictors) -> Sums:
        y, weights = self.observe(rows)
        found = self.distribution.derivatives(y, etas)
        objective = -2 * _total(found.value, weights) if self.is_valid(etas[0]) else np.inf
        if weights is None:
            return objective, found.scores, found.curvatures
        curvatures = [[entry * weights for entry in row] for row in found.curvatures]
        return objective, [score * weights for score in found.scores], curvatures

    def edges(self, y: np.ndarray) -> list[Edge | None]:
        return self.distribution.edges(y)


@dataclass(frozen=True)
class IsZero(GlmLikelihood):
    """A binomial model of whether the count is zero, or of whether it is not."""

    zero_is_success: bool = True

    def observe(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        return ((rows.y == 0) == self.zero_is_success).astype(float), rows.weights

    def starting_predictor(self, rows: Rows) -> np.ndarray:
        return np.asarray(self.family.link.linkfun(0.25 + 0.5 * self.observe(rows)[0]))


@dataclass(frozen=True)
class PositiveOnly(GlmLikelihood):
    def observe(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        return rows.y, (rows.y > 0) * (1.0 if rows.weights is None else rows.weights)

    def informative(self, y: np.ndarray, which: int) -> Any:
        return y > 0


@dataclass(frozen=True)
class Target(GlmLikelihood):
    """Least squares towards one number."""

    value: float = 0.0

    def observe(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        return np.full(len(rows.y), self.value), None
