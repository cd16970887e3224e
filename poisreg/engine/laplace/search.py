"""From a start to the highest maximum of a mixed model's likelihood, which may lie on its boundary."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.laplace.roots import symmetric_power
from poisreg.engine.laplace.surface import Descent, Point, Surface
from poisreg.engine.laplace.trust_region import descend, positive_definite

_STARTING_SDS = (0.5, 0.1, 0.01)  # groups then differ by a factor of 1.6; a restricted link may need less
_LEAST_STARTING_SD = 0.05  # at 0 the slope is 0, so the descent could not leave
_ROUGH_MODES = 1e-2  # enough for a start
_MODES_NEAR_END = 1e-12  # for a start that may be the maximum already
_ALMOST_SINGULAR = 0.05  # a larger eigenvalue of a Lambda has not come from a descent towards 0
_SAME_HEIGHT = 1e-8  # in the log-likelihood
_ROUNDING = 1e-14  # of that, as a share of it
_WELL_DETERMINED = 3.0  # standard errors between an estimate and its boundary
_OTHER_SDS = (1.0, 2.5)


def maximise(surface: Surface, max_steps: int, needs_hessian: bool = True) -> Descent | None:
    """None means that the likelihood is defined at no start."""
    start = _starting_point(surface)
    if start is None:
        return None
    descent = descend(surface, start, positive_definite(surface.scoring_matrix(start)), max_steps, None, needs_hessian)
    return highest_around(surface, descent, max_steps, None, needs_hessian)


def maximise_holding(
    surface: Surface, descent: Descent, held: Integers, values: Floats, max_steps: int
) -> tuple[Surface, Descent] | None:
    """The maximum with some coefficients held, from where an earlier `descent` ended."""
    restricted, x, directions = surface.holding(descent, held, values)
    start = restricted.at(x, descent.point, _MODES_NEAR_END)
    if start is None:
        return None
    nearest = descend(restricted, start, positive_definite(descent.curvature), max_steps, directions)
    return restricted, highest_around(restricted, nearest, max_steps, directions, needs_hessian=False)


def highest_around(
    surface: Surface, descent: Descent, max_steps: int, directions: Floats | None, needs_hessian: bool
) -> Descent:
    """Where the data say little about a variance, there may be one maximum on its boundary and another inside."""
    best = descent
    if len(descent.history) < max_steps:
        for x in _other_starts(surface, descent):
            start = surface.at(x, descent.point, _ROUGH_MODES)
            if start is None:
                continue
            other = descend(surface, start, positive_definite(surface.scoring_matrix(start)), max_steps, directions)
            margin = _SAME_HEIGHT if best.converged else -_SAME_HEIGHT
            if other.converged and other.point.value < best.point.value - 100 * margin:
                best = other
    if needs_hessian and best is not descent and not best.is_exact:
        best = replace(descend(surface, best.point, best.curvature, max_steps, directions, True), history=best.history)
    return replace(best, point=_on_boundary(surface, best.point))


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


def _other_starts(surface: Surface, descent: Descent) -> Iterator[Floats]:
    return iter(())


def _on_boundary(surface: Surface, point: Point) -> Point:
    """With each tiny eigenvalue of a Lambda at exactly 0, if the likelihood is as high there."""
    highest = point.value + _SAME_HEIGHT + _ROUNDING * abs(point.value)
    for direction in _directions_to_boundary(surface, point.x):
        size = direction.dot(point.x)
        if 0 < abs(size) < _ALMOST_SINGULAR:
            singular = surface.at(point.x - size * direction, point)
            if singular and singular.value <= highest:
                point = singular
    return point
