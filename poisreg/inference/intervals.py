"""Confidence intervals for coefficients, Wald's or from the profile likelihood, and the test that each inverts."""

from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.level_profiles.profiles import design_of_levels
from poisreg.inference.profile import Profile
from poisreg.inference.profile_maxima import TestedIntervals, over_all_maxima
from poisreg.inference.profile_shortcuts import by_shortcuts
from poisreg.inference.tails import critical_value, two_sided
from poisreg.models.model import Model
from poisreg.progress import progress

_COARSEST_DEVIANCE = 1e13  # its rounding is then a few thousandths of the rise that a profile looks for


def interval_method(model: Model, method: object, covariance: Covariance) -> str:
    """The method that a user asks for, or the default: "profile" or "wald"."""
    if method is None:
        if not model.frame.partitions.has_rows:  # a profile takes refits
            return "wald"
        return "wald" if covariance.robust or model.is_linear else "profile"
    chosen = choose("method", method, ("profile", "wald"))
    if chosen == "profile" and covariance.robust:
        raise ArgumentError(
            'A profile rests on the likelihood, so it has no robust form. Use method="wald", or vcov="model".'
        )
    return chosen


def intervals(model: Model, columns: Integers, level: float, method: object, covariance: Covariance) -> Floats:
    """The lower and the upper end for each parameter in `columns`."""
    return _intervals(model, columns, level, method, covariance, with_tests=False).limits


def tested_intervals(
    model: Model, columns: Integers, level: float, method: object, covariance: Covariance
) -> TestedIntervals:
    """With the test that each interval inverts."""
    return _intervals(model, columns, level, method, covariance, with_tests=True)


def _intervals(
    model: Model, columns: Integers, level: float, method: object, covariance: Covariance, with_tests: bool
) -> TestedIntervals:
    critical = critical_value(level, covariance.interval_df)
    if interval_method(model, method, covariance) == "profile" and _is_too_coarse(model, covariance):
        warn(
            "The deviance is so large that rounding hides its profile, so these are Wald intervals. The data vary "
            "far more than the model allows: use a quasi family or negative binomial counts."
        )
    if _uses_profile(model, method, covariance):
        profiled = partial(_profiled, covariance=covariance, with_tests=with_tests)
        if model.maxima and len(design_of_levels(model).eliminated):
            return over_all_maxima(profiled, model, columns, critical)
        return profiled(model, columns, critical, None)
    estimates = model.parameters.estimates[columns]
    std_errors = standard_errors(model, covariance)[columns]
    limits = np.column_stack([estimates - critical * std_errors, estimates + critical * std_errors])
    return TestedIntervals(limits, two_sided(estimates / std_errors, covariance.interval_df))


def _profiled(
    model: Model, columns: Integers, critical: float, tolerance: float | None, covariance: Covariance, with_tests: bool
) -> TestedIntervals:
    """Without whole refits as far as that is exact, and with them for the rest."""
    limits, p_values = by_shortcuts(model, columns, critical, tolerance, covariance, with_tests)
    lacks_limit = np.any(np.isnan(limits), axis=1)
    lacks_test = np.isnan(p_values) & with_tests
    for place in progress(np.flatnonzero(lacks_limit | lacks_test).tolist(), "Profiling"):
        profile = Profile(model, int(columns[place]), covariance.dispersion)
        if lacks_limit[place]:
            limits[place] = profile.interval(critical)
        if lacks_test[place]:
            p_values[place] = two_sided(profile.least_critical_value_covering(0.0), covariance.interval_df)
    return TestedIntervals(limits, p_values)


def _uses_profile(model: Model, method: object, covariance: Covariance) -> bool:
    if interval_method(model, method, covariance) == "wald" or _is_too_coarse(model, covariance):
        return False
    # A linear model's profile is exactly Wald's interval, with t.
    return not model.is_linear and covariance.dispersion > 0


def _is_too_coarse(model: Model, covariance: Covariance) -> bool:
    """Whether rounding hides the profile, where Wald's interval can take its place."""
    has_wald_interval = not (model.solution.on_boundary or model.solution.separation)
    dispersion = covariance.dispersion
    return has_wald_interval and dispersion > 0 and model.solution.objective > _COARSEST_DEVIANCE * dispersion
