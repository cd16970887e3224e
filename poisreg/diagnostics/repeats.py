"""How often each row counts in a test of the model."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.covariance import model_based
from poisreg.models.model import Model
from poisreg.models.observations import Observations

HIGHEST_LEVERAGE = 1 - 1e-9  # keeps 1 - h safe to divide by, and above its rounding


class Repeats(NamedTuple):
    """A row stands for `copies` independent observations, and the fit gave each of them `weights`.

    Whole frequencies are copies. Fractions cannot be, so such a row is one observation with that weight.
    A row at its limit has no copies.
    """

    copies: np.ndarray
    weights: np.ndarray

    def total(self, values: np.ndarray | float, power: int = 1) -> float:
        """The sum of weight^power x value over observations, as in that cumulant of a weighted sum."""
        return float(np.sum(self.copies * self.weights**power * values, where=self.copies > 0))


def repeats_of(model: Model, block: Block, observations: Observations) -> Repeats:
    frame = model.frame
    are_frequencies = frame.weight_meaning is WeightMeaning.FREQUENCIES or block.trials is not None
    if are_frequencies and frame.fractions.in_weights:
        return Repeats(1.0 * ~observations.is_at_limit, observations.repeats)
    return Repeats(observations.frequencies, np.ones(len(block)))


class SampleSize(NamedTuple):
    observations: float
    df: float  # the observations less the parameters that they determine
    mean_weight: float  # 1 unless the frequencies are fractions


def sample_size(model: Model) -> SampleSize:
    def visit(block: Block) -> tuple[float, float]:
        repeats = repeats_of(model, block, model.observations(block))
        return float(repeats.copies.sum()), repeats.total(1.0)

    observations, total_weight = model.frame.blocks.reduce(visit)
    parameters = model.df.counted_rows - model.df.error
    return SampleSize(observations, observations - parameters, total_weight / observations if observations else 1.0)


def pearson_dispersion(model: Model) -> float:
    """Pearson's statistic over its degrees of freedom, with the rows taken as the observations they stand for."""

    def visit(block: Block) -> float:
        is_counted = ~model.observations(block).is_at_limit
        return float(np.square(model.residuals(block, "pearson")).sum(where=is_counted))

    df = model.df.observations
    return float(model.frame.blocks.reduce(visit) / df) if df > 0 else np.nan


class Leverages:
    """The hat value of one observation in each row, for the predictor of the mean."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._variances_of = model_based(model, 1.0).by_row(model.problem.design)
        self.width = model.solution.inverse.root.shape[1]  # of the matrices that a block forms

    def __call__(self, block: Block) -> np.ndarray:
        model = self._model
        etas = model.predictors(block)
        information = model.problem.likelihood.reported_terms(block, etas).information
        variances = self._variances_of(block, {"mean": 1.0})
        copies = repeats_of(model, block, model.observations(block)).copies
        leverages = np.nan_to_num(information["mean", "mean"] * variances / np.maximum(copies, 1))
        return np.where(np.isfinite(etas["mean"]), leverages.clip(0, HIGHEST_LEVERAGE), 0)
