"""Whether a numeric predictor needs a curve where the model has a straight line.

Score tests of each predictor's square and cube pick the suspects. Since a score test is easily fooled by a few rare
events or by overdispersion, a suspect is then tried in an actual fit.
"""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.dispersion import is_overdispersed
from poisreg.diagnostics.influence import HatValues
from poisreg.diagnostics.mixed.curves import mixed_curve_p_value, mixed_power_tests
from poisreg.diagnostics.power_tests import PowerTest, power_tests
from poisreg.diagnostics.repeats import pearson_dispersion, repeats_of, sample_size
from poisreg.errors import PoisregError
from poisreg.formatting import format_number
from poisreg.inference.tails import f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term

_LEVEL = 0.015  # for all predictors together
_SHARES_OF_LEVEL = {2: 0.75, 3: 0.25}  # by degree: most missed curves bend only once
_SCREENING_MARGIN = 5.0  # a suspect's score test may miss the level by this factor
_MOST_REFITS = {2: 2, 3: 1}  # by degree; each costs as much as the fit did


class MissedCurve(NamedTuple):
    predictor: str
    degree: int
    change: str  # the argument of update() that adds the powers
    model: Model  # with the powers
    p_value: float


def missed_curve(model: Model, terms: list[Term]) -> MissedCurve | None:
    """A curve that fits better than chance allows, with Bonferroni's allowance for the number of predictors."""
    tests = mixed_power_tests(model, terms) if model.random_effects else power_tests(model, terms)
    tests.sort(key=lambda test: np.nan_to_num(test.p_value, nan=1.0))
    for degree, share in _SHARES_OF_LEVEL.items():
        level = _LEVEL * share / len(terms)
        suspects = [test for test in tests if test.degree == degree and test.p_value < _SCREENING_MARGIN * level]
        for suspect in suspects[: _MOST_REFITS[degree]]:
            curve = _fitted_curve(model, suspect)
            if curve and curve.p_value < level:
                return curve
    return None


def _fitted_curve(model: Model, suspect: PowerTest) -> MissedCurve | None:
    change = _formula_change(model, suspect)
    try:
        larger = model.fitted_to(model.frame.with_formula(model.frame.spec.formula.updated(change)))
    except PoisregError:
        return None  # some links leave the larger model no valid coefficients
    p_value = mixed_curve_p_value(model, larger, suspect) if model.random_effects else _cautious_p_value(model, larger)
    return MissedCurve(suspect.term.label, suspect.degree, change, larger, p_value)


def _formula_change(model: Model, suspect: PowerTest) -> str:
    """Such as ". ~ . + I(x^2)", or for the zero part ". ~ . | . + I((year - 2005)^2)"."""
    (base,) = suspect.term.key
    if suspect.origin:
        sign = "-" if suspect.origin > 0 else "+"
        base = f"({base} {sign} {format_number(abs(suspect.origin), 4)})"
    parts = dict.fromkeys(model.frame.columns.terms, ".")
    for power in range(2, suspect.degree + 1):
        parts[suspect.term.predictor] += f" + I({base}^{power})"
    return f". ~ {' | '.join(parts.values())}"


def _cautious_p_value(model: Model, larger: Model) -> float:
    """That of the likelihood ratio, scaled by the largest of the estimates of the dispersion that it may have."""
    df = larger.parameters.rank - model.parameters.rank
    size = sample_size(larger)
    if df < 1 or size.df < 1:
        return np.nan
    is_added = ~larger.parameters.names.isin(model.parameters.names)
    highest_power = larger.parameters.coefficients[is_added][-1]
    ratios = _variance_ratios(larger, highest_power)

    scale = size.mean_weight
    df_of_scale = np.inf
    if larger.family.estimates_dispersion or not model.frame.has_counts or is_overdispersed(larger):
        scale = pearson_dispersion(larger)
        df_of_scale = size.df
        if larger.glm and larger.family.has_poisson_variance and scale > size.mean_weight:
            scale = np.fmax(scale, ratios.quadratic)
    scale = np.fmax(scale, ratios.robust)
    likelihood_ratio = np.float64(model.solution.objective - larger.solution.objective)
    return float(f_tail(likelihood_ratio / df / scale, df, df_of_scale))


class _VarianceRatios(NamedTuple):
    """Two sandwich variances of one coefficient, each over its variance at a dispersion of 1."""

    # HC2 on the observations, so that a frequency table gives what its repeated rows give.
    robust: float
    # HC2 is too small where a few large counts decide the coefficient. This takes their variance as mu + alpha mu^2.
    quadratic: float


class _QuadraticSums(NamedTuple):
    """The coefficient's variance is `linear` + alpha `quadratic`, and alpha is `excess` / `squared_means`."""

    linear: float
    quadratic: float
    excess: float
    squared_means: float


def _variance_ratios(model: Model, column: int) -> _VarianceRatios:
    """A row with the score s moves the coefficient by s c'x, where c is its column of the inverse information."""
    covariances = model.solution.inverse.columns(np.array([column]))[:, 0]
    variance = covariances[column]
    c = model.problem.design.expand(covariances)
    hats = HatValues(model, may_be_rough=True)

    def robust_variance(block: Block) -> float:
        observations = model.observations(block)
        moves = sum(np.nan_to_num(score) * block.times(c[name]) for name, score in model.scores(block).items())
        moves_by_one = moves / observations.repeats
        repeats = repeats_of(model, block, observations)
        return repeats.total(moves_by_one**2 / (1 - hats.of_observations(block)), weight_power=2)

    robust_ratio = model.frame.blocks.reduce(robust_variance, width=hats.width) / variance
    glm = model.glm
    if glm is None:
        return _VarianceRatios(robust_ratio, quadratic=np.nan)

    def quadratic_sums(block: Block) -> _QuadraticSums:
        observations = model.observations(block)
        repeats = repeats_of(model, block, observations)
        means = model.moments(observations.eta).mean * observations.precisions
        excess = np.square(observations.y * observations.precisions - means) - means
        variances_of_moves = glm.working_weights(block) / observations.repeats * block.times(c["mean"]) ** 2
        return _QuadraticSums(
            linear=repeats.total(variances_of_moves, weight_power=2),
            quadratic=repeats.total(variances_of_moves * means, weight_power=2),
            # The divisor gives the large counts equal say, and the tiny means little.
            excess=repeats.total(excess / (means + 1) ** 2),
            squared_means=repeats.total(means**2 / (means + 1) ** 2),
        )

    sums = model.frame.blocks.reduce(quadratic_sums)
    alpha = sums.excess / sums.squared_means
    return _VarianceRatios(robust_ratio, quadratic=(sums.linear + alpha * sums.quadratic) / variance)
