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

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.dispersion import can_show_dispersion
from poisreg.diagnostics.influence import HatValues, squared_likelihood_residuals
from poisreg.diagnostics.left_out import LeftOut
from poisreg.diagnostics.repeats import SampleSize, repeats_of, sample_size
from poisreg.families.distribution import Distribution, Moments
from poisreg.families.negative_binomial import NegativeBinomial
from poisreg.inference.tails import chi_square_tail, f_tail, two_sided
from poisreg.models.model import Model
from poisreg.models.observations import Observations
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
    row: Block


class Scatter(NamedTuple):
    """How widely the other observations vary around their fit."""

    dispersion: float
    df: float  # infinite where the dispersion is known
    alpha: float = 0.0  # of a variance V + alpha mu^2 that fits overdispersed counts as well


_AS_THE_MODEL_SAYS = Scatter(dispersion=1.0, df=np.inf)


def find_outlier(model: Model) -> Outlier | None:
    """The most extreme observation, if chance cannot explain it."""
    size = sample_size(model)
    if size.df < 2:
        return None  # the others would be fitted exactly, whichever one were left out
    if model.glm and model.glm.deviance == 0:
        return None
    squared_residual, row = _most_extreme(model)
    if not squared_residual > 0:
        return None
    left_out = LeftOut(model, row)
    others = left_out.refit()
    if others is None:
        return None

    scatter = scatter_of_others(model, others, left_out, size)
    weight = repeats_of(model, row, model.observations(row)).weights.item()
    fall_in_objective = (model.solution.objective - others.solution.objective) / weight
    fall_in_deviance = np.float64(fall_in_objective - _saturated_objective(others, row))
    p_by_deviance = f_tail(fall_in_deviance / scatter.dispersion, 1, scatter.df)

    # A tail that rests on an estimated dispersion or shape is widened as t widens the normal's.
    z = special.ndtri(min(_tail_probability(others, row, scatter), 0.5))
    p_by_tail = two_sided(z, scatter.df if model.parameters.shape is None else size.df - 1)

    p_value = float(np.maximum(p_by_deviance, p_by_tail)) * size.observations
    if not p_value < level_for_outliers(model):
        return None
    observation = others.observations(row)
    predicted = others.moments(observation.eta).mean
    return Outlier(left_out.label(), observation.y.item(), predicted.item(), fall_in_deviance * weight, p_value, row)


def level_for_outliers(model: Model) -> float:
    return _LEVEL if can_show_dispersion(model) else _BINARY_LEVEL


class _ExtremeRow(NamedTuple):
    squared_residual: float
    row: Block


def _most_extreme(model: Model) -> _ExtremeRow:
    """The row whose observations have the largest likelihood residual."""
    hats = HatValues(model, may_be_rough=True)

    def most_extreme_in(block: Block) -> _ExtremeRow:
        observations = model.observations(block)
        squared_pearson = np.square(model.residuals(block, "pearson")) / observations.repeats
        deviances = _unit_deviances(model, block)
        squares = squared_likelihood_residuals(deviances, squared_pearson, hats.of_observations(block))
        squares = np.where(observations.frequencies > 0, np.nan_to_num(squares), 0)
        place = int(squares.argmax())
        return _ExtremeRow(float(squares[place]), block[place : place + 1])

    def more_extreme(first: _ExtremeRow, second: _ExtremeRow) -> _ExtremeRow:
        return second if second.squared_residual > first.squared_residual else first

    return model.frame.blocks.reduce(most_extreme_in, merge=more_extreme, width=hats.width)


def _unit_deviances(model: Model, block: Block) -> Floats:
    """Twice the log-likelihood that one observation in each row loses against a mean of its own."""
    observations = model.observations(block)
    if model.glm:
        return model.residuals(block, "deviance") ** 2 / observations.repeats
    assert model.distribution
    fitted = model.distribution.log_probability(observations.y, observations.eta)
    return 2 * (_saturated_log_probabilities(model, block) - fitted)


def _saturated_log_probabilities(model: Model, block: Block) -> Floats:
    """With the count itself as the mean of the count part."""
    assert model.distribution
    observations = model.observations(block)
    saturated_eta = model.family.link.linkfun(np.maximum(observations.y, np.finfo(float).eps))
    return model.distribution.log_probability(observations.y, observations.eta | {"mean": saturated_eta})


def _saturated_objective(model: Model, row: Block) -> float:
    """What the row would add to the objective with a mean of its own. A deviance is measured from there."""
    if model.objective_is_deviance:
        return 0.0
    return -2 * _saturated_log_probabilities(model, row).item()


class _ScatterSums(NamedTuple):
    """Over the other observations."""

    pearson: float
    squared_residuals: float
    variances: float
    squared_means: float


def scatter_of_others(model: Model, others: Model, left_out: LeftOut, size: SampleSize) -> Scatter:
    """The dispersion of the other observations, if the model estimates one or they clearly have one.

    Of several estimates it takes the largest, so that overdispersion does not pass for an outlier.
    """
    if not can_show_dispersion(model):
        return _AS_THE_MODEL_SAYS

    def sums_in(block: Block) -> _ScatterSums:
        shares = np.where(model.observations(block).is_at_limit, 0.0, left_out.shares_kept(block))
        observations = others.observations(block)
        moments = others.moments(observations.eta)
        variances = moments.variance * observations.precisions
        squared_pearson = np.nan_to_num(np.square(others.residuals(block, "pearson")) * shares)
        frequencies = observations.repeats * shares
        return _ScatterSums(
            pearson=squared_pearson.sum(),
            squared_residuals=np.dot(squared_pearson, variances),
            variances=np.dot(frequencies, variances),
            squared_means=np.dot(frequencies, moments.mean**2),
        )

    sums = model.frame.blocks.reduce(sums_in)
    df = size.df - 1
    dispersion = sums.pearson / size.mean_weight / df
    family = model.family
    if family.is_for_counts or family.is_proportion:
        # Overdispersion often grows with the mean, and the largest counts are then the likeliest suspects.
        among_large_counts = sums.squared_residuals / sums.variances
        is_evident = chi_square_tail(min(dispersion, among_large_counts) * df, df) < _OVERDISPERSION_LEVEL
        is_known = model.frame.has_counts and not family.estimates_dispersion
        if is_known and not is_evident:
            return _AS_THE_MODEL_SAYS
        dispersion = max(dispersion, among_large_counts)
    if others.objective_is_deviance:
        dispersion = max(dispersion, others.solution.objective / size.mean_weight / df)
    if family.is_for_counts and model.frame.has_counts and dispersion > 1:
        return Scatter(dispersion, df, alpha=(sums.squared_residuals - sums.variances) / sums.squared_means)
    return Scatter(dispersion, df)


def _tail_probability(others: Model, row: Block, scatter: Scatter) -> float:
    """The chance of a response as far out on its side; 0 where the deviance alone is to decide."""
    observation = others.observations(row)
    moments = others.moments(observation.eta)
    if others.distribution and others.frame.has_counts and scatter.df == np.inf:
        return _count_tail(others.distribution, observation.eta, observation.y, moments.mean)
    return tail_at_scatter(others, observation, moments, scatter)


def tail_at_scatter(others: Model, observation: Observations, moments: Moments, scatter: Scatter) -> float:
    """With an estimated dispersion, a negative binomial or a gamma with the right variance stands in for the model."""
    y = observation.y
    mean, variance = moments
    variance = np.maximum(scatter.dispersion * variance, variance + scatter.alpha * mean**2) / observation.precisions
    if others.family.is_proportion:
        if y < mean:  # too few successes are too many failures
            y = 1 - y
            mean = 1 - mean
        trials = observation.precisions
        return _negative_binomial_tail(y * trials, mean * trials, variance * trials**2)
    if others.frame.has_counts:
        return _negative_binomial_tail(y, mean, variance)
    least_mean, _ = others.family.variance_function.mean_range
    if least_mean < 0:
        return 0.0
    gamma_tail = special.gammaincc if y > mean else special.gammainc
    return float(gamma_tail(mean**2 / variance, y * mean / variance).item())


def _negative_binomial_tail(count: Floats, mean: Floats, variance: Floats) -> float:
    if not variance > mean:
        return 0.0
    eta: Etas = {"mean": np.log(mean), "dispersion": np.log(mean**2 / (variance - mean))}
    return _count_tail(NegativeBinomial(), eta, count, mean)


def _count_tail(distribution: Distribution, eta: Etas, count: Floats, mean: Floats) -> float:
    """P(Y >= count) above the mean, and P(Y <= count) below it, for one row."""
    if count > mean:
        return distribution.exceeds(np.maximum(count - 1, 0), eta).item()
    return distribution.at_most(count, eta).item()
