"""What the plots of coefficients show: their intervals, and the profile likelihood of each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.errors import ArgumentError
from poisreg.inference.coefficients import positions
from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.intervals import interval_method, intervals
from poisreg.inference.profile import Profile
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.models.parameters import columns_of
from poisreg.progress import progress

# Beyond either of these, profiles would keep a plot waiting for seconds.
_MOST_PROFILED = 50
_MOST_PROFILED_ENTRIES = 200_000  # rows times coefficients
_MOST_PANELS = 16
_OVERSHOOT = 1.35  # how far the curve runs, in multiples of the way to the interval's end
_OPEN_SIDE = 5.0  # the length of a side that has no end, in multiples of the way to Wald's
_TOWARDS_INFINITY = (-1.0, 6.0)  # from an interval's one end, in steps that move the predictor by 1
_STEPS = 12  # on each side
_NEARLY_STRAIGHT = 0.005  # the eye cannot tell a curve this near Wald's line from a parabola


@dataclass(eq=False)
class CoefficientIntervals:
    names: list[str]
    estimates: Floats
    limits: Floats
    interval: str  # says which kind they are


@dataclass(eq=False)
class ProfileCurve:
    name: str
    values: Floats
    roots: Floats  # signed
    wald: Floats | None  # the straight line that the standard error implies
    critical: float
    limits: tuple[float, float]
    level: float


class _Trace(NamedTuple):
    values: Floats
    roots: Floats
    limits: tuple[float, float]


def coefficient_intervals(
    model: Model, parm: object, level: float, method: object, errors: ErrorChoice
) -> CoefficientIntervals:
    places = _places_to_plot(model, parm)
    columns = model.parameters.coefficients[places]
    covariance = chosen_covariance(model, errors)
    is_large = len(places) > _MOST_PROFILED or len(places) * model.frame.nobs > _MOST_PROFILED_ENTRIES
    chosen = "wald" if method is None and is_large else interval_method(model, method, covariance)
    limits = intervals(model, columns, level, chosen, covariance)

    adjective = "confidence" if model.is_linear else {"wald": "Wald", "profile": "profile"}[chosen]
    description = f"{100 * level:g}% {adjective} interval"
    if covariance.robust:
        description += " (robust)"
    names = model.parameters.names[places].tolist()
    return CoefficientIntervals(names, model.parameters.estimates[columns], limits, description)


def profile_curves(model: Model, parm: object, level: float, errors: ErrorChoice) -> list[ProfileCurve]:
    parameters = model.parameters
    places = _places_to_plot(model, parm)
    covariance = chosen_covariance(model, errors)
    interval_method(model, "profile", covariance)  # refuses robust errors
    critical = critical_value(level, covariance.interval_df)
    if not covariance.dispersion > 0:
        raise ArgumentError("The fit leaves no residuals to estimate its dispersion from, so it has no profile.")
    estimated = places[~np.isnan(parameters.estimates[parameters.coefficients[places]])]
    if not len(estimated):
        name = parameters.names[int(places[0])]
        raise ArgumentError(f"{name} has no estimate (it is aliased or undetermined), so no profile.")
    if len(estimated) > _MOST_PANELS:
        raise ArgumentError(f"That is {len(estimated):,} profiles, and {_MOST_PANELS} fit a figure. Name some in parm.")

    std_errors = standard_errors(model, covariance)
    curves = []
    for place in progress(estimated.tolist(), "Profiling"):
        column = int(parameters.coefficients[place])
        profile = Profile(model, column, covariance.dispersion)
        trace = _if_nearly_straight(profile, critical)
        if trace is None:
            ((low, high),) = intervals(model, np.array([column]), level, "profile", covariance)
            trace = _traced(profile, critical, low, high)
        values, roots, limits = trace
        wald = (values - profile.estimate) / std_errors[column] if std_errors[column] > 0 else None
        curves.append(ProfileCurve(parameters.names[place], values, roots, wald, critical, limits, level))
    return curves


def _places_to_plot(model: Model, parm: object) -> Integers:
    """By default all but the intercepts, whose size would dwarf the effects."""
    places = positions(model, parm)
    is_effect = np.isin(model.parameters.coefficients, columns_of(model.parameters.effect_terms))
    if parm is None and is_effect.any():
        places = places[is_effect]
    if not len(places):
        raise ArgumentError("There are no coefficients to plot.")
    return places


def _if_nearly_straight(profile: Profile, critical: float) -> _Trace | None:
    """With many rows a refit is slow, but then the curve is so near Wald's line that two refits fix it."""
    if not profile.is_regular:
        return None
    reach = _OVERSHOOT * critical  # in standard errors
    below = profile.root(profile.estimate - reach * profile.unit) / reach
    above = profile.root(profile.estimate + reach * profile.unit) / reach
    if not (abs(below - 1) < _NEARLY_STRAIGHT and abs(above - 1) < _NEARLY_STRAIGHT):
        return None
    steps = np.linspace(-reach, reach, 2 * _STEPS + 1)
    values = profile.estimate + steps * profile.unit
    roots = steps * np.interp(steps, [-reach, 0, reach], [below, 1, above])
    low, high = np.interp([-critical, critical], roots, values)
    return _Trace(values, roots, (low, high))


def _traced(profile: Profile, critical: float, low: float, high: float) -> _Trace:
    estimate = profile.estimate
    if np.isfinite(estimate):
        open_side = _OPEN_SIDE * critical * profile.unit
        below = estimate - low if np.isfinite(low) else open_side
        above = high - estimate if np.isfinite(high) else open_side
        shares = np.linspace(0, _OVERSHOOT, _STEPS + 1)
        values = estimate + np.concatenate([-below * shares[::-1], above * shares[1:]])
    else:
        finite_end = np.nan_to_num(high if estimate < 0 else low, posinf=0, neginf=0)
        steps = np.linspace(*_TOWARDS_INFINITY, 2 * _STEPS + 1)
        values = np.sort(finite_end + np.sign(estimate) * profile.unit * steps)
    roots = np.sign(values - estimate) * [profile.root(value) for value in values]
    return _Trace(values, np.where(np.isfinite(roots), roots, np.nan), (low, high))
