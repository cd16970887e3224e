"""The expected response of some rows, averaged, with the gradient that the delta method needs."""

from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.predictors import Etas, Predictor

# Links keep a mean at its limit just above 0, so that it is safe to divide by. None keeps it above this.
_ZERO_MEAN = 1e-30


class Estimate(NamedTuple):
    value: float
    gradient: np.ndarray  # in all the parameters


class ExpectedResponse:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._undetermined = undetermined_rows(model)

    def _predictors(self, block: Block) -> tuple[Etas, np.ndarray]:
        """The linear predictors, NaN where the data leave them open, and a mask of the means that are 0 anyway.

        Either of two parts can explain a group of zeros. The data leave open which does, but not the mean.
        """
        predictors = self.model.predictors(block)
        is_zero = np.zeros(len(block), bool)
        if self.model.solution.separation and not self.model.glm:
            is_zero = np.isinf([predictors[part] for part in self.model.frame.columns.terms]).any(axis=0) & (
                self.model.moments(predictors)[0] < _ZERO_MEAN
            )
        if self._undetermined:
            is_open = self._undetermined(block)
            predictors = {name: np.where(is_open[name], np.nan, eta) for name, eta in predictors.items()}
        return predictors, is_zero

    def means(self, block: Block) -> np.ndarray:
        """Per unit of any exposure that is no offset. NaN where the data leave the mean open."""
        predictors, is_zero = self._predictors(block)
        return np.where(is_zero, 0, self.model.moments(predictors)[0])

    def rows_at_limit(self, block: Block) -> np.ndarray:
        """A mask of the rows whose mean is not finite on the scale on which means are compared.

        That is the link scale of a GLM. Other models compare log means, and a row with one part at its limit, as
        in a group with no zeros, may well have a finite one. A hurdle's count part says nothing of a group of zeros.
        """
        if self.model.glm:
            return np.asarray(np.isinf(self.model.predictors(block)["mean"]))
        return ~(self.means(block) > 0)

    def weighted_sum(self, block: Block, weights: np.ndarray) -> Estimate:
        """The sum of weight x mean over the rows, at their exposures. A row of weight 0 needs no mean."""
        model = self.model
        predictors, is_zero = self._predictors(block)
        adds_nothing = is_zero | (weights == 0)

        def means_at(etas: Etas) -> np.ndarray:
            return np.where(adds_nothing, 0, model.moments(etas)[0])

        means = means_at(predictors)
        if model.glm:
            is_flat = adds_nothing | np.isinf(predictors["mean"])
            derivatives: dict[Predictor, np.ndarray] = {name: np.zeros(len(block)) for name in predictors}
            derivatives["mean"] = np.where(is_flat, 0, model.family.link.mu_eta(predictors["mean"], means))
        else:
            derivatives = gradients(means_at, predictors)
        weights = block.exposed(weights)
        sums = {name: block.transposed_times(derivative * weights) for name, derivative in derivatives.items()}
        return Estimate(float(means @ weights), model.problem.design.score(sums))
