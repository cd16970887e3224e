"""The mean of a two-part or truncated model as a product of factors, with the derivatives of each.

The count part's mean rests on its own predictors, and the chance of a draw from the count part on the zero predictor.
"""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.families.distribution import Distribution
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.two_part import TwoPart
from poisreg.predictors import Etas


class MeanFactor(NamedTuple):
    """In each row."""

    values: Floats
    by_predictors: Etas  # the derivatives, for the predictors that move it

    def times(self, other: "MeanFactor") -> "MeanFactor":
        """By the product rule. No predictor moves both."""
        own: Etas = {name: derivatives * other.values for name, derivatives in self.by_predictors.items()}
        others: Etas = {name: self.values * derivatives for name, derivatives in other.by_predictors.items()}
        return MeanFactor(self.values * other.values, own | others)


def count_factor(distribution: Distribution, eta: Etas, adds_nothing: Mask) -> MeanFactor:
    """The mean of the count part, after any truncation."""
    count = distribution.count
    if distribution.is_truncated:
        means, by_predictors = ZeroTruncated(count).mean_and_derivatives(eta)
    else:
        means, mu_eta = count.link.mean_and_mu_eta(eta["mean"])
        by_predictors = {"mean": mu_eta}
    return flat_at_limits(means, by_predictors, eta, adds_nothing)


def zero_factor(distribution: TwoPart, eta: Etas, adds_nothing: Mask) -> MeanFactor:
    """The chance of a draw from the count part. A hurdle's predictor raises it, and zero inflation's lowers it."""
    _, drawn = distribution.shares(eta)
    _, mu_eta = distribution.zero_link.mean_and_mu_eta(eta["zero"])
    return flat_at_limits(drawn, {"zero": mu_eta if distribution.is_hurdle else -mu_eta}, eta, adds_nothing)


def flat_at_limits(values: Floats, by_predictors: Etas, eta: Etas, adds_nothing: Mask) -> MeanFactor:
    """An infinite predictor has a derivative of 0. Rows that add nothing are 0 throughout, even where they are NaN."""
    flat = {name: zero_where(adds_nothing | np.isinf(eta[name]), own) for name, own in by_predictors.items()}
    return MeanFactor(zero_where(adds_nothing, values), flat)


def zero_where(is_zero: Mask, values: Floats) -> Floats:
    return np.where(is_zero, 0, values) if is_zero.any() else values
