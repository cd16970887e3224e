"""Confidence intervals for coefficients: Wald's, and profile likelihood with exact endpoints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from poisreg.errors import ArgumentError, choose, warn
from poisreg.fitting.model import Model
from poisreg.inference.covariance import is_robust, resolve, standard_errors
from poisreg.inference.laws import critical_value
from poisreg.progress import progress

_TRIES = 100
_IN_STEP = 0.999  # a correlation
_CLOSE_ENOUGH = 2e-5  # in standard errors; the secant step from there is exact to about its square
_BEYOND_REACH = 1e4  # in standard errors: an interval that is still open here has no end
_FAR_PREDICTOR = 200.0
_COARSEST_DEVIANCE = 1e13  # its rounding is then a few thousandths of the rise that a profile looks for


def interval_method(model: Model, method: object, options: Mapping[str, Any]) -> str:
    robust = is_robust(options)
    if method is None:
        return "wald" if robust or model.is_linear else "profile"
    chosen = choose("method", method, ("profile", "wald"))
    if chosen == "profile" and robust:
        raise ArgumentError('A profile rests on the likelihood, so it has no robust form. Use method="wald".')
    return chosen


def intervals(
    model: Model, columns: np.ndarray, level: float, method: object, options: Mapping[str, Any]
) -> np.ndarray:
    """The lower and upper limit of each parameter in `columns`."""
    chosen, covariance = interval_method(model, method, options), resolve(model, options)
    # A linear model's profile is exactly Wald's interval, with t.
    critical = critical_value(level, covariance.interval_df)
    is_coarse = model.joint.objective > _COARSEST_DEVIANCE * covariance.dispersion > 0
    if chosen == "profile" and is_coarse and not (model.solution.on_boundary or model.solution.limit):
        chosen = "wald"
        warn(
            "The deviance is so large that rounding hides its profile, so these are Wald intervals. The data vary "
            "far more than the model allows: use a quasi family or negative binomial counts."
        )
    if chosen == "wald" or model.is_linear or not covariance.dispersion > 0:
        reach = critical * standard_errors(model, covariance)[columns]
        return np.column_stack([model.estimates[columns] - reach, model.estimates[columns] + reach])
    found = [
        Profile(model, column, covariance.dispersion).interval(critical) for column in progress(columns, "Profiling")
    ]
    return np.array(found).reshape(-1, 2)


class Profile:
    """The signed-root deviance of one parameter, with all others estimated anew."""

    def __init__(self, model: Model, column: int, dispersion: float) -> None:
        self.joint, self.column, self.dispersion = model.joint, column, dispersion
        self.estimate = np.nan if model.open_signs[column] else float(model.estimates[column])
        self.is_aliased = column not in model.solution.estimated
        aliased = [columns for columns, _ in self.joint.solution.aliased]
        self.held = np.concatenate([[column], *aliased]).astype(np.intp)
        self.last: tuple[float, np.ndarray] | None = None
        self.unit = float(np.sqrt(dispersion * model.solution.inverse.columns(self.held[:1])[column, 0]))
        self.is_regular = not (self.joint.solution.limit or self.joint.solution.on_boundary)
        if model.theta_vanishes and column < (theta := model.part_spans[0].stop):
            # A coefficient that falls in step with log(theta) has no finite estimate either.
            with_theta = model.solution.inverse.columns(np.array([theta]))[:, 0]
            if abs(with_theta[column]) > _IN_STEP * self.unit * np.sqrt(with_theta[theta]):
                self.estimate, self.is_regular = -np.copysign(np.inf, with_theta[column]), False
        if not (np.isfinite(self.estimate) and self.unit > 0) or model.solution.on_boundary:
            # With no standard error to go by, step so that the predictor moves by about 1.
            direction = 1.0 * (model.problem.design.columns == column)
            self.unit = 1 / (max(model.problem.reach(direction)[0]) or 1.0)

    def root(self, value: float) -> float:
        """sqrt(rise in deviance / dispersion) with the parameter held at `value`; inf if that is invalid."""
        best, start = self.joint.solution, None
        if self.is_regular and self.last and (share := (value - self.estimate) / self.last[0]) > 0:
            start = best.beta + self.last[1] * share
        values = np.where(self.held == self.column, value, 0.0)
        found = self.joint.try_refit(self.held, values, start)
        if found is None:
            return np.inf
        if value != self.estimate:
            self.last = value - self.estimate, found.beta - best.beta
        return float(np.sqrt(max(found.objective - best.objective, 0) / self.dispersion))

    def interval(self, critical: float) -> tuple[float, float]:
        if self.is_aliased:
            return np.nan, np.nan
        if np.isfinite(self.estimate):
            return self._end(self.estimate, 0, -1, critical), self._end(self.estimate, 0, 1, critical)
        if np.isnan(self.estimate):
            return -np.inf, np.inf
        side = int(np.sign(self.estimate))
        for distance in (0, *2.0 ** np.arange(40)):
            inside = side * distance * self.unit
            if (height := self.root(inside)) < critical:
                end = self._end(inside, height, -side, critical)
                return (end, np.inf) if side > 0 else (-np.inf, end)
        return np.nan, np.nan

    def _end(self, origin: float, height: float, side: int, critical: float) -> float:
        """Secant steps outwards from a point inside the interval, kept within a bracket once there is one."""
        inner, outer, previous = 0.0, np.inf, (0.0, height)
        distance, overflows = critical * self.unit, False
        reach = self.unit * (_BEYOND_REACH if np.isfinite(self.estimate) else _FAR_PREDICTOR) + abs(origin)
        for _ in range(_TRIES):
            height = self.root(origin + side * distance)
            inner, outer = (distance, outer) if height < critical else (inner, distance)
            overflows = overflows if height < critical else height == np.inf
            slope = (height - previous[1]) / (distance - previous[0]) if distance != previous[0] else np.nan
            guess = distance + (critical - height) / slope if 0 < slope < np.inf else np.nan
            if abs(height - critical) < _CLOSE_ENOUGH and np.isfinite(guess):
                return origin + side * guess
            if outer - inner < 1e-10 * self.unit + 1e-15 * inner:
                # Where every predictor is valid, an end that no height led up to is only where the means overflow.
                if overflows and not self.joint.family.is_restricted:
                    return side * np.inf
                break
            if inner > reach:
                return side * np.inf
            if not inner < guess < min(outer, 4 * distance):
                guess = 4 * distance if outer == np.inf else (inner + outer) / 2
            previous, distance = (distance, height) if np.isfinite(height) else previous, guess
        return origin + side * inner
