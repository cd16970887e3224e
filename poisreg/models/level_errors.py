"""A model whose inverse information covers its absorbed levels too. A model without any is returned as it is."""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.inverse import Inverse
from poisreg.models.model import Model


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
