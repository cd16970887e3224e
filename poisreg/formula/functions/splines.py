"""R's spline bases `bs` and `ns`, on SciPy's B-splines."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from poisreg import limits
from poisreg.arrays import Floats
from poisreg.errors import FormulaError
from poisreg.formula.learning import CallContext
from poisreg.formula.text import numbered_labels
from poisreg.formula.values import Matrix, is_true, numbers, whole_number

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

_CUBIC = 3
_HIGHEST_DEGREE = 20  # far above real use; the work for each row grows with its square
_ROWS_AT_ONCE = 16_384  # the basis of so many rows is transposed within the processor's cache
_NEGLIGIBLE_EXTRAPOLATION = 1e-4  # of a spline's range: a rounding, or the step of a numerical derivative
_SHIFT_OFF_BOUNDARY = 1 / 8  # R moves a knot that falls on the boundary so much of the way to the next


class _Knots(NamedTuple):
    low: float
    inner: Floats
    high: float


def bs(
    call: CallContext,
    x: object,
    df: object = None,
    knots: object = None,
    degree: object = None,
    intercept: object = False,
    Boundary_knots: object = None,
) -> Matrix:
    """The B-splines of this degree on the knots. They sum to 1, so the first is left out unless `intercept`."""
    values = numbers(x)
    left_out = 0 if is_true(intercept, "intercept") else 1
    power = _CUBIC if degree is None else whole_number(degree, "degree", 1, _HIGHEST_DEGREE)
    width_without_knots = power + 1 - left_out
    all_knots = _read_knots(call, values, _inner_knot_count(df, width_without_knots), knots, Boundary_knots)
    limits.require_columns(call.label, len(values), len(all_knots.inner) + power)
    _warn_of_extrapolation(call, values, all_knots)
    kept = _selection(all_knots, power, left_out)
    return _in_chunks(_b_splines(all_knots, power, kept), values, width=kept.shape[1])


def ns(
    call: CallContext,
    x: object,
    df: object = None,
    knots: object = None,
    intercept: object = False,
    Boundary_knots: object = None,
) -> Matrix:
    """Natural splines: the cubic splines whose second derivative is 0 at both boundary knots, and beyond them."""
    values = numbers(x)
    left_out = 0 if is_true(intercept, "intercept") else 1
    width_without_knots = 2 - left_out  # a straight line
    all_knots = _read_knots(call, values, _inner_knot_count(df, width_without_knots), knots, Boundary_knots)
    limits.require_columns(call.label, len(values), len(all_knots.inner) + 1)
    low, _, high = all_knots

    kept = _selection(all_knots, _CUBIC, left_out)
    second_derivatives = _b_splines(all_knots, _CUBIC, kept)([low, high], nu=2)
    # The columns of Q after the first two are the combinations that meet the two constraints.
    Q, _ = np.linalg.qr(second_derivatives.T, mode="complete")
    combinations = kept @ Q[:, 2:]
    splines = _b_splines(all_knots, _CUBIC, combinations)

    def continued_straight(chunk: Floats) -> Floats:
        nearest = np.clip(chunk, low, high)
        basis = splines(nearest)
        outside = np.flatnonzero(nearest != chunk)
        distances = chunk[outside] - nearest[outside]
        basis[outside] += distances[:, None] * splines(nearest[outside], nu=1)
        return basis

    return _in_chunks(continued_straight, values, width=combinations.shape[1])


def _inner_knot_count(df: object, width_without_knots: int) -> int:
    """Each inner knot adds one column."""
    if df is None:
        return 0
    return max(0, whole_number(df, "df", 1, limits.BASIS_COLUMNS) - width_without_knots)


def _read_knots(call: CallContext, values: Floats, inner_count: int, inner: object, boundary: object) -> _Knots:
    """The knots that the user chose. By default the boundary is the range, and the inner knots are quantiles."""
    if boundary is None:
        moments = call.moments(values)
        low = moments.low
        high = moments.high
    elif len(numbers(boundary)) == 2:
        low, high = np.sort(numbers(boundary))
    else:
        raise FormulaError("Boundary.knots must be two numbers")
    if not -np.inf < low < high < np.inf:
        raise FormulaError("a spline needs finite values that are not all the same")
    if inner is None:
        return _Knots(low, _quantile_knots(call, values, inner_count, low, high), high)
    chosen = np.sort(numbers(inner))
    if not ((chosen >= low) & (chosen <= high)).all():
        raise FormulaError(f"the knots must lie between {low:g} and {high:g}")
    return _Knots(low, chosen, high)


def _quantile_knots(call: CallContext, values: Floats, count: int, low: float, high: float) -> Floats:
    if count == 0:
        return np.empty(0)
    shares = np.linspace(0, 1, count + 2)[1:-1]
    knots = call.quantiles(lambda: np.quantile(values[(values >= low) & (values <= high)], shares))
    # On tied data a quantile may fall on the boundary.
    if not (knots > low).any() or not (knots < high).any():
        raise FormulaError("the values are so tied that all knots fall on the boundary. Give explicit knots")
    next_above = knots[knots > low].min()
    knots = np.where(knots == low, low + _SHIFT_OFF_BOUNDARY * (next_above - low), knots)
    next_below = knots[knots < high].max()
    return np.where(knots == high, high - _SHIFT_OFF_BOUNDARY * (high - next_below), knots)


def _selection(knots: _Knots, degree: int, left_out: int) -> Floats:
    """The combinations that pick each B-spline by itself, but for the first `left_out`."""
    return np.eye(len(knots.inner) + degree + 1)[:, left_out:]


def _b_splines(knots: _Knots, degree: int, combinations: Floats) -> "BSpline[np.float64]":
    """The function that gives, for each column of `combinations`, that combination of the B-splines."""
    from scipy.interpolate import BSpline  # slow to import

    repeats = degree + 1
    return BSpline(np.concatenate([[knots.low] * repeats, knots.inner, [knots.high] * repeats]), combinations, degree)


def _in_chunks(basis: Callable[[Floats], Floats], values: Floats, width: int) -> Matrix:
    columns = np.empty((width, len(values)))
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        columns[:, rows] = basis(values[rows]).T
    return Matrix(columns, numbered_labels(width))


def _warn_of_extrapolation(call: CallContext, values: Floats, knots: _Knots) -> None:
    low, _, high = knots
    allowance = _NEGLIGIBLE_EXTRAPOLATION * (high - low)
    is_beyond = (values < low - allowance) | (values > high + allowance)
    if is_beyond.any():
        keyword_of_x = "x" if "x" in call.keywords else None
        variable = call.argument_labels[call.keywords.index(keyword_of_x)]
        message = (
            f"{variable} is beyond the boundary knots of {call.label}, {low:g} and {high:g}, in {{}}. There the "
            "outermost polynomial just runs on, and may be far off. Give wider Boundary.knots, or use ns(), which "
            "continues as a straight line."
        )
        call.row_warnings[message] = is_beyond
