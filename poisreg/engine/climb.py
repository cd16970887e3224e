"""The one iteration loop, for Fisher scoring and Newton's method alike."""

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Iterate, Solution
from poisreg.engine.stepper import Point, Stepper
from poisreg.progress import progress

_HALVINGS = 40
_USUAL_STEPS = 5
_SAFE_MOVE = 5.0
_R_FLOOR = 0.1


def climb(
    problem: Problem,
    columns: np.ndarray,
    beta: np.ndarray,
    *,
    cold: bool = False,
    steps: int,
    epsilon: float,
    as_r: bool = False,
) -> Solution | None:
    """Maximise over `columns`, holding the rest of `beta`. None means that no valid point was reached.

    `cold` starts from the family's starting means. `as_r` stops exactly when R's rule does.
    """
    with problem.blocks.busy():
        stepper = Stepper(problem, columns)
        point = stepper.at(beta, cold, rough=cold)
        if point is None:
            return None
        path: list[Iterate] = []
        family = problem.likelihood.family
        is_plain = family.is_canonical and not problem.likelihood.is_newton

        def solution(last: Point, beta: np.ndarray, objective: float, converged: bool) -> Solution:
            if last.is_rough:
                last = stepper.at(last.beta, cold) or last
            inverse = last.inverse.spread_over(last.columns, len(beta))
            at = None if cold else last.beta
            found = Solution(beta, last.columns, objective, inverse, at, last.step, converged, path, stepper.aliased)
            # A row's weight times its squared move is at most the gain, so here no row moves by 1 (see separation.py).
            found.surely_exists = is_plain and not cold and last.gain < last.least_weight / 2
            return found

        for _ in progress(iter(range(steps)), "Fitting"):  # the limit is no total to show
            tolerance = epsilon * (abs(point.objective) + _R_FLOOR)
            if point.gain < tolerance and abs(point.objective) < _R_FLOOR and not cold:
                tolerance = epsilon * (abs(point.objective) + _floor(problem))
            noise = point.noise if len(path) > _USUAL_STEPS else 0.0
            if point.gain < max(tolerance, noise) and not cold:
                is_long = not is_plain and np.abs(point.step).max(initial=0) > _SAFE_MOVE
                beta = point.beta + (_safe_step(problem, point) if is_long else point.step)
                # Under a canonical link the promised gain is exact to third order, which mostly saves a pass.
                is_clear = is_plain and point.gain < min(tolerance / 2, 1e-8 * point.objective, point.least_weight / 2)
                checked = family.is_restricted or (as_r and not is_clear)
                objective = problem.objective(beta) if checked else point.objective - point.gain
                is_noise = point.gain < max(1e-4 * tolerance, noise)
                if is_noise and not np.isfinite(objective):
                    beta, objective = point.beta, point.objective
                if is_noise or abs(objective - point.objective) < tolerance:
                    path.append(Iterate(beta, objective))
                    return solution(point, beta, objective, True)
            following, is_whole = _advance(stepper, point, cold, tolerance)
            if following is None:
                # No step helps. That is the maximum if what was promised is lost in the sum's rounding.
                stalled = point.gain < 1e-7 * abs(point.objective) and point.inverse.is_definite
                return None if cold else solution(point, point.beta, point.objective, stalled)
            path.append(Iterate(following.beta, following.objective))
            is_level = as_r and is_whole and abs(following.objective - point.objective) < tolerance
            if is_level and (not cold or abs(following.objective) < epsilon * _floor(problem)):
                return solution(point, following.beta, following.objective, True)
            point, cold = following, False
        return solution(point, point.beta, point.objective, False)


def _advance(stepper: Stepper, point: Point, cold: bool, tolerance: float) -> tuple[Point | None, bool]:
    """The next point, halving the step while the objective rises; and whether the whole step was taken."""
    problem = stepper.problem
    if cold:
        return stepper.at(point.beta + point.step, rough=True), True
    step = _safe_step(problem, point)
    ceiling = point.objective + tolerance if problem.likelihood.is_monotone else np.inf
    # Gains shrink about as their squares, which shows when the next point will be the last and give the errors.
    is_early = point.gain * point.gain > 100 * tolerance * abs(point.objective)
    if following := stepper.at(point.beta + step, ceiling=ceiling, rough=is_early):
        return following, True
    for _ in range(_HALVINGS):
        step = step / 2
        objective = problem.objective(point.beta + step)
        if objective < ceiling - tolerance:
            return stepper.at(point.beta + step), False
    return None, False


def _safe_step(problem: Problem, point: Point) -> np.ndarray:
    """Limits how far a Newton step moves the predictors, whose flat far ends a long step would stick in."""
    design = problem.design
    if len(design.maps) == 1:
        likelihood = problem.likelihood
        has_flat_end = np.isfinite(likelihood.family.link.asymptotes[0])
        # A row's weight times its squared move is at most the gain, which often spares the pass below.
        is_surely_short = point.gain < point.least_weight * _SAFE_MOVE**2
        if is_surely_short or not (likelihood.is_newton and has_flat_end):
            return point.step
    moves = [
        (np.abs(point.step[span]).sum(), 0.0)
        for span, constant in zip(design.spans, design.constant, strict=True)
        if constant
    ]
    if not design.constant[-1] or np.abs(point.step[design.spans[0]]).max(initial=0) > _SAFE_MOVE:
        moves += zip(*problem.reach(point.step, point.beta), strict=True)
    return point.step * min([1.0, *(float(max(_SAFE_MOVE, reached) / moved) for moved, reached in moves if moved)])


def signal(problem: Problem) -> float:
    """The deviance's natural size: roughly what it would be with errors as large as the response."""
    likelihood = problem.likelihood

    def visit(block: Block) -> float:
        y, given = likelihood.observe(block)
        weights = 1.0 if given is None else given
        family = likelihood.family
        return float(np.sum(weights * y * y / family.spread.of(family.start(y, weights))))

    return float(problem.blocks.reduce(visit))


def _floor(problem: Problem) -> float:
    """R adds 0.1 to the deviance in its rule, and so stops at once on a response in tiny units."""
    size = signal(problem)
    return 1e-3 * size if 0 < size < _R_FLOOR else _R_FLOOR
