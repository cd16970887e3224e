"""Separation: estimates that do not exist, because the likelihood rises for ever in some direction.

A Newton step solves the score equations with the means linearised. If it moves no row far towards the end of the
range where its response lies, those linearised means are valid, which proves that a maximum exists (Stiemke's
lemma). Otherwise the moving rows are suspects, and are set aside until the others give that proof. A direction of
recession must then leave those others unmoved, and a small linear program decides whether there is one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS
from poisreg.design.sums import Largest, Smallest
from poisreg.engine.control import Control
from poisreg.engine.problem import Direction, Problem
from poisreg.engine.rank import Dependence, find_dependence
from poisreg.engine.recession_cone import RecessionCone, distinct_rows
from poisreg.engine.solution import Separation, Solution
from poisreg.errors import FitError
from poisreg.predictors import Predictor

Maximise = Callable[[Problem, Integers, Floats, Control], Solution | None]  # over some columns, from a start
Refit = Callable[[Problem, Integers, Floats], Solution | None]

STILL_MOVING = 0.01  # below the working residual of a separated row under every link
_BARELY_MOVING = 1e-6  # as a zero right beside a positive count does; a row that has converged mostly moves less
_LOST_IN_ROUNDING = 1e-13  # a mean or a probability that is a few hundred units in the last place of 1
# Rows this near a limit are suspects of going there, whichever way the last step took them. The stopping rule cannot
# see a small move of such an inflation. A mean must be far smaller, since rare events have small means in every row.
_NEAR_LIMIT: dict[Predictor, float] = {"zero": 1e-5, "mean": _LOST_IN_ROUNDING}
_MOST_ROUNDS = 50  # each adds suspects, and two or three are usual
_SAME_HEIGHT = 1e-6  # relative; the limit cannot be worse than a point on the way, but for the stopping rule
_NO_MARGIN = 1e-9  # beside the largest move; a smaller one may be rounding

# A direction of recession is scaled to move each separated row by at least 1, and no other row but for rounding.
_HALFWAY = 0.5  # between those two, so it tells the separated rows from the others
_CLEARLY_UNMOVED = 0.1  # a move this far below 1 is rounding
_LEAST_MOVE = 1e-6  # a new row may move by far less than 1, and still go to its limit
_ROUNDING_MARGIN = 4.0  # new rows may have more rounding than the fit's own


class Suspects(NamedTuple):
    problem: Problem  # with the suspects at their limits
    free: Dependence  # the directions that the other rows leave undetermined


def may_be_infinite(problem: Problem, solution: Solution) -> bool:
    """Whether the last step still moved some predictor, as it does on the way to a limit, or some limit is reached."""
    if solution.is_surely_finite:
        return False
    (moves,) = problem.largest_moves(solution.last_change)
    return max(moves.values()) >= STILL_MOVING or flat_columns(problem, solution.estimated, solution.beta).size > 0


def flat_columns(problem: Problem, columns: Integers, beta: Floats) -> Integers:
    """Those of `columns` that are aliased without the rows which `beta` has taken to their limits, but for rounding."""
    nearness = dict.fromkeys(problem.likelihood.links_that_run_far, _LOST_IN_ROUNDING)
    without_flat_rows = problem.with_near_rows_at_limit(beta, nearness)
    if not nearness or rows_at_limit(without_flat_rows) == rows_at_limit(problem):
        return NO_COLUMNS
    return find_dependence(without_flat_rows, columns).columns


def with_separation(
    problem: Problem, solution: Solution, control: Control, maximise: Maximise
) -> tuple[Problem, Solution]:
    """The same fit if its maximum exists; else its limit, with the separated rows at infinity."""
    if not may_be_infinite(problem, solution):
        return problem, solution

    def refit(problem: Problem, columns: Integers, start: Floats) -> Solution | None:
        return maximise(problem, columns, start, control_of_refits(control))

    with problem.blocks.busy():
        at_limit, limit = _at_any_limit(problem, solution, _set_aside_moving_rows(problem, solution, refit), refit)
        if at_limit is problem or not _may_go_further(at_limit, limit):
            return at_limit, limit
        suspects = _set_aside_moving_rows(_with_means_of_sure_zeros_set_aside(at_limit, limit), limit, refit)
        return _at_any_limit(at_limit, limit, suspects, refit)


def _may_go_further(at_limit: Problem, limit: Solution) -> bool:
    """With zero inflation one limit can open another, since sure zeros no longer hold back a slope of the counts."""
    return bool(at_limit.likelihood.links_that_run_far) and may_be_infinite(at_limit, limit)


def _with_means_of_sure_zeros_set_aside(at_limit: Problem, limit: Solution) -> Problem:
    """Those that move at all. The likelihood does not depend on them, so they must not seem to determine a slope."""
    moves = at_limit.design.expand(limit.last_change)["mean"]
    moving = Direction({"mean": moves}, _BARELY_MOVING, only_sure_zeros=True)
    return replace(at_limit, directions=(*at_limit.directions, moving))


def control_of_refits(control: Control) -> Control:
    """These refits are no steps that the user counted, so a small maxit does not bind them."""
    return replace(control, maxit=max(control.maxit, Control().maxit))


def is_as_high(limit: Solution, on_the_way: Solution) -> bool:
    return limit.objective <= on_the_way.objective + _SAME_HEIGHT * (1 + abs(on_the_way.objective))


def _at_any_limit(
    problem: Problem, solution: Solution, suspects: Suspects | None, refit: Refit
) -> tuple[Problem, Solution]:
    if suspects is None:
        return problem, solution
    direction = _direction_of_recession(suspects, solution)
    if direction is None:
        return problem, solution

    # Only now are the separated rows known exactly, and with them the directions that the rest leave free.
    separated = replace(problem, directions=(Direction(problem.design.expand(direction), _HALFWAY),))
    has_every_suspect = rows_at_limit(separated) == rows_at_limit(suspects.problem)  # only suspects can be separated
    free = suspects.free if has_every_suspect else find_dependence(separated, solution.estimated)
    direction = free.null @ direction[free.columns]
    at_limit = replace(problem, directions=(clear_of_rounding(problem, direction),))
    limit = _refit_other_rows(at_limit, solution, free, refit)
    if not (limit and is_as_high(limit, solution)):
        return problem, solution
    return at_limit, replace(
        limit,
        estimated=np.union1d(limit.estimated, free.columns),
        aliased=solution.aliased.joined(limit.aliased) if solution.aliased else limit.aliased,
        history=solution.history,
        separation=Separation(
            direction, free, rows_at_limit(at_limit), cone(at_limit, free.null, direction[free.columns])
        ),
    )


def _set_aside_moving_rows(problem: Problem, solution: Solution, refit: Refit) -> Suspects | None:
    """None means that the rows which stay determine every coefficient."""
    free = None
    latest: Solution | None = solution
    for _ in range(_MOST_ROUNDS):
        if latest is None:
            return None
        moving = Direction(problem.design.expand(latest.last_change), STILL_MOVING, only_where_allowed=True)
        with_more = problem.with_near_rows_at_limit(latest.beta, _NEAR_LIMIT)
        with_more = replace(with_more, directions=(*with_more.directions, moving))
        if rows_at_limit(with_more) == rows_at_limit(problem):
            break
        problem = with_more
        free = find_dependence(problem, solution.estimated)
        latest = _refit_other_rows(problem, solution, free, refit)
    return Suspects(problem, free) if free and len(free.columns) else None


def _refit_other_rows(problem: Problem, solution: Solution, free: Dependence, refit: Refit) -> Solution | None:
    return refit(problem, np.setdiff1d(solution.estimated, free.columns), free.removed_from(solution.beta))


def rows_at_limit(problem: Problem) -> dict[Predictor, int]:
    return problem.blocks.reduce(
        lambda block: {name: int(np.count_nonzero(signs)) for name, signs in problem.limit_signs(block).items()}
    )


def _direction_of_recession(suspects: Suspects, solution: Solution) -> Floats | None:
    """A direction that moves as many suspects as any can, each by 1 or more, and no other row."""
    problem, free = suspects
    # The iterations have usually found one already.
    for guess in (solution.last_change, solution.beta):
        direction = free.null @ guess[free.columns].astype(float)
        least, most = _range_of_moves(problem, direction)
        if least > _NO_MARGIN * most:
            return direction / least

    weights = moving_most_rows(distinct_rows(_moves_towards_limits(problem, free.null)))
    return None if weights is None else free.null @ weights


def _range_of_moves(problem: Problem, direction: Floats) -> tuple[float, float]:
    """The least and the most that a direction moves a suspect towards its limit."""
    x_times_direction = problem.design.times(direction)

    def extremes(block: Block) -> tuple[Smallest, Largest]:
        moves = x_times_direction(block)
        signs = problem.limit_signs(block)
        towards_limit = np.concatenate([(moves[name] * signs[name])[signs[name] != 0] for name in signs])
        return Smallest(towards_limit.min(initial=np.inf)), Largest(towards_limit.max(initial=0))

    return problem.blocks.reduce(extremes)


def moving_most_rows(moves: sparse.csr_array) -> Floats | None:
    """The weights u that maximise sum(t), subject to 0 <= t <= 1 and t <= moves @ u. None if no row can move."""
    from scipy.optimize import linprog

    rows, width = moves.shape
    if not rows:
        return None
    units = abs(moves).max(axis=0).toarray().ravel()
    units[units == 0] = 1
    # SciPy's stubs leave out that these methods take a sparse matrix.
    constraints: Any = sparse.hstack([-moves @ sparse.diags_array(1 / units), sparse.eye_array(rows)])
    for method in ("highs", "highs-ipm"):
        result = linprog(
            np.concatenate([np.zeros(width), -np.ones(rows)]),
            A_ub=constraints,
            b_ub=np.zeros(rows),
            bounds=[(None, None)] * width + [(0, 1)] * rows,
            method=method,
        )
        if result.success and result.x is not None:
            moved_rows = round(result.x[width:].sum())
            return result.x[:width] / units if moved_rows else None
    # The program is feasible and bounded, so a failure is the solver's and proves nothing about the data.
    raise FitError(
        "Some estimates seem to run to infinity, but the linear program that decides this failed "
        f"({result.message}). Centre and scale the predictors, or merge rare levels."
    )


def clear_of_rounding(problem: Problem, direction: Floats) -> Direction:
    """With a least move above the rounding in the unmoved rows, which is large for a predictor far from its origin."""
    x_times_direction = problem.design.times(direction)

    def largest_rounding(block: Block) -> Largest:
        moves = x_times_direction(block)
        sizes = np.concatenate([abs(moves[name]) * problem.counted_indicator(block, name) for name in moves])
        return Largest(sizes.max(initial=0, where=sizes < _CLEARLY_UNMOVED))

    least_move = max(_LEAST_MOVE, _ROUNDING_MARGIN * problem.blocks.reduce(largest_rounding))
    return Direction(problem.design.expand(direction), least_move)


def cone(at_limit: Problem, null: sparse.csc_array, inside: Floats | None = None) -> RecessionCone:
    """Of the free directions `null`. The weights of one direction `inside` it, if they are known, spare some work."""
    return RecessionCone.of(_moves_towards_limits(at_limit, null), inside)


def _moves_towards_limits(at_limit: Problem, null: sparse.csc_array) -> sparse.csr_array:
    """How each of the directions `null` moves each row that is at its limit towards it."""
    moves = {name: at_limit.design.sparse_moves(name, null) for name in at_limit.design.predictors}

    def moves_in(block: Block) -> sparse.csr_array:
        parts = []
        for name, signs in at_limit.limit_signs(block).items():
            rows = (signs != 0) & at_limit.likelihood.informative_rows(block, name)
            parts.append(sparse.diags_array(signs[rows]) @ moves[name](block[rows]))
        return _stacked(*parts)

    return at_limit.blocks.reduce(moves_in, merge=_stacked)


def _stacked(*parts: sparse.csr_array) -> sparse.csr_array:
    return sparse.vstack(parts, format="csr")
