"""The end of a climb whose zero part, with an intercept for each of many levels, is turning into a step.

With few events in a level, the likelihood often rises for ever with the zero part's slope. In the limit, each level's
zeros beyond its last positive count are sure zeros, and the rows before it have no inflation. Newton's method may
stall on the way, and leaves some levels' thresholds stuck between two zeros. So a climb starts again from that limit.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.level_blocks import LevelBlocks
from poisreg.design.sums import Smallest
from poisreg.engine.least_squares import least_squares
from poisreg.engine.problem import Problem
from poisreg.families.links import Link
from poisreg.models.inflation_starts import EVEN_ODDS, NEARLY_NONE, TIED

# The zero part is nearly a step once most rows' predictors are this far from that of their level's last positive
# count. That is about its slope for one standard deviation.
_STEEP = 50.0
_SAME_PLACE = TIED * _STEEP


def has_one_slope(problem: Problem, columns: Integers) -> bool:
    """Whether the zero part has a single slope among `columns`, besides an intercept for each of many levels.

    Only then is the step the very limit of a climb. With several slopes, a climb still turns as it steepens.
    """
    level_blocks = _levels_with_intercepts(problem)
    if level_blocks is None:
        return False
    free_or_of_levels = np.union1d(problem.design.within("zero", columns), level_blocks.columns)
    return len(free_or_of_levels) == level_blocks.levels + 1


def _levels_with_intercepts(problem: Problem) -> LevelBlocks | None:
    level_blocks = problem.design.alone("zero").level_blocks
    return level_blocks if level_blocks and level_blocks.slots == 1 and not problem.directions else None


def as_step(problem: Problem, link: Link, columns: Integers, beta: Floats) -> Floats | None:
    """`beta` with the zero part's `columns` making a step in each level. None if they do not nearly do so yet."""
    span = problem.design.spans["zero"]
    if np.abs(beta[span]).max() < _STEEP:  # steep steps in different places need large intercepts; this spares a pass
        return None
    level_blocks = _levels_with_intercepts(problem)
    if level_blocks is None:
        return None
    design = problem.design.alone("zero")
    columns = problem.design.within("zero", columns)
    held = beta[span].astype(float)
    held[columns] = 0
    places = _Places(problem, level_blocks, design.expand(beta[span].astype(float) - held)["mean"])
    if not places.are_mostly_far():
        return None

    below, between, above = link.linkfun(np.array([NEARLY_NONE, EVEN_ODDS, 1 - NEARLY_NONE]))
    # No steeper than this, or every row would be so flat that the slope had no information left.
    steepening = (above - below) / places.least_gap()
    # A zero in the same place as the last positive count shares its inflation, which may then stay finite.
    at_threshold = np.select([~places.has_positive, places.has_tied_zero()], [above, between], below)

    def with_step_as_response(block: Block) -> Block:
        step = at_threshold[level_blocks.levels_of_rows(block)] + steepening * places.beyond_threshold(block)
        return replace(block, y=step, weights=None, offsets={})

    fitted = least_squares(problem.blocks.changed(with_step_as_response), design, columns, np.zeros(design.size))
    return np.concatenate([beta[: span.start], held + fitted.beta]) if fitted else None


class _Places:
    """Where the rows lie along a predictor, Z @ expanded, and where each level's step belongs.

    Attributes:
        thresholds: For each level, the place of its last positive count, or else that of its first zero.
    """

    def __init__(self, problem: Problem, level_blocks: LevelBlocks, expanded: Floats) -> None:
        self._blocks = problem.blocks
        self._level_blocks = level_blocks
        self._expanded = expanded
        last_positive = self._highest(lambda block: np.where(block.y > 0, block.times(expanded), -np.inf))
        first = -self._highest(lambda block: -block.times(expanded))
        self.has_positive = np.isfinite(last_positive)
        self.thresholds = np.where(self.has_positive, last_positive, first)

    def beyond_threshold(self, block: Block) -> Floats:
        return block.times(self._expanded) - self.thresholds[self._level_blocks.levels_of_rows(block)]

    def are_mostly_far(self) -> bool:
        def far_less_near(block: Block) -> float:
            return float(block.weighted(np.sign(np.abs(self.beyond_threshold(block)) - _STEEP)).sum())

        return self._blocks.reduce(far_less_near) > 0

    def least_gap(self) -> float:
        """From a last positive count to the next zero of its level."""

        def least_in(block: Block) -> Smallest:
            gaps = self.beyond_threshold(block)
            follows_positive = self.has_positive[self._level_blocks.levels_of_rows(block)] & (gaps > _SAME_PLACE)
            return Smallest(gaps.min(initial=np.inf, where=follows_positive))

        return self._blocks.reduce(least_in)

    def has_tied_zero(self) -> Mask:
        return (
            self._highest(lambda block: 1.0 * ((block.y == 0) & (abs(self.beyond_threshold(block)) <= _SAME_PLACE))) > 0
        )

    def _highest(self, values_in: Callable[[Block], Floats]) -> Floats:
        """In each level."""

        def highest_in(block: Block) -> Floats:
            highest = np.full(self._level_blocks.levels, -np.inf)
            np.maximum.at(highest, self._level_blocks.levels_of_rows(block), values_in(block))
            return highest

        return self._blocks.reduce(highest_in, merge=np.maximum)
