"""Which method runs when: IRLS on R's path while that works, and Newton's method from where it fails."""

from dataclasses import replace
from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.boundary import NEAR_BOUNDARY, ON_BOUNDARY, distance_from_boundary, fading_barriers, has_boundary
from poisreg.engine.control import Control
from poisreg.engine.convergence import StoppingRule
from poisreg.engine.irls import irls
from poisreg.engine.least_squares import least_squares
from poisreg.engine.newton import newton
from poisreg.engine.problem import Problem
from poisreg.engine.separation import flat_columns
from poisreg.engine.solution import Iterate, Solution, better

R_ITERATIONS = 25  # R's limit for IRLS
# Newton's method has no printout of R's to match, and its next step doubles the digits, so it goes further.
_NEWTON_EPSILON_FACTOR = 1e-4
_REFIT_EPSILON_FACTOR = 1e-2  # a test statistic is a difference of two deviances, and so needs two more digits of each
_START_FACTORS = 2.0 ** np.array([0, 1, -1, 2, -2, 4, -4, 8, -8, 16, -16])  # of the mean response


def maximise_by_irls(
    problem: Problem, columns: Integers, beta: Floats, control: Control, has_start: bool = False
) -> Solution | None:
    """Maximise a GLM's likelihood over `columns`, holding the rest of `beta`. None means that no valid point exists."""
    rule = StoppingRule(problem, control.epsilon, min(control.maxit, R_ITERATIONS))
    with problem.blocks.busy():
        return _rescued_if_needed(problem, columns, beta, irls(problem, columns, beta, rule, has_start), control)


def maximise_by_newton(problem: Problem, columns: Integers, start: Floats, control: Control) -> Solution | None:
    """As `maximise_by_irls`, for any likelihood, from `start`."""
    with problem.blocks.busy():
        rule = _newton_rule(problem, control, control.maxit)
        solution = newton(problem, columns, start, rule)
        if solution and not solution.converged and rule.leaves_rest_to_caller(solution.history):
            return solution
        return _rescued_if_needed(problem, columns, start, solution, control)


def refit_glm(problem: Problem, columns: Integers, beta: Floats, control: Control, has_start: bool) -> Solution | None:
    """For refits, which need the maximum and not R's path: Newton's method from any start, and else IRLS."""
    if has_start:
        with problem.blocks.busy():
            rule = StoppingRule(problem, control.epsilon * _REFIT_EPSILON_FACTOR, min(control.maxit, R_ITERATIONS))
            solution = newton(problem, columns, beta, rule)
            if solution and solution.converged:
                return _rescued_if_needed(problem, columns, beta, solution, control)
    held = beta.copy()
    held[columns] = 0
    return maximise_by_irls(problem, columns, held, replace(control, epsilon=control.epsilon * _REFIT_EPSILON_FACTOR))


def with_reported_errors(problem: Problem, solution: Solution) -> Solution:
    """Newton's method leaves the observed information. This puts the one that R reports in its place."""
    with problem.blocks.busy():
        equations = normal_equations(problem, solution.determined, is_one_step=True)
        step = equations.solve(solution.beta, problem.likelihood.reported_terms)
    if step is None:
        return solution
    return replace(solution, inverse=step.inverse.embedded(step.columns, len(solution.beta)), weighted_at=solution.beta)


def _newton_rule(problem: Problem, control: Control, max_iterations: int) -> StoppingRule:
    return StoppingRule(problem, control.epsilon * _NEWTON_EPSILON_FACTOR, max_iterations)


def _rescued_if_needed(
    problem: Problem, columns: Integers, beta: Floats, solution: Solution | None, control: Control
) -> Solution | None:
    """`solution`, unless it is invalid, has not converged though iterations are left, or lies near a boundary."""
    if solution and len(solution.history) >= control.maxit:
        return solution
    has_converged = solution is not None and solution.converged
    if solution and has_converged and distance_from_boundary(problem, solution.beta) > NEAR_BOUNDARY:
        return solution
    rescued = _rescue(problem, columns, beta, solution, control)
    if rescued is None or (has_converged and not rescued.on_boundary):
        return solution
    return rescued


def _rescue(
    problem: Problem, columns: Integers, beta: Floats, failed: Solution | None, control: Control
) -> Solution | None:
    """Newton's method from where the `failed` attempt ended, or else from a constant mean."""
    if has_boundary(problem.family):
        start = _constant_start(problem, columns, beta)
        if start is None and failed:
            start = failed.beta
        return None if start is None else _behind_barriers(problem, columns, start, control)

    continued = None
    if failed:
        continued = _finished(problem, columns, _continued(problem, columns, failed, control), [])
        if continued and continued.converged:
            return continued
    # A step may have overshot to where the link is flat to rounding, and from there no step leads back.
    start = _constant_start(problem, columns, beta)
    if start is None:
        return continued
    afresh = newton(problem, columns, start, _newton_rule(problem, control, control.maxit))
    return better(continued, _finished(problem, columns, afresh, []))


def _continued(problem: Problem, columns: Integers, failed: Solution, control: Control) -> Solution | None:
    """Newton's method from where an attempt ended, holding the directions that only flat rows bear on.

    Along those a step is rounding over next to no information, and so long that shortening it stops all the others.
    """
    solution = failed
    held = None
    while not solution.converged:
        flat = flat_columns(problem, columns, solution.beta)
        if held is not None and np.isin(flat, held).all():
            break
        held = flat
        rule = _newton_rule(problem, control, control.maxit - len(solution.history))
        further = newton(problem, np.setdiff1d(columns, held), solution.beta, rule)
        if further is None:
            return None
        solution = replace(further, history=solution.history + further.history)
    return solution


def _behind_barriers(problem: Problem, columns: Integers, start: Floats, control: Control) -> Solution | None:
    """The maximum, which may lie on a boundary, as the limit of those behind ever weaker barriers."""
    history: list[Iterate] = []
    solution = None
    for with_barrier in fading_barriers(problem, start):
        if solution:
            history += solution.history
            start = solution.beta
        solution = newton(with_barrier, columns, start, _newton_rule(with_barrier, control, control.maxit))
        if solution is None:
            return None
    return _finished(problem, columns, solution, history)


def _finished(problem: Problem, columns: Integers, rescued: Solution | None, earlier: list[Iterate]) -> Solution | None:
    """A rescued solution with the problem's own objective and information, free of any barrier."""
    if rescued is None:
        return None
    equations = normal_equations(problem, columns, is_one_step=True)
    step = equations.solve(rescued.beta, problem.likelihood.reported_terms)
    if step is None:
        return None
    return replace(
        equations.solution(step, [], rescued.converged),
        last_change=rescued.last_change,
        history=earlier + rescued.history,
        on_boundary=distance_from_boundary(problem, rescued.beta) < ON_BOUNDARY,
    )


def _constant_start(problem: Problem, columns: Integers, beta: Floats) -> Floats | None:
    """Coefficients whose means are all near one valid value: the mean response, or else a multiple of it."""
    family = problem.family
    lowest, highest = family.variance_function.mean_range
    centre = problem.mean_response()
    if not max(lowest, family.link.asymptotes.lower) < centre < highest:
        centre = 0.5  # valid for every family
    span = problem.design.spans["mean"]
    for eta in family.link.linkfun(centre * _START_FACTORS):
        fitted = least_squares(
            problem.blocks.changed(partial(_with_constant_response, eta)),
            problem.design.alone("mean"),
            problem.design.within("mean", columns),
            beta[span],
        )
        if fitted:
            start = np.concatenate([fitted.beta, beta[span.stop :]])
            if np.isfinite(problem.objective(start)):
                return start
    return None


def _with_constant_response(value: float, block: Block) -> Block:
    return replace(block, y=np.full(len(block), value), weights=None, exposure=None)
