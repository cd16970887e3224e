"""What the Laplace approximation needs of each row: its log-likelihood, with three derivatives by the predictors.

Any likelihood serves, since its third derivatives come from differences of its second. A fit takes some fifty passes
over the rows, so the three likelihoods in daily use also have closed forms, which are several times quicker.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.problem import Likelihood, Problem, weighted_sum
from poisreg.families.distribution import Distribution
from poisreg.families.gamma_function import digamma_remainder, stirling_remainder
from poisreg.families.links import LOG, LOGIT
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.families.poisson import Poisson
from poisreg.predictors import Etas, Pair, Predictor, entry

_DIFFERENCE = 1e-4  # a central difference is then right to 1e-9, and its rounding stays far below that
# The closed forms subtract terms as large as the counts. Up to this total their rounding stays below 1e-7.
_LARGEST_TOTAL = 1e8
ROUNDING_OF_SUM = 1e-13  # of a sum over the rows, as a share of its terms

Variances = dict[Pair, Floats]  # of each row's predictors, as `RandomDesign.row_variances` gives them


class Completion(NamedTuple):
    """What only the gradient needs, and not the search for the modes."""

    scores: dict[Predictor, Floats]  # by every predictor
    information: dict[Pair, Floats]  # between every predictor and those that have random effects
    determinant_slopes: dict[Predictor, Floats]  # of log|H| / 2 by each predictor: variance * (dW / d eta) / 2


class RowsAt(NamedTuple):
    """The rows at one value of the predictors. Prior weights are included."""

    loglik: float  # not finite where the predictors give no valid mean
    scores: dict[Predictor, Floats]
    information: dict[Pair, Floats]
    completed: Callable[[Variances], Completion]


class RowLikelihood(ABC):
    """A `dispersion` predictor is given to it as a single number for all rows."""

    y: Floats
    weights: Floats | None

    @cached_property
    def rounding(self) -> float:
        """A bound on the rounding error of the log-likelihood, whose terms are as large as the counts."""
        return ROUNDING_OF_SUM * weighted_sum(self.y + 1, self.weights)

    @abstractmethod
    def at(self, eta: Etas) -> RowsAt:
        """The log-likelihood may lack a constant."""


def row_likelihood(problem: Problem, distribution: Distribution | None, rows: Block) -> RowLikelihood:
    """The quickest form that is right for these rows."""
    family = problem.family
    if problem.directions or rows.weighted(rows.y).sum() > _LARGEST_TOTAL:
        return AnyLikelihood(problem.likelihood, rows)
    if family.is_proportion and family.link == LOGIT:
        return LogitRows(rows.y, rows.weights)
    if distribution == Poisson(LOG):
        return PoissonRows(rows.y, rows.weights)
    if isinstance(distribution, NegativeBinomial) and distribution.link == LOG:
        return NegativeBinomialRows(distribution, rows)
    return AnyLikelihood(problem.likelihood, rows)


@dataclass
class AnyLikelihood(RowLikelihood):
    likelihood: Likelihood
    rows: Block

    def __post_init__(self) -> None:
        self.y = self.rows.y
        self.weights = self.rows.weights

    def at(self, eta: Etas) -> RowsAt:
        objective, scores, information = self.likelihood.observed_terms(self.rows, eta)

        def completed(variances: Variances) -> Completion:
            slopes = {name: self._determinant_slope(eta, name, variances) for name in eta}
            return Completion(scores, information, slopes)

        return RowsAt(-objective / 2, scores, information, completed)

    def _determinant_slope(self, eta: Etas, name: Predictor, variances: Variances) -> Floats:
        # Under a link that restricts the predictor, its distance from 0 is the scale on which the weights change.
        is_restricted = name == "mean" and self.likelihood.family.is_restricted
        shift = _DIFFERENCE * np.abs(eta[name]) if is_restricted else _DIFFERENCE
        above = self.likelihood.observed_terms(self.rows, eta | {name: eta[name] + shift}).information
        below = self.likelihood.observed_terms(self.rows, eta | {name: eta[name] - shift}).information
        rise = sum(variance * (entry(above, *pair) - entry(below, *pair)) for pair, variance in variances.items())
        # Half of the central difference, since F has log|H| / 2.
        return np.where(np.isfinite(eta[name]), rise / (2 * shift) / 2, 0.0)


def _of_mean(score: Floats, weight: Floats, determinant_slope: Floats) -> Completion:
    return Completion({"mean": score}, {("mean", "mean"): weight}, {"mean": determinant_slope})


@dataclass
class PoissonRows(RowLikelihood):
    """Under the log link: loglik = y eta - mu, score = y - mu, W = mu and dW / d eta = mu."""

    y: Floats
    weights: Floats | None

    def __post_init__(self) -> None:
        self.weighted_y = self.y if self.weights is None else self.weights * self.y

    def at(self, eta: Etas) -> RowsAt:
        mu = np.exp(eta["mean"])
        if self.weights is not None:
            mu *= self.weights
        score = self.weighted_y - mu

        def completed(variances: Variances) -> Completion:
            return _of_mean(score, mu, 0.5 * variances["mean", "mean"] * mu)

        loglik = float(self.weighted_y.dot(eta["mean"]) - mu.sum())
        return RowsAt(loglik, {"mean": score}, {("mean", "mean"): mu}, completed)


@dataclass
class LogitRows(RowLikelihood):
    """For a share y of n trials: loglik = n (y eta - log(1 + e^eta)), W = n p (1 - p) and dW / d eta = W (1 - 2p)."""

    y: Floats
    weights: Floats | None  # the trials

    def at(self, eta: Etas) -> RowsAt:
        log_odds = eta["mean"]
        lesser_odds = np.exp(-np.abs(log_odds))  # which cannot overflow
        lesser_chance = lesser_odds / (1 + lesser_odds)
        p = np.where(log_odds < 0, lesser_chance, 1 - lesser_chance)
        logliks = self.y * log_odds - np.maximum(log_odds, 0) - np.log1p(lesser_odds)
        score = self.y - p
        weight = lesser_chance * (1 - lesser_chance)
        if self.weights is not None:
            score *= self.weights
            weight *= self.weights

        def completed(variances: Variances) -> Completion:
            return _of_mean(score, weight, variances["mean", "mean"] * weight * (0.5 - p))

        return RowsAt(weighted_sum(logliks, self.weights), {"mean": score}, {("mean", "mean"): weight}, completed)


class NegativeBinomialRows(RowLikelihood):
    """Under the log link, with p = mu / (mu + theta): score = y - (y + theta) p and W = (y + theta) p (1 - p)."""

    def __init__(self, distribution: NegativeBinomial, rows: Block) -> None:
        self._distribution = distribution
        self._rows = rows
        self.y = rows.y
        self.weights = rows.weights
        self._weighted_y = rows.weighted(rows.y)
        # The terms in y and theta alone are computed once for each distinct count.
        self._counts, self._count_of_row = np.unique(rows.y, return_inverse=True)
        self._frequencies = np.bincount(self._count_of_row, rows.weights)

    def at(self, eta: Etas) -> RowsAt:
        rows = self._rows
        theta = float(self._distribution.theta(eta)[0])
        if theta == np.inf:
            return self._at_poisson(eta)
        odds = np.exp(eta["mean"] - np.log(theta))  # of p
        log_term = np.log1p(odds)
        complement = 1 / (1 + odds)
        p = odds * complement
        trials = rows.weighted(rows.y + theta)  # the score and W are those of a binomial with so many
        expected = trials * p
        score = self._weighted_y - expected
        weight = expected * complement

        def completed(variances: Variances) -> Completion:
            variance = variances["mean", "mean"]
            completion = _of_mean(score, weight, variance * weight * (0.5 - p))
            if "dispersion" in eta:
                digammas = self._digamma_rises(theta).take(self._count_of_row)
                completion.scores["dispersion"] = rows.weighted(theta * (digammas - log_term)) - score
                completion.information["dispersion", "mean"] = -score * p
                through_trials = variance * rows.weighted(0.5 * theta * p * complement)
                completion.determinant_slopes["dispersion"] = through_trials - completion.determinant_slopes["mean"]
            return completion

        of_counts = self._frequencies.dot(self._gamma_rises(theta))
        loglik = self._weighted_y.dot(eta["mean"]) - trials.dot(log_term) + of_counts
        return RowsAt(float(loglik), {"mean": score}, {("mean", "mean"): weight}, completed)

    def _at_poisson(self, eta: Etas) -> RowsAt:
        """The likelihood is flat in log(theta) there."""
        poisson = PoissonRows(self.y, self.weights).at(eta)

        def completed(variances: Variances) -> Completion:
            completion = poisson.completed(variances)
            flat = np.zeros(len(self._rows))
            completion.scores["dispersion"] = flat
            completion.information["dispersion", "mean"] = flat
            completion.determinant_slopes["dispersion"] = flat
            return completion

        return poisson._replace(completed=completed)

    def _gamma_rises(self, theta: float) -> Floats:
        """log(Gamma(y + theta) / Gamma(theta) / theta^y), which is 0 at the Poisson."""
        y = self._counts
        remainders = _rises(stirling_remainder, y, theta)
        return (y + theta - 0.5) * np.log1p(y / theta) - y + remainders

    def _digamma_rises(self, theta: float) -> Floats:
        """digamma(y + theta) - digamma(theta)."""
        y = self._counts
        remainders = _rises(digamma_remainder, y, theta)
        return np.log1p(y / theta) + remainders


def _rises(function: Callable[[Floats], Floats], y: Floats, theta: float) -> Floats:
    """function(y + theta) - function(theta), by a single call."""
    values = function(np.append(y + theta, theta))
    return values[:-1] - values[-1]
