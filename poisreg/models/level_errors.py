"""Inverse informations that cover absorbed levels too. A model without any is returned as it is."""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.inverse import Inverse
from poisreg.models.model import Model


class PredictorVariances:
    """x'Bx for each row x of a block, with its dummies, and the whole inverse information B."""

    def __init__(self, model: Model, subject: str) -> None:
        absorbed = model.absorbed
        assert absorbed
        if absorbed.kept_variances is None:
            absorbed.kept_variances = absorbed.level_variances(_weights(model), subject)
        self._of_levels = absorbed.kept_variances
        self._roots = model.problem.design.expand(absorbed.solution.inverse.root)["mean"]
        self.width = self._roots.shape[1] + self._of_levels.width  # of the matrices that a block forms

    def __call__(self, block: Block) -> Floats:
        of_coefficients = block.times(self._roots)
        codes = [block.codes[run.group] for run in block.layout.absorbed_runs]
        return np.vecdot(of_coefficients, of_coefficients) + self._of_levels(codes)


def with_level_errors(model: Model, subject: str) -> Model:
    """Exactly, for every row. `subject` starts the refusal where the levels are too many for that."""
    if not model.absorbed:
        return model
    if model.absorbed.kept_inverse is None:
        model.absorbed.kept_inverse = model.absorbed.whole_inverse(model.solution.inverse, _weights(model), subject)
    return _with_inverse(model, model.absorbed.kept_inverse)


def with_rough_level_errors(model: Model) -> Model:
    """Exactly if that is quick. Otherwise hat values are right on average, which is all that a check needs."""
    if not model.absorbed or model.absorbed.is_quick_to_invert:
        return with_level_errors(model, "This check")
    if model.absorbed.kept_rough_inverse is None:
        model.absorbed.kept_rough_inverse = model.absorbed.rough_inverse(model.solution.inverse, _weights(model))
    return _with_inverse(model, model.absorbed.kept_rough_inverse)


def with_errors_along(model: Model, combinations: Floats) -> Model:
    """Exactly, for these combinations of the parameters, however many the levels are."""
    if not (model.absorbed and combinations[:, model.absorbed.span].any()):
        return model
    return _with_inverse(model, model.absorbed.inverse_along(model.solution.inverse, _weights(model), combinations))


def _weights(model: Model) -> Floats:
    """Those behind the fit's inverse information."""
    assert model.glm
    return model.glm.working_weights(model.frame.blocks.in_memory())


def _with_inverse(model: Model, inverse: Inverse) -> Model:
    assert model.absorbed
    problem = model.problem
    if inverse.diagonal.any():
        largest_factor = model.absorbed.span.start + np.arange(model.absorbed.dummies.spans[0].stop)
        problem = replace(problem, design=replace(problem.design, diagonal_block=largest_factor))
    other = replace(model, problem=problem, solution=replace(model.solution, inverse=inverse))
    vars(other)["absorbed"] = model.absorbed  # which spares finding its rank again
    return other
