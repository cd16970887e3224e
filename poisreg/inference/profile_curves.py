"""What the plots of coefficients show: their intervals, and the profile likelihood of each."""

from dataclasses import dataclass

import numpy as np

from poisreg.errors import ArgumentError
from poisreg.inference.coefficients import positions
from poisreg.inference.covariance import ErrorChoice, resolve, standard_errors
from poisreg.inference.intervals import interval_method, intervals
from poisreg.inference.profile import Profile
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.progress import progress

_MOST_PROFILED = 50
_MOST_PROFILED_ENTRIES = 200_000  # rows times coefficients
_MOST_PANELS = 16
_OVERSHOOT = 1.35  # how far the curve runs, in multiples of the way to the interval's end
_STEPS = 12  # on each side
_NEARLY_STRAIGHT = 0.005


@dataclass(eq=False)
class CoefficientIntervals:
    names: list[str]
    estimates: np.ndarray
    limits: np.ndarray
    interval: str


def _chosen(model: Model, parm: object) -> np.ndarray:
    """By default all but the intercepts, whose size would dwarf the effects."""
    places = positions(model, parm)
    if parm is None:
        intercepts = [column for term in model.parameters.terms if not term.key for column in term.columns]
        effects = places[~np.isin(model.parameters.coefficients, intercepts)]
        places = effects if len(effects) else places
    if not len(places):
        raise ArgumentError("There are no coefficients to plot.")
    return places


def coefficient_intervals(
    model: Model, parm: object, level: float, method: object, errors: ErrorChoice
) -> CoefficientIntervals:
    places = _chosen(model, parm)
    columns = model.parameters.coefficients[places]
    covariance = resolve(model, errors)
    chosen = interval_method(model, method, covariance)
    if method is None and (len(places) > _MOST_PROFILED or len(places) * model.frame.nobs > _MOST_PROFILED_ENTRIES):
        chosen = "wald"
    limits = intervals(model, columns, level, chosen, covariance)
    kind = "confidence" if model.is_linear else "Wald" if chosen == "wald" else "profile"
    interval = f"{100 * level:g}% {kind} interval{' (robust)' * bool(covariance.robust)}"
    return CoefficientIntervals(
        model.parameters.names[places].tolist(), model.parameters.estimates[columns], limits, interval
    )


@dataclass(eq=False)
class ProfileCurve:
    name: str
    values: np.ndarray
    roots: np.ndarray  # signed
    wald: np.ndarray | None  # the straight line that the standard error implies
    critical: float
    limits: tuple[float, float]
    level: float


def profile_curves(model: Model, parm: object, level: float, errors: ErrorChoice) -> list[ProfileCurve]:
    places, covariance = _chosen(model, parm), resolve(model, errors)
    interval_method(model, "profile", covariance)
    critical = critical_value(level, covariance.interval_df)
    if not covariance.dispersion > 0:
        raise ArgumentError("The fit leaves no residuals to estimate its dispersion from, so it has no profile.")
    known = places[~np.isnan(model.parameters.estimates[model.parameters.coefficients[places]])]
    if not len(known):
        raise ArgumentError(
            f"{model.parameters.names[places[0]]} has no estimate (it is aliased or undetermined), so no profile."
        )
    if len(known) > _MOST_PANELS:
        raise ArgumentError(f"That is {len(known):,} profiles, and {_MOST_PANELS} fit a figure. Name some in parm.")
    standard, curves = standard_errors(model, covariance), []
    for place in progress(known, "Profiling"):
        column = model.parameters.coefficients[place]
        profile, error = Profile(model, column, covariance.dispersion), standard[column]
        values, roots, limits = _nearly_straight(profile, error, critical) or _traced(profile, critical)
        wald = (values - profile.estimate) / error if error > 0 else None
        curves.append(ProfileCurve(model.parameters.names[place], values, roots, wald, critical, limits, level))
    return curves


Trace = tuple[np.ndarray, np.ndarray, tuple[float, float]]


def _nearly_straight(profile: Profile, error: float, critical: float) -> Trace | None:
    """With many rows a refit is slow, but then the curve is so near Wald's line that two refits fix it."""
    if not (profile.is_regular and error > 0):
        return None
    ends = _OVERSHOOT * critical * np.array([-1, 1])
    ratios = np.array([profile.root(profile.estimate + end * error) / abs(end) for end in ends])
    if not np.abs(ratios - 1).max() < _NEARLY_STRAIGHT:
        return None
    steps = np.linspace(ends[0], ends[1], 2 * _STEPS + 1)
    values, roots = (
        profile.estimate + steps * error,
        steps * np.interp(steps, [ends[0], 0, ends[1]], np.insert(ratios, 1, 1)),
    )
    low, high = np.interp([-critical, critical], roots, values)
    return values, roots, (low, high)


def _traced(profile: Profile, critical: float) -> Trace:
    limits, estimate = profile.interval(critical), profile.estimate
    if np.isfinite(estimate):
        reaches = [limit - estimate for limit in limits]
        reaches = [
            reach if np.isfinite(reach) else np.copysign(5 * critical * profile.unit, reach) for reach in reaches
        ]
        sides = [estimate + np.linspace(0, _OVERSHOOT * reach, _STEPS + 1) for reach in reaches]
        values = np.concatenate([sides[0][::-1], sides[1][1:]])
    else:
        # From just outside the interval's one end, towards the estimate at infinity.
        end = np.nan_to_num(limits[int(estimate < 0)], posinf=0, neginf=0)
        values = np.sort(end + np.sign(estimate) * profile.unit * np.linspace(-1, 6, 2 * _STEPS + 1))
    roots = np.sign(values - estimate) * [profile.root(value) for value in values]
    return values, np.where(np.isfinite(roots), roots, np.nan), limits
