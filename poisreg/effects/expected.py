"""The expected response of some rows, and a weighted sum of it with the gradient that the delta method needs."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.predictors import Etas

# Links keep a mean at its limit just above 0, so that it is safe to divide by. None keeps it above this.
_ZERO_MEAN = 1e-30


class SumOfMeans(NamedTuple):
    value: float
    gradient: Floats  # by all the parameters


class ExpectedResponse:
    """E(y) for any rows of the design, also where estimates are infinite or missing."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._undetermined_in = undetermined_rows(model)

    def means(self, block: Block) -> Floats:
        """Per unit of any exposure that is no offset. NaN where the data do not determine the mean."""
        eta = self.model.predictors(block)
        means = self.model.moments(self._nan_where_undetermined(block, eta)).mean
        return np.where(self._is_surely_zero(eta), 0, means)

    def rows_at_limit(self, block: Block) -> Mask:
        """The rows whose mean is not finite on the scale on which means are compared.

        That is the link scale of a GLM. Other models compare log means, and a row with one predictor at its limit, as
        in a group with no zeros, may well have a finite one. A hurdle's count part says nothing of a group of zeros.
        """
        if self.model.glm:
            return np.isinf(self.model.predictors(block)["mean"])
        return ~(self.means(block) > 0)

    def weighted_sum(self, block: Block, weights: Floats) -> SumOfMeans:
        """The sum of w mu over the rows, at their exposures. A row of weight 0 needs no mean.

        By the chain rule, its gradient by the coefficients of each predictor is X'(w d mu / d eta).
        """
        model = self.model
        eta = model.predictors(block)
        adds_nothing = self._is_surely_zero(eta) | (weights == 0)
        eta = self._nan_where_undetermined(block, eta)

        def means_at(eta: Etas) -> Floats:
            return np.where(adds_nothing, 0, model.moments(eta).mean)

        means = means_at(eta)
        if model.glm:
            is_flat = adds_nothing | np.isinf(eta["mean"])
            mu_eta: Etas = {predictor: np.zeros(len(block)) for predictor in eta}  # a shape does not move the mean
            mu_eta["mean"] = np.where(is_flat, 0, model.family.link.mu_eta(eta["mean"], means))
        else:
            mu_eta = gradients(means_at, eta)
        weights = block.exposed(weights)
        sums = {predictor: block.transposed_times(weights * mu_eta[predictor]) for predictor in mu_eta}
        return SumOfMeans(float(means @ weights), model.problem.design.score(sums))

    def _is_surely_zero(self, eta: Etas) -> Mask:
        """Either of two parts can explain a group of zeros. The data leave open which does, but the mean is 0."""
        model = self.model
        if model.glm or not model.solution.separation:
            return np.zeros(len(eta["mean"]), bool)
        is_infinite = np.isinf([eta[predictor] for predictor in model.frame.columns.terms])
        return is_infinite.any(axis=0) & (model.moments(eta).mean < _ZERO_MEAN)

    def _nan_where_undetermined(self, block: Block, eta: Etas) -> Etas:
        if self._undetermined_in is None:
            return eta
        is_undetermined = self._undetermined_in(block)
        return {predictor: np.where(is_undetermined[predictor], np.nan, eta[predictor]) for predictor in eta}
