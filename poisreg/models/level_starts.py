"""New starts for a climb that has left some levels of a large factor below their own highest maximum.

Given the slopes, each level of the zero part is a small zero-inflated model by itself. It may have one maximum without
any inflation and another with much, and which of them a climb reaches is chance.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.level_blocks import LevelBlocks
from poisreg.engine.least_squares import least_squares
from poisreg.engine.separation import STILL_MOVING
from poisreg.engine.solution import Solution
from poisreg.models.count_search import CountSearch
from poisreg.models.parameters import Term, columns_of
from poisreg.predictors import Predictor

# Probabilities of an excess zero, in the row of a level that has the highest.
_LOST = 1e-6  # so small that a Newton step from it gains less than the stopping rule can see
_LITTLE = 1e-3  # large enough for that rule, and too small to overshoot a maximum
_MUCH = 0.9  # beyond the dip between a level's two maxima

_TRIAL_STEPS = 6  # by then a level is near the height of its other maximum
_LEAST_GAIN = 1e-3  # of a level, in -2 log-likelihood; less may be the rest of the way to the same limit


class LevelStarts:
    def __init__(self, search: CountSearch, terms: list[Term], level_blocks: LevelBlocks, climb: Solution) -> None:
        self._search = search
        self._problem = search.problem
        self._link = search.distribution.links["zero"]
        self._level_blocks = level_blocks
        self._climb = climb
        self._predictors = search.problem.predictors(climb.beta)
        intercepts = columns_of([term for term in terms if not term.key])  # they are the reference level's own
        self._own_columns = np.intersect1d(climb.estimated, np.union1d(level_blocks.columns, intercepts))

    @classmethod
    def of(cls, search: CountSearch, terms: list[Term], climb: Solution) -> Self | None:
        """None without a large factor in the zero part."""
        design = search.problem.design
        if not (design.level_blocks and design.alone("zero").level_blocks):
            return None
        return cls(search, terms, design.level_blocks, climb)

    def with_inflation_restored(self) -> Floats | None:
        """With a little inflation in each level that lost it on the way, and would now gain by some. None if none did.

        The likelihood is too flat out there for Newton's method to come back by itself.
        """
        if self._climb.inverse.is_definite:
            return None  # such a level is at a saddle, where the information is not
        lost, little = self._link.linkfun(np.array([_LOST, _LITTLE]))
        last_moves = self._problem.design.times(self._climb.last_change)

        def where_rising(block: Block) -> Floats:
            eta = self._predictors(block)["zero"]
            return np.where((eta < lost) & (last_moves(block)["zero"] > STILL_MOVING), eta, -np.inf)

        highest = self._highest_by_level(where_rising)
        if np.isinf(highest).all():
            return None
        return self._with_zero_part_shifted(little - highest)

    def at_other_maxima(self) -> Floats | None:
        """With each level at its other maximum, if that is the higher one. None if it is so for no level."""
        lost, little, much = self._link.linkfun(np.array([_LOST, _LITTLE, _MUCH]))
        highest = self._highest_by_level(lambda block: self._predictors(block)["zero"])
        start = self._with_zero_part_shifted(np.where(highest > little, lost, much) - highest)
        trial = self._search.with_maxit(_TRIAL_STEPS).run(self._own_columns, start, has_start=True)
        if trial is None:
            return None
        gains = self._objectives_by_level(self._climb.beta) - self._objectives_by_level(trial.beta)
        is_higher = gains > _LEAST_GAIN
        if not is_higher.any():
            return None
        moves = self._problem.design.times((trial.beta - self._climb.beta).astype(float))

        def change_in(predictor: Predictor) -> Floats:
            return self._change(predictor, lambda block: moves(block)[predictor] * is_higher[self._levels(block)])

        return self._climb.beta + change_in("mean") + change_in("zero")

    def _levels(self, block: Block) -> Integers:
        return self._level_blocks.levels_of_rows(block)

    def _highest_by_level(self, values_in: Callable[[Block], Floats]) -> Floats:
        return self._problem.blocks.reduce(
            lambda block: self._level_blocks.highest(block, values_in(block)), merge=np.maximum
        )

    def _objectives_by_level(self, beta: Floats) -> Floats:
        predictors = self._problem.predictors(beta)

        def sums(block: Block) -> Floats:
            objectives = self._problem.likelihood.row_objectives(block, predictors(block))
            return np.bincount(self._levels(block), objectives, self._level_blocks.levels).astype(float)

        return self._problem.blocks.reduce(sums)

    def _with_zero_part_shifted(self, shifts: Floats) -> Floats:
        """A level whose shift is not finite stays as it is."""
        shifts = np.where(np.isfinite(shifts), shifts, 0)
        return self._climb.beta + self._change("zero", lambda block: shifts[self._levels(block)])

    def _change(self, predictor: Predictor, moves_in: Callable[[Block], Floats]) -> Floats:
        """Of all parameters, so that a predictor makes these moves. A regression finds it for any coding."""
        design = self._problem.design
        blocks = self._problem.blocks.changed(lambda block: replace(block, y=moves_in(block), weights=None, offsets={}))
        alone = design.alone(predictor)
        change = np.zeros(design.size)
        if fitted := least_squares(blocks, alone, design.within(predictor, self._own_columns), np.zeros(alone.size)):
            change[design.spans[predictor]] = fitted.beta
        return change
