"""R's `cut`, which makes a factor of the intervals that numbers fall in."""

from itertools import pairwise

import numpy as np

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.errors import FormulaError, LimitError
from poisreg.formula.functions.factors import relabelled
from poisreg.formula.learning import CallContext
from poisreg.formula.values import Factor, Logical, is_true, numbers, whole_number

_MARGINS_IN_RANGE = 1000  # R moves the outer edges out by a thousandth of the range, so as to hold the extremes
_MOST_DIGITS = 17  # so many tell any two doubles apart


def cut(
    call: CallContext,
    x: object,
    breaks: object,
    labels: object = None,
    include_lowest: object = False,
    right: object = True,
    dig_lab: object = None,
    ordered_result: object = False,
) -> Factor | Floats:
    """`breaks` are the edges of the intervals, or else their number. With labels = FALSE it gives their numbers."""
    values = numbers(x)
    edges = _edges(call, values, breaks)
    is_closed_right = is_true(right, "right")
    includes_end = is_true(include_lowest, "include.lowest")
    codes = _interval_codes(values, edges, is_closed_right, includes_end)
    if isinstance(labels, Logical) and not labels.values.any():
        return np.where(codes < 0, np.nan, codes + 1)
    digits = 3 if dig_lab is None else whole_number(dig_lab, "dig.lab", 1, _MOST_DIGITS)
    levels = _interval_labels(edges, digits, is_closed_right, includes_end)
    factor = Factor(codes, levels, ordered=is_true(ordered_result, "ordered_result"))
    return factor if labels is None else relabelled(factor, labels)


def _edges(call: CallContext, values: Floats, breaks: object) -> Floats:
    edges = np.sort(numbers(breaks))
    if len(edges) == 1:
        moments = call.moments(values)
        edges = _even_edges(moments.low, moments.high, whole_number(breaks, "breaks", 2, limits.BASIS_COLUMNS))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise FormulaError("the breaks must be distinct numbers")
    if len(edges) - 1 > limits.BASIS_COLUMNS:
        raise LimitError(f"cut() has {len(edges) - 1:,} intervals, and the limit is {limits.BASIS_COLUMNS:,}.")
    return edges


def _even_edges(low: float, high: float, count: int) -> Floats:
    if low == high:
        margin = (abs(low) or 1.0) / _MARGINS_IN_RANGE
        return np.linspace(low - margin, high + margin, count + 1)
    margin = (high - low) / _MARGINS_IN_RANGE
    edges = np.linspace(low, high, count + 1)
    edges[0] = low - margin
    edges[-1] = high + margin
    return edges


def _interval_codes(values: Floats, edges: Floats, is_closed_right: bool, includes_end: bool) -> Integers:
    """Each value's interval, or -1. `includes_end` closes the one outer edge that would be open."""
    last = len(edges) - 2
    if is_closed_right:
        codes = np.searchsorted(edges, values, "left") - 1
        if includes_end:
            codes[values == edges[0]] = 0
    else:
        codes = np.searchsorted(edges, values, "right") - 1
        if includes_end:
            codes[values == edges[-1]] = last
    codes[codes > last] = -1  # too large, or NaN
    return codes


def _interval_labels(edges: Floats, digits: int, is_closed_right: bool, includes_end: bool) -> tuple[str, ...]:
    """Labels such as "(0,5]", with more than `digits` digits if it takes more to tell the edges apart."""
    edges = edges + 0.0  # which turns -0 into 0
    for shown in range(digits, _MOST_DIGITS + 1):
        texts = [f"{edge:.{shown}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    if texts[0] == "-Inf" and texts[-1] == "Inf":
        texts[-1] = " Inf"  # R pads the two to one width
    labels = [f"({low},{high}]" if is_closed_right else f"[{low},{high})" for low, high in pairwise(texts)]
    if includes_end and is_closed_right:
        labels[0] = labels[0].replace("(", "[")
    elif includes_end:
        labels[-1] = labels[-1].replace(")", "]")
    return tuple(labels)
