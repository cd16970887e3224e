"""Whether there are more zeros, or fewer, than the model expects."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import (
    ALLOWS_FOR_SKEWNESS,
    count_distribution,
    read_alternative,
    require_observations,
    z_test,
)
from poisreg.diagnostics.adjusted_shape import with_adjusted_shape
from poisreg.diagnostics.dispersion import measure_dispersion
from poisreg.diagnostics.mixed.left_out_rows import predicted_counts
from poisreg.diagnostics.mixed.moment_tests import mixed_moment_test
from poisreg.diagnostics.moment_tests import VOID, Leverage, MomentFunction, MomentTest, moment_test
from poisreg.diagnostics.null_distributions import CountNull, NullDistribution, NullRows, QuasiNull, allows_zeros
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.errors import ArgumentError
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.predictors import Etas
from poisreg.report.printouts import TestResult

_LEAST_DISPERSION = 1.001  # nearer to 1, the negative binomial's derivatives lose their digits
_SMALL_LEVERAGE = 1e-6  # keeps log(1 - h) / h defined; the bias is of the order of its square

_TITLES = {
    "greater": "Test for excess zeros",
    "less": "Test for too few zeros",
    "two.sided": "Test of the number of zeros",
}


@dataclass
class ExcessZero(MomentFunction):
    """g = [y = 0] - P(0)."""

    null: NullDistribution

    def __call__(self, y: Floats, eta: Etas) -> Floats:
        return np.where(y == 0, 1.0, 0.0) - self.chance_of_zero(eta)

    def chance_of_zero(self, eta: Etas) -> Floats:
        return np.exp(self.null.derivatives(np.zeros(len(eta["mean"])), eta).loglik)


@dataclass
class PlainExcessZero(ExcessZero):
    """For a count that is neither inflated nor truncated, whose bias is known beyond the first order."""

    null: CountNull

    def higher_order_bias(self, rows: NullRows, leverage: Leverage) -> Floats:
        """Given the total of its group, a Poisson count with leverage h is 0 with chance (1 - h)^(mu / h).

        Relative to exp(-mu) that is a change of exp(mu (1 + log(1 - h) / h)) - 1, which is -mu h / 2 to first order.
        The rest matters beside many coefficients. Any other count gets the same curve, with the rate of its own
        first-order term in place of mu.
        """
        mean, variance = self.null.distribution.moments(rows.eta)
        h = np.maximum(leverage.hats, _SMALL_LEVERAGE)
        rate = (mean**2 + variance - mean) / variance
        relative_change = np.expm1(rate * (1 + np.log1p(-h) / h))
        first_order_change = -rate * h / 2
        bias: Floats = self.chance_of_zero(rows.eta) * (relative_change - first_order_change)
        return bias


@dataclass
class ExcessZeroBesideMean(ExcessZero):
    """g less its regression on the count, so that a group's effect on the mean has no bearing on it."""

    null: CountNull

    def __call__(self, y: Floats, eta: Etas) -> Floats:
        mean, variance = self.null.moments(eta)
        chance = self.chance_of_zero(eta)
        return np.where(y == 0, 1.0, 0.0) - chance + chance * mean / variance * (y - mean)


class MeasuredZeros(NamedTuple):
    observed: float
    expected: float
    test: MomentTest
    dispersion: float | None = None  # if the zeros are those of a negative binomial with the model's dispersion


def zero_test(model: Model, alternative: str) -> TestResult:
    """The moment test of the number of zeros."""
    if not model.family.has_poisson_variance:
        count_distribution(model, "zero_test()")
    alternative = read_alternative(alternative)
    if not allows_zeros(model.distribution):
        raise ArgumentError("A zero-truncated model has no zeros to test.")
    if not model.frame.has_counts:
        raise ArgumentError(
            "zero_test() needs whole counts, and the response has fractions. "
            "For a rate, model the count and give its denominator as exposure=."
        )
    require_observations(model)

    zeros = measure_zeros(model)
    remarks = [f"Zeros observed: {format_number(zeros.observed)}, expected: {format_number(zeros.expected, 4)}"]
    if zeros.dispersion is not None:
        dispersion = format_number(zeros.dispersion, 3)
        remarks.append(f"Expected of negative binomial counts with a dispersion of {dispersion}")
    elif model.distribution is None:
        remarks.append("Expected of Poisson counts")

    title = _TITLES[alternative]
    if not zeros.test.is_void:
        return z_test(title, zeros.test.z, zeros.test.tails, alternative, [ALLOWS_FOR_SKEWNESS, *remarks])
    has_impossible_zeros = zeros.observed > 0 and zeros.expected == 0
    if has_impossible_zeros:
        return TestResult(title, "z", np.inf, np.nan, 1.0 if alternative == "less" else 0.0, remarks)
    remarks.append("The model is fitted to match its zeros, or allows none, so nothing is left to test.")
    return TestResult(title, "z", 0.0, np.nan, 1.0, remarks)


def measure_zeros(model: Model) -> MeasuredZeros:
    """The zeros observed and expected in the rows that are not at their limit, and the test of their difference."""
    if model.random_effects:
        return _measured_within_groups(model)
    if quasi_null := _null_at_estimated_dispersion(model):
        return _measured(ExcessZero(quasi_null))._replace(dispersion=quasi_null.dispersion * quasi_null.unit)
    null = CountNull(model)
    return _measured(PlainExcessZero(null) if null.is_plain else ExcessZero(null))


def _measured(g: ExcessZero) -> MeasuredZeros:
    model = g.null.model

    def observed_and_expected(block: Block) -> tuple[float, float]:
        observations = model.observations(block)
        rows = g.null.rows(block, observations)
        repeats = repeats_of(model, block, observations)
        return repeats.total(rows.counts == 0), repeats.total(g.chance_of_zero(rows.eta))

    observed, expected = model.frame.blocks.reduce(observed_and_expected)
    return MeasuredZeros(observed, expected, VOID if model.is_hurdle else moment_test(_at_adjusted_shape(g)))


def _measured_within_groups(model: Model) -> MeasuredZeros:
    """Each row's chance of a zero is that given the other rows, since its own count has pulled its fitted mean."""
    g = ExcessZeroBesideMean(CountNull(model))
    block = model.frame.blocks.in_memory()
    observations = model.observations(block)
    observed = float(observations.frequencies @ (observations.y == 0))
    frequencies, predicted = predicted_counts(model, observations.frequencies)
    expected = float(frequencies @ g.chance_of_zero(predicted.eta))
    return MeasuredZeros(observed, expected, VOID if model.is_hurdle else mixed_moment_test(g))


def _at_adjusted_shape(g: ExcessZero) -> ExcessZero:
    return replace(g, null=replace(g.null, model=with_adjusted_shape(g.null.model)))


def _null_at_estimated_dispersion(model: Model) -> QuasiNull | None:
    """Where the errors allow for a dispersion, so must the zeros. None if the counts show no more than V(mu)."""
    if not model.family.estimates_dispersion:
        return None
    if model.distribution:
        # A distribution that the user chose stands, until the variance tells against it.
        measured = measure_dispersion(model)
        return QuasiNull(model, measured.ratio) if measured.is_too_large else None

    # Events that always come in pairs, say, have the zeros of a count of pairs.
    unit = _common_divisor(model)
    dispersion = _quasi_poisson_dispersion(model) / unit
    if unit == 1 and not dispersion > _LEAST_DISPERSION:
        return None
    return QuasiNull(model, max(dispersion, _LEAST_DISPERSION), unit)


def _common_divisor(model: Model) -> int:
    """The greatest that all counts have."""

    def divisor_in(block: Block) -> int:
        return int(np.gcd.reduce(model.observations(block).y.astype(np.int64)))

    return max(model.frame.blocks.reduce(divisor_in, merge=math.gcd), 1)


def _quasi_poisson_dispersion(model: Model) -> float:
    """The sum of r (r - 1) / (mu + 1) over its expectation for Poisson counts, where r = y - mu.

    Unlike Pearson's estimate, this is not at the mercy of one event in a row with a tiny mean.
    """

    def observed_and_expected(block: Block) -> tuple[float, float]:
        observations = model.observations(block)
        mean = model.moments(observations.eta).mean
        residuals = observations.y - mean
        repeats = repeats_of(model, block, observations)
        return repeats.total(residuals * (residuals - 1) / (mean + 1)), repeats.total(mean / (mean + 1))

    observed, expected = model.frame.blocks.reduce(observed_and_expected)
    size = sample_size(model)
    return observed / expected * size.observations / size.df
