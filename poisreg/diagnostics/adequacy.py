"""Tests of whether the assumed distribution fits: overall, in its variance, and in its zeros."""

import numpy as np
from scipy import special

from poisreg.design.block import Block
from poisreg.diagnostics.influence import require_residual_df
from poisreg.errors import ArgumentError, choose, warn
from poisreg.families import variances
from poisreg.families.counts import Count, Distribution
from poisreg.families.zeros import Truncated
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.formatting import format_number
from poisreg.inference.laws import Test, chi_square_tail
from poisreg.inference.prediction import gradients

ALTERNATIVES = ("greater", "less", "two.sided")
_SMALL_COUNT, _TOLERATED_SHARE = 5.0, 0.2  # Cochran's rule


def count_distribution(model: Model, purpose: str) -> Distribution:
    if model.counts is None:
        raise ArgumentError(
            f"{purpose} needs a distribution of counts, which the {model.family.name} family does not give. "
            "Use poisson, glm_nb(), zeroinfl() or hurdle()."
        )
    return model.counts


def goodness_of_fit(model: GlmModel, kind: str) -> Test:
    require_residual_df(model)
    family = model.family
    if model.estimates_dispersion and model.counts is None:
        raise ArgumentError(
            f"The {family.name} family estimates its dispersion from the residuals, so their size tests nothing."
        )
    statistic = model.deviance if kind == "deviance" else model.pearson

    def small_rows(block: Block) -> int:
        mu = model.moments(model.predictors(block))[0]
        return int(
            np.count_nonzero((block.weighted(np.minimum(mu, 1 - mu)) if family.is_proportion else mu) < _SMALL_COUNT)
        )

    remarks, small = [], model.sample.source.reduce(small_rows)
    if small > _TOLERATED_SHARE * model.nobs:
        remarks.append(
            f"{small:,} of {model.nobs:,} expected counts are below {_SMALL_COUNT:g}, too small for the chi-square "
            f"law, so the p-value is unreliable.{' dispersion_test() does not need it.' * (not family.is_proportion)}"
        )
        warn(remarks[0])
    name = f"{kind.capitalize()} goodness-of-fit test"
    return Test(
        name,
        "Chisq",
        statistic,
        model.df_residual,
        float(chi_square_tail(statistic, model.df_residual)),
        remarks,
    )


def _side(alternative: str) -> str:
    return choose("alternative", str(alternative).replace("-", ".").replace("_", "."), ALTERNATIVES)


def _z_test(name: str, z: float, side: str, remark: str) -> Test:
    tail = {"greater": special.ndtr(-z), "less": special.ndtr(z), "two.sided": 2 * special.ndtr(-abs(z))}[side]
    wording = {"greater": "more", "less": "less", "two.sided": "more or less"}[side]
    return Test(name, "z", float(z), np.nan, float(tail), [remark, f"Alternative: {wording} than the model allows"])


def dispersion_test(model: Model, alternative: str) -> tuple[Test, float]:
    """Cameron and Trivedi's (1990) test, and its estimate of the variance over the model's variance."""
    if not isinstance(model.family.spread, variances.Mean):
        count_distribution(model, "dispersion_test()")
    require_residual_df(model)

    def visit(block: Block) -> np.ndarray:
        mean, variance = model.moments(model.predictors(block))
        gaps, informative = block.y - mean, variance > 1e-12
        excess = np.where(informative, (gaps * gaps - gaps - variance) / variance, 0)
        return np.array([block.weighted(values).sum() for values in (1.0 * informative, excess, excess**2)])

    size, total, squares = model.sample.source.reduce(visit)
    z = total / np.sqrt(size * (squares - total**2 / size) / (size - 1))
    ratio = float(1 + total / size)
    return _z_test(
        "Overdispersion test", z, _side(alternative), f"Estimated dispersion: {format_number(ratio, 5)}"
    ), ratio


def zero_test(model: Model, alternative: str) -> tuple[Test, float, float]:
    """Observed less expected zeros, over a standard error that allows for the fitting; and those two counts."""
    count_distribution(model, "zero_test()")
    joint, side = model.joint, _side(alternative)
    distribution, design = count_distribution(joint, ""), joint.problem.design
    if isinstance(distribution, Truncated):
        raise ArgumentError("A zero-truncated model has no zeros to test.")
    require_residual_df(model)

    def chance(etas: list[np.ndarray]) -> np.ndarray:
        return np.exp(distribution.log_probability(np.zeros(1), etas))

    def totals(block: Block) -> list[object]:
        etas = joint.predictors(block)
        zero = chance(etas)
        sums = [block.weighted(values).sum() for values in (1.0 * (block.y == 0), zero, zero * (1 - zero))]
        return [*sums, [block.transposed_times(block.weighted(slope)) for slope in gradients(chance, etas)]]

    observed, expected, spread, slopes = joint.sample.source.reduce(totals)
    gradient = design.score(slopes)
    shift = joint.solution.inverse.solve(gradient)
    variance = spread - gradient @ shift
    if not (isinstance(distribution, Count) and variance > 0.01 * spread):
        # A model that nearly fits the zeros leaves a small difference of large terms, so take it row by row.
        raws = design.raw(shift)

        def squares(block: Block) -> float:
            weights = block.row_weights()
            fitted = sum(score * block.times(raw) for score, raw in zip(joint.scores(block), raws, strict=True))
            return float(weights @ np.square((block.y == 0) - chance(joint.predictors(block)) - fitted / weights))

        variance = joint.sample.source.reduce(squares)
    remark = f"Zeros observed: {format_number(observed)}, expected: {format_number(expected, 4)}"
    name = "Test for excess zeros"
    if abs(observed - expected) < 1e-6 * max(expected, 1):
        return Test(name, "z", 0.0, np.nan, 1.0, [f"{remark}. They agree."]), observed, expected
    return _z_test(name, (observed - expected) / np.sqrt(variance), side, remark), observed, expected
