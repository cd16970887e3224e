"""The moment test of a mixed model: is the sum of g, averaged over what the data say of the groups, near 0?

Given the other rows, each row's average t = E[g | y] has a mean of 0 and a known distribution. The steps are those of
the test without random effects, but the terms are no longer independent:

1. Let a and b be the row's scores for the mean and the variance of its predictor. Take from t the part that a explains.
   It is then insensitive to the fixed effects, and to the other rows' pull on the prediction.
2. What ties the rows together is the part that b explains. As b = (a^2 - Var a) / 2, that is a quadratic form a'Ma / 2
   in the working model, and two such forms have the covariance tr(MKNK) / 2. Each row then adds what it departs from
   the normal distribution by.
3. The scores of the variances, of theta and of a zero part are sums of the same kind. Regress the sum of t on them, so
   that it does not matter that those were estimated, nor how.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.diagnostics.mixed.mixtures import Mixture, Normal, Posterior, by_precision
from poisreg.diagnostics.mixed.predictions import LeftOutCounts, Parabolas, left_out_counts
from poisreg.diagnostics.mixed.working_model import WorkingModel, fixed_columns
from poisreg.diagnostics.moment_tests import VOID, MomentFunction, MomentTest
from poisreg.diagnostics.skewed_tails import skewed_tails
from poisreg.models.model import Model
from poisreg.predictors import Predictor

# The places of a row's functions of its count. Its scores for any other predictors follow.
_A = 0
_B = 1
_T = 2

# Rows whose parameters round alike share their expectations, which touches only the test's standard error.
_PARAMETER_STEP = 1 / 16
_MOST_LINES = 600
_DIFFERENCE = 1e-5  # the relative change in K by which the traces are found
_LONGEST_STEP = 0.1  # the relative change in a weight, which must stay positive
_NOTHING_LEFT = 1e-3  # of a variance; a smaller remainder after the regression is the error of the approximations
_MOST_MULTIPLICITY = 2.0


def _averages(g: MomentFunction, others: list[Predictor], posterior: Posterior) -> Floats:
    """t, and the scores for the other predictors."""
    scores = [posterior.mean_of(posterior.derivatives.scores[name]) for name in others]
    return np.array([posterior.mean_of(g(posterior.y, posterior.eta)), *scores])


def _functions(g: MomentFunction, others: list[Predictor], mixture: Mixture, y: Floats) -> Floats:
    """Functions x rows, with the probability of each count in the last line."""
    near = mixture.likeliest(y)

    def of_rows(rows: Integers) -> Floats:
        some = mixture[rows]
        posterior = some.given(y[rows], Normal(near.mean[rows], near.variance[rows]))
        mean, score, weight = posterior.parabola()
        shrinkage = 1 / (1 + some.variances * weight)
        a = shrinkage * (score + weight * (mean - some.eta["mean"]))
        b = (np.square(a) - shrinkage * weight) / 2
        return np.array([a, b, *_averages(g, others, posterior), posterior.probability])

    return by_precision(near.variance, of_rows)


@dataclass(frozen=True, eq=False)
class _RowFunctions:
    """a, and the other functions less their parts along a: on a grid of counts."""

    tables: Floats  # functions x lines x counts
    probabilities: Floats  # lines x counts
    line_of_row: Integers
    covariances: Floats  # functions x functions x lines
    slopes_on_a: Floats  # functions x lines

    @classmethod
    def of(cls, g: MomentFunction, counts: LeftOutCounts, others: list[Predictor]) -> "_RowFunctions":
        mixture = counts.mixture(g.null.model)
        lines, line_of_row = mixture.merged(counts.parabolas.copies, _PARAMETER_STEP, _MOST_LINES)
        grid, widths = lines.grid()
        on_grid = lines[np.repeat(np.arange(len(grid)), grid.shape[1])]
        values = _functions(g, others, on_grid, grid.ravel()).reshape(-1, *grid.shape)
        masses = values[-1] * widths
        probabilities = masses / np.maximum(masses.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        tables = np.where(probabilities > 0, np.nan_to_num(values[:-1]), 0)
        tables -= np.vecdot(tables, probabilities)[..., None]

        with_a = np.vecdot(tables, tables[_A] * probabilities)
        slopes = np.nan_to_num(with_a / with_a[_A])
        slopes[_A] = 0
        tables -= slopes[..., None] * tables[_A]
        covariances = np.einsum("ilc,jlc->ijl", tables * probabilities, tables)
        return cls(tables, probabilities, line_of_row, covariances, slopes)

    def covariance(self, first: int, second: int) -> Floats:
        """In each row."""
        return self.covariances[first, second][self.line_of_row]

    def along_b(self, function: int) -> Floats:
        """The slope of its regression on b, in each row."""
        return np.nan_to_num(self.covariance(function, _B) / self.covariance(_B, _B))


class _RowSum(NamedTuple):
    """The sum of one function over the observations, with a factor for each row."""

    function: int
    factors: Floats


class _VarianceScore(NamedTuple):
    """The score for adding dd' to the covariance of one grouping's effects."""

    grouping: int
    direction: Floats


def mixed_moment_test(g: MomentFunction) -> MomentTest:
    """The test that g sums to 0."""
    model = g.null.model
    counts = left_out_counts(model)
    parabolas = counts.parabolas
    copies = parabolas.copies
    factors = _factors_of_other_scores(model, counts)
    functions = _RowFunctions.of(g, counts, list(factors))
    sums = [_RowSum(_T, np.ones(len(copies)))]
    for function, columns in enumerate(factors.values(), start=_T + 1):
        sums += [_RowSum(function, column) for column in columns]
    scores = _variance_scores(model, parabolas.working)

    # A row's own weight may be negative, but it is expected to be no less than the variance of its a.
    weights = np.maximum(parabolas.weights, functions.covariance(_A, _A))
    expected = replace(parabolas, working=parabolas.working.with_weights(copies * weights))
    diagonals: list[Floats] = [factors * functions.along_b(function) for function, factors in sums]
    covariance, effective = _normal_covariance(expected, diagonals, scores)

    # Each statistic as a function of one row's count: its own term, and its part in the others' through b.
    own = sums + [_RowSum(_B, slopes) for slopes in effective[len(sums) :]]
    through_b = effective - np.array([*diagonals, *effective[len(sums) :]])
    covariance -= (effective * copies * np.square(expected.precisions) / 2) @ effective.T
    covariance += _row_covariance(functions, copies, own, through_b)

    linear = np.array([factors * functions.slopes_on_a[function][functions.line_of_row] for function, factors in own])
    covariance += (linear * expected.working.weights) @ np.array([expected.working.residuals(row) for row in linear]).T

    observed = counts.over_posteriors(model, partial(_averages, g, list(factors)))
    values = np.array([copies @ (factors * observed[function - _T]) for function, factors in sums])
    values = np.append(values, _normal_scores(parabolas, scores))

    combination = _residual_combination(covariance, np.arange(1, len(values)))
    variance = float(combination @ covariance @ combination)
    if not variance > _NOTHING_LEFT * covariance[0, 0]:
        return VOID
    excess = float(combination @ values)
    z = excess / np.sqrt(variance)
    skewness, kurtosis = _shape(functions, copies, own, combination, variance)
    return MomentTest(excess, float(z), skewed_tails(z, skewness, kurtosis))


def _factors_of_other_scores(model: Model, counts: LeftOutCounts) -> dict[Predictor, Floats]:
    """For each further predictor that is estimated, its columns x rows. A hurdle's has no bearing on its counts."""
    factors: dict[Predictor, Floats] = {}
    slopes = counts.rows.slopes
    shape = model.parameters.shape
    if shape and not shape.is_on_boundary:
        factors["dispersion"] = slopes["dispersion"][None]
    if "zero" in slopes and not model.is_hurdle:
        factors["zero"] = slopes["zero"] * model.frame.blocks.in_memory().times(fixed_columns(model, "zero")).T
    return factors


def _variance_scores(model: Model, working: WorkingModel) -> list[_VarianceScore]:
    """Those of a variance of 0 too, unless it is that of the rows: less variance is then what the test should find."""
    assert model.random_effects
    at_zero = {component.term for component in model.random_effects.components if component.rank == 0}
    scores = []
    for place, columns in enumerate(working.design.groupings):
        units = np.eye(len(columns.effect_names))
        for term, block in columns.blocks:
            if not (term in at_zero and len(columns.groups) == model.frame.nobs):
                pairs = combinations_with_replacement(units[block], 2)
                scores += [_VarianceScore(place, first + second) for first, second in pairs]
    return scores


def _traces_of_scores(working: WorkingModel, scores: list[_VarianceScore]) -> Floats:
    """tr(MK) for M = Z dd' Z'."""
    totals = [information.sum(axis=0) for information in working.group_informations]
    return np.array([direction @ totals[grouping] @ direction for grouping, direction in scores])


def _normal_scores(parabolas: Parabolas, scores: list[_VarianceScore]) -> Floats:
    """(a'Ma - tr(MK)) / 2."""
    sums = parabolas.working.group_sums(parabolas.copies * parabolas.scores)
    squares = np.array([np.square(direction @ sums[grouping]).sum() for grouping, direction in scores])
    return (squares - _traces_of_scores(parabolas.working, scores)) / 2


def _normal_covariance(
    parabolas: Parabolas, diagonals: list[Floats], scores: list[_VarianceScore]
) -> tuple[Floats, Floats]:
    """tr(MKNK) / 2 for each pair of forms; and (KMK)_ii / K_ii^2, the effective factor on each row's b.

    Both come from differences, since adding a small multiple of M to V lowers K by that multiple of KMK.
    """
    working = parabolas.working
    precisions = parabolas.precisions
    traces = _traces_of_scores(working, scores)
    changes = []
    for diagonal in diagonals:
        # With an effect for each row the weights are far larger than K, and the step must be small beside both.
        relative_changes = np.abs(diagonal) * np.maximum(precisions / _DIFFERENCE, parabolas.weights / _LONGEST_STEP)
        step = 1 / (relative_changes.max() or 1.0)
        changes.append((step, working.with_weights(working.weights / (1 + step * diagonal * parabolas.weights))))
    for (grouping, direction), trace in zip(scores, traces, strict=True):
        step = _DIFFERENCE * working.design.random.groupings[grouping].size / max(trace, working.ridge)
        covariances = list(working.covariances)
        covariances[grouping] = covariances[grouping] + step * np.outer(direction, direction)
        changes.append((step, replace(working, covariances=covariances)))

    covariance = []
    effective = []
    while changes:
        step, changed = changes.pop(0)  # which frees each one's arrays in turn
        falls = (precisions - replace(parabolas, working=changed).precisions) / step
        with_diagonals = [parabolas.copies @ (diagonal * falls) for diagonal in diagonals]
        covariance.append(np.append(with_diagonals, (traces - _traces_of_scores(changed, scores)) / step) / 2)
        effective.append(np.where(precisions > 0, falls / np.square(precisions), 0))
    return (np.array(covariance) + np.array(covariance).T) / 2, np.array(effective)


def _row_covariance(functions: _RowFunctions, copies: Floats, own: list[_RowSum], through_b: Floats) -> Floats:
    """Of the sums of `own` plus `through_b` times b, if the observations were independent."""
    covariance = (through_b * copies * functions.covariance(_B, _B)) @ through_b.T
    with_b = np.array([copies * factors * functions.covariance(function, _B) for function, factors in own])
    covariance += with_b @ through_b.T + through_b @ with_b.T
    for j, first in enumerate(own):
        for k, second in enumerate(own):
            between = functions.covariance(first.function, second.function)
            covariance[j, k] += copies @ (first.factors * second.factors * between)
    return covariance


def _residual_combination(covariance: Floats, predictors: Integers) -> Floats:
    """The coefficients of the first statistic less its regression on some others."""
    predictors = predictors[covariance.diagonal()[predictors] > 0]
    sds = np.sqrt(covariance.diagonal()[predictors])
    correlations = covariance[np.ix_(predictors, predictors)] / sds / sds[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    is_kept = eigenvalues > _NOTHING_LEFT
    inverse = (eigenvectors[:, is_kept] / eigenvalues[is_kept]) @ eigenvectors[:, is_kept].T
    combination = np.zeros(len(covariance))
    combination[0] = 1
    combination[predictors] = -inverse @ (covariance[0, predictors] / sds) / sds
    return combination


def _shape(
    functions: _RowFunctions, copies: Floats, own: list[_RowSum], combination: Floats, variance: float
) -> tuple[float, float]:
    """The skewness and the excess kurtosis, from those of the rows' own terms.

    In small groups a row's term recurs in its neighbours'. The sum then has m times their variance, and as for terms
    that each occur m times, m^2 times their third cumulant and m^3 times their fourth.
    """
    sizes = np.bincount(functions.line_of_row, copies)
    terms = np.zeros(functions.probabilities.shape)
    for coefficient, (function, factors) in zip(combination, own, strict=True):
        mean_factors = np.nan_to_num(np.bincount(functions.line_of_row, copies * factors) / sizes)
        terms += coefficient * mean_factors[:, None] * functions.tables[function]
    second, third, fourth = (np.vecdot(functions.probabilities, terms**power) for power in (2, 3, 4))
    multiplicity = min(variance / (sizes @ second), _MOST_MULTIPLICITY)
    skewness = multiplicity**2 * (sizes @ third) / variance**1.5
    return float(skewness), float(multiplicity**3 * (sizes @ (fourth - 3 * second**2)) / variance**2)
