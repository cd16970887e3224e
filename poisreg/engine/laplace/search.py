"""From a start to the highest maximum of a mixed model's likelihood, which may lie on its boundary."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.laplace.roots import symmetric_power
from poisreg.engine.laplace.surface import Descent, Point, Surface, covariance_root
from poisreg.engine.laplace.trust_region import descend, positive_definite

# All standard deviations here are of standardised effects.
_STARTING_SDS = (0.5, 0.1, 0.01)  # groups then differ by a factor of 1.6; a restricted link may need less
_LEAST_STARTING_SD = 0.05  # at 0 the slope is 0, so the descent could not leave
_ALMOST_SINGULAR = 0.05  # a larger eigenvalue of a Lambda has not come from a descent towards 0

# Tolerances for the modes
_ROUGH_MODES = 1e-2  # enough for a start
_MODES_NEAR_END = 1e-12  # for a start that may be the maximum already

# Differences in the log-likelihood
_SAME_HEIGHT = 1e-8
_SAME_MAXIMUM = 1e-6  # two descents to one maximum end closer than this

# In thousands of small random models, every one with a second maximum had a standard deviation whose standard error
# was above the first of these, and which lay within the second of standard errors from 0.
_VAGUE_SD = 0.2
_NEAR_ZERO = 2.5


class _OtherStart(NamedTuple):
    sd: float  # of every random effect
    kappa: float  # of any shape, which competes with the groups for the same variation


_OTHER_STARTS = (_OtherStart(sd=0.05, kappa=1.0), _OtherStart(sd=2.0, kappa=0.1))
_LAST_RESORTS = (_OtherStart(sd=1.0, kappa=0.5), _OtherStart(sd=0.25, kappa=0.5))


def maximise(surface: Surface, max_steps: int, needs_hessian: bool = True) -> tuple[Surface, Descent] | None:
    """The maximum, with the surface on which it lies. None means that the likelihood is defined at no start."""
    start = _starting_point(surface)
    if start is None:
        return None
    nearest = descend(surface, start, positive_definite(surface.scoring_matrix(start)), max_steps, None, needs_hessian)
    highest = _on_boundary(surface, _highest(surface, nearest, surface.start(), max_steps, None, needs_hessian))
    if nearest.point.cholesky.is_on_spike and not nearest.point.cholesky.is_levelled:
        without_spikes = maximise(surface.levelled(), max_steps, needs_hessian)
        if without_spikes and _is_better(without_spikes[1], than=highest):
            return without_spikes
    return surface, highest


def _is_better(descent: Descent, than: Descent) -> bool:
    """The height of a descent that failed means nothing, since it may have run up a spike."""
    return descent.converged and (not than.converged or descent.point.value < than.point.value - _SAME_MAXIMUM)


def maximise_holding(
    surface: Surface, descent: Descent, held: Integers, values: Floats, max_steps: int, tries_other_starts: bool
) -> tuple[Surface, Descent] | None:
    """The maximum with some coefficients held, from where an earlier `descent` ended."""
    restricted, x, directions = surface.holding(descent, held, values)
    start = restricted.at(x, descent.point, _MODES_NEAR_END)
    if start is None:
        return None
    nearest = descend(restricted, start, positive_definite(descent.curvature), max_steps, directions)
    if tries_other_starts or not nearest.converged:
        return restricted, _highest(restricted, nearest, x, max_steps, directions, needs_hessian=False)
    return restricted, nearest


def _highest(
    surface: Surface, nearest: Descent, first_x: Floats, max_steps: int, directions: Floats | None, needs_hessian: bool
) -> Descent:
    """Where the data say little about a variance, there may be one maximum on its boundary and another inside."""
    ran_out_of_steps = len(nearest.history) >= max_steps
    if ran_out_of_steps or (nearest.converged and not _has_vague_variance(surface, nearest)):
        return nearest
    best = nearest
    for sd, kappa in _OTHER_STARTS if nearest.converged else _OTHER_STARTS + _LAST_RESORTS:
        x = (nearest.point.x if nearest.converged else first_x).copy()
        x[surface.root_span] = sd * surface.roots.identity()
        x[surface.zero_at_boundary] = kappa
        if start := surface.at(x, None, _ROUGH_MODES):
            other = descend(surface, start, positive_definite(surface.scoring_matrix(start)), max_steps, directions)
            if _is_better(other, than=best):
                best = other
    if needs_hessian and not best.is_exact and best.converged:
        return replace(descend(surface, best.point, best.curvature, max_steps, directions, True), history=best.history)
    return best


def _has_vague_variance(surface: Surface, descent: Descent) -> bool:
    directions = np.array(_directions_to_boundary(surface, descent.point.x))
    std_errors = np.linalg.norm(directions @ covariance_root(descent.curvature), axis=1)
    return bool(((std_errors > _VAGUE_SD) & (np.abs(directions @ descent.point.x) < _NEAR_ZERO * std_errors)).any())


def _starting_point(surface: Surface) -> Point | None:
    x = surface.start()
    for sd in _STARTING_SDS:
        x[surface.root_span] = sd * surface.roots.identity()
        if first := surface.at(x.copy(), None, _ROUGH_MODES):
            x[surface.root_span] = _matching_the_modes(surface, first)
            second = surface.at(x, first, _ROUGH_MODES)
            return second if second and second.value < first.value else first
    return None


def _matching_the_modes(surface: Surface, point: Point) -> Floats:
    """The Lambdas' parameters at which the modes would vary as much as they are expected to (MacKay, 1992).

    A group's mode has the variance I - H^-1, which is less than 1 by as much as it is shrunk.
    """
    lambdas = [factor.copy() for factor in point.lambdas]
    modes = surface.design.pattern.by_grouping(point.u)
    for component in surface.roots.components:
        u = modes[component.grouping][component.effects]
        blocks = point.inverse[component.grouping, component.grouping][component.effects, component.effects]
        expected = u.shape[1] * np.eye(component.size) - blocks.sum(axis=2)
        standardised = component.of(lambdas) @ symmetric_power(expected, -0.5, _LEAST_STARTING_SD) @ u
        component.of(lambdas)[:] = symmetric_power(standardised @ standardised.T, 0.5, _LEAST_STARTING_SD**2)
    return surface.roots.coordinates(lambdas)


def _directions_to_boundary(surface: Surface, x: Floats) -> list[Floats]:
    """Unit vectors whose part of x is 0 on a boundary: one for each eigenvalue of each Lambda, and for any shape."""
    roots = surface.roots
    lambdas = roots.lambdas(x[surface.root_span])
    directions = [np.eye(surface.size)[coordinate] for coordinate in surface.zero_at_boundary]
    for component, basis, span in zip(roots.components, roots.bases, roots.spans, strict=True):
        for eigenvector in np.linalg.eigh(component.of(lambdas)).eigenvectors.T:
            direction = np.zeros(surface.size)
            direction[surface.root_span][span] = basis @ eigenvector @ eigenvector
            directions.append(direction)
    return directions


def _on_boundary(surface: Surface, descent: Descent) -> Descent:
    """With each tiny eigenvalue of a Lambda at exactly 0, if the likelihood is as high there."""
    point = descent.point
    highest = point.value + _SAME_HEIGHT + surface.rounding
    for direction in _directions_to_boundary(surface, point.x):
        size = direction.dot(point.x)
        if 0 < abs(size) < _ALMOST_SINGULAR:
            singular = surface.at(point.x - size * direction, point)
            if singular and singular.value <= highest:
                point = singular
    return replace(descent, point=point)
