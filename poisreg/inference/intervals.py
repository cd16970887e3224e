"""Confidence intervals for coefficients, Wald's or from the profile likelihood, and the test that each inverts."""

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.profile import Profile
from poisreg.inference.tails import critical_value, two_sided
from poisreg.models.model import Model
from poisreg.progress import progress

_COARSEST_DEVIANCE = 1e13  # its rounding is then a few thousandths of the rise that a profile looks for


def interval_method(model: Model, method: object, covariance: Covariance) -> str:
    """The method that a user asks for, or the default: "profile" or "wald"."""
    if method is None:
        return "wald" if covariance.robust or model.is_linear else "profile"
    chosen = choose("method", method, ("profile", "wald"))
    if chosen == "profile" and covariance.robust:
        raise ArgumentError(
            'A profile rests on the likelihood, so it has no robust form. Use method="wald", or vcov="model".'
        )
    return chosen


def intervals(model: Model, columns: Integers, level: float, method: object, covariance: Covariance) -> Floats:
    """The lower and the upper end for each parameter in `columns`."""
    critical = critical_value(level, covariance.interval_df)
    if interval_method(model, method, covariance) == "profile" and _is_too_coarse(model, covariance):
        warn(
            "The deviance is so large that rounding hides its profile, so these are Wald intervals. The data vary "
            "far more than the model allows: use a quasi family or negative binomial counts."
        )
    if _uses_profile(model, method, covariance):
        profiles = (Profile(model, column, covariance.dispersion) for column in progress(columns.tolist(), "Profiling"))
        return np.array([profile.interval(critical) for profile in profiles]).reshape(-1, 2)
    estimates = model.parameters.estimates[columns]
    margins = critical * standard_errors(model, covariance)[columns]
    return np.column_stack([estimates - margins, estimates + margins])


def matching_p_values(model: Model, method: object, covariance: Covariance, columns: Integers) -> Floats:
    """For each parameter in `columns`, the p-value that is below 0.05 exactly where its 95% interval leaves out 0."""
    if _uses_profile(model, method, covariance):
        profiles = (Profile(model, column, covariance.dispersion) for column in progress(columns.tolist(), "Testing"))
        statistics = np.array([profile.least_critical_value_covering(0.0) for profile in profiles])
    else:
        statistics = (model.parameters.estimates / standard_errors(model, covariance))[columns]
    return two_sided(statistics, covariance.interval_df)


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
