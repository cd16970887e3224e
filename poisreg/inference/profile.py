"""The profile likelihood of one coefficient, and the interval in which it stays above a cutoff.

The profile is worked with as its root, sqrt(rise in deviance / dispersion), which is nearly a straight line on each
side of the estimate. An end of the interval is where the root reaches the critical value, such as 1.96.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.solution import Solution, better
from poisreg.errors import warn
from poisreg.models.model import Model
from poisreg.models.refitting import highest_refit_holding, other_maxima, refit_holding

_MOST_REFITS = 100  # for one end; bisection alone needs about 50 to find a jump
_MOST_DOUBLINGS = 40  # they move the predictor by 1e12
_GROWTH = 4.0  # of the distance from one refit to the next, until the cutoff is passed
_CLOSE_ENOUGH = 2e-5  # in standard errors; the secant step from there is exact to about its square
_SAME_ROOT = 1e-4  # two searches for one maximum differ by less
_BEYOND_REACH = 1e4  # in standard errors: an interval that is still open here has no end
_FAR_PREDICTOR = 200.0  # likewise, on the scale of the linear predictor
# A bracket narrower than this, beside the step and beside its distance, holds a jump.
_NARROWEST_BRACKET = 1e-10
# Likewise, for a jump of 1 in the root where a search loses a maximum. That place has no more digits.
_JUMP_WIDTH_IN_SEARCH = 1e-3
_ROUNDING = 1e-15
_IN_STEP = 0.999  # with this correlation, two estimates run to infinity together
_UNDETERMINED_VARIANCE = 100.0  # of a log shape, whose standard error is then a factor of 20,000


class ProfilePoint(NamedTuple):
    value: float  # of the coefficient
    root: float  # inf where no valid coefficients exist
    is_maximum: bool = True  # after a refit that did not converge, `root` is only an upper bound


class Profile:
    """The root deviance of one coefficient, with all other parameters estimated anew."""

    def __init__(self, model: Model, column: int, dispersion: float) -> None:
        if model.random_effects:  # its objective is -2 loglik, with any residual variance estimated anew
            model = model.by_maximum_likelihood
            dispersion = 1.0
        self.model = model
        self.column = column
        self.dispersion = dispersion
        self._latest: Solution | None = None  # the last refit that converged, which starts the next

        covariances = model.solution.inverse.columns(np.array([column]))[:, 0]
        self.estimate = self._estimate(covariances)
        variance = (model.dispersion if model.random_effects else dispersion) * covariances[column]
        self._std_error = float(np.sqrt(variance))
        self.is_regular = bool(np.isfinite(self.estimate) and variance > 0 and not model.solution.on_boundary)

    @cached_property
    def unit(self) -> float:
        """The natural size of a step in the coefficient."""
        return self._std_error if self.is_regular else self._step_that_moves_predictor_by_one()

    def _estimate(self, covariances: Floats) -> float:
        """NaN where it could run to either end."""
        parameters = self.model.parameters
        shape = parameters.shape
        if shape and shape.vanishes and self.column < shape.column:
            # A count coefficient that runs in step with the log shape has no finite estimate either.
            variance_of_shape = self.model.solution.inverse.variances()[shape.column]
            correlation = covariances[shape.column] / np.sqrt(covariances[self.column] * variance_of_shape)
            if abs(correlation) > _IN_STEP:
                return float(-np.copysign(np.inf, correlation))
        return np.nan if parameters.has_open_sign[self.column] else float(parameters.estimates[self.column])

    def _step_that_moves_predictor_by_one(self) -> float:
        problem = self.model.problem
        (moves,) = problem.largest_moves((problem.design.columns == self.column).astype(float))
        return 1 / (max(moves.values()) or 1.0)

    @property
    def _is_aliased(self) -> bool:
        return self.column not in self.model.solution.estimated

    def root(self, value: float) -> float:
        """The profile at `value`: inf if that is invalid, and NaN if the refit does not converge."""
        point = self._on_highest_maximum(value)
        return point.root if point.is_maximum else np.nan

    def interval(self, critical: float) -> tuple[float, float]:
        """The lowest and the highest value at which the root is `critical`."""
        if self._is_aliased:
            return np.nan, np.nan
        if np.isnan(self.estimate):
            return -np.inf, np.inf
        return self._end(-1, critical), self._end(1, critical)

    def least_critical_value_covering(self, value: float) -> float:
        """The root at `value`, or that of a higher maximum beyond it, since the interval spans all maxima."""
        if self._is_aliased:
            return np.nan
        if np.isnan(self.estimate):
            return 0.0  # every value fits as well as any other
        side = np.sign(value - self.estimate)
        beyond = [point.root for point, _ in self._other_maxima(side) if side * point.value >= side * value]
        return float(np.min([self.root(value), *beyond]))

    # The search for one end, on the side -1 or 1 of the estimate

    def _end(self, side: int, critical: float) -> float:
        inside = self._outermost_maximum(side, critical)
        if side * inside.value == np.inf:
            return inside.value
        if np.isinf(inside.value):
            inside = self._towards_infinity(-side, critical)
        if np.isnan(inside.value):
            return np.nan
        end = self._crossing(self._on_nearest_maximum, inside, side, critical)
        if self.model.maxima and np.isfinite(end):
            # Following one maximum is cheap, and is right unless another has overtaken it on the way.
            point = self._on_highest_maximum(end)
            if point.root < critical - _SAME_ROOT:
                return self._crossing(self._on_highest_maximum, point, side, critical, _JUMP_WIDTH_IN_SEARCH)
        return end

    @cached_property
    def _other_fits(self) -> list[Model]:
        return other_maxima(self.model)

    def _other_maxima(self, side: float) -> list[tuple[ProfilePoint, Solution]]:
        """Where the coefficient could run to either end, it is taken to run to this side."""
        maxima = []
        for other in self._other_fits:
            parameters = other.parameters
            value = side * np.inf if parameters.has_open_sign[self.column] else parameters.estimates[self.column]
            maxima.append((ProfilePoint(float(value), self._root_of(other.solution)), other.solution))
        return maxima

    def _outermost_maximum(self, side: int, critical: float) -> ProfilePoint:
        """Of the likelihood's maxima within the cutoff, the one farthest to one side."""
        outermost = ProfilePoint(self.estimate, 0.0)
        self._latest = None
        for point, solution in self._other_maxima(side):
            if point.root < critical and side * point.value > side * outermost.value:
                outermost = point
                self._latest = solution
        return outermost

    def _towards_infinity(self, side: int, critical: float) -> ProfilePoint:
        """A point inside the interval of an infinite estimate."""
        for distance in (0, *2.0 ** np.arange(_MOST_DOUBLINGS)):
            point = self._on_highest_maximum(side * distance * self.unit)
            if point.root < critical:
                return point
        return ProfilePoint(np.nan, np.nan)

    def _crossing(
        self,
        profile: Callable[[float], ProfilePoint],
        inside: ProfilePoint,
        side: int,
        critical: float,
        jump_width: float = 0.0,
    ) -> float:
        """Secant steps outwards from a point inside the interval, kept within a bracket once there is one."""
        origin = inside.value
        reach = abs(origin) + self.unit * (_BEYOND_REACH if np.isfinite(self.estimate) else _FAR_PREDICTOR)
        outside = ProfilePoint(side * np.inf, np.inf)
        previous = inside
        distance = (critical - inside.root) * self.unit  # as far as Wald's end, if `inside` is the estimate
        for _ in range(_MOST_REFITS):
            point = profile(origin + side * distance)
            # A refit that overshoots a vanishing shape stalls, so the search goes back to where that begins.
            if point.root < critical and (point.is_maximum or not self._shape_may_vanish):
                inside = point
            else:
                outside = point
            inner = abs(inside.value - origin)
            outer = abs(outside.value - origin)
            secant = distance + _secant_step(previous, point, side, critical)

            if abs(point.root - critical) < _CLOSE_ENOUGH and np.isfinite(secant):
                return origin + side * secant
            if inner > reach or (point is inside and self._has_made_shape_vanish()):
                return side * np.inf
            jump = min(abs(outside.root - inside.root), 1)
            if outer - inner < max(_NARROWEST_BRACKET, jump_width * jump) * self.unit + _ROUNDING * inner:
                break
            if point.is_maximum and np.isfinite(point.root):
                previous = point
            if inner < secant < min(outer, _GROWTH * distance):
                distance = secant
            else:
                distance = _GROWTH * distance if outer == np.inf else (inner + outer) / 2
        # The jump may be false: the refit at `outside` started far away, and may have ended on a lower maximum, as
        # beyond a pole of the link. So it is repeated from `inside`, which is now right beside it.
        if point is inside and outside.is_maximum and np.isfinite(outside.root):
            again = profile(outside.value)
            if again.is_maximum and again.root < critical:
                return self._crossing(profile, again, side, critical, jump_width)
        return self._end_at_jump(inside, outside, side)

    def _end_at_jump(self, inside: ProfilePoint, outside: ProfilePoint, side: int) -> float:
        """The end where the profile jumps over the cutoff."""
        if not outside.is_maximum:
            (name,) = self.model.parameters.names_of(np.array([self.column]))
            warn(f"A refit in the profile of {name} did not converge, so a limit is NaN. Raise Control(maxit=).")
            return np.nan
        if outside.root == np.inf and not self.model.family.is_restricted:
            return side * np.inf  # every predictor is valid, so this is only where the means overflow
        return inside.value

    @cached_property
    def _shape_may_vanish(self) -> bool:
        distribution = self.model.distribution
        return self.model.parameters.shape is not None and distribution is not None and distribution.is_truncated

    def _has_made_shape_vanish(self) -> bool:
        """Whether a truncated count has reached its limit, as a logarithmic series. The profile is level beyond."""
        shape = self.model.parameters.shape_of(self._latest) if self._shape_may_vanish and self._latest else None
        if shape is None or not shape.vanishes:
            return False
        # Where the shape falls of its own accord, with a free intercept, it is not determined at all.
        return bool(np.square(np.divide(shape.std_error, shape.value)) < _UNDETERMINED_VARIANCE)

    # Refits with the coefficient held

    @cached_property
    def _held(self) -> Integers:
        """An aliased column is held too, at 0, or it would take the coefficient's place."""
        aliased = self.model.solution.aliased
        return np.append(self.column, aliased.columns) if aliased else np.array([self.column])

    def _held_values(self, value: float) -> Floats:
        return np.where(self._held == self.column, value, 0.0)

    def _on_nearest_maximum(self, value: float) -> ProfilePoint:
        return self._point(value, self._refit(value))

    def _on_highest_maximum(self, value: float) -> ProfilePoint:
        solution = self._refit(value)
        if self.model.maxima:
            solution = better(solution, highest_refit_holding(self.model, self._held, self._held_values(value)))
        return self._point(value, solution)

    def _refit(self, value: float) -> Solution | None:
        """It starts on the line through the estimate and the latest refit, if that is on the same side."""
        start = None
        if self.is_regular and self._latest:
            best = self.model.solution.beta
            latest = self._latest.beta
            share = np.divide(value - self.estimate, latest[self.column] - self.estimate)
            if 0 < share < np.inf:
                start = np.where(np.isinf(best), latest, best + share * (latest - best))
        return refit_holding(self.model, self._held, self._held_values(value), start)

    def _point(self, value: float, solution: Solution | None) -> ProfilePoint:
        if solution is None:
            return ProfilePoint(value, np.inf)
        if solution.converged:
            self._latest = solution
        return ProfilePoint(value, self._root_of(solution), solution.converged)

    def _root_of(self, solution: Solution) -> float:
        return float(np.sqrt(max(solution.objective - self.model.lowest_objective, 0) / self.dispersion))


def _secant_step(previous: ProfilePoint, point: ProfilePoint, side: int, critical: float) -> float:
    """How much further out the line through two points reaches `critical`; NaN unless it rises."""
    slope = np.divide(point.root - previous.root, side * (point.value - previous.value))
    if not (point.is_maximum and 0 < slope < np.inf):
        return np.nan
    return float((critical - point.root) / slope)
