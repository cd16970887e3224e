"""The deviance and Pearson's statistic against the chi-square distribution."""

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.influence import SATURATED
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.errors import ArgumentError, warn
from poisreg.formatting import format_number
from poisreg.inference.tails import chi_square_tail
from poisreg.models.glm import GlmModel
from poisreg.report.printouts import TestResult

# Cochran's rule: at most a fifth of the expected counts may be below 5.
_SMALL_COUNT = 5.0
_TOLERATED_SHARE = 0.2


def goodness_of_fit(model: GlmModel, kind: str) -> TestResult:
    """The test of the "deviance" or of the "pearson" statistic. Rows at their limit add no degree of freedom."""
    if model.df.error <= 0:
        raise ArgumentError(SATURATED)
    if model.family.estimates_dispersion and model.distribution is None:
        raise ArgumentError(
            f"The {model.family.name} family estimates its dispersion from the residuals, so their size tests nothing."
        )
    statistic = model.glm.deviance if kind == "deviance" else model.glm.pearson
    remarks = []
    if caution := _small_counts(model):
        warn(caution)
        remarks.append(caution)

    p_value = float(chi_square_tail(statistic, model.df.error))
    size = sample_size(model)
    if size.observations != model.df.counted_rows:
        tail = format_number(float(chi_square_tail(statistic, size.df)), 4)
        remarks.append(
            f"These are R's figures, which count each row once. With the weights as frequencies there are "
            f"{size.observations:,.0f} observations, and the test is on {size.df:,.0f} df with p-value = {tail}."
        )
    elif scale := _scale_of_fractional_weights(model):
        p_value = float(chi_square_tail(statistic / scale, model.df.error * size.mean_weight / scale))
        remarks.append("The weights are no whole frequencies, so the p-value allows for their size and spread.")
    return TestResult(f"{kind.capitalize()} goodness-of-fit test", "Chisq", statistic, model.df.error, p_value, remarks)


def _scale_of_fractional_weights(model: GlmModel) -> float | None:
    """sum(w^2) / sum(w): a weighted sum of squares is about this multiple of a chi-square (Satterthwaite)."""

    def visit(block: Block) -> tuple[float, float, float]:
        repeats = repeats_of(model, block, model.observations(block))
        return repeats.total(1.0, 2), repeats.total(1.0), repeats.total(repeats.weights != 1)

    squares, total, fractional = model.frame.blocks.reduce(visit)
    return squares / total if fractional else None


def _small_counts(model: GlmModel) -> str | None:
    """A caution, if too many expected counts are small."""
    is_proportion = model.family.is_proportion

    def visit(block: Block) -> tuple[float, float]:
        observations = model.observations(block)
        mean = model.moments(observations.eta)[0]
        if is_proportion:
            mean = np.minimum(mean, 1 - mean)
        copies = repeats_of(model, block, observations).copies
        return float(copies @ (mean * observations.precisions < _SMALL_COUNT)), float(copies.sum())

    small, total = model.frame.blocks.reduce(visit)
    if small <= _TOLERATED_SHARE * total:
        return None
    caution = (
        f"{small:,.0f} of {total:,.0f} expected counts are below {_SMALL_COUNT:g}, too small for the chi-square "
        "distribution, so the p-value is unreliable."
    )
    return caution if is_proportion else f"{caution} dispersion_test() does not need it."
