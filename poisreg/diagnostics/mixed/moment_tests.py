"""The moment test of a mixed model: is the sum of g, averaged over what the data say of the groups, near 0?

Each row's average t = E[g | y] has a mean of 0, however small its group. The steps are much as without random effects:

1. Regress the sum of t on the scores of the variances, of theta and of any zero part, so that it does not matter that
   those were estimated, nor how. The working model allows for the fixed effects.
2. z is what is left, over its standard deviation.
3. The p-value is the tail at z of a distribution with the sum's skewness and kurtosis.
"""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.predictions import LeftOutCounts, left_out_counts
from poisreg.diagnostics.mixed.row_functions import RowFunctions, RowSum, T, averages
from poisreg.diagnostics.mixed.sum_covariance import VarianceScore, covariance_of_sums, normal_scores
from poisreg.diagnostics.mixed.working_model import WorkingModel, fixed_columns
from poisreg.diagnostics.moment_tests import VOID, MomentFunction, MomentTest
from poisreg.diagnostics.skewed_tails import skewed_tails
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_NOTHING_LEFT = 1e-3  # of a variance; a smaller remainder after the regression is the error of the approximations
_MOST_MULTIPLICITY = 2.0  # that of pairs, whose two residuals are one


def mixed_moment_test(g: MomentFunction) -> MomentTest:
    """The test that g sums to 0."""
    model = g.null.model
    counts = left_out_counts(model)
    copies = counts.parabolas.copies
    is_predicted = counts.is_predicted
    columns_by_predictor = _factors_of_other_scores(model, counts)
    others = list(columns_by_predictor)
    sums = [RowSum(T, is_predicted.astype(float))]
    for function, columns in enumerate(columns_by_predictor.values(), start=T + 1):
        sums += [RowSum(function, np.where(is_predicted, column, 0)) for column in columns]
    scores = _variance_scores(model, counts.parabolas.working)

    with model.frame.blocks.busy():
        observed = counts.over_posteriors(model, partial(averages, g, others))
        of_sums = [copies @ (factors * observed[function - T]) for function, factors in sums]
        values = np.append(of_sums, normal_scores(counts.parabolas, scores))
        functions = RowFunctions.of(g, counts, others)
        covariance, own_terms = covariance_of_sums(counts, functions, sums, scores)

    combination = _residual_combination(covariance)
    variance = float(combination @ covariance @ combination)
    if not variance > _NOTHING_LEFT * covariance[0, 0]:
        return VOID
    excess = float(combination @ values)
    z = excess / np.sqrt(variance)
    skewness, kurtosis = _shape(functions, copies, own_terms, combination, variance)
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


def _variance_scores(model: Model, working: WorkingModel) -> list[VarianceScore]:
    """Those of a variance of 0 too, unless it is that of the rows: less variance is then what the test should find."""
    assert model.random_effects
    at_zero = {component.term for component in model.random_effects.components if component.rank == 0}
    scores = []
    for place, columns in enumerate(working.design.groupings):
        revealed = np.einsum("gaa->", working.reliabilities[place])
        if np.einsum("gaa->", working.confounded[place]) > (1 - _NOTHING_LEFT) * revealed:
            continue  # the groups are a fixed term too
        units = np.eye(len(columns.effect_names))
        for term, block in columns.blocks:
            if not (term in at_zero and len(columns.groups) == model.frame.nobs):
                pairs = combinations_with_replacement(units[block], 2)
                scores += [VarianceScore(place, first + second) for first, second in pairs]
    return scores


def _residual_combination(covariance: Floats) -> Floats:
    """The coefficients of the first statistic less its regression on the others."""
    predictors = 1 + np.flatnonzero(covariance.diagonal()[1:] > 0)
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
    functions: RowFunctions, copies: Floats, own: list[RowSum], combination: Floats, variance: float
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
