"""Intervals for a new response, which allow for its own variance and for that of its estimated mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.errors import ArgumentError
from poisreg.families.distribution import CountDistribution, Moments, count_quantile
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.families.poisson import Poisson
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.covariance import Covariance
from poisreg.inference.factored import RowVariances
from poisreg.inference.group_means import expectation
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.models.observations import as_observations
from poisreg.models.population import population_sds
from poisreg.predictors import Etas

Limits = list[Floats]  # the lower, then the upper

# Within this share of its mean a variance counts as the Poisson's, which neither of its neighbours can reach exactly.
_NEARLY_POISSON = 1e-6


def needs_weights(model: Model) -> bool:
    """Whether a row's weight bears on the distribution of its response. A frequency does not."""
    has_weights = "weights" in model.frame.spec.extras
    return has_weights and model.frame.weight_meaning is not WeightMeaning.FREQUENCIES


@dataclass
class NewResponse:
    """Gives the limits within which a new response falls with probability `level`."""

    model: Model
    level: float
    variances_of: RowVariances  # of the linear predictors
    dispersion: float  # of one observation
    df: float = np.inf  # behind that dispersion
    covariance_factor: float = 1.0  # takes the covariance to that dispersion

    @classmethod
    def of(cls, model: Model, covariance: Covariance, level: float, is_dispersion_given: bool) -> "NewResponse":
        family = model.family
        if not (family.is_for_counts or family.has_constant_variance):
            raise ArgumentError(f"Prediction intervals are for counts and for Gaussian models, not for {family.name}.")
        variances_of = covariance.by_row(model.problem.design)
        if model.random_effects:
            return cls(model, level, variances_of, covariance.dispersion)
        is_estimated = not is_dispersion_given and (family.estimates_dispersion or covariance.dispersion != 1)
        if not is_estimated:
            return cls(model, level, variances_of, covariance.dispersion, covariance.df if model.is_linear else np.inf)

        # R's dispersion takes a row that was observed many times for one observation of great precision.
        share_of_rows = float(np.divide(model.df.error, model.df.observations))
        dispersion = covariance.dispersion * share_of_rows
        if covariance.robust or model.frame.fractions.in_weights:
            return cls(model, level, variances_of, dispersion, model.df.error)
        return cls(model, level, variances_of, dispersion, model.df.observations, covariance_factor=share_of_rows)

    def limits(self, block: Block, eta: Etas) -> Limits:
        frame = self.model.frame
        link = self.model.family.link
        mu = link.linkinv(eta["mean"])
        variance_of_eta = self.covariance_factor * self.variances_of(block, {"mean": 1.0})
        if frame.spec.random == "average":
            sds = self._sds_in_new_group(block, variance_of_eta)
            if self.model.family.is_for_counts:
                return self._limits_in_new_group(block, eta, sds)
            variance_of_eta = np.square(sds["mean"])
        variance_of_mu = variance_of_eta * link.mu_eta(eta["mean"], mu) ** 2
        if not self.model.family.is_for_counts:
            return self._normal_limits(link.mean(eta["mean"]), self.dispersion / block.row_weights() + variance_of_mu)
        if not frame.has_counts:
            variance_of_y = self.dispersion * self._count.variance(mu, eta) / block.exposed(block.row_weights())
            return [block.exposed(limit) for limit in self._gamma_limits(mu, variance_of_y + variance_of_mu)]

        observations = as_observations(block, eta, link, frame.weight_meaning, np.zeros(len(block), bool))
        counts = self._count_limits(observations.eta, variance_of_mu / mu**2)
        if frame.weight_meaning is WeightMeaning.EXPOSURES:
            return [limit / block.row_weights() for limit in counts]
        return counts

    def _sds_in_new_group(self, block: Block, variance_of_eta: Floats) -> Etas:
        """Of the predictors in a group whose effects are unknown, with the uncertainty of the fixed part."""
        assert self.model.random_effects
        sds = population_sds(block.groupings, self.model.random_effects.roots)
        return sds | {"mean": np.sqrt(np.square(sds.get("mean", 0.0)) + variance_of_eta)}

    def _limits_in_new_group(self, block: Block, eta: Etas, sds: Etas) -> Limits:
        """Quantiles of the count's distribution, mixed over the groups."""
        frame = self.model.frame
        distribution = self.model.distribution
        if not (distribution and frame.has_counts):
            raise ArgumentError("The response is no count, so it has no prediction interval in a new group.")

        def mean_of(function: Callable[[Etas], Floats], largest_count: float = 0) -> Floats:
            def of_counts(eta: Etas) -> Floats:
                no_limits = np.zeros(len(block), bool)
                return function(
                    as_observations(block, eta, self.model.family.link, frame.weight_meaning, no_limits).eta
                )

            return expectation(self.model, of_counts, eta, sds, largest_count)

        mean = mean_of(lambda eta: distribution.moments(eta).mean)
        variance = mean_of(
            lambda eta: distribution.moments(eta).variance + np.square(distribution.moments(eta).mean - mean)
        )

        def exceeds(y: Floats) -> Floats:
            return mean_of(partial(distribution.exceeds, y), largest_count=y[np.isfinite(y)].max(initial=0))

        limits = [count_quantile(probability, Moments(mean, variance), exceeds) for probability in self._probabilities]
        if frame.weight_meaning is WeightMeaning.EXPOSURES:
            return [limit / block.row_weights() for limit in limits]
        return limits

    @property
    def _count(self) -> CountDistribution:
        """The distribution before any truncation or inflation. A quasi-Poisson count has the Poisson's variance."""
        distribution = self.model.distribution
        return distribution.count if distribution else Poisson(self.model.family.link)

    @cached_property
    def _probabilities(self) -> tuple[float, float]:
        """The cumulative probabilities of the two limits, moved out as by Student's t for an estimated dispersion."""
        tail = float(special.ndtr(-critical_value(self.level, self.df)))
        return tail, 1 - tail

    def _normal_limits(self, mean: Floats, variance: Floats) -> Limits:
        margin = critical_value(self.level, self.df) * np.sqrt(variance)
        return [mean - margin, mean + margin]

    def _gamma_limits(self, mean: Floats, variance: Floats) -> Limits:
        """For amounts that are no counts: the gamma distribution with these moments, which has no unit of its own."""
        shape = mean**2 / variance
        lower, upper = (special.gammaincinv(shape, probability) * mean / shape for probability in self._probabilities)
        # Such amounts may be exactly zero, about as often as a multiple of a Poisson count with these moments is.
        lower_tail, _ = self._probabilities
        return [np.where(np.exp(-shape) > lower_tail, 0.0, lower), upper]

    def _count_limits(self, eta: Etas, relative_variance: Floats) -> Limits:
        """Quantiles of the negative binomial, or below the Poisson's variance the binomial, with the right moments.

        `relative_variance` is that of the estimated mean, over its square.
        """
        count = self._count
        mu = count.mean(eta)
        variance_of_y = count.variance(mu, eta)
        # An uncertain factor on the mean adds its variance times E[Y (Y - 1)] to that of the count.
        variance = self.dispersion * variance_of_y + relative_variance * (mu**2 + variance_of_y - mu)
        theta = mu / np.maximum(variance / mu - 1, _NEARLY_POISSON)
        widened = (self.model.distribution or count).with_count(NegativeBinomial(count.link))
        widened_eta: Etas = eta | {"dispersion": np.log(theta)}
        limits = [widened.quantile(probability, widened_eta) for probability in self._probabilities]

        is_narrow = variance < (1 - _NEARLY_POISSON) * mu
        if is_narrow.any():
            for limit, probability in zip(limits, self._probabilities, strict=True):
                limit[is_narrow] = _binomial_quantile(probability, mu[is_narrow], variance[is_narrow])
        return limits


def _binomial_quantile(probability: float, mean: Floats, variance: Floats) -> Floats:
    """Of the binomial with this mean, and the least variance that reaches `variance`."""
    from scipy.stats import binom

    trials = np.ceil(mean**2 / (mean - variance))
    return np.atleast_1d(binom.ppf(probability, trials, mean / trials))
