"""R's text tables, character for character, at unlimited width and with no final newline."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from poisreg.arrays import Floats
from poisreg.formatting import decimals_for, format_numbers, format_p_values, round_decimals, zap_small
from poisreg.report.cells import as_floats, column_cells, is_numeric, label_texts
from poisreg.report.layout import named_vector, text_matrix

# The significant digits that R shows by default.
SUMMARY_DIGITS = 4
ANOVA_DIGITS = 5
_MOST_TEST_DIGITS = 5  # of a test's statistic and p-value, however many the other columns get
_CORRELATION_DECIMALS = 2

LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"
_WEAKEST_LEVEL = 0.1
_STARS_BY_LEVEL = {0.001: "***", 0.01: "**", 0.05: "*", _WEAKEST_LEVEL: "."}

_STATISTIC_HEADER = re.compile(r"(F|Cp|Chisq)$|. value")  # the last is for "F value", "t value" and the like

_Cells: TypeAlias = NDArray[np.object_]  # strings, in the shape of the numbers that they show


def coefficient_table(frame: pd.DataFrame, digits: int = SUMMARY_DIGITS, legend: bool = True) -> str:
    """Estimates, standard errors, any degrees of freedom, statistics and p-values, as R's `printCoefmat` shows them."""
    values = as_floats(frame)
    estimates, *_, statistics, p_values = values.T
    cells = np.column_stack(
        [
            _estimate_cells(values[:, :-2], digits),
            _statistic_cells(statistics, digits),
            _p_value_cells(p_values, digits),
        ]
    )
    # Beside a finite estimate, NaN is an undefined number (0/0 in a saturated fit) and not a missing one.
    has_estimate = np.isfinite(estimates)[:, None]
    cells[np.isnan(values) & has_estimate] = "NaN"
    cells[np.isnan(values) & ~has_estimate] = "NA"
    return _starred_table(frame, cells, p_values, legend)


def anova_table(frame: pd.DataFrame, digits: int = ANOVA_DIGITS) -> str:
    """A table of tests, as R's `print.anova` shows it below its heading. A column's name decides how it is rounded."""
    headers = label_texts(frame.columns)
    if any(_holds_text(column) for _, column in frame.items()):
        # MASS prints its comparisons of models as data frames: with two more digits, and no stars.
        columns = [column_cells(column, digits + 2, missing="") for _, column in frame.items()]
        return text_matrix(label_texts(frame.index), headers, columns)

    values = as_floats(frame)
    cells = np.empty(values.shape, dtype=object)
    is_statistic = np.array([bool(_STATISTIC_HEADER.match(header)) for header in headers])
    cells[:, is_statistic] = _statistic_cells(values[:, is_statistic], digits)  # these share one notation

    p_values: Floats = np.empty(0)
    for position in np.flatnonzero(~is_statistic):
        header = headers[position]
        column = values[:, position]
        if position == len(headers) - 1 and header.startswith(("Pr(", "P(")):
            p_values = column
            cells[:, position] = _p_value_cells(p_values, digits)
        elif header.endswith("Df"):
            cells[:, position] = format_numbers(column, digits)
        else:
            cells[:, position] = format_numbers(zap_small(column, digits), digits)
    cells[np.isnan(values)] = ""
    return _starred_table(frame, cells, p_values, legend=True)


def quantile_table(five_numbers: ArrayLike, digits: int, gap: int = 1) -> str:
    """The minimum, quartiles and maximum of the residuals, under their names."""
    names = ["Min", "1Q", "Median", "3Q", "Max"]
    return named_vector(names, format_numbers(five_numbers, digits), gap, line_width=None)


def correlation_table(frame: pd.DataFrame, digits: int = SUMMARY_DIGITS) -> str:
    """The triangle below the diagonal of a correlation matrix, which is empty for a single coefficient."""
    if len(frame) < 2:
        return ""
    rounded = round_decimals(as_floats(frame), _CORRELATION_DECIMALS)
    cells = _format_together(rounded, digits, nsmall=_CORRELATION_DECIMALS)
    cells[np.triu_indices(len(frame))] = ""
    # That leaves nothing in the first row, or in the last column.
    row_names = label_texts(frame.index[1:])
    headers = label_texts(frame.columns[:-1])
    return text_matrix(row_names, headers, cells[1:, :-1].T.tolist(), align="left")


def plain_table(frame: pd.DataFrame, digits: int = SUMMARY_DIGITS, index: bool = True) -> str:
    """A frame as R prints a data frame. `index=False` is R's `row.names = FALSE`."""
    row_names = label_texts(frame.index) if index else [""] * len(frame)
    columns = [column_cells(column, digits, are_p_values=header == "p_value") for header, column in frame.items()]
    return text_matrix(row_names, label_texts(frame.columns), columns)


def without_row_labels(frame: pd.DataFrame) -> str:
    return plain_table(frame, index=False)


def has_stars(p_values: ArrayLike) -> bool:
    """Whether a table with these p-values gets a column of stars, and so a legend."""
    return bool((np.asarray(p_values, dtype=float) < _WEAKEST_LEVEL).any())


def _starred_table(frame: pd.DataFrame, cells: _Cells, p_values: Floats, legend: bool) -> str:
    """The cells under the frame's labels, with a column of stars if any p-value earns one."""
    row_names = label_texts(frame.index)
    headers = label_texts(frame.columns)
    columns = cells.T.tolist()
    if not has_stars(p_values):
        return text_matrix(row_names, headers, columns)
    stars = [_stars(p_value) for p_value in p_values]
    width = max(map(len, stars))
    star_column = [mark.ljust(width) for mark in stars]
    table = text_matrix(row_names, [*headers, ""], [*columns, star_column])
    return f"{table}\n{LEGEND}" if legend else table


def _stars(p_value: float) -> str:
    for level, stars in _STARS_BY_LEVEL.items():
        if p_value <= level:
            return stars
    return ""


def _holds_text(column: pd.Series) -> bool:
    return not is_numeric(column) and bool(column.notna().any())


def _estimate_cells(values: Floats, digits: int) -> _Cells:
    """Estimates and standard errors share their decimals: enough to give the smallest of them its `digits`."""
    is_nonzero = np.isfinite(values) & (values != 0)
    smallest = np.abs(values[is_nonzero]).min() if is_nonzero.any() else 1.0
    decimals = max(1, decimals_for(smallest, digits))
    cells = _format_together(round_decimals(values, decimals), digits)

    # A number that rounding turned into zero is written anew, with its own digits.
    is_false_zero = is_nonzero.copy()
    is_false_zero[is_nonzero] = cells[is_nonzero].astype(float) == 0
    cells[is_false_zero] = format_numbers(values[is_false_zero], max(1, digits - 1))
    return cells


def _statistic_cells(statistics: Floats, digits: int) -> _Cells:
    return _format_together(round_decimals(statistics, _test_digits(digits)), digits)


def _p_value_cells(p_values: Floats, digits: int) -> _Cells:
    return np.array(format_p_values(p_values, _test_digits(digits)), dtype=object)


def _test_digits(digits: int) -> int:
    """The decimals of a test statistic, which are also the significant digits of a p-value."""
    return min(max(digits - 1, 1), _MOST_TEST_DIGITS)


def _format_together(values: Floats, digits: int, nsmall: int = 0) -> _Cells:
    """All the numbers of an array in one notation."""
    return np.array(format_numbers(values, digits, nsmall), dtype=object).reshape(values.shape)
