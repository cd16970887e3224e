"""Separation in a model with absorbed factors.

A level whose responses are all 0 has an effect of minus infinity, whatever else is in the model. Such levels are
common, and are set at their limit before the fit. Any other separation is decided as in separation.py: the rows that
are still on their way are set aside, and a linear program looks among the directions that the others leave free.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.dummies import Dummies
from poisreg.engine import separation
from poisreg.engine.absorb.equations import counted_rows
from poisreg.engine.absorb.free import (
    aliased_coefficients,
    basis_of_free_levels,
    for_all_parameters,
    free_levels,
    levels_without_rows,
    no_dependence,
    unweighted_equations,
)
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.redundancy import null_part
from poisreg.engine.control import Control
from poisreg.engine.normal_equations import SHORT_MOVE
from poisreg.engine.problem import Direction, Problem
from poisreg.engine.rank import Dependence
from poisreg.engine.recession_cone import WIDEST_SEARCH, distinct_rows
from poisreg.engine.solution import Separation, Solution
from poisreg.families.distribution import Recession

_MOST_ROUNDS = 30  # each finds further rows at their limit, and one or two are usual
_LEAST_MOVE = 1e-9  # the levels' direction is in whole numbers, but an average over many levels moves by far less
# The solves cannot tell whether a row with so little of the objective is still on its way, so it is a suspect too.
_FAINT = 1e-5
_NEARLY_PERFECT = 1e-2  # an objective below this share of the responses' total is no measure of a typical row
_MANY_ROWS = 100_000  # over so many, what the last step changes in the weights averages out of the errors
_NOISE_OF_MOVE = 1e-7  # beside a direction's largest entry; the solves leave far less


def with_levels_at_limit(problem: Problem) -> Problem:
    """With the absorbed levels at their limit whose responses are all at one end of their range."""
    if not problem.design.layout.absorbed:
        return problem
    rows = problem.blocks.in_memory()
    recession = problem.likelihood.recessions(rows.y).get("mean")
    if recession is None:
        return problem
    dummies = Dummies.of(problem.blocks)
    rounds = _limits_by_round(dummies, recession)
    if not rounds:
        return problem

    direction = np.zeros(problem.design.size)
    for signs in reversed(rounds):  # an earlier level must outweigh the later ones in its rows
        most_from_later_rounds = len(dummies.spans) * np.abs(direction).max()
        direction[problem.design.levels] += signs * (1 + most_from_later_rounds)
    return replace(problem, directions=(Direction(problem.design.expand(direction), _LEAST_MOVE, is_permanent=True),))


def _limits_by_round(dummies: Dummies, recession: Recession) -> list[Floats]:
    """For each round, -1 or 1 for the levels that it sends to minus or plus infinity, and 0 for the others.

    With 0s and 1s, a level that has both may have only one of them once other levels have taken their rows.
    Counts have only one end, so they need only one round.
    """
    has_two_ends = recession.may_fall.any() and recession.may_rise.any()
    rounds: list[Floats] = []
    is_finite = np.ones(dummies.rows, bool)
    for _ in range(_MOST_ROUNDS if has_two_ends else 1):
        cannot_fall = dummies.any_by_level(is_finite & ~recession.may_fall)
        cannot_rise = dummies.any_by_level(is_finite & ~recession.may_rise)
        signs = np.zeros(dummies.size)
        signs[cannot_rise & ~cannot_fall] = -1
        signs[cannot_fall & ~cannot_rise] = 1
        if not signs.any():
            break
        rounds.append(signs)
        if has_two_ends:
            is_finite &= dummies.times(np.abs(signs)) == 0
    return rounds


def with_separation(
    problem: Problem, solution: Solution, control: Control, maximise: separation.Maximise
) -> tuple[Problem, Solution]:
    """As in separation.py, for a design with or without absorbed factors."""
    if not problem.design.layout.absorbed:
        return separation.with_separation(problem, solution, control, maximise)
    with problem.blocks.busy():
        return _at_any_limit(problem, solution, separation.control_of_refits(control), maximise)


def has_errors_of_its_limit(problem: Problem) -> bool:
    """Whether IRLS ran with the separated rows at their limit from the start, and its last weights are close enough.

    With dummies it would go on for many steps, and so end with the weights of the maximum itself.
    """
    return problem.directions[-1].is_permanent and len(problem.blocks.in_memory()) >= _MANY_ROWS


def _at_any_limit(
    problem: Problem, solution: Solution, control: Control, maximise: separation.Maximise
) -> tuple[Problem, Solution]:
    """Take further rows to their limit and refit, for as long as there are any and the likelihood does not fall."""
    design = problem.design
    columns = np.union1d(solution.estimated, solution.aliased.columns) if solution.aliased else solution.estimated
    direction = np.zeros(design.size)
    for of_levels in problem.directions:
        direction[design.levels] = of_levels.expanded["mean"][design.layout.without_absorbed.width :]

    history = solution.history
    for _ in range(_MOST_ROUNDS):
        further = _further_direction(problem, solution, columns)
        if further is None:
            break
        (moves,) = problem.largest_moves(further)
        both = further + direction * (1 + moves["mean"])  # the rows that were at their limit stay there
        permanent = problem.without_directions().directions
        at_limit = replace(problem, directions=(*permanent, separation.clear_of_rounding(problem, both)))
        limit = maximise(at_limit, columns, solution.beta, control)
        if not (limit and separation.is_as_high(limit, solution)):
            break
        problem = at_limit
        solution = limit
        direction = both
    if not problem.directions:
        return problem, solution
    return problem, _as_separated(problem, replace(solution, history=history), columns, direction)


def _further_direction(problem: Problem, solution: Solution, columns: Integers) -> Floats | None:
    """One that takes as many suspects towards their limit as any can, each by 1 or more, and moves no other row."""
    rows = problem.blocks.in_memory()
    is_counted = counted_rows(problem)
    signs = _signs_of_suspects(problem, solution, is_counted)
    is_suspect = signs != 0
    if not is_suspect.any():
        return None
    if solution.aliased:
        # A dependence among all the counted rows moves them by rounding alone, which the linear program would magnify.
        aliased = aliased_coefficients(problem, columns, unweighted_equations(problem, is_counted))
        columns = np.setdiff1d(columns, aliased.columns)

    others = unweighted_equations(problem, is_counted & ~is_suspect)
    of_coefficients = aliased_coefficients(problem, columns, others).null
    of_levels = _free_changes_of_levels(problem, solution, others, is_suspect)
    null = sparse.hstack([of_coefficients, of_levels], format="csc")
    if not null.shape[1]:
        return None
    moves = problem.design.sparse_moves("mean", null)(rows[is_suspect])
    towards_limits = sparse.csr_array(sparse.diags_array(signs[is_suspect]) @ moves)
    _drop_noise(towards_limits, null, first_of_levels=of_coefficients.shape[1])
    weights = separation.moving_most_rows(distinct_rows(towards_limits))
    return None if weights is None else null @ weights


def _free_changes_of_levels(
    problem: Problem, solution: Solution, others: LevelEquations, is_suspect: Mask
) -> sparse.csc_array:
    """Changes of the effects that move none of the `others`, but may move the suspects."""
    changes = free_levels(problem, others)
    if problem.design.layout.absorbed <= 2:
        return changes
    # The components of pairs do not give all null vectors of three factors. The iterations have usually found one.
    if changes.shape[1] <= WIDEST_SEARCH:
        changes = basis_of_free_levels(problem, others, changes, is_suspect)
    from_last_step = null_part(others, solution.last_change[problem.design.levels])
    return sparse.hstack([changes, for_all_parameters(problem, from_last_step[:, None])], format="csc")


def _drop_noise(moves: sparse.csr_array, null: sparse.csc_array, first_of_levels: int) -> None:
    """In place. The levels' directions come from iterative solves, which leave tiny moves in the place of zeros."""
    largest_entries = abs(null).max(axis=0).toarray().ravel()
    is_of_levels = moves.indices >= first_of_levels
    is_tiny = np.abs(moves.data) < _NOISE_OF_MOVE * np.maximum(largest_entries[moves.indices], 1)
    moves.data[is_of_levels & is_tiny] = 0
    moves.eliminate_zeros()


def _signs_of_suspects(problem: Problem, solution: Solution, is_counted: Mask) -> Floats:
    """-1 or 1 for the rows that may be on their way to minus or plus infinity, and 0 for the others.

    A suspect has its response at an end of the range. Either the last step still moved it that way, or its score
    has all but vanished.
    """
    rows = problem.blocks.in_memory()
    signs = np.zeros(len(rows))
    recession = problem.likelihood.recessions(rows.y).get("mean")
    if recession is None:
        return signs
    at_an_end = np.flatnonzero(is_counted & (recession.may_fall | recession.may_rise))
    if not len(at_an_end):
        return signs
    ends = rows[at_an_end]
    sides = np.where(recession.may_rise[at_an_end], 1.0, -1.0)
    towards_limit = sides * problem.design.times(solution.last_change)(ends)["mean"]
    finite_predictors = replace(problem, directions=()).predictors(solution.beta)(ends)
    scores = problem.likelihood.observed_terms(ends, finite_predictors).scores["mean"]
    typical_score = max(abs(solution.objective), _NEARLY_PERFECT * rows.weighted(rows.y).sum()) / len(rows)
    is_faint = np.abs(scores) < _FAINT * typical_score
    sure_move = SHORT_MOVE if problem.likelihood.is_canonical else separation.STILL_MOVING
    if is_faint.any() or (towards_limit > sure_move).any():
        signs[at_an_end] = np.where(is_faint | (towards_limit > separation.STILL_MOVING), sides, 0)
    return signs


def _as_separated(problem: Problem, solution: Solution, columns: Integers, direction: Floats) -> Solution:
    """The fit took as aliased whatever the counted rows leave free. Only what all rows leave free truly is."""
    rows = problem.blocks.in_memory()
    counted = unweighted_equations(problem, counted_rows(problem))
    aliased = None
    free = no_dependence(problem)
    if solution.aliased:
        aliased = aliased_coefficients(problem, columns, unweighted_equations(problem, np.ones(len(rows), bool)))
        columns = np.setdiff1d(columns, aliased.columns)
        free = aliased_coefficients(problem, columns, counted)

    only_levels_are_at_limit = problem.directions[-1].is_permanent and not len(free.columns)
    if only_levels_are_at_limit and len(rows) >= _MANY_ROWS:
        of_levels = levels_without_rows(problem, counted)  # the others bear only on the sign of an infinite estimate
    else:
        of_levels = free_levels(problem, counted)
        if of_levels.shape[1] <= WIDEST_SEARCH:
            of_levels = basis_of_free_levels(problem, counted, of_levels, counted.weights == 0)
    free = Dependence(free.columns, sparse.hstack([free.null, of_levels], format="csc"))
    rows_at_limit = separation.rows_at_limit(problem)
    return replace(
        solution,
        estimated=columns,
        aliased=aliased if aliased and len(aliased.columns) else None,
        separation=Separation(direction, free, rows_at_limit, separation.cone(problem, free.null)),
    )
