"""Starts at which a zero part with an intercept for each of many levels is a step in each level.

Sort a level's rows by the zero part's predictor. As the slope runs to infinity, the zeros beyond the last positive
count become sure zeros, and the other rows lose all inflation:

    y            0  2  0  1  0  0
    inflation    0  0  0  0  1  1

With few events in each level, the likelihood is often highest in that limit. Newton's method may stall on the way, or
stop at a lower, finite maximum. But the limit can be written down, so a climb can start there.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS
from poisreg.design.level_blocks import LevelBlocks
from poisreg.design.sums import Smallest
from poisreg.engine.least_squares import least_squares
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.families.links import Link
from poisreg.models.inflation_starts import EVEN_ODDS, NEARLY_NONE, TIED

# A zero part is nearly a step once the rows' predictors are on average this far from their level's threshold.
# Few rows then have an inflation that is not all but 0 or 1.
_STEEP = 10.0


def is_nearly_steps(problem: Problem, climb: Solution) -> bool:
    """Whether a climb ended with a zero part that rises steeply within each of many levels."""
    level_blocks = _levels_with_intercepts(problem)
    if level_blocks is None:
        return False
    predictor = problem.design.expand(climb.beta.astype(float))["zero"]
    return _Thresholds(problem, level_blocks, predictor).mean_distance > _STEEP


def steps_in_levels(problem: Problem, link: Link, columns: Integers, climb: Solution) -> Iterator[Floats]:
    """The coefficients of a `climb` over `columns`, with those of the zero part changed to make steps."""
    level_blocks = _levels_with_intercepts(problem)
    if level_blocks is None:
        return
    design = problem.design.alone("zero")
    columns = problem.design.within("zero", columns)
    aliased = problem.design.within("zero", climb.aliased.columns) if climb.aliased else NO_COLUMNS
    # The levels' columns count even if a profile holds one. What is left after an intercept for each level are slopes.
    slopes = len(np.union1d(columns, level_blocks.columns)) - len(aliased) - level_blocks.levels
    if slopes == 1:
        signs = [1, -1]  # the zeros at the levels' other end may do better
    elif slopes > 1 and not climb.converged and is_nearly_steps(problem, climb):
        signs = [1]  # each combination of the slopes has its own limit, so only that of a stalled climb is tried
    else:
        return

    count_part, zero_part = np.split(climb.beta, [problem.design.spans["zero"].start])
    held = zero_part.astype(float)
    held[columns] = 0
    predictor = design.expand(zero_part.astype(float) - held)["mean"]
    for sign in signs:
        with_step_as_response = _Thresholds(problem, level_blocks, sign * predictor).step(link)
        if with_step_as_response is None:
            continue
        # The step is linear in the columns, so a regression on them finds its coefficients.
        fitted = least_squares(problem.blocks.changed(with_step_as_response), design, columns, np.zeros(design.size))
        if fitted:
            yield np.concatenate([count_part, held + fitted.beta])


def _levels_with_intercepts(problem: Problem) -> LevelBlocks | None:
    """Of a large factor whose levels have one column each in the zero part, while no row is at its limit."""
    level_blocks = problem.design.alone("zero").level_blocks
    return level_blocks if level_blocks and level_blocks.slots == 1 and not problem.directions else None


class _Thresholds:
    """Where on a predictor, Z @ expanded, each level steps up: at its last positive count, or else its first zero.

    Attributes:
        mean_distance: Of the rows from their level's threshold.
    """

    def __init__(self, problem: Problem, level_blocks: LevelBlocks, expanded: Floats) -> None:
        self._blocks = problem.blocks
        self._level_blocks = level_blocks
        self._expanded = expanded
        last_positive = self._highest_by_level(lambda block: np.where(block.y > 0, block.times(expanded), -np.inf))
        first = -self._highest_by_level(lambda block: -block.times(expanded))
        self._has_positive = np.isfinite(last_positive)
        self._thresholds = np.where(self._has_positive, last_positive, first)
        self.mean_distance = self._mean_distance()
        self._tied_within = TIED * self.mean_distance

    def step(self, link: Link) -> Callable[[Block], Block] | None:
        """Gives a block whose response is the step's linear predictor. None if no zero lies beyond a positive count."""
        least_gap = self._least_gap()
        if least_gap == np.inf:
            return None
        no_inflation, even_odds, sure_zero = link.linkfun(np.array([NEARLY_NONE, EVEN_ODDS, 1 - NEARLY_NONE]))
        # No steeper than this, or every row would be so flat that the slope had no information left.
        slope = (sure_zero - no_inflation) / least_gap
        # A zero that is tied with the last positive count shares its inflation, which may then stay finite.
        at_last_positive = np.where(self._has_tied_zero(), even_odds, no_inflation)
        at_threshold = np.where(self._has_positive, at_last_positive, sure_zero)

        def with_step_as_response(block: Block) -> Block:
            eta = at_threshold[self._level_blocks.levels_of_rows(block)] + slope * self._beyond_threshold(block)
            return replace(block, y=eta, weights=None, offsets={})

        return with_step_as_response

    def _beyond_threshold(self, block: Block) -> Floats:
        return block.times(self._expanded) - self._thresholds[self._level_blocks.levels_of_rows(block)]

    def _mean_distance(self) -> float:
        def totals(block: Block) -> tuple[float, float]:
            return block.weighted(np.abs(self._beyond_threshold(block))).sum(), block.row_weights().sum()

        distance, weight = self._blocks.reduce(totals)
        return float(distance / weight)

    def _least_gap(self) -> float:
        """From a last positive count to the next zero of its level."""

        def least_in(block: Block) -> Smallest:
            gaps = self._beyond_threshold(block)
            has_positive = self._has_positive[self._level_blocks.levels_of_rows(block)]
            return Smallest(gaps.min(initial=np.inf, where=has_positive & (gaps > self._tied_within)))

        return self._blocks.reduce(least_in)

    def _has_tied_zero(self) -> Mask:
        def tied_zero_indicator(block: Block) -> Floats:
            is_at_threshold = np.abs(self._beyond_threshold(block)) <= self._tied_within
            return (is_at_threshold & (block.y == 0)).astype(float)

        return self._highest_by_level(tied_zero_indicator) > 0

    def _highest_by_level(self, values_in: Callable[[Block], Floats]) -> Floats:
        def highest_in(block: Block) -> Floats:
            highest = np.full(self._level_blocks.levels, -np.inf)
            np.maximum.at(highest, self._level_blocks.levels_of_rows(block), values_in(block))
            return highest

        return self._blocks.reduce(highest_in, merge=np.maximum)
