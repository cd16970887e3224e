"""The distribution of each row's count if the model is right, in the form that a moment test needs.

Each has parameters of its own, such as a log mean or a logit, so that the tests need not know the model's link.
They are kept under the names of the predictors that they follow from, and are called `eta` too.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.families.distribution import Distribution, Moments
from poisreg.families.links import LOG
from poisreg.families.poisson import Poisson
from poisreg.families.tails import LogTails
from poisreg.families.truncated import ZeroTruncated
from poisreg.models.model import Model
from poisreg.models.observations import Observations
from poisreg.predictors import Derivatives, Etas, Predictor

_STANDARD_DEVIATIONS = 7.0  # a normal tail beyond is 1e-12
_TAIL_LENGTHS = 25.0  # likewise for a geometric tail, exp(-25)
_SPARE_COUNTS = 10.0  # for the tail of a small mean, which is many standard deviations long
_FARTHEST = 40.0  # a logit or a log shape this large is infinite to rounding
_LOG_MEANS = (-40.0, 100.0)  # within these, no fourth power of a squared count overflows or vanishes
_UPPER_TAIL_FROM = 0.999  # above this, P(Y <= y) has lost digits that P(Y > y) still has
_LOG_MEAN_STEP = 1e-3  # for a difference quotient; a smaller one would drown in the rounding of a truncated mean


class NullRows(NamedTuple):
    """The rows of a block, in the terms of a null distribution."""

    counts: Floats
    eta: Etas
    slopes: dict[Predictor, Floats]  # the derivative of each estimated parameter by the model's linear predictor


class CountRange(NamedTuple):
    """For each row, the positive counts that have all but a negligible share of their probability."""

    lowest: Floats
    highest: Floats


class VarianceAtMean(NamedTuple):
    """The mean mu, the variance V(mu) and its derivative V'(mu), of the counts from `least_count` up."""

    mean: Floats
    variance: Floats
    slope: Floats
    least_count: int = 0


@dataclass(frozen=True)
class NullDistribution(ABC):
    model: Model

    @property
    def design(self) -> Design:
        return self.model.problem.design

    @property
    def estimated_columns(self) -> Integers:
        """The columns of `design` that the rows short of their limits determine."""
        variances = self.model.solution.inverse.variances()
        beyond_the_model = np.arange(len(variances), self.design.size)  # a quasi family's dispersion
        return np.append(np.flatnonzero(variances > 0), beyond_the_model)

    @abstractmethod
    def rows(self, block: Block, observations: Observations) -> NullRows: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        """The log probability of `y`, with its derivatives by the estimated parameters."""

    @abstractmethod
    def count_range(self, eta: Etas) -> CountRange: ...


@dataclass(frozen=True)
class CountNull(NullDistribution):
    """The model's own distribution of counts, or the Poisson for a quasi-Poisson model."""

    @cached_property
    def distribution(self) -> Distribution:
        fitted = self.model.distribution or Poisson()
        return fitted.with_count(replace(fitted.count, link=LOG))

    @property
    def is_plain(self) -> bool:
        """Whether the count is neither truncated nor inflated."""
        return self.distribution == self.distribution.count

    def rows(self, block: Block, observations: Observations) -> NullRows:
        log_means, log_mean_slopes = _log_means_and_slopes(self.model, block, observations)
        eta: Etas = {"mean": log_means}
        slopes: dict[Predictor, Floats] = {"mean": log_mean_slopes}
        if shape := self.model.parameters.shape:
            eta["dispersion"] = observations.eta["dispersion"].clip(-_FARTHEST, _FARTHEST)
            # Where the shape runs to 0 the intercept falls with it, and the two are one parameter.
            slopes["dispersion"] = np.zeros(len(block)) if shape.vanishes else np.ones(len(block))
        if "zero" in observations.eta:
            zero_eta = observations.eta["zero"]
            eta["zero"] = np.nan_to_num(zero_eta).clip(-_FARTHEST, _FARTHEST)
            slopes["zero"] = np.where(np.isfinite(zero_eta), 1.0, 0.0)
        return NullRows(observations.y * observations.precisions, eta, slopes)

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        derivatives = self.distribution.derivatives(y, eta)
        if allows_zeros(self.distribution):
            return derivatives
        return derivatives._replace(loglik=np.where(y > 0, derivatives.loglik, -np.inf))

    def count_range(self, eta: Etas) -> CountRange:
        mean, variance = self.distribution.count.moments(eta)
        return _likely_counts(mean, variance, tail_length=variance / mean - 1)

    def variance_at_mean(self, eta: Etas) -> VarianceAtMean:
        """Where the zeros have a model of their own, that of the positive counts alone."""
        count = self.distribution.count
        distribution = count if self.is_plain else ZeroTruncated(count)
        here = distribution.moments(eta)
        further = distribution.moments(eta | {"mean": eta["mean"] + _LOG_MEAN_STEP})
        slope = np.where(further.mean > here.mean, (further.variance - here.variance) / (further.mean - here.mean), 1)
        return VarianceAtMean(here.mean, here.variance, slope, least_count=0 if self.is_plain else 1)

    def quadratic_excess(self, eta: Etas) -> Floats:
        """The alpha of a variance mu + alpha mu^2, before any truncation or inflation. The Poisson has 0."""
        mean, variance = self.distribution.count.moments(eta)
        return (variance - mean) / mean**2

    def moments(self, eta: Etas) -> Moments:
        return self.distribution.moments(eta)

    def tails(self, y: Floats, eta: Etas) -> LogTails:
        return tails_of_counts(self.distribution, y, eta)

    def largest_count(self, eta: Etas) -> Floats:
        return np.full(len(eta["mean"]), np.inf)

    def saturated(self, y: Floats, eta: Etas) -> Floats:
        """About the log mean that makes each count likeliest. The half keeps that of a zero finite."""
        return np.log(y + 0.5)


@dataclass(frozen=True)
class BinomialNull(NullDistribution):
    """A number of successes. Its "mean" parameter is the logit, and its "dispersion" the known number of trials."""

    def rows(self, block: Block, observations: Observations) -> NullRows:
        link = self.model.family.link
        predictor = observations.eta["mean"]
        success, failure = link.mean_and_complement(predictor)
        logits = np.log(success / failure).clip(-_FARTHEST, _FARTHEST)
        slopes = np.where(np.isfinite(predictor), link.mu_eta(predictor, success) / (success * failure), 0)
        trials = np.rint(observations.precisions)
        return NullRows(observations.y * trials, {"mean": logits, "dispersion": trials}, {"mean": slopes})

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        logits = eta["mean"]
        trials = eta["dispersion"]
        failures = np.maximum(trials - y, 0)
        log_choices = -np.log1p(trials) - special.betaln(y + 1, failures + 1)
        loglik = log_choices + y * special.log_expit(logits) + failures * special.log_expit(-logits)
        moments = self.variance_at_mean(eta)
        return Derivatives(
            loglik=np.where(y <= trials, loglik, -np.inf),
            scores={"mean": y - moments.mean},
            information={("mean", "mean"): moments.variance},
        )

    def count_range(self, eta: Etas) -> CountRange:
        moments = self.variance_at_mean(eta)
        likely = _likely_counts(moments.mean, moments.variance, tail_length=0.0)
        return CountRange(likely.lowest, np.minimum(likely.highest, eta["dispersion"]))

    def variance_at_mean(self, eta: Etas) -> VarianceAtMean:
        success = special.expit(eta["mean"])
        failure = special.expit(-eta["mean"])
        mean = eta["dispersion"] * success
        return VarianceAtMean(mean, mean * failure, slope=1 - 2 * success)

    def quadratic_excess(self, eta: Etas) -> Floats:
        """The variance never exceeds the mean."""
        return np.zeros(len(eta["mean"]))

    def moments(self, eta: Etas) -> Moments:
        mean, variance, *_ = self.variance_at_mean(eta)
        return Moments(mean, variance)

    def tails(self, y: Floats, eta: Etas) -> LogTails:
        """Each is an incomplete beta function of its own chance, and so keeps its digits."""
        failures = eta["dispersion"] - y
        below = np.where(y > 0, special.betainc(failures + 1, y, special.expit(-eta["mean"])), 0)
        above = np.where(failures > 0, special.betainc(y + 1, failures, special.expit(eta["mean"])), 0)
        return LogTails(np.log(below), self.derivatives(y, eta).loglik, np.log(above))

    def largest_count(self, eta: Etas) -> Floats:
        return eta["dispersion"]

    def saturated(self, y: Floats, eta: Etas) -> Floats:
        """The empirical logit."""
        return np.log((y + 0.5) / (eta["dispersion"] - y + 0.5))


@dataclass(frozen=True)
class QuasiNull(NullDistribution):
    """For a family that estimates a dispersion: the negative binomial with the variance dispersion * V(mu).

    Its parameters are log(mu) and log(excess), where the variance is mu (1 + excess). For the quasi-Poisson the
    excess is the same in all rows, which makes this the distribution called NB1. Where it grows with mu, the
    scores leave that small dependence out.
    """

    dispersion: float  # above 1
    unit: float = 1.0  # the counts are taken in multiples of this

    @property
    def design(self) -> Design:
        return self.model.problem.design.for_predictors(("mean", "dispersion"))

    def rows(self, block: Block, observations: Observations) -> NullRows:
        log_means, slopes = _log_means_and_slopes(self.model, block, observations)
        means = np.exp(log_means)
        excess = self.dispersion * (self.model.family.variance(means) / means) - 1
        eta: Etas = {"mean": log_means - np.log(self.unit), "dispersion": np.log(excess)}
        return NullRows(observations.y / self.unit, eta, {"mean": slopes, "dispersion": np.ones(len(block))})

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        """P(y) = choose(y + size - 1, y) excess^y / (1 + excess)^(y + size), where size = mu / excess."""
        mean = np.exp(eta["mean"])
        excess = np.exp(eta["dispersion"])
        size = mean / excess
        log_choices = -special.betaln(y + 1, size) - np.log(y + size)
        loglik = log_choices - size * np.log1p(excess) + y * np.log(excess / (1 + excess))

        mean_score = size * (special.digamma(y + size) - special.digamma(size) - np.log1p(excess))
        excess_score = (y - mean) / (1 + excess) - mean_score

        trigammas = special.zeta(2, size) - special.zeta(2, y + size)  # Hurwitz's zeta at 2 is the trigamma function
        mean_information = size**2 * trigammas - mean_score
        mixed_information = mean / (1 + excess) - mean_information
        excess_information = (y - mean) * excess / (1 + excess) ** 2 - mixed_information
        return Derivatives(
            loglik,
            scores={"mean": mean_score, "dispersion": excess_score},
            information={
                ("mean", "mean"): mean_information,
                ("dispersion", "mean"): mixed_information,
                ("dispersion", "dispersion"): excess_information,
            },
        )

    def count_range(self, eta: Etas) -> CountRange:
        mean = np.exp(eta["mean"])
        excess = np.exp(eta["dispersion"])
        return _likely_counts(mean, mean * (1 + excess), tail_length=excess)


def null_of(model: Model) -> CountNull | BinomialNull:
    return BinomialNull(model) if model.family.is_proportion else CountNull(model)


def tails_of_counts(distribution: Distribution, y: Floats, eta: Etas) -> LogTails:
    log_probability = distribution.log_probability(y, eta)
    below = np.where(y >= 1, distribution.at_most(np.maximum(y - 1, 0), eta), 0)
    at_most = below + np.exp(log_probability)
    above = 1 - at_most
    is_high = at_most > _UPPER_TAIL_FROM
    above[is_high] = distribution.exceeds(y[is_high], {name: values[is_high] for name, values in eta.items()})
    return LogTails(np.log(below), log_probability, np.log(above))


def allows_zeros(distribution: Distribution | None) -> bool:
    """False only for a zero-truncated count that has no hurdle before it."""
    return distribution is None or distribution.is_hurdle or not distribution.is_truncated


def _log_means_and_slopes(model: Model, block: Block, observations: Observations) -> tuple[Floats, Floats]:
    """The log of each count's mean, and its derivative by the linear predictor, which is 0 in a row at its limit."""
    link = model.family.link
    if link.name == "log":
        log_means = observations.eta["mean"]
        slopes: Floats = np.ones(len(block))
    else:
        log_means = np.log(link.linkinv(observations.eta["mean"]))
        predictor = model.predictors(block)["mean"]  # for a unit of exposure
        rates = link.linkinv(predictor)
        slopes = link.mu_eta(predictor, rates) / rates
    slopes = np.where(np.isfinite(log_means), slopes, 0)
    log_means = log_means + np.log(observations.precisions)
    return np.nan_to_num(log_means).clip(*_LOG_MEANS), slopes


def _likely_counts(mean: Floats, variance: Floats, tail_length: Floats | float) -> CountRange:
    """`tail_length` is the number of counts over which the far upper tail falls by a factor of e."""
    reach = _STANDARD_DEVIATIONS * np.sqrt(variance) + _SPARE_COUNTS
    return CountRange(np.maximum(mean - reach, 1), mean + reach + _TAIL_LENGTHS * tail_length)
