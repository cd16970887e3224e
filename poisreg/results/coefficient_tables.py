"""A model's coefficients as labelled pandas objects: their covariance, intervals, tests and ratios."""

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, with_nan_for
from poisreg.effects.comparisons import relative_to
from poisreg.effects.pairs import RATIO_LINKS
from poisreg.effects.uncertainty import error_remarks
from poisreg.errors import ArgumentError
from poisreg.inference.coefficients import positions, wald_rows
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.intervals import intervals, tested_intervals
from poisreg.models.model import Model
from poisreg.report.annotated_frame import with_remarks

_PERCENT_DIGITS = 3  # of the headers of R's confint


def by_coefficient(model: Model, values: Floats, name: str) -> pd.Series:
    """The entries that belong to the coefficients, out of a vector over all parameters."""
    return pd.Series(values[model.parameters.coefficients], _labels(model), name=name, copy=False)


def square_table(model: Model, matrix: Floats) -> pd.DataFrame:
    """A matrix with a row and a column for each coefficient."""
    return pd.DataFrame(matrix, _labels(model), _labels(model), copy=False)


def _labels(model: Model) -> pd.Index:
    """A view of the coefficients' names, so that a user who names a result's index does not change the fit."""
    return model.parameters.names.view()


def vcov(model: Model, errors: ErrorChoice) -> pd.DataFrame:
    columns = model.parameters.coefficients
    matrix = chosen_covariance(model, errors).among(columns)
    has_no_estimate = ~model.parameters.is_regular[columns]
    return square_table(model, with_nan_for(matrix, has_no_estimate))


def confint(model: Model, parm: object, level: float, method: str | None, errors: ErrorChoice) -> pd.DataFrame:
    chosen = positions(model, parm)
    covariance = chosen_covariance(model, errors)
    limits = intervals(model, model.parameters.coefficients[chosen], level, method, covariance)
    return with_remarks(pd.DataFrame(limits, model.parameters.names[chosen], _percents(level)), covariance.remarks)


def _percents(level: float) -> list[str]:
    """As in R, both get the decimals that the smaller one needs, and neither is in scientific notation."""
    lower = 100 * (1 - level) / 2
    written = np.format_float_positional(lower, _PERCENT_DIGITS, fractional=False, trim="-")
    _, _, decimals = written.partition(".")
    return [f"{percent:.{len(decimals)}f} %" for percent in (lower, 100 - lower)]


def tidy(model: Model, conf_int: bool, exponentiate: bool, level: float, errors: ErrorChoice) -> pd.DataFrame:
    columns = model.parameters.coefficients
    covariance = chosen_covariance(model, errors)
    rows = wald_rows(model, covariance)[columns]
    table = pd.DataFrame(rows, columns=["estimate", "std_error", "statistic", "p_value"])
    if conf_int:
        table[["conf_low", "conf_high"]] = intervals(model, columns, level, None, covariance)
    if exponentiate:
        on_link_scale = table.columns.intersection(["estimate", "conf_low", "conf_high"])
        table[on_link_scale] = np.exp(table[on_link_scale])
    table.insert(0, "term", model.parameters.names)
    return with_remarks(table, covariance.remarks)


def rate_ratios(model: Model, level: float, method: str | None, errors: ErrorChoice) -> pd.DataFrame:
    _require_ratio_links(model)
    columns = model.parameters.coefficients
    covariance = chosen_covariance(model, errors)
    limits, p_values = tested_intervals(model, columns, level, method, covariance)
    lower, upper = limits.T
    table = pd.DataFrame(
        {
            "term": model.parameters.names,
            "estimate": np.exp(model.parameters.estimates[columns]),
            "conf_low": np.exp(lower),
            "conf_high": np.exp(upper),
            "p_value": p_values,
            "relative_to": relative_to(model),
        }
    )
    return with_remarks(table, error_remarks(model, covariance))


def _require_ratio_links(model: Model) -> None:
    links = list(model.distribution.links.values()) if model.distribution else [model.family.link]
    for link in links:
        if link.name not in RATIO_LINKS:
            raise ArgumentError(f"Under the {link} link coefficients are not log ratios. Use confint() or slopes().")
