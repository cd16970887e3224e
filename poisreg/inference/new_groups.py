"""Rows that may lie in groups which a mixed model has not seen, and the distribution of their responses.

A row takes the fitted effects of those of its groups that the fit knows. Over the others it is averaged.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.groupings import added
from poisreg.design.partitions import InMemory
from poisreg.errors import counted
from poisreg.families.distribution import Moments
from poisreg.families.gamma_function import LOG_TWO_PI
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.group_means import average_zero_predictor, expectation, is_over_groups, sds_between_groups
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.models.population import normal_mean
from poisreg.models.random_effects import with_group_effects
from poisreg.predictors import Etas

# The integral of a row's likelihood over a group's effect, in standard deviations. Each round of the trapezoid rule
# narrows the range to where the integrand counts, since a large count gives it a peak of any sharpness.
_FIRST_REACH = 8.0
_NODES = np.linspace(0, 1, 49)  # a peak that fills half of the range then has a step of two thirds of its own width
_NEGLIGIBLE = 25.0  # on the log scale, beside the peak
_MOST_ROUNDS = 30  # each narrows the range as much as 24 times, or moves it on by its own width


class PredictedRows(NamedTuple):
    """Some rows, and the model that predicts for them."""

    model: Model
    frame: ModelFrame  # where some groups are new, its offsets hold the effects of the others
    as_read: ModelFrame  # with the offsets of the data
    rows_in_new_groups: int = 0

    @property
    def notes(self) -> list[str]:
        if not self.rows_in_new_groups:
            return []
        return [f"{counted(self.rows_in_new_groups, 'row')} in new groups, averaged over the population of groups"]


def in_any_groups(model: Model, read_rows: Callable[[ModelFrame], ModelFrame]) -> PredictedRows:
    """The new rows that `read_rows` makes like those of a fit's frame."""
    random_effects = model.random_effects
    if not (random_effects and model.frame.spec.random == "fitted"):
        frame = read_rows(model.frame)
        return PredictedRows(model, frame, frame)
    frame = read_rows(admitting_new_groups(model.frame))
    rows = frame.in_memory("A prediction for groups that may be new")
    groupings = rows.block.groupings
    are_new = [grouping.codes >= grouping.size for grouping in groupings]
    if not np.any(are_new):
        return PredictedRows(model, frame, frame)

    known = []
    unknown = []
    for grouping, is_new in zip(groupings, are_new, strict=True):
        z = grouping.z_matrix()
        known.append(replace(grouping, codes=np.where(is_new, 0, grouping.codes), z=tuple(np.where(is_new, 0, z))))
        unknown.append(replace(grouping, z=tuple(np.where(is_new, z, 0))))
    with_known = with_group_effects(replace(rows.block, groupings=tuple(known)), random_effects.effects)
    block = replace(with_known, groupings=tuple(unknown))
    shifted = replace(frame, partitions=InMemory(replace(rows, block=block), frame.threads))
    return PredictedRows(model.for_groups("average"), shifted, frame, int(np.any(are_new, axis=0).sum()))


def admitting_new_groups(frame: ModelFrame) -> ModelFrame:
    """A frame that reads the groups of new rows, and numbers those that it has not seen after its own."""
    groupings = tuple(replace(columns, admits_new_groups=True) for columns in frame.groupings)
    return replace(frame, spec=replace(frame.spec, random="fitted"), groupings=groupings)


def exposed_means(model: Model, block: Block, eta: Etas) -> Floats:
    """The expected responses, at the rows' exposures."""
    return block.exposed(expectation(model, lambda eta: model.moments(eta).mean, eta, sds_between_groups(model, block)))


def parts_of_variance(model: Model, block: Block, eta: Etas) -> tuple[Moments, Floats]:
    """The mean, with the variance within a group before dispersion and weights; and the variance between groups.

    They are at the rows' exposures.
    """
    sds = sds_between_groups(model, block)
    if not sds:
        mean, variance = model.moments(eta)
        return Moments(block.exposed(mean), block.exposed(variance)), np.zeros(len(block))
    mean = expectation(model, lambda eta: model.moments(eta).mean, eta, sds)

    def squared_distance(eta: Etas) -> Floats:
        return np.square(model.moments(eta).mean - mean)

    if "zero" in sds:
        total = expectation(model, lambda eta: model.moments(eta).variance + squared_distance(eta), eta, sds)
        relative_square = np.prod([_relative_square(model, eta, {name: sds[name]}) for name in sds], axis=0)
        between = np.square(mean) * np.maximum(relative_square - 1, 0)
        within = total - between
    else:
        within = expectation(model, lambda eta: model.moments(eta).variance, eta, sds)
        between = expectation(model, squared_distance, eta, sds)
    return Moments(block.exposed(mean), block.exposed(within)), block.exposed(block.exposed(between))


def _relative_square(model: Model, eta: Etas, sds: Etas) -> Floats:
    """E[mu^2] / E[mu]^2 as one predictor varies. The mean of two parts is a product, and so is this ratio."""
    means = normal_mean(lambda eta: model.moments(eta).mean, eta, sds)
    squares = normal_mean(lambda eta: np.square(model.moments(eta).mean), eta, sds)
    return np.where(means > 0, squares / np.square(means), 1)


def between_variances_of_totals(model: Model, block: Block, bins: Integers, are_groups_known: bool) -> Floats:
    """What unknown effects add to the variance of each bin's total response. Rows of one group move together.

    Their means are taken to be correlated as their linear predictors are, which is exact for one random intercept
    under the log link. If the groups are not known, each row is alone in one.
    """
    assert model.random_effects
    eta = model.predictors(block)
    _, between = parts_of_variance(model, block, eta)
    slopes = gradients(partial(exposed_means, model, block), eta)
    loadings = [
        root.T @ grouping.z_matrix() * slopes[grouping.predictor]
        for grouping, root in zip(block.groupings, model.random_effects.roots, strict=True)
    ]
    lengths = np.linalg.norm(np.vstack(loadings), axis=0)
    scales = np.divide(block.weighted(np.sqrt(between)), lengths, out=np.zeros(len(block)), where=lengths > 0)

    variances = np.zeros(bins.max() + 1)
    for grouping, of_rows in zip(block.groupings, loadings, strict=True):
        groups = grouping.codes if are_groups_known else np.arange(len(block))
        of_groups = pd.DataFrame((of_rows * scales).T).groupby([bins, groups]).sum()
        variances += of_groups.pow(2).sum(axis=1).groupby(level=0).sum().to_numpy()
    return variances


def at_mean_over_groups(model: Model, block: Block, eta: Etas) -> Block:
    """The rows of a model with one part, with the offsets that give a typical group the mean over all groups."""
    if not is_over_groups(model):
        return block
    link = model.family.link
    means = model.over_groups(lambda eta: link.mean(eta["mean"]), block, eta)
    return _shifted(block, {"mean": _difference(link.linkfun(means), eta["mean"])})


def predictive_logliks(model: Model, block: Block) -> Floats:
    """As `model.row_logliks`. Over the population of groups, each observation counts as if it were alone in one."""
    sds = sds_between_groups(model, block)
    if "zero" in sds:
        eta = model.predictors(block)
        block = _shifted(block, {"zero": _difference(average_zero_predictor(model, eta, sds), eta["zero"])})
    if "mean" not in sds:
        return model.row_logliks(block)
    repeats = model.observations(block).repeats
    return repeats * _log_normal_mean(partial(_loglik_in_group, model, block, sds["mean"], repeats), len(block))


def _loglik_in_group(model: Model, block: Block, sds: Floats, repeats: Floats, z: Floats) -> Floats:
    """Of one observation in each row, in a group that lies `z` standard deviations above the typical one."""
    logliks = model.row_logliks(_shifted(block, {"mean": z * sds})) / repeats
    return np.where(np.isnan(logliks), -np.inf, logliks)  # as where a link gives a negative mean


def _log_normal_mean(log_function: Callable[[Floats], Floats], count: int) -> Floats:
    """log E exp(log_function(z)) in each of `count` rows, for a standard normal z."""
    low = np.full(count, -_FIRST_REACH)
    width = np.full(count, 2 * _FIRST_REACH)
    for _ in range(_MOST_ROUNDS):
        z = low + np.outer(_NODES, width)
        step = z[1] - z[0]
        log_integrand = np.array([log_function(node) for node in z]) - (np.square(z) + LOG_TWO_PI) / 2
        counts = log_integrand > log_integrand.max(axis=0) - _NEGLIGIBLE
        first = np.where(counts, z, np.inf).min(axis=0)
        last = np.where(counts, z, -np.inf).max(axis=0)
        is_resolved = (last - first >= width / 2) & ~counts[0] & ~counts[-1]
        is_done = is_resolved | ~counts.any(axis=0)
        if is_done.all():
            break
        # An outlier's peak may lie beyond an end.
        new_low = first - np.where(counts[0], width, step)
        new_high = last + np.where(counts[-1], width, step)
        low = np.where(is_done, low, new_low)
        width = np.where(is_done, width, new_high - new_low)
    return special.logsumexp(log_integrand, axis=0) + np.log(step)


def _shifted(block: Block, shifts: Etas) -> Block:
    return replace(block, offsets=block.offsets | added(shifts, block.offsets))


def _difference(new: Floats, old: Floats) -> Floats:
    """A predictor at its limit stays there."""
    return np.where(np.isfinite(old), new - old, 0)
