"""The likelihood of new responses, and the means for their deviance, where the groups' effects may not be known."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.groupings import added
from poisreg.families.gamma_function import LOG_TWO_PI
from poisreg.inference.group_means import average_zero_predictor, expectation, is_over_groups, sds_between_groups
from poisreg.models.model import Model
from poisreg.predictors import Etas

# The integral of a row's likelihood over a group's effect, in standard deviations. Each round of the trapezoid rule
# narrows the range to where the integrand counts, since a large count gives it a peak of any sharpness.
_FIRST_REACH = 8.0
_NODES = np.linspace(0, 1, 49)  # a peak that fills half of the range then has a step of two thirds of its own width
_NEGLIGIBLE = 25.0  # on the log scale, beside the peak
_MOST_ROUNDS = 30  # each narrows the range as much as 24 times, or moves it on by its own width


def at_mean_over_groups(model: Model, block: Block, eta: Etas) -> Block:
    """The rows of a model with one part, with the offsets that give a typical group the mean over all groups."""
    if not is_over_groups(model):
        return block
    link = model.family.link
    means = expectation(model, lambda eta: link.mean(eta["mean"]), eta, sds_between_groups(model, block))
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
        matters = log_integrand > log_integrand.max(axis=0) - _NEGLIGIBLE
        first = np.where(matters, z, np.inf).min(axis=0)
        last = np.where(matters, z, -np.inf).max(axis=0)
        is_resolved = (last - first >= width / 2) & ~matters[0] & ~matters[-1]
        is_done = is_resolved | ~matters.any(axis=0)
        if is_done.all():
            break
        # An outlier's peak may lie beyond an end.
        new_low = first - np.where(matters[0], width, step)
        new_high = last + np.where(matters[-1], width, step)
        low = np.where(is_done, low, new_low)
        width = np.where(is_done, width, new_high - new_low)
    return special.logsumexp(log_integrand, axis=0) + np.log(step)


def _shifted(block: Block, shifts: Etas) -> Block:
    return replace(block, offsets=block.offsets | added(shifts, block.offsets))


def _difference(new: Floats, old: Floats) -> Floats:
    """A predictor at its limit stays there."""
    return np.where(np.isfinite(old), new - old, 0)
