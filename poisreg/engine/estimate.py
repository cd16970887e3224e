"""Maximum likelihood: R's path while it works, and a safe one from where it fails."""

from dataclasses import replace

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.engine.climb import climb
from poisreg.engine.control import Control
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Iterate, Solution
from poisreg.families.family import gaussian
from poisreg.families.infinite_mean import InfiniteMeanBarrier, allows_infinite_mean
from poisreg.families.likelihoods import Likelihood, Target

R_STEPS = 25
_NEWTON_TIGHTENING = 1e-4
_BARRIERS = 10.0 ** -np.arange(1, 12)
_NEAR_BOUNDARY, _ON_BOUNDARY = 1e-3, 1e-5  # as shares of the mean response


def estimate(
    problem: Problem,
    columns: np.ndarray,
    beta: np.ndarray,
    control: Control,
    *,
    cold: bool = False,
    as_r: bool = False,
) -> Solution | None:
    """Maximise over `columns`, holding the rest of `beta`. None means that no valid point exists."""
    likelihood = problem.likelihood
    steps, epsilon = control.maxit, control.epsilon * _NEWTON_TIGHTENING
    if not likelihood.is_newton:
        steps, epsilon = min(steps, R_STEPS), control.epsilon if as_r else control.epsilon / 100
    found = climb(problem, columns, beta, cold=cold, steps=steps, epsilon=epsilon, as_r=as_r)
    if not (cold or likelihood.is_newton or (found and (found.converged or as_r))):
        fresh = beta.copy()
        fresh[columns] = 0
        return estimate(problem, columns, fresh, control, cold=True, as_r=as_r)
    if found and len(found.path) >= control.maxit:
        return found
    if found and found.converged and _clearance(problem, found.beta) > _NEAR_BOUNDARY:
        return found
    rescued = _rescue(problem, columns, beta, found, control)
    if rescued is None or (found and found.converged and not rescued.on_boundary):
        return found
    return rescued


def better(own: Solution | None, other: Solution | None) -> Solution | None:
    """`own`, unless `other` is clearly higher, or as high and the only one that converged."""
    if not (own and other):
        return own or other
    margin = 1e-8 * abs(other.objective)
    if other.converged and not own.converged:
        margin = -margin
    return other if other.objective < own.objective - margin else own


def mean_response(problem: Problem) -> float:
    """The weighted mean of the response, for a unit of any exposure that multiplies the mean."""

    def totals(block: Block) -> tuple[float, float]:
        return block.weighted(block.y).sum(), block.exposed(block.row_weights()).sum()

    total, weight = problem.blocks.reduce(totals)
    return float(total / weight)


def _clearance(problem: Problem, beta: np.ndarray) -> float:
    """How near a mean comes to a boundary on which its response lies, or its reciprocal to 0."""
    family = problem.likelihood.family
    if allows_infinite_mean(family):
        predictors = problem.predictors(beta)
        highest = problem.blocks.reduce(lambda block: Largest(family.link.linkinv(predictors(block)[0]).max(initial=0)))
        return mean_response(problem) / float(highest)
    if not family.boundaries:
        return np.inf
    predict = problem.predictors(beta)

    def visit(block: Block) -> Largest:
        gaps = np.abs(family.link.linkinv(predict(block)[0]) - block.y)
        return Largest(-gaps.min(initial=np.inf, where=np.isin(block.y, family.boundaries)))

    return -float(problem.blocks.reduce(visit)) / (mean_response(problem) or 1.0)


def _valid_start(problem: Problem, columns: np.ndarray, beta: np.ndarray) -> np.ndarray | None:
    """Coefficients whose means are near one valid value. It moves away from the mean until all are valid."""
    family, size = problem.likelihood.family, problem.design.spans[0].stop
    low, high = max(family.spread.bounds[0], family.link.asymptotes[0]), family.spread.bounds[1]
    centre = mean_response(problem)
    if not low < centre < high:
        centre = 0.5
    for power in (0, 1, -1, 2, -2, 4, -4, 8, -8, 16, -16):
        target = family.link.linkfun(centre * 2.0**power)
        flat = Problem(problem.blocks, problem.design.predictor(0), Target(gaussian(), value=target))
        if fitted := climb(flat, columns[columns < size], beta[:size], steps=2, epsilon=1e-8):
            start = np.concatenate([fitted.beta, beta[size:]])
            if np.isfinite(problem.objective(start)):
                return start
    return None


def _rescue(
    problem: Problem, columns: np.ndarray, beta: np.ndarray, failed: Solution | None, control: Control
) -> Solution | None:
    """Newton's method from where scoring `failed`, or else from a constant mean."""
    family = problem.likelihood.family
    has_boundary = bool(family.boundaries) or allows_infinite_mean(family)
    rescued = None
    if failed and not has_boundary:
        rescued = _newton(problem, columns, failed.beta, failed.path, control)
        if rescued and rescued.converged:
            return rescued
    # Scoring may have overshot to where the link is flat to rounding, and from there no step leads back.
    start = _valid_start(problem, columns, beta)
    if start is None and failed and has_boundary:
        start = failed.beta
    if start is None:
        return rescued
    return better(rescued, _newton(problem, columns, start, [], control))


def _fading_barriers(problem: Problem, start: np.ndarray) -> list[Likelihood]:
    """The likelihoods to maximise in turn: just the model's own, if its maximum cannot lie on a boundary."""
    likelihood = problem.likelihood
    if allows_infinite_mean(likelihood.family):
        deviance_per_row = problem.objective(start) / problem.blocks.reduce(len)
        return [InfiniteMeanBarrier(likelihood.family, barrier=size) for size in _BARRIERS * deviance_per_row]
    if likelihood.family.boundaries:
        return [likelihood.with_barrier(size) for size in _BARRIERS * (mean_response(problem) or 1.0)]
    return [likelihood.with_barrier(0.0)]


def _newton(
    problem: Problem, columns: np.ndarray, start: np.ndarray, path: list[Iterate], control: Control
) -> Solution | None:
    """Continues `path` by Newton's method, behind a fading barrier if the maximum may be on a boundary."""
    steps = control.maxit - len(path)
    epsilon = control.epsilon * _NEWTON_TIGHTENING
    for likelihood in _fading_barriers(problem, start):
        last = climb(problem.with_likelihood(likelihood), columns, start, steps=steps, epsilon=epsilon)
        if last is None:
            return None
        start = last.beta
        path = path + last.path
    # The errors come from the family's own information, with no barrier.
    final = climb(problem, columns, start, steps=0, epsilon=control.epsilon)
    if not (last and final):
        return None
    on_boundary = _clearance(problem, final.beta) < _ON_BOUNDARY
    return replace(final, step=last.step, converged=last.converged, path=path, on_boundary=on_boundary)
