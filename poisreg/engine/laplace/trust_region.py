"""A quasi-Newton descent on a likelihood surface, whose steps stay within a trust region.

The curvature is updated from the gradients by BFGS. Where progress is slow, and at the end, the true Hessian takes
its place. That tells a minimum from a saddle, such as a variance that sits at 0 but ought to grow.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from poisreg.arrays import Floats
from poisreg.engine.laplace.surface import Descent, Point, Surface, UndefinedNearby, is_positive_definite
from poisreg.engine.solution import Iterate
from poisreg.progress import progress

# Each of these is a fall in -loglik that a step promises. One of d means a distance of sqrt(2 d) standard errors.
TOLERANCE = 5e-10
_LAST_STEP = 1e-8  # the Hessian is then that of the minimum, to the printed digits
_STALLED_AT_MINIMUM = 1e-4  # where rounding stops every step, this much may be left
_SHARE_FOR_MODES = 1e-6  # their error then disturbs the gradient by a thousandth
_LOOSEST_MODES = 1e-2  # far from the minimum, where a rough gradient serves

_RADIUS = 1.0  # a factor of e in a typical mean
_COLLAPSED_RADIUS = _RADIUS / 100  # in so small a region a step promises little, however far the minimum is
_RADIUS_WITH_HESSIAN = _RADIUS / 4  # at least: what shrank the region was the curvature that it replaces
_SHRINKAGE = 3  # after a poor step the radius is its length over this
_GROWTH = 2  # after a good step the radius is at least so many times its length
_POOR_SHARE = 0.25  # of the promised fall; the region shrinks below this, and grows above 1 minus it
_PATIENCE = 10  # steps of BFGS, beyond one for each parameter, before the true Hessian is worth its cost
_COST_OF_POOR_STEP = 2  # in steps of that patience, since it shows that the curvature is wrong
_TRIES_PER_STEP = 3  # a step may be refused, or the Hessian be taken
_FLAT = 1e-12  # an eigenvalue of this size beside the largest is rounding
_NEAR_SADDLE = 1e-2  # a Lambda so near to singular has too small a slope to show that it ought to grow
_MOST_SHIFTS = 60  # a few are usual
_ON_SPHERE = 1.01  # times the radius, which is itself only a guess


class _Step(NamedTuple):
    change: Floats  # in x
    promised: float  # the fall of the quadratic approximation


def descend(
    surface: Surface,
    point: Point,
    curvature: Floats,
    max_steps: int,
    *,
    directions: Floats | None = None,
    needs_hessian: bool = False,
) -> Descent:
    """The nearest minimum from `point`, moving only along the orthonormal columns of `directions` if any are given."""
    descent = Descent(point, curvature)
    radius = _RADIUS
    patience = _PATIENCE + surface.size
    patience_left = patience
    for _ in progress(range(_TRIES_PER_STEP * max_steps), "Fitting"):
        step, promised = _best_step(descent, radius, directions)
        if descent.is_exact and promised < _LAST_STEP:
            return _finished(surface, descent, step, directions)
        has_arrived = promised < TOLERANCE
        may_end_without_hessian = has_arrived and radius >= _COLLAPSED_RADIUS and not needs_hessian
        if may_end_without_hessian and not _may_be_saddle(surface, descent.point):
            descent.converged = True
            return descent
        if not descent.is_exact and (has_arrived or patience_left <= 0):
            try:
                _take_hessian(surface, descent)
            except UndefinedNearby:
                break
            radius = max(radius, _RADIUS_WITH_HESSIAN)
            patience_left = patience
            continue
        if len(descent.history) >= max_steps:
            break

        current = descent.point
        trial = surface.at(current.x + step, current, min(_SHARE_FOR_MODES * promised, _LOOSEST_MODES))
        share = (current.value - trial.value + surface.rounding) / promised if trial else -np.inf
        length = float(np.linalg.norm(step))
        if share < _POOR_SHARE:
            radius = length / _SHRINKAGE
            patience_left -= _COST_OF_POOR_STEP
        elif share > 1 - _POOR_SHARE:
            radius = max(radius, _GROWTH * length)
        if trial and share > 0:
            is_convex = _update_curvature(descent, step, trial.gradient - current.gradient)
            patience_left = patience_left - 1 if is_convex else 0
            descent.point = trial
            descent.history.append(Iterate(trial.beta, 2 * trial.value))
            if trial.cholesky.is_on_spike:
                break
    return descent


def _take_hessian(surface: Surface, descent: Descent) -> None:
    with_exact_modes = surface.at(descent.point.x, descent.point)
    if with_exact_modes is not None:
        descent.point = with_exact_modes
    descent.curvature = surface.hessian(descent.point, descent.curvature)
    descent.is_exact = True


def _finished(surface: Surface, descent: Descent, step: Floats, directions: Floats | None) -> Descent:
    """After a last Newton step, which doubles the digits."""
    descent.converged = _best_step(descent, _RADIUS, directions).promised < _STALLED_AT_MINIMUM
    last = surface.at(descent.point.x + step, descent.point)
    if last and last.value < descent.point.value + _LAST_STEP + surface.rounding:
        descent.point = last
        descent.history.append(Iterate(last.beta, 2 * last.value))
    return descent


def _may_be_saddle(surface: Surface, point: Point) -> bool:
    distances_to_boundary = [np.linalg.svdvals(factor).min() for factor in point.lambdas]
    distances_to_boundary.extend(np.abs(point.x[surface.zero_at_boundary]))
    return bool(min(distances_to_boundary) < _NEAR_SADDLE)


def _update_curvature(descent: Descent, step: Floats, rise: Floats) -> bool:
    """By BFGS, from the `rise` in the gradient along a step. False if the surface was not convex there."""
    curvature = positive_definite(descent.curvature) if descent.is_exact else descent.curvature
    expected_rise = curvature.dot(step)
    is_convex = bool(step.dot(rise) > 0 and step.dot(expected_rise) > 0)
    if is_convex:
        curvature = curvature + np.outer(rise, rise / step.dot(rise))
        curvature -= np.outer(expected_rise, expected_rise / step.dot(expected_rise))
    descent.curvature = curvature
    descent.is_exact = False
    return is_convex


def positive_definite(matrix: Floats) -> Floats:
    """A symmetric matrix with its eigenvalues replaced by their sizes."""
    if is_positive_definite(matrix):
        return matrix
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(matrix))
    sizes = np.abs(eigenvalues)
    return (eigenvectors * np.maximum(sizes, _FLAT * sizes.max())) @ eigenvectors.T


def _best_step(descent: Descent, radius: float, directions: Floats | None) -> _Step:
    """The step within `radius` that lowers the quadratic approximation most."""
    gradient = descent.point.gradient
    curvature = descent.curvature
    if directions is not None:
        gradient = gradient.dot(directions)
        curvature = directions.T @ curvature @ directions
    if not len(gradient):
        return _Step(np.zeros(len(descent.point.x)), promised=0.0)
    _, step, failed = lapack.dposv(curvature, -gradient)  # Newton's step, if the curvature is positive definite
    if failed or not step.dot(step) <= radius**2:
        step = _step_on_sphere(gradient, curvature, radius)
    promised = -float(step.dot(gradient + curvature.dot(step) / 2))
    return _Step(step if directions is None else directions.dot(step), promised)


def _step_on_sphere(gradient: Floats, curvature: Floats, radius: float) -> Floats:
    """-(curvature + shift I)^-1 gradient, for the shift that gives it the length `radius` (More and Sorensen, 1983)."""
    eigenvalues, eigenvectors = np.linalg.eigh(curvature)
    slopes = gradient.dot(eigenvectors)
    shifted = eigenvalues - min(eigenvalues[0], 0)
    # Newton's method on 1 / length, which is nearly linear in the shift, approaches its root from below.
    least_shift = _FLAT * max(float(np.abs(eigenvalues).max()), 1)
    shift = max(float((np.abs(slopes) / radius - shifted).max()), least_shift)
    for _ in range(_MOST_SHIFTS):
        step = -slopes / (shifted + shift)
        length = np.sqrt(step.dot(step))
        if length < _ON_SPHERE * radius:
            break
        shift += (length / radius - 1) * length**2 / step.dot(step / (shifted + shift))
    if eigenvalues[0] < 0 and length < radius:
        # At a saddle the gradient has no part along the way down, which is the first eigenvector.
        step[0] = np.copysign(np.sqrt(radius**2 - step[1:].dot(step[1:])), step[0])
    return eigenvectors.dot(step)
