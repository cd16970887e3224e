"""Whether one observation lies too far from what the others predict.

The observation with the largest studentised residual is left out of a new fit. Its p-value is the larger of
two, since each is too small where the other is right:

- the fall in deviance allows for the error of the prediction, but takes the deviance residual as normal;
- the tail of the response's distribution allows for its skewness, but takes the prediction as exact.

Bonferroni's factor, the number of observations, then allows for having picked the worst.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.design.block import Block
from poisreg.diagnostics.dispersion import can_show_dispersion
from poisreg.diagnostics.left_out import LeftOut
from poisreg.diagnostics.repeats import Leverages, repeats_of, sample_size
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.inference.tails import chi_square_tail, f_tail, two_sided
from poisreg.models.model import Model
from poisreg.predictors import Etas

_LEVEL = 0.005  # low, since a dispersion estimated without the worst row is too small in a small sample
# A 0/1 response has no test of dispersion or zeros to share the false alarms with, and few of its rows can be
# outliers at all, so that Bonferroni's factor is far too cautious.
_BINARY_LEVEL = 0.03
_OVERDISPERSION_LEVEL = 0.05  # from which the other observations' dispersion is allowed for


class Outlier(NamedTuple):
    label: Hashable
    observed: float
    predicted: float  # by the other observations
    fall_in_deviance: float  # without it
    p_value: float  # with Bonferroni's factor


class _Suspect(NamedTuple):
    squared_residual: float
    row: Block


class _Scatter(NamedTuple):
    dispersion: float
    df: float  # infinite where the dispersion is known
    quadratic_excess: float = 0.0  # the a of a variance V + a mu^2 that fits overdispersed counts as well


def find_outlier(model: Model) -> Outlier | None:
    size = sample_size(model)
    if size.df < 2:
        return None  # the others would be fitted exactly, whichever one were left out
    if model.glm and model.glm.deviance == 0:
        return None
    suspect = _most_extreme(model)
    if not suspect.squared_residual > 0:
        return None
    left_out = LeftOut(model, suspect.row)
    others = left_out.refit()
    if others is None:
        return None

    scatter = _scatter(model, others, left_out, size.df - 1, size.mean_weight)
    row = suspect.row
    weight = repeats_of(model, row, model.observations(row)).weights[0]
    fall = (model.solution.objective - others.solution.objective) / weight - _least_objective(others, row)
    by_deviance = f_tail(np.float64(fall) / scatter.dispersion, 1, scatter.df)
    # A tail that rests on an estimated dispersion or theta is widened as t widens the normal's.
    df_of_tail = scatter.df if model.parameters.shape is None else size.df - 1
    by_tail = two_sided(special.ndtri(min(_tail_probability(others, row, scatter), 0.5)), df_of_tail)
    p_value = float(np.maximum(by_deviance, by_tail)) * size.observations
    if not p_value < (_LEVEL if can_show_dispersion(model) else _BINARY_LEVEL):
        return None
    observation = others.observations(row)
    predicted = others.moments(observation.eta)[0]
    return Outlier(left_out.label(), float(observation.y[0]), float(predicted[0]), fall * weight, p_value)


def _unit_deviances(model: Model, block: Block) -> np.ndarray:
    """Twice the log-likelihood that one observation in each row loses against a mean of its own."""
    observations = model.observations(block)
    if model.glm:
        return np.asarray(np.square(model.residuals(block, "deviance")) / observations.repeats)
    assert model.distribution
    fitted = model.distribution.log_probability(observations.y, observations.eta)
    return np.asarray(2 * (_saturated_log_probabilities(model, block) - fitted))


def _saturated_log_probabilities(model: Model, block: Block) -> np.ndarray:
    assert model.distribution
    observations = model.observations(block)
    own_means = model.family.link.linkfun(np.maximum(observations.y, np.finfo(float).eps))
    return model.distribution.log_probability(observations.y, observations.eta | {"mean": own_means})


def _least_objective(model: Model, row: Block) -> float:
    """What the row would add to the objective with a mean of its own. A deviance is measured from there."""
    return 0.0 if model.objective_is_deviance else float(-2 * _saturated_log_probabilities(model, row)[0])


def _most_extreme(model: Model) -> _Suspect:
    """The row with the largest likelihood residual (Williams 1987), which approximates the fall in deviance."""
    leverages_of = Leverages(model)

    def visit(block: Block) -> _Suspect:
        observations = model.observations(block)
        leverages = leverages_of(block)
        pearson = np.square(model.residuals(block, "pearson")) / observations.repeats
        squares = _unit_deviances(model, block) + pearson * leverages / (1 - leverages)
        squares = np.where(observations.frequencies > 0, np.nan_to_num(squares), 0)
        worst = int(squares.argmax())
        return _Suspect(float(squares[worst]), block[worst : worst + 1])

    def worse(first: _Suspect, second: _Suspect) -> _Suspect:
        return second if second.squared_residual > first.squared_residual else first

    suspect: _Suspect = model.frame.blocks.reduce(visit, merge=worse, width=leverages_of.width)
    return suspect


def _scatter(model: Model, others: Model, left_out: LeftOut, df: float, mean_weight: float) -> _Scatter:
    """The dispersion of the other observations, if the model estimates one or they clearly have one."""
    if not can_show_dispersion(model):
        return _Scatter(1.0, np.inf)

    def visit(block: Block) -> np.ndarray:
        is_counted = ~model.observations(block).is_at_limit
        observations = others.observations(block)
        means, variances = others.moments(observations.eta)
        variances = variances * observations.precisions
        shares = left_out.shares_kept(block) * is_counted
        squares = np.nan_to_num(np.square(others.residuals(block, "pearson")) * shares)
        frequencies = observations.repeats * shares
        return np.array([squares.sum(), squares @ variances, frequencies @ variances, frequencies @ means**2])

    pearson, weighted_squares, total_variance, squared_means = model.frame.blocks.reduce(visit)
    dispersion = pearson / mean_weight / df
    if model.family.is_for_counts or model.family.is_proportion:
        # Overdispersion often grows with the mean, and the largest counts are then the likeliest suspects.
        among_large_counts = weighted_squares / total_variance
        is_evident = chi_square_tail(min(dispersion, among_large_counts) * df, df) < _OVERDISPERSION_LEVEL
        if not (is_evident or model.family.estimates_dispersion or not model.frame.has_counts):
            return _Scatter(1.0, np.inf)
        dispersion = max(dispersion, among_large_counts)
    if others.objective_is_deviance:
        dispersion = max(dispersion, others.solution.objective / mean_weight / df)
    if not (model.family.is_for_counts and model.frame.has_counts):
        return _Scatter(dispersion, df)
    return _Scatter(dispersion, df, (weighted_squares - total_variance) / squared_means if dispersion > 1 else 0.0)


def _tail_probability(others: Model, row: Block, scatter: _Scatter) -> float:
    """The chance of a response as far out on its side; 0 where the deviance alone is to decide."""
    observation = others.observations(row)
    y = observation.y
    mean, variance = others.moments(observation.eta)
    if others.distribution and others.frame.has_counts and scatter.df == np.inf:
        if y > mean:
            return float(others.distribution.exceeds(y - 1, observation.eta)[0])
        return float(others.distribution.at_most(y, observation.eta)[0])

    variance = np.maximum(scatter.dispersion * variance, variance + scatter.quadratic_excess * mean**2)
    variance /= observation.precisions
    family = others.family
    if family.is_proportion:
        if y < mean:
            y = 1 - y
            mean = 1 - mean
        trials = observation.precisions
        return _negative_binomial_tail(y * trials, mean * trials, variance * trials**2)
    if others.frame.has_counts:
        return _negative_binomial_tail(y, mean, variance)
    if family.variance_function.mean_range[0] < 0:
        return 0.0
    gamma_tail = special.gammaincc if y > mean else special.gammainc
    return float(gamma_tail(mean**2 / variance, y * mean / variance)[0])


def _negative_binomial_tail(count: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> float:
    if not variance > mean:
        return 0.0
    distribution = NegativeBinomial()
    eta: Etas = {"mean": np.log(mean), "dispersion": np.log(mean**2 / (variance - mean))}
    if count > mean:
        return float(distribution.exceeds(np.maximum(count - 1, 0), eta)[0])
    return float(distribution.at_most(count, eta)[0])
