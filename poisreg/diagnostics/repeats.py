"""How often each row counts in a test of the model, and the sample size and dispersion that follow."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model
from poisreg.models.observations import Observations


class Repeats(NamedTuple):
    """A row stands for `copies` independent observations, and the fit gave each of them `weights`.

    Whole frequencies are copies. Fractions cannot be, so such a row is one observation with that weight.
    A row at its limit has no copies.
    """

    copies: Floats
    weights: Floats

    def total(self, values: Floats | Mask | float, weight_power: int = 1) -> float:
        """The sum over observations of weight^weight_power * value.

        The k-th cumulant of a weighted sum takes the k-th power of the weights, so a variance takes 2.
        """
        terms = self.copies * self.weights**weight_power * values
        return np.float64(terms.sum(where=self.copies > 0))  # which gives NaN, and no error, in 0 / 0


def repeats_of(model: Model, block: Block, observations: Observations) -> Repeats:
    frame = model.frame
    are_frequencies = frame.weight_meaning is WeightMeaning.FREQUENCIES or block.trials is not None
    if are_frequencies and frame.fractions.in_weights:
        return Repeats(copies=np.where(observations.is_at_limit, 0.0, 1.0), weights=observations.repeats)
    return Repeats(copies=observations.frequencies, weights=np.ones(len(block)))


class SampleSize(NamedTuple):
    observations: float
    df: float  # the observations less the parameters that they determine
    mean_weight: float  # 1 unless the frequencies are fractions


def sample_size(model: Model) -> SampleSize:
    def copies_and_weight(block: Block) -> tuple[float, float]:
        repeats = repeats_of(model, block, model.observations(block))
        return float(repeats.copies.sum()), float(repeats.total(1.0))

    observations, total_weight = model.frame.blocks.reduce(copies_and_weight)
    parameters = min(model.df.finite_parameters, model.df.counted_rows)
    mean_weight = total_weight / observations if observations else 1.0
    return SampleSize(observations, observations - parameters, mean_weight)


def pearson_dispersion(model: Model) -> float:
    """Pearson's statistic over its degrees of freedom, with the rows taken as the observations they stand for."""
    if model.df.observations <= 0:
        return np.nan

    def sum_of_squares(block: Block) -> float:
        is_counted = ~model.observations(block).is_at_limit
        return float(np.square(model.residuals(block, "pearson")).sum(where=is_counted))

    return model.frame.blocks.reduce(sum_of_squares) / model.df.observations
