"""The passages of R's printouts of a fit and its summary, as lists of lines. The odd spaces and tabs are R's."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd

from poisreg.arrays import Floats
from poisreg.formatting import (
    decimals_for,
    format_general,
    format_number,
    format_numbers,
    format_p_values,
    round_decimals,
    signif,
    zap_small,
)
from poisreg.report.layout import LINE_WIDTH, named_vector
from poisreg.report.tables import SUMMARY_DIGITS, coefficient_table, correlation_table, quantile_table

DIGITS = SUMMARY_DIGITS
_NOISE_DIGITS = 12  # a residual this many digits below the largest is rounding error, and is shown as 0
_THETA_ERROR_DIGITS = 3  # MASS rounds theta to the decimals that give its standard error this many digits
_DEFAULT_DECIMALS = 3  # of the log-likelihood, and of a theta with no standard error
_MOST_PADDED_DECIMALS = 20  # R's bound on `nsmall`

_WORDING_BY_REASON = {
    "missing": "deleted due to missingness",
    "zero weight": "with zero weight left out",
    "zero exposure": "with zero exposure and no events left out",
}


# Passages of every fit


def call(text: str, prefix: str = "") -> list[str]:
    """The call that made the fit, folded to the width of a line."""
    first, *others = _unbreakable_pieces(prefix + text)
    lines = [first]
    for piece in others:
        if len(lines[-1]) + len(piece) <= LINE_WIDTH:
            lines[-1] += piece
        else:
            lines.append(f"    {piece}")
    return [line.rstrip() for line in lines]


def _unbreakable_pieces(call_text: str) -> list[str]:
    """A call may be folded only between its arguments, and between the terms of its formula."""
    pieces = [""]
    open_brackets = 0
    for word in call_text.split(" "):
        pieces[-1] += f"{word} "
        open_brackets += word.count("(") - word.count(")")
        is_separator = word.endswith(",") or word in ("+", "|")
        if is_separator and open_brackets == 1:
            pieces.append("")
    return pieces


def coefficient_vector(names: Sequence[str], estimates: Floats) -> str:
    """The estimates under their names, as a fit prints them."""
    return named_vector(names, format_numbers(estimates, DIGITS))


def coefficients(table: pd.DataFrame, aliased_count: int) -> list[str]:
    """The table of estimates and their tests, as a summary prints it."""
    if table.empty:
        return ["No Coefficients"]
    title = "Coefficients:"
    if aliased_count:
        title += f" ({aliased_count} not defined because of singularities)"
    return [title, coefficient_table(table)]


def correlations(matrix: pd.DataFrame) -> list[str]:
    if len(matrix) < 2:
        return []
    return ["Correlation of Coefficients:", correlation_table(matrix), ""]


def residual_quantiles(title: str, five_numbers: Floats, gap: int) -> list[str]:
    return [title, quantile_table(zap_small(five_numbers, DIGITS + 1), DIGITS, gap), ""]


def all_residuals(title: str, residuals: pd.Series, gap: int) -> list[str]:
    """Each residual under its row's label, which R prints where there are too few for quantiles."""
    labels = [str(label) for label in residuals.index]
    cells = format_numbers(zap_small(residuals.to_numpy(), _NOISE_DIGITS), DIGITS)
    return [title, named_vector(labels, cells, gap, line_width=None), ""]


def left_out(rows_by_reason: Mapping[str, int]) -> list[str]:
    """A line for each reason for which rows were left out of the fit."""
    lines = []
    for reason, wording in _WORDING_BY_REASON.items():
        count = rows_by_reason.get(reason)
        if count:
            noun = "observation" if count == 1 else "observations"
            lines.append(f"  ({count} {noun} {wording})")
    return lines


def paragraphs(texts: Sequence[str]) -> list[str]:
    """Each text wrapped, with an empty line after it."""
    lines = []
    for text in texts:
        lines += textwrap.wrap(text, LINE_WIDTH, break_on_hyphens=False)
        lines.append("")
    return lines


# Passages of generalised linear models


def dispersion(family: str, value: float) -> list[str]:
    return ["", f"(Dispersion parameter for {family} family taken to be {_na_as_nan(format_number(value))})", ""]


def deviances(null: float, residual: float, df_null: int, df_residual: int) -> list[str]:
    """The null and residual deviances, as a summary prints them."""
    null_text, residual_text = format_numbers([null, residual], DIGITS + 1)
    df_width = len(str(df_null))
    return [
        f"    Null deviance: {_na_as_nan(null_text)}  on {df_null:>{df_width}}  degrees of freedom",
        f"Residual deviance: {_na_as_nan(residual_text)}  on {df_residual:>{df_width}}  degrees of freedom",
    ]


def brief_deviances(null: float, residual: float, aic: float) -> list[str]:
    """The deviances and the AIC, as a fit prints them."""
    return [
        f"Null Deviance:\t    {_na_as_nan(_rounded(null))} ",
        f"Residual Deviance: {_rounded(residual)} \tAIC: {_rounded(aic)}",
    ]


def aic_and_iterations(aic: float, iterations: int) -> list[str]:
    return [f"AIC: {format_number(aic, DIGITS + 1)}", "", f"Number of Fisher Scoring iterations: {iterations}", ""]


def theta(estimate: float, error: float, loglik: float) -> list[str]:
    """The negative binomial's theta with its standard error, as the summary of MASS's `glm.nb` ends."""
    has_error = 0 < error < math.inf
    decimals = decimals_for(error, _THETA_ERROR_DIGITS) if has_error else _DEFAULT_DECIMALS
    padded_decimals = min(decimals, _MOST_PADDED_DECIMALS)

    def written(value: float, rounded_to: int) -> str:
        (text,) = format_numbers(round_decimals(value, rounded_to), nsmall=padded_decimals)
        return text

    return [
        "",
        f"              Theta:  {written(estimate, decimals)} ",
        f"          Std. Err.:  {written(error, decimals)} ",
        "",
        f" 2 x log-likelihood:  {written(2 * loglik, _DEFAULT_DECIMALS)} ",
    ]


# Passages of linear models


def residual_error(sigma: float, df: int) -> list[str]:
    return ["", f"Residual standard error: {_na_as_nan(_rounded(sigma))} on {df} degrees of freedom"]


def explained(r_squared: float, adjusted: float, f_statistic: float, df: tuple[int, int], p_value: float) -> list[str]:
    """R-squared, and the F test of all the terms together."""

    def written(value: float) -> str:
        return _na_as_nan(format_general(value, DIGITS))

    df_terms, df_residual = df
    (p_value_text,) = format_p_values([p_value], DIGITS)
    return [
        f"Multiple R-squared:  {written(r_squared)},\tAdjusted R-squared:  {written(adjusted)} ",
        f"F-statistic: {written(f_statistic)} on {df_terms} and {df_residual} DF,  p-value: {p_value_text}",
    ]


def _rounded(value: float) -> str:
    """Unlike formatting alone, this rounds the digits before the point too: 12345.6 becomes 12350."""
    return format_number(float(signif(value, DIGITS)))


def _na_as_nan(text: str) -> str:
    """For figures that can be undefined but never missing. "NaN" takes up a space of the padding, if there is any."""
    return re.sub(" ?NA", "NaN", text)
