"""The part of minus the log-likelihood that its quadratic approximation misses, from the rows that move far."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.problem import Problem
from poisreg.predictors import entry


class Remainder(NamedTuple):
    value: float
    gradient: Floats  # by beta
    far_quadratic: float  # these rows' share of change' information change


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
        linear = quadratic = 0.0
        gradients = {}
        for name, move in moves.items():
            fall_in_score = reduce(np.add, (entry(centre.information, name, other) * moves[other] for other in moves))
            linear -= float(move @ centre.scores[name])
            quadratic += float(move @ fall_in_score)
            gradients[name] = self._rows.transposed_times(centre.scores[name] - fall_in_score - moved.scores[name])
        value = (moved.objective - centre.objective) / 2 - linear - quadratic / 2
        return Remainder(value, design.score(gradients), quadratic)
