"""Integrals over the population of groups, whose effects are normal."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.groupings import Grouping, added
from poisreg.predictors import Etas

# The trapezoid rule is exact to rounding for a smooth function of a normal variable, if its steps are short beside
# both the standard deviation and the distance of about 1 over which a link bends.
_LONGEST_STEP = 0.5
_STEP_IN_PEAK = 0.9  # in its widths, which leaves an error of 1e-10
_SHORTEST_STEP = 1e-3  # in standard deviations, which bounds the work for counts in the millions
_MOST_AT_ONCE = 50_000  # nodes times rows; beyond this, a call for each node costs little beside its arithmetic
_REACH = 8.0  # standard deviations, beyond the one that exp() shifts the weight to


def population_sds(groupings: Sequence[Grouping], roots: Sequence[Floats]) -> Etas:
    """Each row's standard deviation of Zb over all the groups that it could be in."""
    variances: Etas = {}
    for grouping, root in zip(groupings, roots, strict=True):
        variance = np.square(root.T @ grouping.z_matrix()).sum(axis=0)
        variances[grouping.predictor] = variances.get(grouping.predictor, 0) + variance
    return {name: np.sqrt(variance) for name, variance in variances.items()}


def normal_mean(
    function: Callable[[Etas], Floats], eta: Etas, sds: Etas, largest_count: float = 0, is_elementwise: bool = False
) -> Floats:
    """The mean of `function(eta + Zb)` over the groups, where each predictor's Zb is normal with these `sds`.

    If the function is a probability of counts, they may be as large as `largest_count`. One that reads nothing
    of the rows but `eta` is elementwise, and can take all nodes at once.
    """
    if not sds:
        return function(eta)
    (name, sd), *others = sds.items()
    nodes = _standard_nodes(sd, largest_count if name == "mean" else 0)
    weights = special.softmax(-np.square(nodes) / 2)
    if is_elementwise and not others and len(nodes) * len(sd) <= _MOST_AT_ONCE:
        tiled = {other: np.tile(np.broadcast_to(values, len(sd)), len(nodes)) for other, values in eta.items()}
        at_all_nodes = function(added(tiled, {name: np.outer(nodes, sd).ravel()}))
        return weights @ at_all_nodes.reshape(len(nodes), len(sd))
    total: Floats = np.zeros(1)
    for node, weight in zip(nodes, weights, strict=True):
        total = total + weight * normal_mean(function, added(eta, {name: node * sd}), dict(others), largest_count)
    return total


def _standard_nodes(sds: Floats, largest_count: float) -> Floats:
    """Those of the trapezoid rule, in standard deviations."""
    largest_sd = float(np.nan_to_num(sds).max(initial=0))
    longest_step = _LONGEST_STEP
    if largest_count:  # the probability of k has a peak of width 1 / sqrt(k) in the log mean
        step_in_peak = _STEP_IN_PEAK / np.sqrt(largest_count)
        longest_step = min(longest_step, max(step_in_peak, _SHORTEST_STEP * largest_sd))
    step = longest_step / largest_sd if largest_sd > longest_step else 1.0
    steps_each_way = np.ceil((_REACH + largest_sd) / step)
    return step * np.arange(-steps_each_way, steps_each_way + 1)
