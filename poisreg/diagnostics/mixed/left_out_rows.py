"""Each row's response beside what the other rows predict for it: the matter of the residual plots and count tables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.mixtures import Mixture, Posterior
from poisreg.diagnostics.mixed.predictions import has_row_effect, laplace_parabolas, left_out_counts
from poisreg.diagnostics.null_distributions import null_of
from poisreg.families.tails import LogTails, normal_tails
from poisreg.models.model import Model
from poisreg.predictors import Etas

# For expected frequencies, rows that are alike merge into their mean. These limits move none of them visibly.
_FINEST_STEP = 1 / 1024
_MOST_DISTRIBUTIONS = 5_000
_ALL_NODES = 400_000  # shared among those distributions; large counts need many, since each node is then a narrow peak
_MOST_NODES = 2_001
_REACH = 5.0  # standard deviations
_DRAWS = 50  # their mean autocorrelation then errs by a seventh of the standard error of that of the data


class LeftOutRows(NamedTuple):
    """For one observation in each row, on the scale of its response."""

    linear_predictor: Floats
    mean: Floats
    variance: Floats
    variance_by_groups: Floats  # the part that comes from not knowing the predictor
    residuals: Floats  # over their standard deviations


def left_out_rows(model: Model) -> LeftOutRows:
    block = model.frame.blocks.in_memory()
    observations = model.observations(block)
    mean: Floats
    if model.frame.has_counts:
        counts = left_out_counts(model)
        mixture = counts.mixture(model)
        trials = observations.precisions
        (total, variance), by_groups = mixture.moments()
        mean = total / trials
        variance /= trials**2
        by_groups /= trials**2
        slopes = counts.rows.slopes["mean"]
        shifts = np.where(slopes != 0, (mixture.eta["mean"] - counts.rows.eta["mean"]) / slopes, 0)
    else:
        shifts, of_predictor = laplace_parabolas(model).left_out()
        eta: Etas = observations.eta | {"mean": observations.eta["mean"] + shifts}
        mean, variance = model.moments(eta)
        by_groups = of_predictor * model.family.link.mu_eta(eta["mean"], mean) ** 2
        variance = model.dispersion * variance / observations.precisions + by_groups
    residuals = np.where(observations.is_at_limit, 0, (observations.y - mean) / np.sqrt(variance))
    return LeftOutRows(model.predictors(block)["mean"] + shifts, mean, variance, by_groups, residuals)


def left_out_tails(model: Model) -> LogTails:
    """Of each row's response, under its distribution given the other rows."""
    if model.frame.has_counts:
        counts = left_out_counts(model)
        return counts.mixture(model).tails(counts.rows.counts)
    residuals = left_out_rows(model).residuals
    return normal_tails(residuals, np.zeros(len(residuals)), np.ones(len(residuals)), 1.0)


def predicted_counts(model: Model, repeats: Floats) -> tuple[Floats, Mixture]:
    """Numbers of observations with known parameters, whose counts together are distributed as the rows' should be."""
    lines, line_of_row = left_out_counts(model).mixture(model).merged(repeats, _FINEST_STEP, _MOST_DISTRIBUTIONS)
    sizes = np.bincount(line_of_row, repeats)
    standard = np.linspace(-_REACH, _REACH, min(_ALL_NODES // len(sizes), _MOST_NODES))[:, None]
    densities = np.exp(-np.square(standard) / 2)
    weights = (sizes * densities / densities.sum()).ravel()
    at_nodes = lines.at_nodes(lines.eta["mean"] + standard * np.sqrt(lines.variances))
    merged, places = Mixture(lines.null, at_nodes, np.zeros(len(weights))).merged(
        weights, _FINEST_STEP, _MOST_DISTRIBUTIONS
    )
    return np.bincount(places, weights).astype(float), merged


def simulated_residuals(model: Model) -> Iterator[Floats]:
    """Such as independent rows would leave. They are correlated too, since they share their groups' estimates."""
    working = laplace_parabolas(model).working
    working = working.with_weights(np.maximum(working.weights, 0))
    random = np.random.default_rng(0)
    return (working.draw_residuals(random) for _ in range(_DRAWS))


class SquaredErrors(NamedTuple):
    """For one observation in each row, times its trials."""

    predicted: Floats  # by the other rows, so that grouping the rows by it favours no errors
    mean: Floats
    observed: Floats
    expected: Floats
    expected_of_poisson: Floats


def squared_errors(model: Model) -> SquaredErrors:
    """About the group's true mean, on average over what the data say of that.

    An effect for each row belongs to the variance, so there they are about what the other rows predict.
    """
    observations = model.observations(model.frame.blocks.in_memory())
    trials = observations.precisions
    _, predicted, variance, by_groups, _ = left_out_rows(model)
    if has_row_effect(model) or not model.frame.has_counts:
        observed = trials * np.square(observations.y - predicted)
        return SquaredErrors(predicted, predicted, observed, trials * variance, predicted + by_groups)
    null = null_of(model)

    def averages(posterior: Posterior) -> Floats:
        mean, variance = null.moments(posterior.eta)
        return np.array([posterior.mean_of(values) for values in (mean, np.square(posterior.y - mean), variance)])

    mean, observed, expected = left_out_counts(model).over_posteriors(model, averages) / trials
    return SquaredErrors(predicted, mean, observed, expected, mean)
