"""A model's rows as the observations that they stand for, given what the weights mean."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.families.links import Link
from poisreg.frame.weights import WeightMeaning


class Observations(NamedTuple):
    """Each row stands for `repeats` observations `y`, whose variance is V(mu) / `precisions`."""

    y: np.ndarray  # a count, also where the response is a rate; a proportion for the binomial
    predictors: list[np.ndarray]  # those of y, with any exposure taken in
    repeats: np.ndarray
    precisions: np.ndarray  # trials for a proportion
    is_at_limit: np.ndarray  # the row is separated, and so is fitted exactly whatever the truth

    @property
    def frequencies(self) -> np.ndarray:
        """The repeats that say something of how well the model fits: none for a row at its limit."""
        return np.where(self.is_at_limit, 0.0, self.repeats)


def as_observations(
    block: Block, predictors: list[np.ndarray], link: Link, meaning: WeightMeaning, is_at_limit: np.ndarray
) -> Observations:
    weights = block.row_weights()
    ones = np.ones(len(block))
    if block.exposure is not None:
        predictors = [link.with_mean_times(predictors[0], block.exposure)]
    if block.trials is not None:
        return Observations(block.y, predictors, weights / block.trials, block.trials, is_at_limit)
    if meaning is WeightMeaning.FREQUENCIES:
        return Observations(block.y, predictors, weights, ones, is_at_limit)
    if meaning is WeightMeaning.EXPOSURES:
        counts = np.rint(block.y * weights)
        return Observations(counts, [link.with_mean_times(predictors[0], weights)], ones, ones, is_at_limit)
    return Observations(block.y, predictors, ones, weights, is_at_limit)
