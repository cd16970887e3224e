"""The part of minus the log-likelihood that its quadratic approximation misses, from the rows that move far.

When the coefficient of one level is held away from its estimate, only the rows of that level and of the reference
level move much. For all others the quadratic is right to many digits, so they need not be visited again.
"""

import operator
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.engine.problem import Problem
from poisreg.predictors import entry


class Remainder(NamedTuple):
    value: float
    gradient: Floats  # by beta


def _total_information(problem: Problem, beta: Floats) -> float:
    """The sum of the sizes of all rows' information."""
    predictors = problem.predictors(beta)

    def information_in(block: Block) -> float:
        information = problem.likelihood.observed_terms(block, predictors(block)).information
        return sum(float(np.abs(values).sum()) for values in information.values())

    return problem.blocks.reduce(information_in)


def moves_far(problem: Problem, beta: Floats, changes: Floats, tolerances: Floats) -> Mask:
    """Changes x rows: the rows that each column of `changes` moves far.

    The quadratic misses less than the tolerance of the other rows' deviance. On a log or logit scale it misses about
    w m^3 / 3 in a row of information w that moves by m. Those errors have both signs and most moves are below the
    bound, so their sum is usually far below the tolerance.
    """
    negligible_moves = np.cbrt(3 * tolerances / _total_information(problem, beta))
    expanded = problem.design.expand(changes / negligible_moves)

    def far_in(block: Block) -> list[Mask]:
        is_far = np.logical_or.reduce([np.abs(block.times(part)) > 1 for part in expanded.values()])
        return [np.ascontiguousarray(is_far.T)]

    return np.hstack(problem.blocks.reduce(far_in, merge=operator.add, width=len(tolerances)))


class FarRows:
    """Some rows, and their quadratic approximation about `beta`."""

    def __init__(self, problem: Problem, beta: Floats, rows: Block) -> None:
        self._problem = problem
        self._rows = rows
        self._eta = problem.predictors(beta)(rows)
        self._at_centre = problem.likelihood.observed_terms(rows, self._eta)

    def remainder(self, change: Floats) -> Remainder:
        """Minus their log-likelihood at beta + change, less its quadratic approximation."""
        design = self._problem.design
        centre = self._at_centre
        moves = design.times(change)(self._rows)
        moved = self._problem.likelihood.observed_terms(
            self._rows, {name: eta + moves[name] for name, eta in self._eta.items()}
        )
        value = (moved.objective - centre.objective) / 2
        gradients = {}
        for name, move in moves.items():
            fall_in_score = sum(entry(centre.information, name, other) * moves[other] for other in moves)
            value -= float(move @ (fall_in_score / 2 - centre.scores[name]))
            gradients[name] = self._rows.transposed_times(centre.scores[name] - fall_in_score - moved.scores[name])
        return Remainder(value, design.score(gradients))
