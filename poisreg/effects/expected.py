"""The expected response of some rows, averaged, with the gradient that the delta method needs."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.prediction import gradients

# Links keep a mean at its limit just above 0, so that it is safe to divide by. None keeps it above this.
_ZERO_MEAN = 1e-30


class Estimate(NamedTuple):
    value: float
    gradient: np.ndarray  # in all the parameters


def rows_at_limit(model: Model, block: Block) -> np.ndarray:
    """A mask of the rows whose mean is infinite on the scale on which means are compared.

    That is the link scale of a GLM. Other models compare log means, and a row with one part at its limit, as
    in a group with no zeros, may well have a finite one.
    """
    predictors = model.predictors(block)
    if isinstance(model, GlmModel):
        return np.asarray(np.isinf(predictors[0]))
    return _is_surely_zero(predictors, model.moments(predictors)[0])


def _is_surely_zero(predictors: list[np.ndarray], means: np.ndarray) -> np.ndarray:
    return np.asarray(np.isinf(predictors).any(axis=0) & (means < _ZERO_MEAN))


class ExpectedResponse:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._undetermined = undetermined_rows(model)

    def weighted_sum(self, block: Block, weights: np.ndarray) -> Estimate:
        """The sum of weight x mean over the rows, at their exposures. It is NaN if the data leave a mean open."""
        model = self.model
        predictors = model.predictors(block)
        is_zero = _is_surely_zero(predictors, model.moments(predictors)[0])
        if self._undetermined:
            pairs = zip(self._undetermined(block), predictors, strict=True)
            predictors = [np.where(is_open, np.nan, eta) for is_open, eta in pairs]
        means = model.moments(predictors)[0]
        if isinstance(model, GlmModel):
            derivatives = [np.where(np.isinf(predictors[0]), 0, model.family.link.slope(predictors[0], means))]
        else:
            # Either of two parts can explain a group of zeros. The data leave open which does, but not the mean.
            means = np.where(is_zero, 0, means)
            derivatives = gradients(lambda etas: np.where(is_zero, 0, model.moments(etas)[0]), predictors)
        weights = block.exposed(weights)
        sums = [block.transposed_times(derivative * weights) for derivative in derivatives]
        return Estimate(float(means @ weights), model.problem.design.score(sums))
