"""Whether the counts vary more, or less, than the model allows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import count_distribution, require_observations, z_test
from poisreg.diagnostics.moment_tests import MomentTest, moment_test
from poisreg.diagnostics.references import BinomialReference, CountReference, Parameters
from poisreg.diagnostics.repeats import pearson_dispersion, repeats_of, sample_size
from poisreg.diagnostics.tails import Tails, read_alternative
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

# The shares of correct models in which check() may report each. All its tests together stay near 5%.
_OVERDISPERSION_LEVEL = 0.01
_UNDERDISPERSION_LEVEL = 0.005
_NOTABLE_RATIO = 1.1  # it moves standard errors by 5%; with many rows a trifling excess is significant too
_NO_VARIANCE = 1e-12
_NAME = "Overdispersion test"


class Dispersion(NamedTuple):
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


def is_overdispersed(model: Model) -> bool:
    """The verdict of `check()`. It is False where the model estimates a dispersion, or the data can show none."""
    if model.family.estimates_dispersion or not can_show_dispersion(model):
        return False
    return measure_dispersion(model).is_too_large


def can_show_dispersion(model: Model) -> bool:
    """The variance of a 0/1 response follows from its mean, and a saturated fit has no residuals."""
    if model.df.observations <= 0:
        return False
    if not model.family.is_proportion:
        return True

    def rows_with_trials(block: Block) -> int:
        observations = model.observations(block)
        return int(np.count_nonzero(observations.frequencies * (observations.precisions > 1)))

    return bool(model.frame.blocks.reduce(rows_with_trials))


def measure_dispersion(model: Model) -> Dispersion:
    """Test the sum of (r^2 - V - r dV/dmu) / (V + 1), for residuals r = y - mu with variances V.

    For large counts this is Pearson's statistic, and for small ones Dean and Lawless's (1989). Without the 1,
    a single event in a row with a tiny mean would decide the test.
    """
    reference = BinomialReference(model) if model.family.is_proportion else CountReference(model)

    def excess_variance(y: np.ndarray, parameters: Parameters) -> np.ndarray:
        spread = reference.spread(parameters)
        residuals = y - spread.mean
        excess = residuals * (residuals - spread.variance_slope) - spread.variance
        return np.where(y >= spread.least_count, excess / (spread.variance + 1), 0)

    def expected_squares(block: Block) -> float:
        observations = model.observations(block)
        rows = reference.rows(block, observations)
        spread = reference.spread(rows.parameters)
        shares = np.where(rows.counts >= spread.least_count, spread.variance / (spread.variance + 1), 0)
        return repeats_of(model, block, observations).total(shares)

    test = moment_test(reference, excess_variance)
    if test.is_void:
        return Dispersion(1.0, test)
    size = sample_size(model)
    expected = model.frame.blocks.reduce(expected_squares) * size.df / size.observations
    return Dispersion(max(1 + test.excess / expected, 0.0), test)


def reported_ratio(model: Model, dispersion: Dispersion) -> float:
    """Pearson's dispersion, which a quasi family would use, unless a few rare events turn it against the test."""
    if model.objective_is_deviance:
        pearson = pearson_dispersion(model)
        if (pearson > 1) == (dispersion.ratio > 1):
            return pearson
    return dispersion.ratio


def dispersion_test(model: Model, alternative: str, adjust: bool = True) -> TestResult:
    if not model.family.has_poisson_variance:
        count_distribution(model, "dispersion_test()")
    side = read_alternative(alternative)
    require_observations(model)
    if not adjust:
        return _cameron_trivedi_test(model, side)
    dispersion = measure_dispersion(model)
    if dispersion.test.is_void:
        remark = "The fit matches the variance of these counts whatever it is, so nothing is left to test."
        return TestResult(_NAME, "z", 0.0, np.nan, 1.0, [remark])
    remarks = [f"Estimated dispersion: {format_number(reported_ratio(model, dispersion), 5)}"]
    if model.parameters.shape and not model.parameters.shape.is_on_boundary:
        remarks.append("Theta is fitted to the variance, so this tests only what theta cannot take up.")
    return z_test(_NAME, dispersion.test.z, dispersion.test.tails, side, remarks)


def _cameron_trivedi_test(model: Model, side: str) -> TestResult:
    """The t statistic of ((y - mu)^2 - (y - mu) - V) / V, which takes the fitted means as known (1990)."""

    def visit(block: Block) -> np.ndarray:
        observations = model.observations(block)
        mean, variance = model.moments(observations.eta)
        residuals = (observations.y - mean) * observations.precisions
        variance = variance * observations.precisions
        has_variance = variance > _NO_VARIANCE
        excess = np.where(has_variance, (residuals**2 - residuals - variance) / variance, 0)
        repeats = repeats_of(model, block, observations)
        return np.array([
            np.sum(repeats.copies * has_variance),
            *(repeats.total(values) for values in (has_variance, excess)),
            *(repeats.total(values, 2) for values in (has_variance, excess, excess**2)),
        ])  # fmt: skip

    size, weight, total, squared_weight, weighted_total, squares = model.frame.blocks.reduce(visit)
    mean = total / weight
    sum_of_squares = squares - 2 * mean * weighted_total + mean**2 * squared_weight
    z = float(total / np.sqrt(sum_of_squares * size / (size - 1)))
    tails = Tails(float(special.ndtr(z)), float(special.ndtr(-z)))
    return z_test(_NAME, z, tails, side, [f"Estimated dispersion: {format_number(1 + mean, 5)}"])
