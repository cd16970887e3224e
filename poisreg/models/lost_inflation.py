"""A new start for a climb that has stopped where some levels of a large factor would gain by inflation.

On the way a level may lose all its inflation. If the slopes then change so that it wants some back, Newton's method
does not go on, since the likelihood is flat out there and a step promises nothing.
"""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.least_squares import least_squares
from poisreg.engine.separation import STILL_MOVING
from poisreg.engine.solution import Solution
from poisreg.models.count_search import CountSearch

_LOST = 1e-6  # an inflation whose doubling can gain less than the stopping rule sees
_RESTORED = 1e-3  # one whose doubling it does see, and that is too little to overshoot


def with_inflation_restored(search: CountSearch, climb: Solution) -> Floats | None:
    """The coefficients of a `climb`, with a higher intercept in each such level. None if there is no such level."""
    problem = search.problem
    design = problem.design.alone("zero")
    level_blocks = design.level_blocks
    if not level_blocks or climb.inverse.is_definite:
        return None
    lost, restored = search.distribution.links["zero"].linkfun(np.array([_LOST, _RESTORED]))
    predictors = problem.predictors(climb.beta)
    last_moves = problem.design.times(climb.last_change)

    def highest_that_rises(block: Block) -> Floats:
        eta = predictors(block)["zero"]
        rises = (eta < lost) & (last_moves(block)["zero"] > STILL_MOVING)
        return level_blocks.highest(block, np.where(rises, eta, -np.inf))

    highest: Floats = problem.blocks.reduce(highest_that_rises, merge=np.maximum)
    if np.isinf(highest).all():
        return None
    shifts = np.where(np.isinf(highest), 0, restored - highest)

    def with_shift_as_response(block: Block) -> Block:
        return replace(block, y=shifts[level_blocks.levels_of_rows(block)], weights=None, offsets={})

    # A regression finds the coefficients that make these shifts, however the factor is coded.
    columns = problem.design.within("zero", climb.estimated)
    fitted = least_squares(problem.blocks.changed(with_shift_as_response), design, columns, np.zeros(design.size))
    if fitted is None:
        return None
    start = climb.beta.copy()
    start[problem.design.spans["zero"]] += fitted.beta
    return start
