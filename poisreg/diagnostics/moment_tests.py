"""Conditional moment tests (Newey 1985, Tauchen 1985): is a function g of the counts 0 on average, as the model says?

For the zeros, say, g(y) = [y = 0] - P(0). If the parameters were known, the sum of g over the rows would have a mean
of 0 and the variance sum(Var g). But they are fitted to the same counts, and the test takes four steps:

1. Fitting makes the scores s sum to 0, and with them the part of g that they explain. So regress g on the scores,
   and keep the residual u = g - b's, where b = (sum E[ss'])^-1 sum E[g s].
2. Fitting also shifts the mean of each u, and shrinks its variance, by amounts that grow with the row's leverage h.
   For a squared normal residual these are the familiar -h and 1 - h.
3. z is the sum of u less its mean, over its standard deviation.
4. The p-value is the tail at z of a distribution with the sum's skewness and kurtosis.

All expectations come from the model and none from the sample, whose higher moments are too noisy.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.design import CrossSums
from poisreg.diagnostics.expectations import Expectations
from poisreg.diagnostics.influence import HIGHEST_LEVERAGE
from poisreg.diagnostics.null_distributions import NullDistribution, NullRows
from poisreg.diagnostics.repeats import Repeats, repeats_of
from poisreg.diagnostics.skewed_tails import TailAreas, skewed_tails
from poisreg.engine.absorb.equations import AbsorbingEquations
from poisreg.engine.inverse import Inverse, invert
from poisreg.engine.problem import RowTerms
from poisreg.predictors import Etas, Pair, Predictor, entry, pairs

CUMULANT_ORDERS = (2, 3, 4)
_NOTHING_LEFT = 1e-12  # of the variance of g: a smaller remainder after the regression is rounding


class Leverage(NamedTuple):
    """Each row's hat value h, and the rate a at which it takes variance from u: to first order, 1 - a h is left."""

    hats: Floats
    loss_rates: Floats


class MomentFunction(ABC):
    """A function g of a row's count whose expectation is 0 under `null`.

    Step 2 is worked out to first order in h for any g. A function that knows more overrides the last two methods.
    """

    null: NullDistribution

    @abstractmethod
    def __call__(self, y: Floats, eta: Etas) -> Floats: ...

    def higher_order_bias(self, rows: NullRows, leverage: Leverage) -> Floats | float:
        """What the first-order term misses of the mean of each row's u."""
        return 0.0

    def shares_of_cumulants_kept(self, rows: NullRows, leverage: Leverage) -> dict[int, Floats]:
        """By order, what fitting leaves of each u's cumulants: (1 - h)^a, which is 0 if a row decides its own fit."""
        return dict.fromkeys(CUMULANT_ORDERS, (1 - leverage.hats) ** leverage.loss_rates)


class MomentTest(NamedTuple):
    excess: float  # the sum of u, less its mean under the model
    z: float
    tails: TailAreas
    is_void: bool = False  # the fit matches this moment whatever the data


VOID = MomentTest(0.0, 0.0, TailAreas(1.0, 1.0), is_void=True)


def moment_test(g: MomentFunction) -> MomentTest:
    """The test that g sums to 0. It takes two passes over the rows."""
    regression = _regress_on_scores(g)
    total = _sum_of_residuals(g, regression)
    if not total.variance > _NOTHING_LEFT * regression.variance_of_g:
        return VOID
    z = float(total.excess / np.sqrt(total.variance))
    skewness = total.third_cumulant / total.variance**1.5
    kurtosis = total.fourth_cumulant / total.variance**2
    return MomentTest(float(total.excess), z, skewed_tails(z, skewness, kurtosis))


def _read(g: MomentFunction, block: Block) -> tuple[NullRows, Repeats, Expectations]:
    model = g.null.model
    observations = model.observations(block)
    rows = g.null.rows(block, observations)
    return rows, repeats_of(model, block, observations), Expectations(g.null, rows.eta, g)


# Step 1


class _ScoreMoments(NamedTuple):
    """Sums over rows, before `design` turns them into sums by coefficient."""

    information: CrossSums  # E[ss']
    covariances: dict[Predictor, Floats]  # E[g s]
    variance_of_g: float


class _ScoreRegression(NamedTuple):
    inverse_information: Inverse  # the covariance of the model's estimates
    coefficients: Floats  # b, with an entry for each of the model's parameters
    variance_of_g: float  # of its sum, before the regression


def _row_moments(g: MomentFunction, block: Block) -> RowTerms:
    """The variance of the sum of g, and each row's E[g s] and E[ss']."""
    rows, repeats, expect = _read(g, block)
    weights = repeats.copies * repeats.weights
    slopes = rows.slopes  # by the chain rule, these turn the null's scores into those of the linear predictors
    information: dict[Pair, Floats] = {
        (j, k): weights * slopes[j] * slopes[k] * expect.of(expect.scores[j] * expect.scores[k])
        for j, k in pairs(g.null.design.predictors)
    }
    covariances: Etas = {j: weights * slopes[j] * expect.of(expect.g * expect.scores[j]) for j in slopes}
    return RowTerms(repeats.total(expect.of(expect.g**2), weight_power=2), covariances, information)


def _regress_beside_levels(g: MomentFunction) -> _ScoreRegression:
    """With absorbed factors, the regression is a step of their normal equations."""
    model = g.null.model
    design = g.null.design
    assert model.absorbed
    columns = np.union1d(g.null.estimated_columns, design.columns[design.levels])
    equations = AbsorbingEquations(replace(model.problem, design=design), columns, is_one_step=True)
    step = equations.solve(np.zeros(design.size), lambda block, eta: _row_moments(g, block))
    assert step and step.row_weights is not None
    inverse = model.absorbed.rough_inverse(step.inverse.embedded(step.columns, design.size), step.row_weights)
    return _ScoreRegression(inverse, step.change, step.objective)


def _regress_on_scores(g: MomentFunction) -> _ScoreRegression:
    if g.null.model.absorbed:
        return _regress_beside_levels(g)
    design = g.null.design

    def score_moments(block: Block) -> _ScoreMoments:
        variance_of_g, covariances, information = _row_moments(g, block)
        sums = {j: block.transposed_times(values) for j, values in covariances.items()}
        return _ScoreMoments(design.cross(block, information), sums, variance_of_g)

    sums = g.null.model.frame.blocks.reduce(score_moments)
    information = design.information(sums.information)
    columns = g.null.estimated_columns
    columns = columns[information.diagonal()[columns] > 0]
    inverse = invert(information[columns][:, columns], design.select(columns))
    inverse = inverse.embedded(columns, design.size)
    return _ScoreRegression(inverse, inverse.times(design.score(sums.covariances)), sums.variance_of_g)


# Step 2


class _ResidualSum(NamedTuple):
    """The sum of u less its mean, and its cumulants. Those of independent terms add up."""

    excess: float
    variance: float
    third_cumulant: float
    fourth_cumulant: float


def _sum_of_residuals(g: MomentFunction, regression: _ScoreRegression) -> _ResidualSum:
    design = g.null.design
    inverse = regression.inverse_information
    coefficients = design.expand(regression.coefficients)
    root, diagonal = inverse.parts_for_rows()
    roots = design.expand(root)
    level_variances = design.expand(diagonal)["mean"]

    def parameter_covariances(block: Block, slopes: dict[Predictor, Floats]) -> dict[Pair, Floats]:
        """Those of each row's estimated eta. The inverse information is diagonal + root root'."""
        row_roots = {j: slope[:, None] * block.times(roots[j]) for j, slope in slopes.items()}
        covariances = {(j, k): np.vecdot(row_roots[j], row_roots[k]) for j, k in pairs(design.predictors)}
        covariances["mean", "mean"] += slopes["mean"] ** 2 * block.times(level_variances)
        return covariances

    def residual_sum(block: Block) -> _ResidualSum:
        rows, repeats, expect = _read(g, block)
        b: dict[Predictor, Floats] = {j: slope * block.times(coefficients[j]) for j, slope in rows.slopes.items()}
        scores = g.null.derivatives(rows.counts, rows.eta).scores
        u = g(rows.counts, rows.eta) - sum(b[j] * scores[j] for j in b)

        covariances = parameter_covariances(block, rows.slopes)
        hats = repeats.weights * _hat_values(expect, covariances)
        leverage = Leverage(hats.clip(0, HIGHEST_LEVERAGE), _variance_loss_rates(expect))
        bias = repeats.weights * _first_order_bias(expect, b, covariances) + g.higher_order_bias(rows, leverage)

        kept = g.shares_of_cumulants_kept(rows, leverage)
        variances = expect.of_residual(b, 2)
        third_cumulants = expect.of_residual(b, 3)
        fourth_cumulants = expect.of_residual(b, 4) - 3 * variances**2
        return _ResidualSum(
            excess=repeats.total(u - bias),
            variance=repeats.total(kept[2] * variances, weight_power=2),
            third_cumulant=repeats.total(kept[3] * third_cumulants, weight_power=3),
            fourth_cumulant=repeats.total(kept[4] * fourth_cumulants, weight_power=4),
        )

    return g.null.model.frame.blocks.reduce(residual_sum, width=roots["mean"].shape[1] * len(roots))


def _hat_values(expect: Expectations, covariances: dict[Pair, Floats]) -> Floats:
    """The share of the variance of each row's score for the mean that the fit takes up: m' Cov(eta) m / m_mean.

    Here m_j = E[s_mean s_j]. For a GLM this is the usual w Var(eta). The other terms matter where a second parameter
    can stand in for the mean, as a truncated count's shape can: both are then uncertain, but the fitted count is not.
    """
    m = {j: expect.of(expect.scores["mean"] * score) for j, score in expect.scores.items()}
    taken_up = sum(m[j] * entry(covariances, j, k) * m[k] for j in m for k in m)
    return np.where(m["mean"] > 0, taken_up / m["mean"], 0)


def _first_order_bias(expect: Expectations, b: dict[Predictor, Floats], covariances: dict[Pair, Floats]) -> Floats:
    """The mean that fitting gives each u: -1/2 of the sum over j and k of Cov(eta_j, eta_k) E[u (s_j s_k - i_jk)].

    Here i is the observed information, so that s_j s_k - i_jk is the second derivative of P(y), over P(y).
    """
    bias: Floats = np.zeros(len(b["mean"]))
    for (j, k), covariance in covariances.items():
        second_derivative = expect.scores[j] * expect.scores[k] - expect.information[j, k]
        term = covariance * expect.of_residual(b, 1, times=second_derivative)
        bias -= term / 2 if j == k else term  # (j, k) also stands for (k, j)
    return bias


def _variance_loss_rates(expect: Expectations) -> Floats:
    """The a for which the estimate of a row's mean leaves its u the share 1 - a h of its variance.

    In a group of 1 / h like rows, fitting their mean is conditioning on the sum of their scores s. The double
    saddlepoint approximation (McCullagh 1987, Tensor Methods in Statistics, chapter 5) then gives

        a = (k_uuss - (k_uss^2 + k_sss k_uus) / k_ss) / (2 k_ss k_uu),

    where the k are the joint cumulants of s and of the residual u of g on s alone.
    """
    s = expect.scores["mean"]
    k_ss = expect.of(s**2)
    b: dict[Predictor, Floats] = {"mean": np.nan_to_num(expect.of(expect.g * s) / k_ss)}
    k_uu = expect.of_residual(b, 2)
    k_sss = expect.of(s**3)
    k_uss = expect.of_residual(b, 1, times=s**2)
    k_uus = expect.of_residual(b, 2, times=s)
    k_uuss = expect.of_residual(b, 2, times=s**2) - k_uu * k_ss
    rates = (k_uuss - (k_uss**2 + k_sss * k_uus) / k_ss) / (2 * k_ss * k_uu)
    return np.nan_to_num(rates).clip(0)
