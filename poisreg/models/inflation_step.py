"""The limits at which a zero part with an intercept for each of many levels is a step in each level.

Sort a level's rows by the zero part's predictor. As the slope runs to infinity, the zeros beyond the last positive
count become sure zeros, and the other rows lose all inflation:

    y            0  2  0  1  0  0
    inflation    0  0  0  0  1  1

With few events in each level, the likelihood is often highest in that limit. Newton's method may stall on the way, or
stop at a lower, finite maximum. But the limit can be written down, so a climb can start there.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.design.level_blocks import LevelBlocks
from poisreg.design.sums import Smallest
from poisreg.engine.least_squares import least_squares
from poisreg.engine.problem import Problem
from poisreg.engine.separation import STILL_MOVING
from poisreg.engine.solution import Solution
from poisreg.families.links import Link
from poisreg.models.count_search import CountSearch
from poisreg.models.inflation_starts import EVEN_ODDS, NEARLY_NONE, TIED
from poisreg.models.parameters import Parameters, Term, columns_of

# A zero part is nearly a step once the rows' predictors are on average this far from their level's threshold.
# Few rows then have an inflation that is not all but 0 or 1.
_STEEP = 10.0
# Beside a normal predictor, a smaller share of the rows is then within 1 of the threshold. If more are, it is some
# category without inflation that lies so far out.
_FEW_ROWS = 0.1
_AT_LIMIT = 0.5  # of the predictor that gives nearly no inflation; a step leaves only tied rows nearer to 0
_TRIAL_STEPS = 2  # the first makes most of the gain, and the second shows how little is left


def ends_in_steps(parameters: Parameters) -> bool:
    """Whether a fit is at such a limit."""
    separation = parameters.solution.separation
    level_blocks = _levels_with_intercepts(parameters.design)
    if not (separation and level_blocks):
        return False
    slopes = _slopes(parameters.design, parameters.terms, level_blocks)
    has_infinite_slope = (np.isinf(parameters.estimates) & ~parameters.has_open_sign)[slopes].any()
    return bool(has_infinite_slope and separation.rows_at_limit["zero"] > (1 - _FEW_ROWS) * parameters.frame.nobs)


def _levels_with_intercepts(design: Design) -> LevelBlocks | None:
    """Of a large factor whose levels have one column each in the zero part."""
    level_blocks = design.alone("zero").level_blocks
    return level_blocks if level_blocks and level_blocks.slots == 1 else None


def _slopes(design: Design, terms: list[Term], level_blocks: LevelBlocks) -> Integers:
    """The columns of the zero part, but for the intercept and the levels'."""
    of_effects = columns_of([term for term in terms if term.predictor == "zero" and term.key])
    return np.setdiff1d(of_effects, design.spans["zero"].start + level_blocks.columns)


class LevelSteps:
    """For a large factor whose levels have one column each in the zero part, while no row is at its limit."""

    def __init__(self, search: CountSearch, terms: list[Term], level_blocks: LevelBlocks) -> None:
        self._search = search
        self._problem = search.problem
        self._link = search.distribution.links["zero"]
        self._span = search.problem.design.spans["zero"]
        self._level_blocks = level_blocks
        self._slopes = _slopes(search.problem.design, terms, level_blocks)

    @classmethod
    def of(cls, search: CountSearch, terms: list[Term]) -> Self | None:
        level_blocks = _levels_with_intercepts(search.problem.design)
        return cls(search, terms, level_blocks) if level_blocks and not search.problem.directions else None

    def are_near(self, beta: Floats) -> bool:
        """Whether the zero part rises steeply within each level."""
        predictor = self._problem.design.expand(beta.astype(float))["zero"]
        thresholds = _Thresholds(self._problem, self._level_blocks, predictor)
        return thresholds.mean_distance > _STEEP and thresholds.share_on_slope() < _FEW_ROWS

    def search_that_gives_way(self, columns: Integers) -> CountSearch:
        """Its long climbs stop once they are near steps. Going on would take the longer, the more levels there are."""
        if not np.isin(self._slopes, columns).any():
            return self._search
        return replace(self._search, problem=replace(self._problem, has_known_limit=self.are_near))

    def limits(self, columns: Integers, climb: Solution, bar: float) -> Iterator[Solution]:
        """The maxima at the steps that a `climb` over `columns` suggests, unless their objectives stay above `bar`."""
        if climb.aliased:
            columns = np.setdiff1d(columns, climb.aliased.columns)
        # The likelihood is flat in the slopes there, and only the count part and tied rows are left to fit.
        others = np.setdiff1d(columns, self._slopes)
        for start in self._starts(columns, climb):
            trial = self._search.with_maxit(_TRIAL_STEPS).run(others, start, has_start=True)
            if trial is None:
                continue
            # All further steps together seldom gain more than the second.
            gain_of_second = trial.history[0].objective - trial.objective if trial.history else 0.0
            if trial.objective - gain_of_second > bar:
                continue
            if limit := self._search.run(others, trial.beta, has_start=True):
                yield self._with_slopes(limit, climb)

    def _starts(self, columns: Integers, climb: Solution) -> Iterator[Floats]:
        """The coefficients of the climb, with those of the zero part changed to make steps."""
        problem = self._problem
        design = problem.design.alone("zero")
        columns = problem.design.within("zero", columns)
        aliased = problem.design.within("zero", climb.aliased.columns) if climb.aliased else NO_COLUMNS
        # The levels' columns count even if a profile holds one. What is left after an intercept for each are slopes.
        slopes = len(np.setdiff1d(np.union1d(columns, self._level_blocks.columns), aliased)) - self._level_blocks.levels
        if slopes == 1:
            signs = [1, -1]  # the zeros at the levels' other end may do better
        elif slopes > 1 and self.are_near(climb.beta):
            signs = [1]  # each combination of the slopes has its own limit, so only the one that is near is tried
        else:
            return

        count_part, zero_part = np.split(climb.beta, [self._span.start])
        held = zero_part.astype(float)
        held[columns] = 0
        predictor = design.expand(zero_part.astype(float) - held)["mean"]
        for sign in signs:
            with_step_as_response = _Thresholds(problem, self._level_blocks, sign * predictor).step(self._link)
            if with_step_as_response is None:
                continue
            # The step is linear in the columns, so a regression on them finds its coefficients.
            blocks = problem.blocks.changed(with_step_as_response)
            if fitted := least_squares(blocks, design, columns, np.zeros(design.size)):
                yield np.concatenate([count_part, held + fitted.beta])

    def _with_slopes(self, limit: Solution, climb: Solution) -> Solution:
        """As if a climb of all coefficients had ended at the limit.

        The search for separation goes by its last change. That is the zero part's own coefficients here, scaled so that
        just the rows at a limit seem to move.
        """
        last_change = limit.last_change.copy()
        at_limit = _AT_LIMIT * np.abs(self._link.linkfun(np.array([NEARLY_NONE, 1 - NEARLY_NONE]))).min()
        last_change[self._span] = limit.beta[self._span] * STILL_MOVING / at_limit
        is_in_zero_part = climb.estimated >= self._span.start
        estimated = np.union1d(limit.estimated[limit.estimated < self._span.start], climb.estimated[is_in_zero_part])
        return replace(limit, estimated=estimated, aliased=climb.aliased, last_change=last_change)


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

    def share_on_slope(self) -> float:
        """Of the rows within 1 of their level's threshold, but not at it."""

        def totals(block: Block) -> tuple[float, float]:
            distances = np.abs(self._beyond_threshold(block))
            weights = block.row_weights()
            return weights[(distances > self._tied_within) & (distances < 1)].sum(), weights.sum()

        on_slope, weight = self._blocks.reduce(totals)
        return float(on_slope / weight)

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
        return self._blocks.reduce(lambda block: self._level_blocks.highest(block, values_in(block)), merge=np.maximum)
