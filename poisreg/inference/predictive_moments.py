"""The mean and the variance of new responses, averaged over the groups where their effects are not known."""

from functools import partial

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.families.distribution import Moments
from poisreg.inference.group_means import expectation, sds_between_groups
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.models.population import normal_mean
from poisreg.predictors import Etas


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
