"""The passages of R's printouts of a fit and its summary, as lists of lines. The odd spaces and tabs are R's."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.errors import counted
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
from poisreg.report.tables import (
    LEGEND,
    SUMMARY_DIGITS,
    anova_table,
    coefficient_table,
    correlation_table,
    has_stars,
    quantile_table,
)

_NOISE_DIGITS = 12  # a residual this many digits below the largest is rounding error, and is shown as 0
_SHAPE_ERROR_DIGITS = 3  # MASS rounds theta to the decimals that give its standard error this many digits
_DEFAULT_DECIMALS = 3  # of the log-likelihood, and of a shape with no standard error
_MOST_PADDED_DECIMALS = 20  # R's bound on `nsmall`
_ALL_DIGITS = 15  # as many as a double holds, for a number that is already rounded

DEVIANCE_RESIDUALS_TITLE = "Deviance Residuals: "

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


def titled_call(text: str) -> list[str]:
    return ["", "Call:", *call(text), ""]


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


def estimates(coef: pd.Series, title: str = "Coefficients:") -> list[str]:
    """The estimates under their names, as a fit prints them."""
    return [title, named_vector(coef.index.tolist(), format_numbers(coef.to_numpy(), SUMMARY_DIGITS))]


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
    return [title, quantile_table(zap_small(five_numbers, SUMMARY_DIGITS + 1), SUMMARY_DIGITS, gap), ""]


def all_residuals(title: str, residuals: pd.Series, gap: int) -> list[str]:
    """Each residual under its row's label, which R prints where there are too few for quantiles."""
    labels = [str(label) for label in residuals.index]
    cells = format_numbers(zap_small(residuals.to_numpy(), _NOISE_DIGITS), SUMMARY_DIGITS)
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


def notes(texts: Sequence[str]) -> list[str]:
    """Each note wrapped, with an empty line after it."""
    lines = []
    for text in texts:
        lines += textwrap.wrap(f"Note: {text}", LINE_WIDTH, break_on_hyphens=False)
        lines.append("")
    return lines


def iteration(number: int, objective: float, is_deviance: bool) -> str:
    """The line that a traced fit prints for each iteration."""
    name = "Deviance" if is_deviance else "-2 log-likelihood"
    return f"{name} = {format_number(objective)} Iterations - {number}"


def step(is_start: bool, aic: float, formula: str, candidates: pd.DataFrame | None) -> list[str]:
    """One model of a stepwise search, with the table of the changes that were tried from it."""
    criterion = f"AIC={format_number(round(aic, 2))}"
    lines = [f"Start:  {criterion}"] if is_start else ["", f"Step:  {criterion}"]
    lines += [formula, ""]
    if candidates is not None:
        lines.append(anova_table(candidates))
    return lines


# Passages of generalised linear models


def glm_call_and_estimates(call_text: str, coef: pd.Series) -> list[str]:
    passage = ["No coefficients", ""] if coef.empty else estimates(coef)
    return ["", *call(call_text, prefix="Call:  "), "", *passage, ""]


def degrees_of_freedom(df_null: int, df_residual: int) -> list[str]:
    return [f"Degrees of Freedom: {df_null} Total (i.e. Null);  {df_residual} Residual"]


def dispersion(family: str, value: float) -> list[str]:
    return ["", f"(Dispersion parameter for {family} family taken to be {_na_as_nan(format_number(value))})", ""]


def deviances(null: float, residual: float, df_null: int, df_residual: int) -> list[str]:
    """The null and residual deviances, as a summary prints them."""
    null_text, residual_text = format_numbers([null, residual], SUMMARY_DIGITS + 1)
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
    return [
        f"AIC: {format_number(aic, SUMMARY_DIGITS + 1)}",
        "",
        f"Number of Fisher Scoring iterations: {iterations}",
        "",
    ]


def shape_with_error(name: str, estimate: float, error: float, loglik: float) -> list[str]:
    """A shape such as theta with its standard error, as the summary of MASS's `glm.nb` ends."""
    has_error = 0 < error < math.inf
    decimals = decimals_for(error, _SHAPE_ERROR_DIGITS) if has_error else _DEFAULT_DECIMALS
    padded_decimals = min(decimals, _MOST_PADDED_DECIMALS)

    def written(value: float, rounded_to: int) -> str:
        (text,) = format_numbers(round_decimals(value, rounded_to), nsmall=padded_decimals)
        return text

    def line(label: str, text: str) -> str:
        return f"{label:>19}:  {text} "

    return [
        "",
        line(name.capitalize(), written(estimate, decimals)),
        line("Std. Err.", written(error, decimals)),
        "",
        line("2 x log-likelihood", written(2 * loglik, _DEFAULT_DECIMALS)),
    ]


# Passages of linear models


def linear_call_and_estimates(call_text: str, coef: pd.Series) -> list[str]:
    passage = ["No coefficients"] if coef.empty else estimates(coef)
    return [*titled_call(call_text), *passage, ""]


def linear_residuals_title(is_weighted: bool) -> str:
    return "Weighted Residuals:" if is_weighted else "Residuals:"


def no_residuals(title: str, rank: int) -> list[str]:
    return [title, f"ALL {rank} residuals are 0: no residual degrees of freedom!", ""]


def residual_error(sigma: float, df: int) -> list[str]:
    return ["", f"Residual standard error: {_na_as_nan(_rounded(sigma))} on {df} degrees of freedom"]


def explained(r_squared: float, adjusted: float, f_statistic: float, df: tuple[int, int], p_value: float) -> list[str]:
    """R-squared, and the F test of all the terms together."""

    def written(value: float) -> str:
        return _na_as_nan(format_general(value, SUMMARY_DIGITS))

    df_terms, df_residual = df
    (p_value_text,) = format_p_values([p_value], SUMMARY_DIGITS)
    return [
        f"Multiple R-squared:  {written(r_squared)},\tAdjusted R-squared:  {written(adjusted)} ",
        f"F-statistic: {written(f_statistic)} on {df_terms} and {df_residual} DF,  p-value: {p_value_text}",
    ]


def too_few_clusters(most_restrictions: int) -> list[str]:
    """Why the F test is missing."""
    return [f"  (these clusters allow a joint test of at most {counted(most_restrictions, 'coefficient')})"]


# Passages of two-part and truncated models, as the package pscl prints them


def pearson_residuals(five_numbers: Floats) -> list[str]:
    return ["Pearson residuals:", quantile_table(five_numbers, SUMMARY_DIGITS), ""]


def coefficients_by_part(tables_by_heading: Mapping[str, pd.DataFrame], is_hurdle: bool) -> list[str]:
    """The table of each part, and one legend for them all. Only a hurdle has no empty line between its parts."""
    lines: list[str] = []
    for heading, table in tables_by_heading.items():
        if lines and not is_hurdle:
            lines.append("")
        lines += [heading, coefficient_table(table, legend=False)]
    p_values = np.concatenate([table.iloc[:, -1] for table in tables_by_heading.values()])
    if has_stars(p_values):
        with_straight_quotes = LEGEND.replace("‘", "'").replace("’", "'")
        lines.append(f"{with_straight_quotes} ")
    return lines


def shape_of_counts(name: str, estimate: float, names_part: bool = False) -> list[str]:
    """A shape such as theta. The summary of a hurdle says which part it belongs to."""
    text = format_number(round(estimate, SUMMARY_DIGITS), _ALL_DIGITS)
    if names_part:
        return [f"{name.capitalize()}: count = {text}"]
    return [f"{name.capitalize()} = {text} "]


def iterations_and_loglik(iterations: int, loglik: float, parameter_count: int) -> list[str]:
    return [
        f"Number of iterations in Newton optimization: {iterations} ",
        f"Log-likelihood: {format_general(loglik, SUMMARY_DIGITS)} on {parameter_count} Df",
    ]


# Numbers in running text


def _rounded(value: float) -> str:
    """Unlike formatting alone, this rounds the digits before the point too: 12345.6 becomes 12350."""
    return format_number(float(signif(value, SUMMARY_DIGITS)))


def _na_as_nan(text: str) -> str:
    """For figures that can be undefined but never missing. "NaN" takes up a space of the padding, if there is any."""
    return re.sub(" ?NA", "NaN", text)
