"""The deviance and Pearson's statistic against the chi-square distribution."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import require_residual_df
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.errors import ArgumentError, warn
from poisreg.formatting import format_number
from poisreg.inference.tails import chi_square_tail
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

# Cochran's rule: at most a fifth of the expected counts may be below 5.
_SMALL_COUNT = 5.0
_TOLERATED_SHARE = 0.2


def goodness_of_fit(model: Model, statistic_name: str) -> TestResult:
    """The test of a GLM's "deviance" or "pearson" statistic. Rows at their limit add no degree of freedom."""
    assert model.glm
    require_residual_df(model)
    if model.family.estimates_dispersion and model.distribution is None:
        raise ArgumentError(
            f"The {model.family.name} family estimates its dispersion from the residuals, so their size tests nothing."
        )
    remarks = []
    if caution := _caution_on_small_counts(model):
        warn(caution)
        remarks.append(caution)

    statistic = model.glm.deviance if statistic_name == "deviance" else model.glm.pearson
    df = model.df.error
    p_value = float(chi_square_tail(statistic, df))
    if model.df.is_frequency_table:
        remarks.append(_remark_on_frequencies(model, statistic))
    elif (weights := _weight_sums(model)).fractional:
        # Satterthwaite: a weighted sum of squares is about sum(w^2) / sum(w) times a chi-square with the same mean.
        scale = weights.squares / weights.total
        mean = df * sample_size(model).mean_weight
        p_value = float(chi_square_tail(statistic / scale, mean / scale))
        remarks.append("The weights are no whole frequencies, so the p-value allows for their size and spread.")
    return TestResult(f"{statistic_name.capitalize()} goodness-of-fit test", "Chisq", statistic, df, p_value, remarks)


def _remark_on_frequencies(model: Model, statistic: float) -> str:
    size = sample_size(model)
    p_value = format_number(float(chi_square_tail(statistic, size.df)), 4)
    return (
        f"These are R's figures, which count each row once. With the weights as frequencies there are "
        f"{size.observations:,.0f} observations, and the test is on {size.df:,.0f} df with p-value = {p_value}."
    )


class _WeightSums(NamedTuple):
    total: float
    squares: float
    fractional: float  # the total of those that are no whole frequencies


def _weight_sums(model: Model) -> _WeightSums:
    def sums_in(block: Block) -> _WeightSums:
        repeats = repeats_of(model, block, model.observations(block))
        return _WeightSums(
            total=repeats.total(1.0),
            squares=repeats.total(1.0, weight_power=2),
            fractional=repeats.total(repeats.weights != 1),
        )

    return model.frame.blocks.reduce(sums_in)


def _caution_on_small_counts(model: Model) -> str | None:
    """None unless the expected counts break Cochran's rule. Of successes and failures, the rarer count."""
    is_proportion = model.family.is_proportion

    def small_and_all(block: Block) -> tuple[float, float]:
        observations = model.observations(block)
        mean = model.moments(observations.eta).mean
        if is_proportion:
            mean = np.minimum(mean, 1 - mean)
        is_small = mean * observations.precisions < _SMALL_COUNT
        copies = repeats_of(model, block, observations).copies
        return float(copies.sum(where=is_small)), float(copies.sum())

    small, total = model.frame.blocks.reduce(small_and_all)
    if small <= _TOLERATED_SHARE * total:
        return None
    caution = (
        f"{small:,.0f} of {total:,.0f} expected counts are below {_SMALL_COUNT:g}, too small for the chi-square "
        "distribution, so the p-value is unreliable."
    )
    return caution if is_proportion else f"{caution} dispersion_test() does not need it."
