"""Means over the population of groups. Two parts would need a double integral, which here becomes two single ones.

Every probability of a count, and so its mean, is linear in the probability of the zero part. The effects of the two
parts are independent, so that probability can be averaged first.
"""

from collections.abc import Callable

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.models.model import Model
from poisreg.models.population import normal_mean, population_sds
from poisreg.predictors import Etas


def is_over_groups(model: Model) -> bool:
    return model.frame.spec.random == "average"


def sds_between_groups(model: Model, block: Block) -> Etas:
    """Of the predictors that the model averages over the groups, which may be none."""
    if not (model.random_effects and is_over_groups(model)):
        return {}
    return population_sds(block.groupings, model.random_effects.roots)


def expectation(
    model: Model,
    function: Callable[[Etas], Floats],
    eta: Etas,
    sds: Etas,
    largest_count: float = 0,
    is_elementwise: bool = False,
) -> Floats:
    """As `normal_mean`, for a function that is linear in the probability of any zero part."""
    if "zero" in sds:
        eta = eta | {"zero": average_zero_predictor(model, eta, sds)}
    if "mean" not in sds:
        return function(eta)
    means = normal_mean(function, eta, {"mean": sds["mean"]}, largest_count, is_elementwise)
    is_at_limit = np.isinf(eta["mean"])
    if is_at_limit.any():  # rounding in the integral must not take a probability of 1 out of its range
        means[is_at_limit] = function(eta)[is_at_limit]
    return means


def average_zero_predictor(model: Model, eta: Etas, sds: Etas) -> Floats:
    """The predictor that gives the zero part its average probability. One at its limit stays there."""
    assert model.distribution
    link = model.distribution.links["zero"]
    chances = normal_mean(
        lambda eta: link.mean(eta["zero"]), {"zero": eta["zero"]}, {"zero": sds["zero"]}, is_elementwise=True
    )
    return np.where(np.isfinite(eta["zero"]), link.linkfun(chances), eta["zero"])
