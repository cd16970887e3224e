"""Confidence intervals for coefficients: Wald's, or from the profile likelihood."""

import numpy as np

from poisreg.errors import ArgumentError, choose, warn
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.profile import Profile
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.progress import progress

_COARSEST_DEVIANCE = 1e13  # its rounding is then a few thousandths of the rise that a profile looks for


def interval_method(model: Model, method: object, covariance: Covariance) -> str:
    robust = covariance.robust
    if method is None:
        return "wald" if robust or model.is_linear else "profile"
    chosen = choose("method", method, ("profile", "wald"))
    if chosen == "profile" and robust:
        raise ArgumentError('A profile rests on the likelihood, so it has no robust form. Use method="wald".')
    return chosen


def intervals(model: Model, columns: np.ndarray, level: float, method: object, covariance: Covariance) -> np.ndarray:
    """The lower and upper limit of each parameter in `columns`."""
    chosen = interval_method(model, method, covariance)
    # A linear model's profile is exactly Wald's interval, with t.
    critical = critical_value(level, covariance.interval_df)
    is_coarse = model.solution.objective > _COARSEST_DEVIANCE * covariance.dispersion > 0
    if chosen == "profile" and is_coarse and not (model.solution.on_boundary or model.solution.separation):
        chosen = "wald"
        warn(
            "The deviance is so large that rounding hides its profile, so these are Wald intervals. The data vary "
            "far more than the model allows: use a quasi family or negative binomial counts."
        )
    if chosen == "wald" or model.is_linear or not covariance.dispersion > 0:
        reach = critical * standard_errors(model, covariance)[columns]
        return np.column_stack(
            [model.parameters.estimates[columns] - reach, model.parameters.estimates[columns] + reach]
        )
    profiles = (Profile(model, column, covariance.dispersion) for column in progress(columns, "Profiling"))
    return np.array([profile.interval(critical) for profile in profiles]).reshape(-1, 2)
