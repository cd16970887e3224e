"""The passages of lme4's printouts, as lists of lines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.formatting import format_number, format_numbers, round_decimals
from poisreg.report.layout import named_vector, text_matrix

_CORRELATION_DECIMALS = 3  # of the fixed effects
_CORRELATION_WIDTH = len("-0.123")
_SPARED_DIGITS = 2  # lme4 gives the random effects' correlations so many fewer than their standard deviations


class Variances(NamedTuple):
    """One entry of the table of random effects."""

    group: str
    effect_names: Sequence[str]
    sds: Floats
    correlations: Floats


def method(is_linear: bool, is_reml: bool, node_count: int) -> str:
    if is_linear:
        return f"Linear mixed model fit by {'REML' if is_reml else 'maximum likelihood'}"
    integral = f"Adaptive Gauss-Hermite Quadrature, nAGQ = {node_count}" if node_count > 1 else "Laplace Approximation"
    return f"Generalized linear mixed model fit by maximum likelihood ({integral})"


def family(name: str, link: str) -> list[str]:
    return [f" Family: {name}  ( {link} )"]


def call(formula: str, arguments: Mapping[str, str]) -> list[str]:
    """The formula, and such arguments as the weights, with their titles aligned on the right."""
    width = max(len(title) for title in ("Formula", *arguments))
    return [f"{title.capitalize():>{width}}: {text}" for title, text in {"formula": formula, **arguments}.items()]


def reml_criterion(loglik: float, decimals: int) -> list[str]:
    return [f"REML criterion at convergence: {format_number(round(-2 * loglik, decimals))}"]


def criteria(aic: float, bic: float, loglik: float, df_residual: int, decimals: int) -> list[str]:
    cells = [*format_numbers(round_decimals([aic, bic, loglik, -2 * loglik], decimals)), str(df_residual)]
    return [named_vector(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], cells, gap=1, line_width=None)]


def variance_table(
    entries: Sequence[Variances], digits: int, shows_variance: bool, limits: Floats | None = None
) -> str:
    """`limits` has the interval of each standard deviation."""
    sds = np.concatenate([entry.sds for entry in entries])
    groups = []
    for entry in entries:
        groups += [entry.group] + [""] * (len(entry.sds) - 1)  # named beside its first effect only
    columns = {
        "Groups": groups,
        "Name": [name for entry in entries for name in entry.effect_names],
    }
    if shows_variance:
        columns["Variance"] = format_numbers(np.square(sds), digits)
    columns["Std.Dev."] = format_numbers(sds, digits)
    if limits is not None:
        lower, upper = limits.T
        columns["Lower"] = format_numbers(lower, digits)
        columns["Upper"] = format_numbers(upper, digits)

    headers = list(columns)
    cells = list(columns.values())
    widest = max(len(entry.sds) for entry in entries)
    if widest > 1:
        headers += ["Corr", *[""] * (widest - 1)]
        cells += np.vstack([_correlation_cells(entry, digits - _SPARED_DIGITS, widest) for entry in entries]).T.tolist()
    return text_matrix([""] * len(sds), headers, cells, align="left")


def _correlation_cells(entry: Variances, decimals: int, width: int) -> np.ndarray:
    """The triangle below the diagonal, filled up with empty cells to so many columns."""
    cells = np.full((len(entry.sds), width), "", dtype=object)
    below = np.tril_indices(len(entry.sds), -1)
    texts = _fixed_decimals(entry.correlations[below], decimals)
    longest = max(map(len, texts), default=0)
    cells[below] = [text.rjust(longest) for text in texts]
    return cells


def _fixed_decimals(values: Floats, decimals: int) -> list[str]:
    rounded = round_decimals(values, decimals) + 0.0  # which turns -0.0 into 0.0
    return ["NaN" if np.isnan(value) else f"{value:.{decimals}f}" for value in rounded]


def sizes(nobs: int, group_counts: Mapping[str, int]) -> list[str]:
    groups = "; ".join(f"{name}, {count}" for name, count in group_counts.items())
    return [f"Number of obs: {nobs}, groups:  {groups}"]


def fixed_correlations(matrix: pd.DataFrame) -> list[str]:
    if len(matrix) < 2:
        return []
    names = [str(name) for name in matrix.index]
    correlations = matrix.to_numpy()
    columns = []
    for column in range(len(names) - 1):
        below_diagonal = _fixed_decimals(correlations[column + 1 :, column], _CORRELATION_DECIMALS)
        columns.append([""] * column + [text.rjust(_CORRELATION_WIDTH) for text in below_diagonal])
    headers = ["(Intr)" if name == "(Intercept)" else name for name in names[:-1]]
    return ["", "Correlation of Fixed Effects:", text_matrix(names[1:], headers, columns, align="left")]
