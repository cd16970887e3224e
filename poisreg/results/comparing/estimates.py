"""One fit's column of the table: its numbers, and how each is written."""

import math
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Integers
from poisreg.formatting import decimals_for, format_number
from poisreg.inference.coefficients import wald_rows
from poisreg.inference.covariance import Covariance
from poisreg.inference.intervals import intervals, tested_intervals
from poisreg.models.model import Model
from poisreg.report.paper_table import Cell
from poisreg.results.comparing.options import TableOptions

# Unless the user sets the decimals, an estimate is shown to the last of so many digits of its standard error.
_ERROR_DIGITS = 3
_ERROR_DIGITS_FOR_INTERVAL = 2  # there are then three numbers to read
_LEAST_RATIO_DECIMALS = 2  # as journals print ratios
_LOWER_LIMIT_DIGITS = 2  # a ratio's interval is skewed, and its lower limit must not be rounded to 0
_WIDEST_SPAN = 100  # of a ratio's limits; further apart, no decimals suit both
_OWN_DIGITS = 3  # significant ones, for numbers that share no decimals
# Beyond these, scientific notation is shorter.
_MOST_DECIMALS = 8
_GREATEST_FIXED = 1e12


class Estimate(NamedTuple):
    """What is not asked for is NaN."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    p_value: float


def estimates_of(model: Model, covariance: Covariance, columns: Integers, options: TableOptions) -> dict[int, Estimate]:
    """By the column of the parameter, on the scale that is shown."""
    estimates, errors, _, p_values = wald_rows(model, covariance)[columns].T
    limits = np.full((len(columns), 2), np.nan)
    if options.shows_intervals and options.star_levels:  # the stars must not contradict the intervals beside them
        limits, p_values = tested_intervals(model, columns, options.level, options.method, covariance)
    elif options.shows_intervals:
        limits = intervals(model, columns, options.level, options.method, covariance)
    if options.exponentiate:
        estimates = np.exp(estimates)
        errors = estimates * errors  # by the delta method
        limits = np.exp(limits)
    rows = np.column_stack([estimates, errors, limits, p_values]).tolist()
    return {column: Estimate(*row) for column, row in zip(columns.tolist(), rows, strict=True)}


def as_cell(numbers: Estimate, options: TableOptions) -> Cell:
    """Such as 0.1640, *** and (0.0200). An aliased coefficient is NA, as in R."""
    if math.isnan(numbers.estimate):
        return Cell("NA")
    decimals = _decimals(numbers, options) if options.digits is None else options.digits
    value = _written(numbers.estimate, decimals)
    stars = "*" * sum(numbers.p_value < level for level in options.star_levels)
    if options.shows_intervals:
        limits = (numbers.conf_low, numbers.conf_high)
        if all(map(math.isnan, limits)):
            return Cell(value, stars)
        return Cell(value, stars, f"({', '.join(_written(limit, decimals) for limit in limits)})")
    if is_at_limit(numbers, options):
        return Cell(value)
    return Cell(value, stars, f"({_written(numbers.std_error, decimals)})")


def is_at_limit(numbers: Estimate, options: TableOptions) -> bool:
    """Whether the coefficient is infinite."""
    return math.isinf(numbers.estimate) or (options.exponentiate and numbers.estimate == 0)


def _decimals(numbers: Estimate, options: TableOptions) -> int | None:
    """As many as the standard error makes worth reading; None if each number is best shown to its own digits."""
    if not 0 < numbers.std_error < math.inf:
        return None
    if options.exponentiate and numbers.conf_high > _WIDEST_SPAN * numbers.conf_low:
        return None
    decimals = decimals_for(numbers.std_error, _ERROR_DIGITS_FOR_INTERVAL if options.shows_intervals else _ERROR_DIGITS)
    if options.exponentiate:
        decimals = max(decimals, _LEAST_RATIO_DECIMALS)
        if 0 < numbers.conf_low < math.inf:
            decimals = max(decimals, decimals_for(numbers.conf_low, _LOWER_LIMIT_DIGITS))
    return decimals if decimals <= _MOST_DECIMALS else None


def _written(number: float, decimals: int | None) -> str:
    if math.isnan(number):
        return "NaN"
    if decimals is None or abs(number) >= _GREATEST_FIXED:
        return format_number(number, _OWN_DIGITS)
    return f"{number:z.{decimals}f}"  # z drops the sign of a rounded zero
