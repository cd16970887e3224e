"""R's text tables, character for character, at unlimited width and with no final newline."""

import math
import re
import sys

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from poisreg.formatting import format_numbers, format_p_values, round_decimals, zap_small
from poisreg.report.cells import column_cells, floats, is_numeric, labels
from poisreg.report.layout import named_vector, text_matrix, wrapped

__all__ = [
    "LEGEND",
    "anova_table",
    "coefficient_table",
    "correlation_table",
    "has_stars",
    "named_vector",
    "plain_table",
    "quantile_table",
]

LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_STATISTIC_NAME = re.compile(r"(F|Cp|Chisq)$|. value")

_Numbers = NDArray[np.float64]
_Cells = NDArray[np.object_]


def has_stars(p_values: ArrayLike) -> bool:
    """Whether a table with these p-values gets a column of stars, and so a legend."""
    return bool((np.asarray(p_values, dtype=float) < 0.1).any())


def coefficient_table(frame: pd.DataFrame, digits: int = 4, legend: bool = True) -> str:
    """Estimates, standard errors, statistics and p-values, as `printCoefmat` shows them."""
    values = floats(frame)
    estimates = values[:, :2]
    cells = np.empty(values.shape, dtype=object)
    cells[:, :2] = _format_together(round_decimals(estimates, _estimate_decimals(estimates, digits)), digits)
    _reveal_false_zeros(cells[:, :2], estimates, digits)
    cells[:, 2] = _format_statistics(values[:, 2], digits)
    cells[:, 3] = format_p_values(values[:, 3], _test_digits(digits))
    cells[np.isnan(values)] = "NA"
    # Beside a finite estimate a gap is an undefined number (0/0 in a saturated fit), not a missing one.
    cells[np.isnan(values) & np.isfinite(values[:, :1])] = "NaN"
    return _starred_table(frame, cells, values[:, 3], legend)


def anova_table(frame: pd.DataFrame, digits: int = 5) -> str:
    """A table of tests without its heading. As in R, a column's name decides how it is rounded."""
    if not all(is_numeric(column) or column.isna().all() for _, column in frame.items()):
        # MASS prints its comparisons, which hold text, as data frames: two more digits and no stars.
        columns = [column_cells(column, digits + 2, missing="") for _, column in frame.items()]
        return text_matrix(labels(frame.index), labels(frame.columns), columns)

    values, names = floats(frame), labels(frame.columns)
    is_p_value = np.zeros(len(names), dtype=bool)
    is_p_value[-1] = names[-1].startswith(("Pr(", "P("))
    is_statistic = np.array([bool(_STATISTIC_NAME.match(name)) for name in names])
    cells = np.empty(values.shape, dtype=object)
    for j in np.flatnonzero(~is_p_value & ~is_statistic):
        column = values[:, j] if names[j].endswith("Df") else zap_small(values[:, j], digits)
        cells[:, j] = format_numbers(column, digits)
    cells[:, is_statistic] = _format_statistics(values[:, is_statistic], digits)
    p_values = values[:, is_p_value].ravel()
    if is_p_value[-1]:
        cells[:, -1] = format_p_values(p_values, _test_digits(digits))
    cells[np.isnan(values)] = ""
    return _starred_table(frame, cells, p_values, legend=True)


def quantile_table(five_numbers: ArrayLike, digits: int, gap: int = 1) -> str:
    """The two lines that sum up residuals."""
    names = ["Min", "1Q", "Median", "3Q", "Max"]
    return named_vector(names, format_numbers(five_numbers, digits), gap=gap, width=sys.maxsize)


def correlation_table(frame: pd.DataFrame, digits: int = 4) -> str:
    """The lower triangle of a correlation matrix; empty for a single coefficient."""
    if len(frame) < 2:
        return ""
    cells = _format_together(round_decimals(floats(frame), 2), digits, nsmall=2)
    cells[np.triu_indices(len(frame))] = ""
    columns = cells[1:, :-1].T.tolist()
    return text_matrix(labels(frame.index[1:]), labels(frame.columns[:-1]), columns, align="left")


def plain_table(frame: pd.DataFrame, digits: int = 4, index: bool = True) -> str:
    """A frame as R prints a data frame; `index=False` is R's `row.names = FALSE`."""
    columns = [column_cells(column, digits, p_values=name == "p_value") for name, column in frame.items()]
    return text_matrix(labels(frame.index) if index else [""] * len(frame), labels(frame.columns), columns)


def without_row_labels(frame: pd.DataFrame) -> str:
    return plain_table(frame, index=False)


def findings_list(findings: pd.DataFrame) -> str:
    lines = []
    for topic, is_problem, text, next_call in findings.itertuples(index=False):
        lines += wrapped(f"{topic}: {text}", "[!]  " if is_problem else "[ok] ")
        if next_call:
            lines.append(f"     Try: {next_call}")
    return "\n".join(lines)


def _format_together(values: _Numbers, digits: int, nsmall: int = 0) -> _Cells:
    return np.array(format_numbers(values, digits, nsmall), dtype=object).reshape(values.shape)


def _estimate_decimals(estimates: _Numbers, digits: int) -> int:
    """Enough decimals to give the smallest estimate or error its `digits`."""
    sizes = np.abs(estimates[np.isfinite(estimates) & (estimates != 0)])
    exponent = math.floor(math.log10(sizes.min())) if sizes.size else 0
    return max(1, digits - 1 - exponent)


def _reveal_false_zeros(cells: _Cells, values: _Numbers, digits: int) -> None:
    """Write anew the numbers that rounding turned into zeros."""
    hidden = np.isfinite(values) & (values != 0)
    hidden[hidden] = cells[hidden].astype(float) == 0
    cells[hidden] = format_numbers(values[hidden], max(1, digits - 1))


def _test_digits(digits: int) -> int:
    """Decimals of a test statistic, and significant digits of a p-value."""
    return min(max(digits - 1, 1), 5)


def _format_statistics(statistics: _Numbers, digits: int) -> _Cells:
    return _format_together(round_decimals(statistics, _test_digits(digits)), digits)


def _starred_table(frame: pd.DataFrame, cells: _Cells, p_values: _Numbers, legend: bool) -> str:
    rows, headers, columns = labels(frame.index), labels(frame.columns), cells.T.tolist()
    if not has_stars(p_values):
        return text_matrix(rows, headers, columns)
    stars = [next((mark for limit, mark in _STARS if p <= limit), "") for p in p_values]
    width = max(map(len, stars))
    table = text_matrix(rows, [*headers, ""], [*columns, [mark.ljust(width) for mark in stars]])
    return f"{table}\n{LEGEND}" if legend else table
