"""The passages of R's printouts of a fit and its summary. Each function gives lines."""

import math
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from poisreg.errors import counted
from poisreg.formatting import (
    format_general,
    format_number,
    format_numbers,
    format_p_values,
    round_decimals,
    signif,
    zap_small,
)
from poisreg.report.layout import named_vector
from poisreg.report.tables import coefficient_table, correlation_table, quantile_table

DIGITS = 4
_WIDTH = 80
_LEFT_OUT = {
    "missing": "deleted due to missingness",
    "zero weight": "with zero weight left out",
    "zero exposure": "with zero exposure and no events left out",
}


def call(text: str, prefix: str = "") -> list[str]:
    """Folded only between arguments, and between the terms of the formula."""
    pieces, depth = [""], 0
    for word in (prefix + text).split(" "):
        pieces[-1] += f"{word} "
        depth += word.count("(") - word.count(")")
        if depth == 1 and (word.endswith(",") or word in ("+", "|")):
            pieces.append("")
    lines = pieces[:1]
    for piece in pieces[1:]:
        lines[-1:] = [lines[-1] + piece] if len(lines[-1] + piece) <= _WIDTH else [lines[-1], f"    {piece}"]
    return [line.rstrip() for line in lines]


def paragraphs(texts: Sequence[str]) -> list[str]:
    return [line for text in texts for line in [*textwrap.wrap(text, _WIDTH, break_on_hyphens=False), ""]]


def _undefined(text: str) -> str:
    """For figures that are never missing, so that a gap is R's NaN."""
    return re.sub(" ?NA", "NaN", text)


def coefficient_vector(names: Sequence[str], values: np.ndarray) -> str:
    return named_vector(names, format_numbers(values, DIGITS))


def left_out(dropped: Mapping[str, int]) -> list[str]:
    return [
        f"  ({counted(dropped[reason], 'observation').replace(',', '')} {wording})"
        for reason, wording in _LEFT_OUT.items()
        if dropped.get(reason)
    ]


def residual_quantiles(title: str, five_numbers: np.ndarray, gap: int) -> list[str]:
    return [title, quantile_table(zap_small(five_numbers, DIGITS + 1), DIGITS, gap), ""]


def all_residuals(title: str, residuals: pd.Series, gap: int) -> list[str]:
    cells = format_numbers(zap_small(residuals.to_numpy(), 12), DIGITS)
    return [title, named_vector([str(label) for label in residuals.index], cells, gap, sys.maxsize), ""]


def coefficients(table: pd.DataFrame, aliased: int) -> list[str]:
    if table.empty:
        return ["No Coefficients"]
    remark = f" ({aliased} not defined because of singularities)" if aliased else ""
    return [f"Coefficients:{remark}", coefficient_table(table)]


def dispersion(family: str, value: float) -> list[str]:
    return ["", f"(Dispersion parameter for {family} family taken to be {_undefined(format_number(value))})", ""]


def deviances(null: float, residual: float, df_null: int, df_residual: int) -> list[str]:
    width = len(str(df_null))
    rows = zip(
        ("    Null", "Residual"),
        map(_undefined, format_numbers([null, residual], DIGITS + 1)),
        (df_null, df_residual),
        strict=True,
    )
    return [f"{name} deviance: {value}  on {df:>{width}}  degrees of freedom" for name, value, df in rows]


def aic_and_iterations(aic: float, iterations: int) -> list[str]:
    return [
        f"AIC: {format_number(aic, DIGITS + 1)}",
        "",
        f"Number of Fisher Scoring iterations: {iterations}",
        "",
    ]


def brief_deviances(null: float, residual: float, aic: float) -> list[str]:
    null_text, residual_text, aic_text = (
        format_number(float(value)) for value in signif([null, residual, aic], DIGITS)
    )
    return [f"Null Deviance:\t    {_undefined(null_text)} ", f"Residual Deviance: {residual_text} \tAIC: {aic_text}"]


def theta(estimate: float, error: float, loglik: float) -> list[str]:
    decimals = max(2 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 3
    shown = [
        format_numbers(round_decimals([value], rounded), nsmall=min(decimals, 20))[0]
        for value, rounded in ((estimate, decimals), (error, decimals), (2 * loglik, 3))
    ]
    return [
        "",
        f"{'Theta:':>20}  {shown[0]} ",
        f"{'Std. Err.:':>20}  {shown[1]} ",
        "",
        f" 2 x log-likelihood:  {shown[2]} ",
    ]


def residual_error(sigma: float, df: int) -> list[str]:
    shown = _undefined(format_number(float(signif(sigma, DIGITS))))
    return ["", f"Residual standard error: {shown} on {df} degrees of freedom"]


def explained(r_squared: float, adjusted: float, f: float, df: tuple[int, int], p_value: float) -> list[str]:
    first, second, third = (_undefined(format_general(value, DIGITS)) for value in (r_squared, adjusted, f))
    return [
        f"Multiple R-squared:  {first},\tAdjusted R-squared:  {second} ",
        f"F-statistic: {third} on {df[0]} and {df[1]} DF,  p-value: {format_p_values([p_value], DIGITS)[0]}",
    ]


def correlations(matrix: pd.DataFrame) -> list[str]:
    return ["Correlation of Coefficients:", correlation_table(matrix), ""] if len(matrix) > 1 else []
