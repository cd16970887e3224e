"""The uncertainty of an effect: its standard error by the delta method, its Wald test, and the remarks on both."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Mask
from poisreg.design.design import compact
from poisreg.formatting import format_number
from poisreg.inference.coefficients import coefficient_df
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.intervals import intervals
from poisreg.inference.satterthwaite import SATTERTHWAITE_REMARK
from poisreg.inference.tails import critical_values, two_sided
from poisreg.models.model import Model

_DISPERSION_DIGITS = 4  # pasted into a call, they give the errors to the digits that tables show
_WHOSE_MEANS = {
    "zero": "for a typical group, whose random effects are 0",
    "average": "averaged over the population of groups",
    "fitted": "for the fit's groups, with their own effects",
}


class EstimateWithInterval(NamedTuple):
    estimate: float
    low: float
    high: float


def delta_method_errors(covariance: Covariance, gradients: DenseOrSparse, has_error: Mask) -> Floats:
    """sqrt(g'V g) for each row g of `gradients`, where V is the covariance of the parameters; NaN outside the mask."""
    errors = np.full(len(has_error), np.nan)
    chosen = gradients[has_error]
    errors[has_error] = np.sqrt(covariance.variances_of(chosen if isinstance(chosen, np.ndarray) else compact(chosen)))
    return errors


def df_of_each(covariance: Covariance, gradients: DenseOrSparse, common_df: float) -> Floats | float:
    """Satterthwaite's degrees of freedom for each estimate if the model has them, and otherwise the common ones."""
    own_df = covariance.df_of(gradients)
    return common_df if own_df is None else own_df


def df_column(df: Floats | float) -> dict[str, Floats]:
    """A table shows the degrees of freedom where each estimate has its own."""
    return {"df": df} if isinstance(df, np.ndarray) else {}


def wald_columns(estimates: Floats, errors: Floats, df: Floats | float, critical: Floats | float) -> dict[str, Floats]:
    """The columns of a tidy table: a test of zero, and the interval estimate -+ critical * error."""
    statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        **df_column(df),
        "statistic": statistics,
        "p_value": two_sided(statistics, df),
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }


def combination_intervals(
    model: Model, covariance: Covariance, combinations: Floats, level: float
) -> list[EstimateWithInterval]:
    """`combinations @ beta`. One that is a single coefficient has the interval of confint(), and the others Wald's.

    With Satterthwaite's degrees of freedom all are t intervals, which agree with the tests of the summary.
    """
    estimates = combination_estimates(model, combinations)
    df = df_of_each(covariance, combinations, covariance.interval_df)
    is_single = (np.count_nonzero(combinations, axis=1) == 1) & ~np.isnan(estimates)
    if isinstance(df, np.ndarray):
        is_single[:] = False
    errors = delta_method_errors(covariance, combinations, has_error=np.isfinite(estimates) & ~is_single)
    limits = estimates[:, None] + np.outer(errors * critical_values(level, df), [-1, 1])
    if is_single.any():
        rows, columns = combinations[is_single].nonzero()
        distinct_columns, places = np.unique(columns, return_inverse=True)
        of_coefficients = intervals(model, distinct_columns, level, None, covariance)[places]
        limits[is_single] = np.sort(of_coefficients * combinations[is_single][rows, columns, None])
    return [EstimateWithInterval(*row) for row in np.column_stack([estimates, limits])]


def group_remarks(model: Model) -> list[str]:
    """The line under a mixed model's table that says which `random=` is shown."""
    choice = model.frame.spec.random
    return [f'Results are {_WHOSE_MEANS[choice]} (random="{choice}")'] if model.random_effects else []


def group_notes(model: Model) -> list[str]:
    """The same for a plot, which puts its notes in brackets."""
    choice = model.frame.spec.random
    return [f'{_WHOSE_MEANS[choice]}: random="{choice}"'] if model.random_effects else []


def error_remarks(model: Model, covariance: Covariance) -> list[str]:
    """The lines that say which standard errors a table shows.

    R divides Pearson's statistic by the degrees of freedom of the rows, whatever their frequencies. The repeated rows
    have the same statistic and more degrees of freedom, so a quasi fit to a frequency table has far larger errors.
    """
    remarks = list(covariance.remarks)
    if model.frame.spec.random != "fitted" and coefficient_df(model, covariance) is not None:
        remarks.append(SATTERTHWAITE_REMARK)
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
