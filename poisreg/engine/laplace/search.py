"""From a start to the highest maximum of a mixed model's likelihood, which may lie on its boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.laplace.roots import symmetric_power
from poisreg.engine.laplace.surface import Descent, Point, Restriction, Surface, covariance_root
from poisreg.engine.laplace.trust_region import descend, positive_definite

# All standard deviations here are of standardised effects.
_STARTING_SDS = (0.5, 0.1, 0.01)  # groups then differ by a factor of 1.6; a restricted link may need less
_LEAST_STARTING_SD = 0.05  # at 0 the slope is 0, so the descent could not leave
_ALMOST_SINGULAR = 0.05  # a larger eigenvalue of a Lambda has not come from a descent towards 0

# Tolerances for the modes
_ROUGH_MODES = 1e-2  # enough for a start
_MODES_NEAR_END = 1e-12  # for a start that may be the maximum already

# Differences in the log-likelihood
_SAME_HEIGHT = 1e-8  # what the last step of a descent may leave
_SAME_MAXIMUM = 1e-6  # two descents to one maximum end closer than this

# In thousands of small random models, every one with a second maximum had a standard deviation whose standard error
# was above the first of these, and which lay within the second of standard errors from 0.
_VAGUE_SD = 0.2
_NEAR_ZERO = 2.5


class Maximum(NamedTuple):
    surface: Surface  # on which it lies: a restricted or levelled one is not the one that the search was given
    descent: Descent


class _OtherStart(NamedTuple):
    sd: float  # of every random effect
    kappa: float  # of any shape, which competes with the groups for the same variation


_OTHER_STARTS = (_OtherStart(sd=0.05, kappa=1.0), _OtherStart(sd=2.0, kappa=0.1))
_LAST_RESORTS = (_OtherStart(sd=1.0, kappa=0.5), _OtherStart(sd=0.25, kappa=0.5))


def maximise(surface: Surface, max_steps: int, needs_hessian: bool) -> Maximum | None:
    """None means that the likelihood is defined at no start."""
    start = _starting_point(surface)
    if start is None:
        return None
    search = _Search(surface, max_steps, needs_hessian=needs_hessian)
    nearest = search.descend_from(start, needs_hessian=needs_hessian)
    highest = _on_boundary(surface, search.highest(nearest, surface.start()))
    cholesky = nearest.point.cholesky
    if cholesky.is_on_spike and not cholesky.is_levelled:
        without_spikes = maximise(surface.levelled(), max_steps, needs_hessian)
        if without_spikes and _is_better(without_spikes.descent, than=highest):
            return without_spikes
    return Maximum(surface, highest)


def maximise_restricted(
    restriction: Restriction, unrestricted: Descent, max_steps: int, tries_other_starts: bool
) -> Maximum | None:
    """The maximum with some coefficients held, from where the `unrestricted` descent ended."""
    surface, x, directions = restriction
    start = surface.at(x, unrestricted.point, _MODES_NEAR_END)
    if start is None:
        return None
    nearest = descend(surface, start, positive_definite(unrestricted.curvature), max_steps, directions=directions)
    if nearest.converged and not tries_other_starts:
        return Maximum(surface, nearest)
    return Maximum(surface, _Search(surface, max_steps, directions=directions).highest(nearest, x))


@dataclass
class _Search:
    """Descents on one surface, from several starts."""

    surface: Surface
    max_steps: int
    directions: Floats | None = None  # along which x may move; None for all
    needs_hessian: bool = False  # at the highest maximum

    def descend_from(self, start: Point, curvature: Floats | None = None, needs_hessian: bool = False) -> Descent:
        if curvature is None:
            curvature = positive_definite(self.surface.scoring_matrix(start))
        return descend(
            self.surface, start, curvature, self.max_steps, directions=self.directions, needs_hessian=needs_hessian
        )

    def highest(self, nearest: Descent, first_x: Floats) -> Descent:
        """Where the data say little about a variance, there may be one maximum on its boundary and another inside.

        The other starts keep the coefficients of `nearest`, or those of `first_x` if that descent failed.
        """
        ran_out_of_steps = len(nearest.history) >= self.max_steps
        if ran_out_of_steps:
            return nearest
        if not nearest.converged:
            return self._best_of(nearest, first_x, _OTHER_STARTS + _LAST_RESORTS)
        if _has_vague_variance(self.surface, nearest):
            return self._best_of(nearest, nearest.point.x, _OTHER_STARTS)
        return nearest

    def _best_of(self, nearest: Descent, x: Floats, other_starts: Sequence[_OtherStart]) -> Descent:
        surface = self.surface
        best = nearest
        for sd, kappa in other_starts:
            other_x = x.copy()
            other_x[surface.root_span] = sd * surface.roots.identity()
            other_x[surface.zero_at_boundary] = kappa
            if start := surface.at(other_x, None, _ROUGH_MODES):
                other = self.descend_from(start)
                if _is_better(other, than=best):
                    best = other
        if self.needs_hessian and best.converged and not best.is_exact:
            with_hessian = self.descend_from(best.point, best.curvature, needs_hessian=True)
            return replace(with_hessian, history=best.history)
        return best


def _is_better(descent: Descent, than: Descent) -> bool:
    """The height of a descent that failed means nothing, since it may have run up a spike."""
    if not descent.converged:
        return False
    return not than.converged or descent.point.value < than.point.value - _SAME_MAXIMUM


def _has_vague_variance(surface: Surface, descent: Descent) -> bool:
    directions = np.array(_directions_to_boundary(surface, descent.point.x))
    std_errors = np.linalg.norm(directions @ covariance_root(descent.curvature), axis=1)
    is_vague = std_errors > _VAGUE_SD
    is_near_zero = np.abs(directions @ descent.point.x) < _NEAR_ZERO * std_errors
    return bool((is_vague & is_near_zero).any())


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
        group_count = u.shape[1]
        blocks = component.own_blocks(point.inverse)
        expected = group_count * np.eye(component.size) - blocks.sum(axis=2)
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
