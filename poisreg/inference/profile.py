"""The profile likelihood of one coefficient, and the interval in which it stays above a cutoff."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poisreg.engine.solution import Solution, better
from poisreg.errors import warn
from poisreg.models.model import Model
from poisreg.models.refitting import highest_refit_holding, other_maxima, refit_holding

_MOST_REFITS = 100  # for one limit
_MOST_DOUBLINGS = 40
_GROWTH = 4.0  # of the distance from one refit to the next, until the cutoff is passed
_IN_STEP = 0.999  # a correlation
_CLOSE_ENOUGH = 2e-5  # in standard errors; the secant step from there is exact to about its square
_SAME_ROOT = 1e-4
_DETERMINED = 100.0  # a variance of log(theta)
_BEYOND_REACH = 1e4  # in standard errors: an interval that is still open here has no end
_FAR_PREDICTOR = 200.0  # likewise, on the scale of the linear predictor


class Point(NamedTuple):
    """A value of the coefficient, and sqrt(rise in deviance / dispersion) when it is held there."""

    value: float
    root: float  # inf where no valid coefficients exist
    is_maximum: bool = True  # after a refit that did not converge, `root` is only an upper bound


class Profile:
    """The root deviance of one coefficient, with all other parameters estimated anew."""

    def __init__(self, model: Model, column: int, dispersion: float) -> None:
        self.model = model
        self.column = column
        self.name = model.parameters.names[np.searchsorted(model.parameters.coefficients, column)]
        self.dispersion = dispersion
        self.estimate = np.nan if model.parameters.has_open_sign[column] else float(model.parameters.estimates[column])
        self.is_aliased = column not in model.solution.estimated
        aliased = model.solution.aliased
        self.held = np.append(column, aliased.columns if aliased else []).astype(np.intp)
        shape = model.parameters.shape
        self.theta_may_vanish = shape is not None and model.distribution is not None and model.distribution.is_truncated
        self.latest: Solution | None = None
        # The natural size of a step in the coefficient.
        self.unit = float(np.sqrt(dispersion * model.solution.inverse.columns(self.held[:1])[column, 0]))
        if shape and shape.vanishes and column < (theta := shape.column):
            # A coefficient that falls in step with log(theta) has no finite estimate either.
            with_theta = model.solution.inverse.columns(np.array([theta]))[:, 0]
            if abs(with_theta[column]) > _IN_STEP * self.unit * np.sqrt(with_theta[theta]):
                self.estimate = -np.copysign(np.inf, with_theta[column])
        self.is_regular = bool(np.isfinite(self.estimate) and self.unit > 0 and not model.solution.on_boundary)
        if not self.is_regular:
            # With no standard error to go by, step so that the predictor moves by about 1.
            direction = 1.0 * (model.problem.design.columns == column)
            self.unit = 1 / (max(model.problem.largest_moves(direction)[0].values()) or 1.0)

    def root(self, value: float) -> float:
        """The profile at `value`: inf if that is invalid, and NaN if the refit does not converge."""
        point = self._highest(value)
        return point.root if point.is_maximum else np.nan

    def interval(self, critical: float) -> tuple[float, float]:
        """The lowest and the highest value at which the root deviance is `critical`."""
        if self.is_aliased:
            return np.nan, np.nan
        if np.isnan(self.estimate):
            return -np.inf, np.inf
        return self._limit(-1, critical), self._limit(1, critical)

    def _limit(self, side: int, critical: float) -> float:
        inside = self._outermost_maximum(side, critical)
        if side * inside.value == np.inf:
            return inside.value
        if np.isinf(inside.value):
            inside = self._towards_infinity(-side, critical)
        if np.isnan(inside.value):
            return np.nan
        limit = self._crossing(self._nearest, inside, side, critical)
        if self.model.maxima and np.isfinite(limit):
            # Following one maximum is cheap, and is right unless another has overtaken it on the way.
            point = self._highest(limit)
            if point.root < critical - _SAME_ROOT:
                return self._crossing(self._highest, point, side, critical)
        return limit

    def _outermost_maximum(self, side: int, critical: float) -> Point:
        """Of the likelihood's maxima within the cutoff, the one farthest to one side. The interval spans them all."""
        outermost = Point(self.estimate, 0.0)
        self.latest = None
        for other in other_maxima(self.model):
            value = (
                side * np.inf
                if other.parameters.has_open_sign[self.column]
                else float(other.parameters.estimates[self.column])
            )
            root = self._root_of(other.solution)
            if root < critical and side * value > side * outermost.value:
                outermost = Point(value, root)
                self.latest = other.solution
        return outermost

    def _towards_infinity(self, side: int, critical: float) -> Point:
        """A point inside the interval of an infinite estimate."""
        for distance in (0, *2.0 ** np.arange(_MOST_DOUBLINGS)):
            point = self._highest(side * distance * self.unit)
            if point.root < critical:
                return point
        return Point(np.nan, np.nan)

    def _crossing(self, profile: Callable[[float], Point], inside: Point, side: int, critical: float) -> float:
        """Secant steps outwards from a point inside the interval, kept within a bracket once there is one."""
        origin = inside.value
        reach = abs(origin) + self.unit * (_BEYOND_REACH if np.isfinite(self.estimate) else _FAR_PREDICTOR)
        outside = Point(side * np.inf, np.inf)
        previous = inside
        distance = critical * self.unit
        for _ in range(_MOST_REFITS):
            point = profile(origin + side * distance)
            # A refit that overshoots the logarithmic series stalls, so the search goes back to where it begins.
            if point.root < critical and (point.is_maximum or not self.theta_may_vanish):
                inside = point
            else:
                outside = point
            inner = abs(inside.value - origin)
            outer = abs(outside.value - origin)
            slope = np.divide(point.root - previous.root, side * (point.value - previous.value))
            guess = np.nan
            if point.is_maximum and 0 < slope < np.inf:
                guess = distance + (critical - point.root) / slope
            if abs(point.root - critical) < _CLOSE_ENOUGH and np.isfinite(guess):
                return origin + side * guess
            if inner > reach or (point is inside and self._has_driven_theta_to_zero()):
                return side * np.inf
            if outer - inner < 1e-10 * self.unit + 1e-15 * inner:
                break
            if not inner < guess < min(outer, _GROWTH * distance):
                guess = _GROWTH * distance if outer == np.inf else (inner + outer) / 2
            if point.is_maximum and np.isfinite(point.root):
                previous = point
            distance = guess
        return self._at_jump(inside, outside, side)

    def _has_driven_theta_to_zero(self) -> bool:
        """Whether a truncated count has become a logarithmic series, beyond which the profile stays level."""
        if not (self.theta_may_vanish and self.latest):
            return False
        assert self.model.parameters.shape and self.model.distribution and self.model.distribution.count.shape
        theta = self.model.parameters.shape.column
        # Where theta falls of its own accord, with a free intercept, it is not determined at all.
        is_determined = self.latest.inverse.variances()[theta] < _DETERMINED
        return bool(
            is_determined and np.exp(self.latest.beta[theta]) < self.model.distribution.count.shape.vanishes_below
        )

    def _at_jump(self, inside: Point, outside: Point, side: int) -> float:
        """The limit where the profile jumps over the cutoff."""
        if not outside.is_maximum:
            warn(f"A refit in the profile of {self.name} did not converge, so a limit is NaN. Raise Control(maxit=).")
            return np.nan
        if outside.root == np.inf and not self.model.family.is_restricted:
            return side * np.inf  # every predictor is valid, so this is only where the means overflow
        return inside.value

    def _nearest(self, value: float) -> Point:
        """The profile along the maximum that the latest refit was on."""
        return self._point(value, self._follow(value))

    def _highest(self, value: float) -> Point:
        solution = self._follow(value)
        if self.model.maxima:
            solution = better(solution, highest_refit_holding(self.model, self.held, self._held_values(value)))
        return self._point(value, solution)

    def _held_values(self, value: float) -> np.ndarray:
        return np.where(self.held == self.column, value, 0.0)

    def _follow(self, value: float) -> Solution | None:
        """Refits from the line through the estimate and the latest refit, if that is on the same side."""
        start = None
        if self.is_regular and self.latest:
            best = self.model.solution.beta
            share = np.divide(value - self.estimate, self.latest.beta[self.column] - self.estimate)
            if 0 < share < np.inf:
                start = np.where(np.isinf(best), self.latest.beta, best + share * (self.latest.beta - best))
        return refit_holding(self.model, self.held, self._held_values(value), start)

    def _point(self, value: float, solution: Solution | None) -> Point:
        if solution is None:
            return Point(value, np.inf)
        if solution.converged:
            self.latest = solution
        return Point(value, self._root_of(solution), solution.converged)

    def _root_of(self, solution: Solution) -> float:
        return float(np.sqrt(max(solution.objective - self.model.solution.objective, 0) / self.dispersion))
