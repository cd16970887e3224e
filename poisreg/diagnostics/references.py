"""The distributions that tests compare the data with, in a form that gives expectations as short sums.

Each has parameters of its own (a log mean, a logit), so that the tests need not know the model's link.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.families.distribution import Distribution
from poisreg.families.links import LOG
from poisreg.families.poisson import Poisson
from poisreg.families.truncated import ZeroTruncated
from poisreg.models.model import Model
from poisreg.models.observations import Observations
from poisreg.predictors import Derivatives, Predictor

Parameters = dict[Any, np.ndarray]

NODES = 48  # counts at which a distribution is evaluated; one with a wider range is thinned
_STANDARD_DEVIATIONS = 7.0  # a normal tail beyond is 1e-12
_TAIL_LENGTHS = 25.0  # likewise for a geometric tail, exp(-25)
_SPARE_COUNTS = 10.0  # for the tail of a small mean, which is many standard deviations long
_FARTHEST_PREDICTOR = 40.0  # stands for a zero part's infinity
_LOG_MEANS = (-40.0, 100.0)  # within these, no fourth power of a squared count overflows or vanishes
_POISSON_LOG_THETA = 40.0  # stands for theta = inf
_DIFFERENCE = 1e-3  # a step in the log mean


class Rows(NamedTuple):
    counts: np.ndarray
    parameters: Parameters  # one for each linear predictor, then any that are known
    slopes: dict[Predictor, np.ndarray]  # of each estimated parameter in its linear predictor


class Spread(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    variance_slope: np.ndarray  # in the mean
    least_count: int = 0  # the figures above are those of the counts from here up


@dataclass(frozen=True)
class Reference(ABC):
    model: Model

    @property
    def design(self) -> Design:
        return self.model.problem.design

    @property
    def columns(self) -> np.ndarray:
        """The parameters that the rows short of their limits determine."""
        variances = self.model.solution.inverse.variances()
        estimated = np.flatnonzero(variances > 0)
        # A quasi-Poisson model keeps its dispersion outside its own parameters.
        return np.append(estimated, np.arange(len(variances), self.design.size))

    @abstractmethod
    def rows(self, block: Block, observations: Observations) -> Rows: ...

    @abstractmethod
    def derivatives(self, y: np.ndarray, parameters: Parameters) -> Derivatives: ...

    @abstractmethod
    def count_range(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest positive count that matter."""

    def nodes(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Rows x NODES counts, of which the first is 0, and how many counts each of the others stands for."""
        lowest, highest = self.count_range(parameters)
        steps = np.arange(NODES - 1.0)
        skipped = np.maximum(highest - lowest - steps[-1], 0)
        # The gaps widen smoothly, since the small counts of a skewed distribution each matter.
        positive = np.floor(lowest)[:, None] + steps + np.rint(skipped[:, None] * (steps / steps[-1]) ** 3)
        return np.column_stack([np.zeros(len(lowest)), positive]), np.gradient(positive, axis=1)

    def _log_means(self, block: Block, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each count's mean, and its slope in the linear predictor."""
        link = self.model.family.link
        if link.name == "log":
            log_means = observations.eta["mean"]
            slopes = np.ones(len(block))
        else:
            log_means = np.log(link.linkinv(observations.eta["mean"]))
            eta = self.model.predictors(block)["mean"]
            rates = link.linkinv(eta)
            slopes = link.mu_eta(eta, rates) / rates
        slopes = np.where(np.isfinite(log_means), slopes, 0)
        return np.nan_to_num(log_means + np.log(observations.precisions)).clip(*_LOG_MEANS), slopes


def _likely_counts(
    mean: np.ndarray, variance: np.ndarray, tail_length: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    reach = _STANDARD_DEVIATIONS * np.sqrt(variance) + _SPARE_COUNTS
    return np.maximum(mean - reach, 1), mean + reach + _TAIL_LENGTHS * tail_length


@dataclass(frozen=True)
class CountReference(Reference):
    """The model's own distribution of counts, or the Poisson for a quasi-Poisson model."""

    @property
    def distribution(self) -> Distribution:
        distribution = self.model.distribution or Poisson()
        return distribution.with_count(replace(distribution.count, link=LOG))

    def rows(self, block: Block, observations: Observations) -> Rows:
        log_means, mean_slopes = self._log_means(block, observations)
        parameters: Parameters = {"mean": log_means}
        slopes: dict[Predictor, np.ndarray] = {"mean": mean_slopes}
        if shape := self.model.parameters.shape:
            parameters["dispersion"] = observations.eta["dispersion"].clip(-_POISSON_LOG_THETA, _POISSON_LOG_THETA)
            # Where theta runs to 0 the intercept falls with it, and the two are one parameter.
            slopes["dispersion"] = np.full(len(block), float(not shape.vanishes))
        if "zero" in observations.eta:
            zero_part = observations.eta["zero"]
            parameters["zero"] = np.nan_to_num(zero_part).clip(-_FARTHEST_PREDICTOR, _FARTHEST_PREDICTOR)
            slopes["zero"] = 1.0 * np.isfinite(zero_part)
        return Rows(observations.y * observations.precisions, parameters, slopes)

    def derivatives(self, y: np.ndarray, parameters: Parameters) -> Derivatives:
        distribution = self.distribution
        derivatives = distribution.derivatives(y, parameters)
        if isinstance(distribution, ZeroTruncated):
            return derivatives._replace(loglik=np.where(y > 0, derivatives.loglik, -np.inf))
        return derivatives

    def count_range(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.distribution.count.moments(parameters)
        return _likely_counts(mean, variance, variance / mean - 1)

    def spread(self, parameters: Parameters) -> Spread:
        """Where the zeros have a model of their own, that of the positive counts alone."""
        count = self.distribution.count
        is_plain = self.distribution == count
        counted = count if is_plain else ZeroTruncated(count)
        mean, variance = counted.moments(parameters)
        next_mean, next_variance = counted.moments(parameters | {"mean": parameters["mean"] + _DIFFERENCE})
        slope = np.where(next_mean > mean, (next_variance - variance) / (next_mean - mean), 1)
        return Spread(mean, variance, slope, least_count=0 if is_plain else 1)


@dataclass(frozen=True)
class BinomialReference(Reference):
    """Successes, with the logit and the number of trials as parameters."""

    def rows(self, block: Block, observations: Observations) -> Rows:
        link = self.model.family.link
        eta = observations.eta["mean"]
        success, failure = link.mean_and_complement(eta)
        logits = np.log(success / failure).clip(-_FARTHEST_PREDICTOR, _FARTHEST_PREDICTOR)
        slopes = np.where(np.isfinite(eta), link.mu_eta(eta, success) / (success * failure), 0)
        trials = np.rint(observations.precisions)
        return Rows(observations.y * trials, {"mean": logits, "trials": trials}, {"mean": slopes})

    def derivatives(self, y: np.ndarray, parameters: Parameters) -> Derivatives:
        logits, trials = parameters["mean"], parameters["trials"]
        failures = np.maximum(trials - y, 0)
        log_choices = -np.log1p(trials) - special.betaln(y + 1, failures + 1)
        value = log_choices + y * special.log_expit(logits) + failures * special.log_expit(-logits)
        spread = self.spread(parameters)
        return Derivatives(
            np.where(y <= trials, value, -np.inf), {"mean": y - spread.mean}, {("mean", "mean"): spread.variance}
        )

    def count_range(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        spread = self.spread(parameters)
        lowest, highest = _likely_counts(spread.mean, spread.variance, 0.0)
        return lowest, np.minimum(highest, parameters["trials"])

    def spread(self, parameters: Parameters) -> Spread:
        logits, trials = parameters["mean"], parameters["trials"]
        success = special.expit(logits)
        return Spread(trials * success, trials * success * special.expit(-logits), 1 - 2 * success)


@dataclass(frozen=True)
class LinearVarianceReference(Reference):
    """The negative binomial whose variance is `dispersion` times its mean (NB1), for a quasi-Poisson model.

    Its parameters are log(mean) and log(dispersion - 1), for counts measured in `unit`.
    """

    dispersion: float
    unit: float = 1.0

    @property
    def design(self) -> Design:
        return self.model.problem.design.for_predictors(("mean", "dispersion"))

    def rows(self, block: Block, observations: Observations) -> Rows:
        log_means, slopes = self._log_means(block, observations)
        parameters = {
            "mean": log_means - np.log(self.unit),
            "dispersion": np.full(len(block), np.log(self.dispersion - 1)),
        }
        return Rows(observations.y / self.unit, parameters, {"mean": slopes, "dispersion": np.ones(len(block))})

    def derivatives(self, y: np.ndarray, parameters: Parameters) -> Derivatives:
        mean = np.exp(parameters["mean"])
        excess = np.exp(parameters["dispersion"])
        dispersion = 1 + excess
        size = mean / excess
        log_choices = -special.betaln(y + 1, size) - np.log(y + size)
        value = log_choices - size * np.log1p(excess) + y * np.log(excess / dispersion)
        mean_score = size * (special.digamma(y + size) - special.digamma(size) - np.log1p(excess))
        # The Hurwitz zeta function at 2 is the trigamma function.
        mean_curvature = size**2 * (special.zeta(2, size) - special.zeta(2, y + size)) - mean_score
        mixed_curvature = mean / dispersion - mean_curvature
        excess_curvature = (y - mean) * excess / dispersion**2 - mixed_curvature
        return Derivatives(
            value,
            {"mean": mean_score, "dispersion": (y - mean) / dispersion - mean_score},
            {
                ("mean", "mean"): mean_curvature,
                ("dispersion", "mean"): mixed_curvature,
                ("dispersion", "dispersion"): excess_curvature,
            },
        )

    def count_range(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(parameters["mean"])
        return _likely_counts(mean, self.dispersion * mean, self.dispersion - 1)
