"""R's operators on values: float64 arithmetic and three-valued logic."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from poisreg import limits
from poisreg.errors import DataError, FormulaError, LimitError, quoted, suggestion
from poisreg.formula.levels import labelled, positions
from poisreg.formula.text import sort_labels
from poisreg.formula.times import days_of_text, in_zone
from poisreg.formula.values import Factor, Logical, Matrix, Times, length, numbers, one_number

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def unary(symbol: str, value: object) -> Any:
    if symbol == "!":
        return Logical(1 - truth(value))
    return binary("*", np.array([-1.0 if symbol == "-" else 1.0]), value)


def binary(symbol: str, left: Any, right: Any) -> Any:
    if symbol == ":":
        return sequence(one_number(left, "the start"), one_number(right, "the end"))
    if symbol == "%in%":
        return _membership(left, right)
    check_lengths(left, right)
    if symbol in _COMPARISONS:
        first, second = _comparable(symbol, left, right)
        return Logical(np.where(np.isnan(first) | np.isnan(second), np.nan, _COMPARISONS[symbol](first, second)))
    if symbol in ("&", "|"):
        first, second, decisive = truth(left), truth(right), float(symbol == "|")
        return Logical(np.where((first == decisive) | (second == decisive), decisive, first * second))
    if symbol == "-" and isinstance(left, Times) and isinstance(right, Times):
        are_dates = left.are_dates and not right.are_dates
        return Times(_days(left, right) - _days(right, left), are_dates, zone=left.zone if are_dates else None)
    first, second = (side.values if isinstance(side, Matrix) else numbers(side) for side in (left, right))
    # A scalar exponent lets NumPy square by multiplying.
    result = _ARITHMETIC[symbol](first, second[0] if second.shape == (1,) else second)
    return result if result.ndim == 1 else replace(left if isinstance(left, Matrix) else right, values=result)


def check_lengths(*values: Any) -> None:
    if not all(isinstance(value, np.ndarray | Logical | Times | Matrix | Factor) for value in values):
        raise FormulaError("a vector is needed")
    lengths = {length(value) for value in values} - {1}
    if len(lengths) > 1:
        raise FormulaError(f"the lengths {' and '.join(map(str, sorted(lengths)))} do not match")


def truth(value: object) -> np.ndarray:
    return value.values if isinstance(value, Logical) else np.sign(np.abs(numbers(value)))


def sequence(start: float, end: float, step: float | None = None) -> np.ndarray:
    step = np.copysign(1.0, end - start) if step is None else step
    if step == 0 or (steps := (end - start) / step) < 0:
        raise FormulaError("its steps never reach the end")
    if not steps < limits.SEQUENCE_LENGTH:
        raise LimitError(
            f"The sequence from {start:g} to {end:g} is too long: the limit is {limits.SEQUENCE_LENGTH:,} values."
        )
    values = start + step * np.arange(int(steps + 1e-10) + 1)
    return np.clip(values, min(start, end), max(start, end))


def _membership(items: object, choices: object) -> Logical:
    if any(isinstance(side, Times) and side.are_dates for side in (items, choices)):
        items, choices = _comparable("==", items, choices)
    if not (isinstance(items, Factor | Times) or isinstance(choices, Factor | Times)):
        values, allowed = numbers(items), numbers(choices)
        return Logical((np.isin(values, allowed) | (np.isnan(values) & np.isnan(allowed).any())).astype(float))
    factor, options = labelled(items), labelled(choices)
    chosen = [options.levels[code] for code in np.unique(options.codes) if code >= 0]
    return Logical(factor.lookup(positions(factor.levels, chosen) >= 0, float((options.codes < 0).any())))


def _comparable(symbol: str, left: object, right: object) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that compare as the two values do."""
    if isinstance(left, Times) or isinstance(right, Times):
        return _days(left, right), _days(right, left)
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        return numbers(left), numbers(right)
    first, second = labelled(left), labelled(right)
    if symbol in ("==", "!="):
        matches = positions(first.levels, second.levels)
        return first.lookup(matches, np.nan), second.lookup(np.arange(len(second.levels)), np.nan)
    if ordered := [factor for factor in factors if factor.ordered]:
        order = ordered[0].levels[: len(ordered[0].levels) - ordered[0].unseen]
    elif len(factors) == 2 and all(factor.is_text for factor in factors):
        order = sort_labels({*first.levels, *second.levels})
    elif factors[0].is_text:
        return numbers(left), numbers(right)
    else:
        raise DataError(f"{factors[0].name or 'The factor'} has no order, so {symbol} has no meaning for it.")
    return _ranks(first, order), _ranks(second, order)


def _ranks(factor: Factor, order: tuple[str, ...]) -> np.ndarray:
    ranks = positions(factor.levels, order)
    if (ranks < 0).any():
        unknown = factor.levels[int(np.argmin(ranks))]
        raise DataError(f"{unknown!r} is not among the levels {quoted(order, 10)}.{suggestion(unknown, order)}")
    return factor.lookup(ranks, np.nan)


def _days(value: object, other: object) -> np.ndarray:
    """Days since 1970. Text, and dates without a zone, are read on the clock of the other side."""
    zone = other.zone if isinstance(other, Times) else None
    if isinstance(value, Factor):
        return value.lookup(days_of_text(value.levels, zone), np.nan)
    if not isinstance(value, Times):
        return numbers(value)
    return in_zone(value, zone).values if zone else value.values
