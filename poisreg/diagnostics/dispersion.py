"""Whether the counts vary more, or less, than the model allows."""

from dataclasses import dataclass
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
from poisreg.diagnostics.mixed.moment_tests import mixed_moment_test
from poisreg.diagnostics.mixed.predictions import has_row_effect, left_out_counts
from poisreg.diagnostics.mixed.remembering import once_for_each_model
from poisreg.diagnostics.mixed.small_samples import working_dispersion
from poisreg.diagnostics.moment_tests import CUMULANT_ORDERS, Leverage, MomentFunction, MomentTest, moment_test
from poisreg.diagnostics.null_distributions import BinomialNull, CountNull, NullRows, null_of
from poisreg.diagnostics.repeats import pearson_dispersion, repeats_of, sample_size
from poisreg.diagnostics.skewed_tails import normal_tails
from poisreg.errors import ArgumentError
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.models.parameters import Shape
from poisreg.predictors import Etas
from poisreg.report.printouts import TestResult

# The shares of correct models in which check() may report each. All its tests together stay near 5%.
_OVERDISPERSION_LEVEL = 0.01
_UNDERDISPERSION_LEVEL = 0.005
_NOTABLE_RATIO = 1.1  # it moves standard errors by 5%; with many rows a trifling excess is significant too
# By Cantelli's inequality 10 standard deviations are significant at 1% whatever the tail; ours are rough.
_PLAINLY_SIGNIFICANT = 30.0
_PLAIN_MARGIN = 0.05  # on either side of the notable ratio
_ROWS_FOR_PLAIN_RATIO = 500  # for each parameter, which moves the sum by about one row's share: 1/25 of that margin
_NO_VARIANCE = 1e-12  # a truncated count at its limit keeps a variance of rounding size
_LOSS_RATE_PER_ALPHA = 7  # the variance's divisor in `ExcessVariance`, (1 + c)^2 (1 + 2c) (1 + 3c), is 1 + 7c + ...

_TITLES = {"greater": "Overdispersion test", "less": "Underdispersion test", "two.sided": "Dispersion test"}


@dataclass
class ExcessVariance(MomentFunction):
    """g = (r^2 - V - r V') / (V + 1), for the residual r = y - mu and its variance V(mu).

    For large counts its sum is Pearson's statistic, and for small ones Dean and Lawless's (1989). Without the 1,
    a single event in a row with a tiny mean would decide the test.

    Where V = mu + alpha mu^2, the moments of r^2 come from rare large counts. Such a count pulls its own fitted
    mean after it, so these moments shrink fast with the leverage h, and the first order in h is not enough.
    In a group of 1 / h large counts the shares of the total are Dirichlet. Their j-th moment is that of independent
    gamma variables over (1 + c)(1 + 2c)...(1 + (j - 1)c), where c = alpha h, and the corrections follow from that.
    """

    null: CountNull | BinomialNull

    def __call__(self, y: Floats, eta: Etas) -> Floats:
        mean, variance, variance_slope, least_count = self.null.variance_at_mean(eta)
        residuals = y - mean
        excess = residuals * (residuals - variance_slope) - variance
        return np.where(y >= least_count, excess / (variance + 1), 0)

    def expected_square(self, rows: NullRows) -> Floats:
        """V / (V + 1), the expectation of the term r^2 / (V + 1), in the rows that the test looks at."""
        moments = self.null.variance_at_mean(rows.eta)
        return np.where(rows.counts >= moments.least_count, moments.variance / (moments.variance + 1), 0)

    def higher_order_bias(self, rows: NullRows, leverage: Leverage) -> Floats | float:
        """E r^2 / V is (1 - h) / (1 + c), which exceeds the first-order 1 - h - c by c (c + h) / (1 + c).

        An estimated alpha is too small beside many coefficients, which works the other way. In simulations that
        cancels the part c h / (1 + c).
        """
        h = leverage.hats
        c = self._alpha(rows, leverage) * h
        if not c.any():
            return 0.0
        remainder = c * c if self.null.model.parameters.shape else c * (c + h)
        return self.expected_square(rows) * remainder / (1 + c)

    def shares_of_cumulants_kept(self, rows: NullRows, leverage: Leverage) -> dict[int, Floats]:
        """The k-th cumulant of a sum of squared Dirichlet shares shrinks by (1 + c)^k (1 + 2c)...(1 + (2k - 1)c).

        That is exact for the variance, and approximate beyond. It replaces alpha's part of the first-order loss.
        """
        alpha = self._alpha(rows, leverage)
        if not alpha.any():
            return super().shares_of_cumulants_kept(rows, leverage)
        c = alpha * leverage.hats
        kept_apart_from_alpha = (1 - leverage.hats) ** (leverage.loss_rates - _LOSS_RATE_PER_ALPHA * alpha)
        kept: dict[int, Floats] = {}
        for k in CUMULANT_ORDERS:
            divisor = (1 + c) ** k
            for j in range(2, 2 * k):
                divisor *= 1 + j * c
            kept[k] = kept_apart_from_alpha / divisor
        return kept

    def _alpha(self, rows: NullRows, leverage: Leverage) -> Floats:
        """Large counts have the loss rate 1 + 7 alpha. A count with a lower one acts as if its alpha were smaller."""
        implied = (leverage.loss_rates - 1) / _LOSS_RATE_PER_ALPHA
        return np.minimum(self.null.quadratic_excess(rows.eta), implied).clip(0)


class MeasuredDispersion(NamedTuple):
    ratio: float  # of the variance to the model's, with little weight on rows whose variance is below 1
    test: MomentTest

    @property
    def is_significant(self) -> bool:
        tails = self.test.tails
        return tails.upper < _OVERDISPERSION_LEVEL or tails.lower < _UNDERDISPERSION_LEVEL

    @property
    def is_too_large(self) -> bool:
        return self.test.tails.upper < _OVERDISPERSION_LEVEL and self.ratio > _NOTABLE_RATIO

    @property
    def is_too_small(self) -> bool:
        return self.test.tails.lower < _UNDERDISPERSION_LEVEL and self.ratio < 1 / _NOTABLE_RATIO


def measure_dispersion(model: Model) -> MeasuredDispersion:
    """The moment test of `ExcessVariance`, and the ratio of variances that its excess stands for."""
    if model.random_effects:
        return _dispersion_within_groups(model)
    g = ExcessVariance(null_of(model))
    test = moment_test(g)
    if test.is_void:
        return MeasuredDispersion(1.0, test)

    def expected_squares(block: Block) -> float:
        observations = model.observations(block)
        return repeats_of(model, block, observations).total(g.expected_square(g.null.rows(block, observations)))

    size = sample_size(model)
    expected = model.frame.blocks.reduce(expected_squares) * size.df / size.observations
    return MeasuredDispersion(float(max(1 + test.excess / expected, 0.0)), test)


@once_for_each_model
def _dispersion_within_groups(model: Model) -> MeasuredDispersion:
    g = ExcessVariance(null_of(model))
    test = mixed_moment_test(g)
    if test.is_void:
        return MeasuredDispersion(1.0, test)
    counts = left_out_counts(model)
    expected = float((counts.parabolas.copies * (1 - counts.parabolas.hats)) @ g.expected_square(counts.rows))
    return MeasuredDispersion(float(max(1 + test.excess / expected, 0.0)), test)


def dispersion_to_allow_for(model: Model) -> float:
    """By which other tests of a mixed model are scaled, so that overdispersion does not pass for another fault."""
    if model.family.estimates_dispersion:
        return 1.0
    if not model.frame.has_counts:
        return working_dispersion(model)
    return measure_dispersion(model).ratio if is_overdispersed(model) else 1.0


def can_show_dispersion(model: Model) -> bool:
    """The variance of a 0/1 response follows from its mean, and a saturated fit has no residuals."""
    if model.df.observations <= 0:
        return False
    if not model.family.is_proportion:
        return True

    def rows_with_several_trials(block: Block) -> int:
        observations = model.observations(block)
        return int(np.count_nonzero((observations.frequencies > 0) & (observations.precisions > 1)))

    return model.frame.blocks.reduce(rows_with_several_trials) > 0


def is_overdispersed(model: Model) -> bool:
    """The verdict of `check()`. It is False where the model estimates a dispersion, or the data can show none."""
    if model.family.estimates_dispersion or not can_show_dispersion(model):
        return False
    if model.random_effects:
        return model.frame.has_counts and measure_dispersion(model).is_too_large
    verdict = _plain_verdict(model)
    return measure_dispersion(model).is_too_large if verdict is None else verdict


def _plain_verdict(model: Model) -> bool | None:
    """From the ratio before the test's corrections, in rows so many that those are trifling; None if that is close.

    It takes one pass, and the test the time of several fits.
    """
    least_expected = _ROWS_FOR_PLAIN_RATIO * model.parameter_count
    if model.frame.nobs < least_expected:
        return None
    g = ExcessVariance(null_of(model))

    def sums(block: Block) -> tuple[float, float, float]:
        observations = model.observations(block)
        rows = g.null.rows(block, observations)
        repeats = repeats_of(model, block, observations)
        squares = g.expected_square(rows)
        variances = 2 * (1 + g.null.quadratic_excess(rows.eta)) * squares  # a bound, for a negative binomial's g
        return repeats.total(g(rows.counts, rows.eta)), repeats.total(squares), repeats.total(variances, weight_power=2)

    excess, expected, variance = model.frame.blocks.reduce(sums)
    beyond_notable = 1 + excess / expected - _NOTABLE_RATIO
    if not (expected > least_expected and abs(beyond_notable) > _PLAIN_MARGIN):
        return None
    if beyond_notable < 0:
        return False
    return True if excess > _PLAINLY_SIGNIFICANT * np.sqrt(variance) else None


def shape_fitted_to_variance(model: Model) -> Shape | None:
    """The distribution's estimated shape, unless it is at its boundary and can follow the variance no further."""
    shape = model.parameters.shape
    return shape if shape and not shape.is_on_boundary else None


def reported_ratio(model: Model, dispersion: MeasuredDispersion) -> float:
    """Pearson's dispersion, which a quasi family would use, unless a few rare events turn it against the test."""
    if model.objective_is_deviance:
        pearson = pearson_dispersion(model)
        if (pearson > 1) == (dispersion.ratio > 1):
            return pearson
    return dispersion.ratio


def dispersion_test(model: Model, alternative: str, adjust: bool = True) -> TestResult:
    """The moment test of the variance, or without `adjust` Cameron and Trivedi's test."""
    if model.random_effects:
        require_observations(model)
        _require_test_within_groups(model, adjust)
    elif not model.family.has_poisson_variance:
        count_distribution(model, "dispersion_test()")
    alternative = read_alternative(alternative)
    require_observations(model)
    if not adjust:
        return _cameron_trivedi_test(model, alternative)

    dispersion = measure_dispersion(model)
    if dispersion.test.is_void:
        remark = "The fit matches the variance of these counts whatever it is, so nothing is left to test."
        return TestResult(_TITLES[alternative], "z", 0.0, np.nan, 1.0, [remark])
    remarks = [ALLOWS_FOR_SKEWNESS, _estimate_remark(reported_ratio(model, dispersion))]
    if shape := shape_fitted_to_variance(model):
        remarks.append(
            f"{shape.name.capitalize()} is fitted to the variance, so this tests only what {shape.name} cannot take up."
        )
    elif has_row_effect(model):
        remarks.append("The effect for each row is fitted to the variance, so this tests only what it cannot take up.")
    return z_test(_TITLES[alternative], dispersion.test.z, dispersion.test.tails, alternative, remarks)


def _require_test_within_groups(model: Model, adjust: bool) -> None:
    if not adjust:
        raise ArgumentError(
            "adjust=False takes the fitted means as known, and a mixed model's follow the counts of their own groups "
            "too closely for that. Use the default."
        )
    if not model.frame.has_counts:
        raise ArgumentError(
            "dispersion_test() of a mixed model needs whole counts, and the response has fractions. For a rate, model "
            "the count and give its denominator as exposure=. For a proportion, give the trials as weights=."
        )
    if not can_show_dispersion(model):
        raise ArgumentError("A 0/1 response has no dispersion to test: its variance follows from its mean.")


def _estimate_remark(dispersion: float) -> str:
    return f"Estimated dispersion: {format_number(dispersion, 5)}"


class _WeightedMeanSums(NamedTuple):
    """Sums over n observations with weights w and values e."""

    n: float
    w: float
    we: float
    ww: float
    wwe: float
    wwee: float


def _cameron_trivedi_test(model: Model, alternative: str) -> TestResult:
    """The t test that e = (r^2 - r - V) / V has a mean of 0, which takes the fitted means as known (1990)."""

    def sums_in(block: Block) -> _WeightedMeanSums:
        observations = model.observations(block)
        moments = model.moments(observations.eta)
        residuals = (observations.y - moments.mean) * observations.precisions
        variances = moments.variance * observations.precisions
        has_variance = variances > _NO_VARIANCE
        excess = np.where(has_variance, (residuals**2 - residuals - variances) / variances, 0)
        repeats = repeats_of(model, block, observations)
        return _WeightedMeanSums(
            n=repeats.total(has_variance, weight_power=0),
            w=repeats.total(has_variance),
            we=repeats.total(excess),
            ww=repeats.total(has_variance, weight_power=2),
            wwe=repeats.total(excess, weight_power=2),
            wwee=repeats.total(excess**2, weight_power=2),
        )

    sums = model.frame.blocks.reduce(sums_in)
    mean = sums.we / sums.w
    sum_of_squares = sums.wwee - 2 * mean * sums.wwe + mean**2 * sums.ww  # of w (e - mean)
    z = float(sums.we / np.sqrt(sum_of_squares * sums.n / (sums.n - 1)))
    return z_test(_TITLES[alternative], z, normal_tails(z), alternative, [_estimate_remark(1 + mean)])
