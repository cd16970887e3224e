"""Intervals for a new response, which allow for its own variance and for that of its estimated mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from poisreg.design.block import Block
from poisreg.errors import ArgumentError
from poisreg.families.distribution import CountDistribution
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.families.poisson import Poisson
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.covariance import Covariance
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.models.observations import as_observations
from poisreg.predictors import Etas

Limits = list[np.ndarray]  # the lower, then the upper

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
    dispersion: float  # of one observation
    df: float  # behind that dispersion
    variance_of_predictor: Callable[[Block], np.ndarray]  # the first one: that of the count part

    @classmethod
    def of(cls, model: Model, covariance: Covariance, level: float, is_dispersion_given: bool) -> "NewResponse":
        family = model.family
        if not (family.is_for_counts or family.has_constant_variance):
            raise ArgumentError(f"Prediction intervals are for counts and for Gaussian models, not for {family.name}.")
        dispersion = covariance.dispersion
        df = np.inf
        correction = 1.0
        if not is_dispersion_given and (model.family.estimates_dispersion or dispersion != 1):
            # R's dispersion takes a row that was observed many times for one observation of great precision.
            share_of_rows = np.divide(model.df.error, model.df.observations)
            dispersion *= share_of_rows
            df = model.df.error
            if not (covariance.robust or model.frame.fractions.in_weights):
                correction = share_of_rows
                df = model.df.observations
        elif model.is_linear:
            df = model.df.error
        variance_of = covariance.by_row(model.problem.design)
        return cls(model, level, dispersion, df, lambda block: correction * variance_of(block, {"mean": 1.0}))

    def limits(self, block: Block, predictors: Etas) -> Limits:
        frame, link = self.model.frame, self.model.family.link
        eta = predictors["mean"]
        mu = link.linkinv(eta)
        variance_of_mean = self.variance_of_predictor(block) * link.mu_eta(eta, mu) ** 2
        if not self.model.family.is_for_counts:
            return self._normal_limits(link.mean(eta), self.dispersion / block.row_weights() + variance_of_mean)
        if not frame.has_counts:
            own_variance = (
                self.dispersion * self._count.moments(predictors).variance / block.exposed(block.row_weights())
            )
            return [block.exposed(limit) for limit in self._gamma_limits(mu, own_variance + variance_of_mean)]

        observations = as_observations(block, predictors, link, frame.weight_meaning, np.zeros(len(block), bool))
        counts = self._count_limits(observations.eta, variance_of_mean / mu**2)
        if frame.weight_meaning is WeightMeaning.EXPOSURES:
            return [limit / block.row_weights() for limit in counts]
        return counts

    @property
    def _count(self) -> CountDistribution:
        """The distribution before any truncation or inflation. A quasi-Poisson count has the Poisson's variance."""
        distribution = self.model.distribution
        return distribution.count if distribution else Poisson(self.model.family.link)

    @property
    def _shares(self) -> tuple[float, float]:
        """The cumulative probabilities of the two limits, moved out as by Student's t for an estimated dispersion."""
        tail = float(special.ndtr(-critical_value(self.level, self.df)))
        return tail, 1 - tail

    def _normal_limits(self, mean: np.ndarray, variance: np.ndarray) -> Limits:
        reach = critical_value(self.level, self.df) * np.sqrt(variance)
        return [mean - reach, mean + reach]

    def _gamma_limits(self, mean: np.ndarray, variance: np.ndarray) -> Limits:
        """For amounts that are no counts: the gamma distribution with these moments, which has no unit of its own."""
        shape = mean**2 / variance
        lower, upper = (special.gammaincinv(shape, share) * variance / mean for share in self._shares)
        # Such amounts may be exactly zero, about as often as a multiple of a Poisson count with these moments is.
        return [np.where(np.exp(-shape) > self._shares[0], 0.0, lower), upper]

    def _count_limits(self, predictors: Etas, relative_variance: np.ndarray) -> Limits:
        """Quantiles of the negative binomial, or below the Poisson's variance the binomial, with the right moments.

        `relative_variance` is that of the estimated mean, over its square.
        """
        count = self._count
        mu = count.mean(predictors)
        own_variance = count.variance(mu, predictors)
        # The uncertain mean widens the count as a mean drawn from a gamma distribution would.
        variance = self.dispersion * own_variance + (mu**2 + own_variance - mu) * relative_variance
        theta = mu / np.maximum(variance / mu - 1, _NEARLY_POISSON)
        widened = (self.model.distribution or count).with_count(NegativeBinomial(count.link))
        limits = [widened.quantile(share, predictors | {"dispersion": np.log(theta)}) for share in self._shares]

        is_underdispersed = variance < (1 - _NEARLY_POISSON) * mu
        if is_underdispersed.any():
            for limit, share in zip(limits, self._shares, strict=True):
                limit[is_underdispersed] = _binomial_quantile(share, mu[is_underdispersed], variance[is_underdispersed])
        return limits


def _binomial_quantile(share: float, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of the binomial with this mean, and the least variance that reaches `variance`."""
    from scipy.stats import binom

    trials = np.ceil(mean**2 / (mean - variance))
    return np.asarray(binom.ppf(share, trials, mean / trials))
