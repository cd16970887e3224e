"""Whether there are more zeros, or fewer, than the model expects."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import count_distribution, require_observations, z_test
from poisreg.diagnostics.moment_tests import VOID, FurtherBias, MomentTest, moment_test
from poisreg.diagnostics.references import CountReference, LinearVarianceReference, Parameters
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.diagnostics.tails import read_alternative
from poisreg.errors import ArgumentError
from poisreg.families.distribution import ZERO, CountDistribution
from poisreg.families.truncated import ZeroTruncated
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

_LEAST_DISPERSION = 1.001  # nearer to 1, the negative binomial's derivatives lose their digits
_SMALL_LEVERAGE = 1e-6
_NAME = "Test for excess zeros"


class Zeros(NamedTuple):
    observed: float
    expected: float
    test: MomentTest
    dispersion: float | None = None  # at which a quasi-Poisson model's zeros are expected


def zero_test(model: Model, alternative: str) -> TestResult:
    if not model.family.has_poisson_variance:
        count_distribution(model, "zero_test()")
    side = read_alternative(alternative)
    if isinstance(model.distribution, ZeroTruncated):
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
        remarks.append(
            f"Expected of negative binomial counts with a dispersion of {format_number(zeros.dispersion, 3)}"
        )
    if zeros.test.is_void:
        remarks.append("The model is fitted to match its zeros, or allows none, so nothing is left to test.")
        if zeros.observed > 0 and zeros.expected == 0:
            return TestResult(_NAME, "z", np.inf, np.nan, float(side == "less"), remarks[:-1])
        return TestResult(_NAME, "z", 0.0, np.nan, 1.0, remarks)
    return z_test(_NAME, zeros.test.z, zeros.test.tails, side, remarks)


def measure_zeros(model: Model) -> Zeros:
    """The zeros observed and expected in the rows that are not at their limit, and the test of their difference."""
    reference = CountReference(model) if model.distribution else _quasi_poisson_reference(model)

    def chance_of_zero(parameters: Parameters) -> np.ndarray:
        return np.exp(reference.derivatives(np.zeros(len(parameters["mean"])), parameters).loglik)

    def excess_zero(y: np.ndarray, parameters: Parameters) -> np.ndarray:
        return np.asarray((y == 0) - chance_of_zero(parameters))

    def totals(block: Block) -> tuple[float, float]:
        observations = model.observations(block)
        rows = reference.rows(block, observations)
        repeats = repeats_of(model, block, observations)
        return repeats.total(rows.counts == 0), repeats.total(chance_of_zero(rows.parameters))

    observed, expected = model.frame.blocks.reduce(totals)
    if model.is_hurdle:
        return Zeros(observed, expected, VOID)
    if isinstance(reference, LinearVarianceReference):
        return Zeros(observed, expected, moment_test(reference, excess_zero), reference.dispersion * reference.unit)
    count = reference.distribution.count
    further_bias = _bias_at_high_leverage(count) if reference.distribution == count else None
    return Zeros(observed, expected, moment_test(reference, excess_zero, further_bias))


def _bias_at_high_leverage(count: CountDistribution) -> FurtherBias:
    """Given the total of its group, a Poisson count with leverage h is 0 with chance (1 - h)^(mu / h).

    That falls short of exp(-mu) by more than the first-order term says, which matters beside many coefficients.
    The negative binomial gets the same curve through its own first-order term.
    """

    def further_bias(parameters: Parameters, leverages: np.ndarray) -> np.ndarray:
        mean, variance = count.moments(parameters)
        chance = np.exp(count.log_probability(ZERO, parameters))
        leverages = np.maximum(leverages, _SMALL_LEVERAGE)
        rate = (mean**2 + variance - mean) / variance
        relative_change = np.expm1(rate * (1 + np.log1p(-leverages) / leverages))
        return np.asarray(chance * (relative_change + rate * leverages / 2))

    return further_bias


def _quasi_poisson_reference(model: Model) -> CountReference | LinearVarianceReference:
    """A quasi-Poisson model has no distribution, so take the usual one with its mean and variance."""

    def visit(block: Block) -> np.ndarray:
        observations = model.observations(block)
        mean = model.moments(observations.eta)[0]
        residuals = observations.y - mean
        repeats = repeats_of(model, block, observations)
        # Unlike Pearson's, this estimate is not at the mercy of one event in a row with a tiny mean.
        return np.array([repeats.total(residuals * (residuals - 1) / (mean + 1)), repeats.total(mean / (mean + 1))])

    def common_divisor(block: Block) -> int:
        return int(np.gcd.reduce(model.observations(block).y.astype(np.int64)))

    source = model.frame.blocks
    squares, expected_squares = source.reduce(visit)
    size = sample_size(model)
    # Events that always come in pairs, say, have the zeros of a count of pairs.
    unit = max(source.reduce(common_divisor, merge=np.gcd), 1)
    dispersion = squares / expected_squares * size.observations / size.df / unit
    if unit == 1 and not dispersion > _LEAST_DISPERSION:
        return CountReference(model)
    return LinearVarianceReference(model, max(dispersion, _LEAST_DISPERSION), float(unit))
