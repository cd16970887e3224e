"""Conditional moment tests (Newey 1985, Tauchen 1985): is a function of the counts 0 on average, as the model says?

Fitting has already matched the part of the function that the scores explain, so the test sums the residual u
from a regression on the scores. All its moments come from the model, not from the sample:

- the mean of the sum is -1/2 tr(Var(predictors) E[u (score score' - curvature)]), summed over the rows;
- its variance and higher cumulants are those of u, less what a row's leverage takes away.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.expectations import CountFunction, Expectations
from poisreg.diagnostics.references import Parameters, Reference, Rows
from poisreg.diagnostics.repeats import HIGHEST_LEVERAGE, Repeats, repeats_of
from poisreg.diagnostics.tails import Tails, skewed_tails
from poisreg.engine.inverse import Inverse, invert
from poisreg.predictors import Pair, Predictor, pairs

# From the parameters and the leverages, what the first-order formula misses of each row's mean.
FurtherBias = Callable[[Parameters, np.ndarray], np.ndarray]

_NOTHING_LEFT = 1e-12  # of the function's variance: a smaller remainder after the regression is rounding


class MomentTest(NamedTuple):
    excess: float  # the sum, less its mean under the model
    z: float
    tails: Tails
    is_void: bool = False  # the fit matches this moment whatever the data


VOID = MomentTest(0.0, 0.0, Tails(1.0, 1.0), is_void=True)


def moment_test(reference: Reference, function: CountFunction, further_bias: FurtherBias | None = None) -> MomentTest:
    """Test that `function`, whose expectation is 0 in every row, sums to 0. It takes two passes over the rows."""
    passes = _Passes(reference, function, further_bias)
    inverse, coefficients, whole_variance = passes.regression_on_scores()
    excess, variance, third, fourth = passes.cumulants(inverse, coefficients)
    if not variance > _NOTHING_LEFT * whole_variance:
        return VOID
    z = float(excess / np.sqrt(variance))
    return MomentTest(float(excess), z, skewed_tails(z, third / variance**1.5, fourth / variance**2))


@dataclass
class _Passes:
    reference: Reference
    function: CountFunction
    further_bias: FurtherBias | None

    def _read(self, block: Block) -> tuple[Rows, Repeats, Expectations]:
        model = self.reference.model
        observations = model.observations(block)
        rows = self.reference.rows(block, observations)
        return (
            rows,
            repeats_of(model, block, observations),
            Expectations(self.reference, rows.parameters, self.function),
        )

    def regression_on_scores(self) -> tuple[Inverse, np.ndarray, float]:
        """The inverse of the expected information, the function's coefficients on the scores, and its variance."""
        design = self.reference.design

        def visit(block: Block) -> list[object]:
            rows, repeats, expect = self._read(block)
            frequencies = repeats.copies * repeats.weights
            information = {
                (a, b): frequencies * rows.slopes[a] * rows.slopes[b] * expect.of(expect.scores[a] * expect.scores[b])
                for a, b in pairs(design.predictors)
            }
            covariances = {
                name: block.transposed_times(frequencies * slope * expect.of(expect.values * expect.scores[name]))
                for name, slope in rows.slopes.items()
            }
            return [design.cross(block, information), covariances, repeats.total(expect.of(expect.values**2), 2)]

        crosses, covariances, variance = self.reference.model.frame.blocks.reduce(visit)
        information = design.information(crosses)
        columns = self.reference.columns
        columns = columns[information.diagonal()[columns] > 0]
        inverse = invert(information[columns][:, columns], design.select(columns).diagonal_block)
        inverse = inverse.embedded(columns, design.size)
        return inverse, inverse.times(design.score(covariances)), variance

    def cumulants(self, inverse: Inverse, coefficients: np.ndarray) -> np.ndarray:
        """The sum of the residuals less its mean, and its second, third and fourth cumulants."""
        design = self.reference.design
        raw_coefficients = design.expand(coefficients)
        raw_roots = design.expand(inverse.root)
        raw_diagonal = design.expand(inverse.diagonal)["mean"]

        def visit(block: Block) -> np.ndarray:
            rows, repeats, expect = self._read(block)
            row_coefficients = {
                name: slope * block.times(raw_coefficients[name]) for name, slope in rows.slopes.items()
            }
            scores = self.reference.derivatives(rows.counts, rows.parameters).scores
            explained = sum(values * scores[name] for name, values in row_coefficients.items())
            residuals = self.function(rows.counts, rows.parameters) - explained

            roots = {name: slope[:, None] * block.times(raw_roots[name]) for name, slope in rows.slopes.items()}
            covariances = {(a, b): np.vecdot(roots[a], roots[b]) for a, b in pairs(design.predictors)}
            covariances["mean", "mean"] += rows.slopes["mean"] ** 2 * block.times(raw_diagonal)
            bias = repeats.weights * _first_order_bias(expect, row_coefficients, covariances)
            leverages = repeats.weights * covariances["mean", "mean"] * expect.of(expect.scores["mean"] ** 2)
            leverages = leverages.clip(0, HIGHEST_LEVERAGE)
            if self.further_bias:
                bias += self.further_bias(rows.parameters, leverages)

            second, third, fourth = (expect.of_residual(row_coefficients, power) for power in (2, 3, 4))
            kept = _share_of_variance_kept(expect, leverages)
            return np.array([
                repeats.total(residuals - bias),
                repeats.total(kept * second, 2),
                repeats.total(kept * third, 3),
                repeats.total(kept * (fourth - 3 * second**2), 4),
            ])  # fmt: skip

        width = inverse.root.shape[1] * len(raw_roots)
        return np.asarray(self.reference.model.frame.blocks.reduce(visit, width=width))


def _first_order_bias(
    expect: Expectations, coefficients: dict[Predictor, np.ndarray], covariances: dict[Pair, np.ndarray]
) -> np.ndarray:
    """The mean that estimation gives each residual. For a squared Pearson residual it is minus the hat value."""
    bias = np.zeros(len(coefficients["mean"]))
    for (a, b), covariance in covariances.items():
        second_derivative = expect.scores[a] * expect.scores[b] - expect.curvatures[a, b]
        share = 0.5 if a == b else 1.0  # the triangle holds each mixed term once
        bias -= share * covariance * expect.of_residual(coefficients, 1, second_derivative)
    return bias


def _share_of_variance_kept(expect: Expectations, leverages: np.ndarray) -> np.ndarray:
    """(1 - h)^a: how much of a residual's variance is left, given the estimate of the row's mean.

    For a group of like rows, a h is the first-order loss of variance in the double saddlepoint approximation
    (McCullagh 1987, Tensor Methods in Statistics, chapter 5). For a squared normal residual a is 1.
    """
    score = expect.scores["mean"]
    information = expect.of(score**2)
    own_coefficients = {name: np.zeros(len(leverages)) for name in expect.scores}
    own_coefficients["mean"] = np.nan_to_num(expect.of(expect.values * score) / information)
    variance = expect.of_residual(own_coefficients, 2)
    # The joint cumulants of the residual u and the score s.
    uuss = expect.of_residual(own_coefficients, 2, score**2) - variance * information
    uus = expect.of_residual(own_coefficients, 2, score)
    uss = expect.of_residual(own_coefficients, 1, score**2)
    sss = expect.of(score**3)
    exponents = (uuss - (uss**2 + sss * uus) / information) / (2 * information * variance)
    return np.asarray((1 - leverages) ** np.nan_to_num(exponents).clip(0))
