"""A model's rows as the observations that they stand for, given what the weights mean."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.families.links import Link
from poisreg.frame.weights import WeightMeaning
from poisreg.predictors import Etas


class Observations(NamedTuple):
    """Each row stands for `repeats` observations `y`, whose variance is V(mu) / `precisions`."""

    y: Floats  # a count, also where the response is a rate; a proportion for the binomial
    eta: Etas  # the predictors of y, with any exposure taken in
    repeats: Floats
    precisions: Floats  # trials for a proportion
    is_at_limit: Mask  # the row is separated or on a boundary, and so is fitted exactly whatever the truth

    @property
    def frequencies(self) -> Floats:
        """The repeats that say something of how well the model fits: none for a row at its limit."""
        return np.where(self.is_at_limit, 0.0, self.repeats)


def as_observations(block: Block, eta: Etas, link: Link, meaning: WeightMeaning, is_at_limit: Mask) -> Observations:
    weights = block.row_weights()
    ones = np.ones(len(block))
    if block.exposure is not None:
        eta = eta | {"mean": link.with_mean_times(eta["mean"], block.exposure)}
    if block.trials is not None:
        return Observations(block.y, eta, weights / block.trials, block.trials, is_at_limit)
    if meaning is WeightMeaning.FREQUENCIES:
        return Observations(block.y, eta, weights, ones, is_at_limit)
    if meaning is WeightMeaning.EXPOSURES:
        eta = eta | {"mean": link.with_mean_times(eta["mean"], weights)}
        return Observations(np.rint(block.y * weights), eta, ones, ones, is_at_limit)
    return Observations(block.y, eta, ones, weights, is_at_limit)
