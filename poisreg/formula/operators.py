"""R's operators on values: arithmetic in float64, comparisons, and three-valued logic."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from poisreg import limits
from poisreg.arrays import Floats, Mask
from poisreg.errors import DataError, FormulaError, LimitError, quoted, suggestion
from poisreg.formula.levels import labelled, positions
from poisreg.formula.text import sort_labels
from poisreg.formula.times import days_of_text, in_zone
from poisreg.formula.values import (
    Factor,
    Logical,
    Matrix,
    Times,
    Value,
    check_lengths,
    numbers,
    one_number,
    truth_values,
)

_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
}
_COMPARISONS: dict[str, Callable[[Floats, Floats], Mask]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ROUNDING_OF_STEPS = 1e-10  # R's allowance, by which seq(0, 0.3, 0.1) reaches its end though 0.3 / 0.1 < 3


def unary(symbol: str, value: object) -> Value:
    if symbol == "!":
        return Logical(1 - truth_values(value))
    sign = -1.0 if symbol == "-" else 1.0
    return binary("*", np.array([sign]), value)


def binary(symbol: str, left: object, right: object) -> Value:
    if symbol == ":":
        return sequence(one_number(left, "the start"), one_number(right, "the end"))
    if symbol == "%in%":
        return _membership(left, right)
    check_lengths(left, right)
    if symbol in _COMPARISONS:
        return _comparison(symbol, left, right)
    if symbol in ("&", "|", "||"):
        return _logic(symbol[0], truth_values(left), truth_values(right))
    if symbol == "-" and isinstance(left, Times) and isinstance(right, Times):
        return _time_difference(left, right)
    return _arithmetic(symbol, left, right)


def sequence(start: float, end: float, step: float | None = None) -> Floats:
    """R's seq(start, end, step). By default the step is 1 or -1, as in start:end."""
    if step is None:
        step = 1.0 if end >= start else -1.0
    if step == 0 or (end - start) / step < 0:
        raise FormulaError("its steps never reach the end")
    steps = (end - start) / step
    if not steps < limits.SEQUENCE_LENGTH:  # true of NaN too
        raise LimitError(
            f"The sequence from {start:g} to {end:g} is too long: the limit is {limits.SEQUENCE_LENGTH:,} values."
        )
    values = start + step * np.arange(int(steps + _ROUNDING_OF_STEPS) + 1)
    return np.clip(values, min(start, end), max(start, end))


def _arithmetic(symbol: str, left: object, right: object) -> Floats | Matrix:
    first = left.values if isinstance(left, Matrix) else numbers(left)
    second = right.values if isinstance(right, Matrix) else numbers(right)
    if second.shape == (1,):
        second = second[0]  # with a scalar exponent NumPy squares by multiplying
    result = _ARITHMETIC[symbol](first, second)
    for side in (left, right):
        if isinstance(side, Matrix):
            return replace(side, values=result)
    return result


def _logic(symbol: str, left: Floats, right: Floats) -> Logical:
    """One TRUE decides an "or", and one FALSE an "and", even if the other side is missing."""
    decisive = 1.0 if symbol == "|" else 0.0
    is_decided = (left == decisive) | (right == decisive)
    # In the other rows the sides are equal, or one is NaN.
    return Logical(np.where(is_decided, decisive, left * right))


def _time_difference(left: Times, right: Times) -> Times:
    """A date minus a duration is a date. Any other difference is a duration."""
    days = _days(left, beside=right) - _days(right, beside=left)
    if left.are_dates and not right.are_dates:
        return Times(days, are_dates=True, zone=left.zone)
    return Times(days, are_dates=False)


def _membership(items: object, choices: object) -> Logical:
    """R's %in%, which is never missing: a missing item is a member if a choice is missing too."""
    if any(isinstance(side, Times) and side.are_dates for side in (items, choices)):
        return _number_membership(_days(items, beside=choices), _days(choices, beside=items))
    if isinstance(items, Factor | Times) or isinstance(choices, Factor | Times):
        return _label_membership(labelled(items), labelled(choices))
    return _number_membership(numbers(items), numbers(choices))


def _number_membership(items: Floats, choices: Floats) -> Logical:
    is_member = np.isin(items, choices)
    if np.isnan(choices).any():
        is_member |= np.isnan(items)
    return Logical(is_member.astype(float))


def _label_membership(items: Factor, choices: Factor) -> Logical:
    chosen_labels = [choices.levels[code] for code in np.unique(choices.codes) if code >= 0]
    is_level_chosen = positions(items.levels, chosen_labels) >= 0
    is_missing_chosen = (choices.codes < 0).any()
    return Logical(items.lookup(is_level_chosen, missing=float(is_missing_chosen)))


def _comparison(symbol: str, left: object, right: object) -> Logical:
    first, second = _comparable_numbers(symbol, left, right)
    is_missing = np.isnan(first) | np.isnan(second)
    return Logical(np.where(is_missing, np.nan, _COMPARISONS[symbol](first, second)))


def _comparable_numbers(symbol: str, left: object, right: object) -> tuple[Floats, Floats]:
    """Numbers that compare as the two values do."""
    if isinstance(left, Times) or isinstance(right, Times):
        return _days(left, beside=right), _days(right, beside=left)
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        return numbers(left), numbers(right)

    first = labelled(left)
    second = labelled(right)
    if symbol in ("==", "!="):  # both sides as codes of the second's levels
        first_codes = first.lookup(positions(first.levels, second.levels), np.nan)
        return first_codes, second.lookup(np.arange(len(second.levels)), np.nan)

    ordered_factors = [factor for factor in factors if factor.ordered]
    if ordered_factors:
        order = ordered_factors[0].seen_levels
    elif len(factors) == 2 and first.is_text and second.is_text:
        order = sort_labels({*first.levels, *second.levels})
    elif factors[0].is_text:
        return numbers(left), numbers(right)  # which explains that text is not numbers
    else:
        raise DataError(f"{factors[0].name or 'The factor'} has no order, so {symbol} has no meaning for it.")
    return _ranks(first, order), _ranks(second, order)


def _ranks(factor: Factor, order: tuple[str, ...]) -> Floats:
    ranks = positions(factor.levels, order)
    if (ranks < 0).any():
        unknown = factor.levels[int(np.argmin(ranks))]
        raise DataError(f"{unknown!r} is not among the levels {quoted(order, 10)}.{suggestion(unknown, order)}")
    return factor.lookup(ranks, np.nan)


def _days(value: object, beside: object) -> Floats:
    """Days since 1970. Text, and dates without a zone, are read on the clock of the value that they stand beside."""
    zone = beside.zone if isinstance(beside, Times) else None
    if isinstance(value, Factor):
        return value.lookup(days_of_text(value.levels, zone), np.nan)
    if not isinstance(value, Times):
        return numbers(value)
    return in_zone(value, zone).values if zone else value.values
