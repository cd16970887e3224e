"""The uncertainty of an effect: its standard error by the delta method, its Wald test, and the remarks on both."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.intervals import intervals
from poisreg.inference.tails import critical_value, two_sided
from poisreg.models.model import Model

_DISPERSION_DIGITS = 4  # pasted into a call, they give the errors to the digits that tables show


class EstimateWithInterval(NamedTuple):
    estimate: float
    low: float
    high: float


def delta_method_errors(covariance: Covariance, gradients: Floats, has_error: Mask) -> Floats:
    """sqrt(g'V g) for each row g of `gradients`, where V is the covariance of the parameters; NaN outside the mask."""
    errors = np.full(len(gradients), np.nan)
    errors[has_error] = np.sqrt(covariance.variances_of(gradients[has_error]))
    return errors


def wald_columns(estimates: Floats, errors: Floats, df: float, critical: float) -> dict[str, Floats]:
    """The columns of a tidy table: a test of zero, and the interval estimate -+ critical * error."""
    statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided(statistics, df),
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }


def combination_intervals(
    model: Model, covariance: Covariance, combinations: Floats, level: float
) -> list[EstimateWithInterval]:
    """`combinations @ beta`. One that is a single coefficient has the interval of confint(), and the others Wald's."""
    estimates = combination_estimates(model, combinations)
    is_single = (np.count_nonzero(combinations, axis=1) == 1) & ~np.isnan(estimates)
    errors = delta_method_errors(covariance, combinations, has_error=np.isfinite(estimates) & ~is_single)
    limits = estimates[:, None] + np.outer(errors, [-1, 1]) * critical_value(level, covariance.interval_df)
    if is_single.any():
        rows, columns = combinations[is_single].nonzero()
        distinct_columns, places = np.unique(columns, return_inverse=True)
        of_coefficients = intervals(model, distinct_columns, level, None, covariance)[places]
        limits[is_single] = np.sort(of_coefficients * combinations[is_single][rows, columns, None])
    return [EstimateWithInterval(*row) for row in np.column_stack([estimates, limits])]


def error_remarks(model: Model, covariance: Covariance) -> list[str]:
    """The lines that say which standard errors a table shows.

    R divides Pearson's statistic by the degrees of freedom of the rows, whatever their frequencies. The repeated rows
    have the same statistic and more degrees of freedom, so a quasi fit to a frequency table has far larger errors.
    """
    remarks = list(covariance.remarks)
    uses_fitted_dispersion = (
        model.family.estimates_dispersion and not covariance.robust and covariance.dispersion == model.dispersion
    )
    if model.glm and uses_fitted_dispersion and model.df.is_frequency_table:
        of_repeated_rows = format_number(model.glm.pearson / model.df.observations, _DISPERSION_DIGITS)
        remarks.append(
            "As in R, the dispersion counts each row once, whatever its frequency. "
            f"For the repeated rows, give dispersion={of_repeated_rows}"
        )
    return remarks
