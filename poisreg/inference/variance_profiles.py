"""Profile intervals for the standard deviations and correlations of random effects.

Each is made a parameter of its own, by writing the root of the covariance as a triangle whose first rows belong to
the effects in question. With two, it is [[a, 0], [b r, b sqrt(1 - r^2)]] for standard deviations a and b and the
correlation r.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, merged_triangle
from poisreg.engine.laplace.surface import Descent, Surface
from poisreg.engine.laplace.trust_region import descend, positive_definite
from poisreg.errors import warn
from poisreg.models.model import Model
from poisreg.models.random_effects import VarianceComponent

_DIGITS = 1e-6  # of a limit, beside the first step towards it
_FIRST_STEP = 0.1  # of a standardised standard deviation, where its standard error says nothing
_LARGEST_SD = 1e3  # standardised: an interval that is still open here has no end
_OFF_BOUNDARY = 1e-3  # a start at exactly 0 could not leave it


class ProfileLimits(NamedTuple):
    lower: float
    upper: float


class _Profile:
    """The root deviance of one parameter. Each refit begins where the nearest earlier one ended.

    A standard deviation is the coordinate of x that is `held`, on a single surface. A correlation is no coordinate:
    each of its values has a surface of its own, and nothing is held.
    """

    def __init__(
        self, model: Model, surface_at: Callable[[float], Surface], x: Floats, estimate: float, held: int | None
    ) -> None:
        """`x` is the fit's maximum, in the coordinates of `surface_at(estimate)`."""
        assert model.random_effects
        self._max_steps = model.control.maxit
        self._surface_at = surface_at
        self._held = held
        self._directions = None if held is None else np.delete(np.eye(len(x)), held, axis=1)
        fitted = model.random_effects.descent
        self._lowest = fitted.point.value
        surface = surface_at(estimate)
        point = surface.at(x, fitted.point)
        assert point
        typical_curvature = fitted.curvature.diagonal().mean() * np.eye(len(x))  # which sizes the differences
        curvature = positive_definite(surface.hessian(point, typical_curvature))
        self._ends = {estimate: replace(fitted, point=point, curvature=curvature)}
        self.estimate = estimate
        self.std_error = _FIRST_STEP if held is None else float(np.sqrt(np.linalg.pinv(curvature)[held, held]))

    def root(self, value: float) -> float:
        """NaN if the refit fails."""
        if value not in self._ends:
            descent = self._refit(value)
            if descent is None or not descent.converged:
                return np.nan
            self._ends[value] = descent
        return float(np.sqrt(2 * max(self._ends[value].point.value - self._lowest, 0)))

    def _refit(self, value: float) -> Descent | None:
        nearest_value = min(self._ends, key=lambda known: abs(known - value))
        nearest = self._ends[nearest_value]
        surface = self._surface_at(value)
        x = nearest.point.x.copy()
        x[np.abs(x) < _OFF_BOUNDARY] += _OFF_BOUNDARY
        if self._held is not None:
            x[self._held] = value
        start = surface.at(x, nearest.point)
        if start is None:
            return None
        curvature = positive_definite(nearest.curvature)
        return descend(surface, start, curvature, self._max_steps, directions=self._directions)

    def limit(self, critical: float, bound: float) -> float:
        """Where the root reaches `critical` on the way to `bound`; or the bound itself."""
        side = np.sign(bound - self.estimate)
        first_step = min(critical * self.std_error, max(abs(self.estimate), _FIRST_STEP))
        inside = self.estimate
        step = first_step
        while inside != bound:
            outside = self.estimate + side * step if step < abs(bound - self.estimate) else bound
            root = self.root(outside)
            if np.isnan(root):
                return _failed()
            if root >= critical:
                return self._crossing(critical, inside, outside, tolerance=_DIGITS * first_step)
            inside = outside
            step *= 2
        return bound

    def _crossing(self, critical: float, inside: float, outside: float, tolerance: float) -> float:
        from scipy.optimize import brentq

        try:
            return float(brentq(lambda value: self.root(value) - critical, inside, outside, xtol=tolerance))
        except ValueError:  # a NaN on the way
            return _failed()


def _failed() -> float:
    warn("A refit in the profile of a variance did not converge, so a limit is NaN. Raise Control(maxit=).")
    return np.nan


def sd_limits(model: Model, component: VarianceComponent, effect: int, critical: float) -> ProfileLimits:
    """`model` is fitted by maximum likelihood, and `component` is one of its own."""
    triangle = _Triangle(model, component, [effect])
    surface = triangle.surface()
    estimate = triangle.x.item(triangle.start)
    profile = _Profile(model, lambda _: surface, triangle.x, estimate, held=triangle.start)
    upper = profile.limit(critical, bound=max(_LARGEST_SD, 2 * estimate))
    lower = profile.limit(critical, bound=0.0)
    [unit] = triangle.units
    return ProfileLimits(unit * lower, np.inf if upper >= _LARGEST_SD else unit * upper)


def correlation_limits(
    model: Model, component: VarianceComponent, effects: Sequence[int], critical: float
) -> ProfileLimits:
    """For effects whose standard deviations both have intervals above 0. Otherwise every correlation fits."""
    triangle = _Triangle(model, component, effects)
    first, second = effects
    estimate = float(component.correlations[first, second])
    profile = _Profile(model, triangle.surface, triangle.x, estimate, held=None)
    return ProfileLimits(profile.limit(critical, bound=-1.0), profile.limit(critical, bound=1.0))


def residual_sd_limits(model: Model, critical: float) -> ProfileLimits:
    """The first coordinate of a linear model's surface is log(sigma), but for a constant."""
    assert model.random_effects
    surface = model.random_effects.surface
    x = model.random_effects.descent.point.x
    estimate = x.item(0)
    profile = _Profile(model, lambda _: surface, x, estimate, held=0)
    reach = float(np.log(_LARGEST_SD))
    fall = estimate - profile.limit(critical, bound=estimate - reach)
    rise = profile.limit(critical, bound=estimate + reach) - estimate
    sigma = float(np.sqrt(model.dispersion))
    lower = 0.0 if np.isclose(fall, reach) else sigma * float(np.exp(-fall))
    return ProfileLimits(lower, sigma * float(np.exp(rise)))


class _Triangle:
    """The surface on which one component's root is a triangle that begins with one or two chosen effects."""

    def __init__(self, model: Model, component: VarianceComponent, effects: Sequence[int]) -> None:
        assert model.random_effects
        self._surface = model.random_effects.surface
        self._index = self._surface.roots.components.index(component.component)
        self._is_pair = len(effects) == 2
        point = model.random_effects.descent.point

        # The chosen effects in units that leave them standardised, and then others that are orthogonal to them.
        chosen = component.component.of(self._surface.to_original)[list(effects)]
        self.units: list[float] = np.linalg.norm(chosen, axis=1).tolist()
        others = np.linalg.svd(chosen).Vh[len(effects) :]
        to_chosen = np.vstack([chosen / np.array(self.units)[:, None], others])
        self._from_chosen = np.linalg.inv(to_chosen)

        upper = merged_triangle((to_chosen @ component.component.of(point.lambdas)).T)
        triangle = upper.T * np.where(upper.diagonal() < 0, -1, 1)
        entries = triangle[np.tril_indices(len(triangle))]
        if self._is_pair:
            first_sd, shared, own, *rest = entries  # a, b r and b sqrt(1 - r^2)
            entries = np.array([first_sd, np.hypot(shared, own), *rest])
        span = self._surface.roots.spans[self._index]
        self.start = self._surface.root_span.start + span.start  # of the triangle's entries in x
        stop = self._surface.root_span.start + span.stop
        self.x = np.concatenate([point.x[: self.start], entries, point.x[stop:]])

    def surface(self, correlation: float = 0.0) -> Surface:
        """Only a pair of effects has a correlation."""
        size = len(self._from_chosen)
        rows, columns = np.tril_indices(size)
        basis = np.zeros((len(rows), size, size))
        basis[np.arange(len(rows)), rows, columns] = 1
        if self._is_pair:
            first_row, shared, own, *rest = basis
            second_row = correlation * shared + np.sqrt(1 - correlation**2) * own
            basis = np.array([first_row, second_row, *rest])
        return self._surface.with_roots(self._surface.roots.with_basis(self._index, self._from_chosen @ basis))
