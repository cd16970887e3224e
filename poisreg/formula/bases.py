"""Polynomial and spline bases: `poly`, `bs` and `ns`."""

from collections.abc import Callable
from math import comb, prod

import numpy as np
from formulaic.transforms import poly as orthogonal_polynomials

from poisreg import limits
from poisreg.errors import FormulaError
from poisreg.formula.learning import CallContext, map_in_one_pass
from poisreg.formula.operators import check_lengths
from poisreg.formula.values import Matrix, flag, numbers, whole_number, without_missing

_ROWS_AT_ONCE = 16_384
_NEGLIGIBLE_EXTRAPOLATION = 1e-4  # of a spline's range: a rounding, or the step of a numerical derivative


def _numbered(values: np.ndarray) -> Matrix:
    return Matrix(values, tuple(str(number + 1) for number in range(len(values))))


def _poly(call: CallContext, x: object, *others: object, degree: object = None, raw: object = False) -> Matrix:
    if degree is None and others and len(numbers(others[-1])) == 1:
        others, degree = others[:-1], others[-1]
    check_lengths(x, *others)
    most = limits.POLYNOMIAL_DEGREE if flag(raw, "raw") else limits.ORTHOGONAL_DEGREE
    highest = 1 if degree is None else whole_number(degree, "degree", 1, most)
    limits.require_columns(call.label, len(numbers(x)), comb(highest + 1 + len(others), highest) - 1)

    def basis(place: int) -> np.ndarray:
        values = numbers((x, *others)[place])
        if flag(raw, "raw"):
            return np.stack([values**power for power in range(1, highest + 1)])
        return _orthogonal(call.for_item(place), values, highest)

    bases = map_in_one_pass(basis, range(1 + len(others)))
    if not others:
        return _numbered(bases[0])
    powers: list[tuple[int, ...]] = [()]
    for _ in bases:
        powers = [(power, *row) for row in powers for power in range(highest + 1 - sum(row))]
    del powers[0]
    columns = [prod(one[power - 1] for one, power in zip(bases, row, strict=True) if power) for row in powers]
    return Matrix(np.array(columns), tuple(".".join(map(str, row)) for row in powers))


def _triangle(*stacked: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(np.vstack(stacked), mode="r"))


def _orthogonal(call: CallContext, values: np.ndarray, degree: int) -> np.ndarray:
    found = call.moments(values)
    if not np.isfinite(found.squares):
        raise FormulaError("some values are infinite")
    standard = (values - found.mean) / (found.high - found.low or 1.0) * 2

    def powers_triangle() -> np.ndarray:
        known = without_missing(standard)
        chunks = np.split(known, range(_ROWS_AT_ONCE, len(known), _ROWS_AT_ONCE))
        return _triangle(*(_triangle(np.vander(chunk, degree + 1, increasing=True)) for chunk in chunks))

    # The R of the powers' QR merges over partitions, and holds the recurrence (Golub and Welsch, 1969).
    triangle = call.triangle(powers_triangle)
    diagonal = np.diag(triangle)
    if len(diagonal) <= degree or (np.abs(diagonal) <= 1e-11 * np.linalg.norm(triangle, axis=0)).any():
        raise FormulaError("the degree must be less than the number of distinct values")
    centres = np.diff(np.diag(triangle, 1) / diagonal[:-1], prepend=0.0)
    state = {"alpha": dict(enumerate(centres)), "norms2": dict(enumerate(diagonal**2))}
    return np.asarray(orthogonal_polynomials(standard, degree, _state=state)).T


def _knots(
    call: CallContext, values: np.ndarray, inner_count: int, knots: object, boundary: object
) -> tuple[float, np.ndarray, float]:
    if boundary is None:
        found = call.moments(values)
        low, high = found.low, found.high
    elif len(numbers(boundary)) == 2:
        low, high = np.sort(numbers(boundary))
    else:
        raise FormulaError("Boundary.knots must be two numbers")
    if not -np.inf < low < high < np.inf:
        raise FormulaError("a spline needs finite values that are not all the same")
    if knots is not None:
        inner = np.sort(numbers(knots))
        if not ((inner >= low) & (inner <= high)).all():
            raise FormulaError(f"the knots must lie between {low:g} and {high:g}")
        return low, inner, high
    if inner_count <= 0:
        return low, np.empty(0), high
    shares = np.linspace(0, 1, inner_count + 2)[1:-1]
    inner = call.quantiles(lambda: np.quantile(values[(values >= low) & (values <= high)], shares))
    # On tied data a knot may fall on the boundary. R moves it an eighth of the way to the next knot.
    if not (inner > low).any() or not (inner < high).any():
        raise FormulaError("the values are so tied that all knots fall on the boundary. Give explicit knots")
    inner = np.where(inner == low, low + (inner[inner > low].min() - low) / 8, inner)
    return low, np.where(inner == high, high - (high - inner[inner < high].max()) / 8, inner), high


def _b_splines(
    low: float, inner: np.ndarray, high: float, degree: int, mixture: np.ndarray
) -> Callable[..., np.ndarray]:
    """The combinations of the B-splines that the columns of `mixture` give."""
    from scipy.interpolate import BSpline

    knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    return BSpline(knots, mixture, degree)


def _in_chunks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, width: int) -> Matrix:
    found = np.empty((width, len(values)))
    for start in range(0, len(values), _ROWS_AT_ONCE):
        found[:, start : start + _ROWS_AT_ONCE] = function(values[start : start + _ROWS_AT_ONCE]).T
    return _numbered(found)


def _degrees_of_freedom(df: object) -> int:
    return 0 if df is None else whole_number(df, "df", 1, limits.BASIS_COLUMNS)


def _doubt_extrapolation(call: CallContext, values: np.ndarray, low: float, high: float) -> None:
    allowance = _NEGLIGIBLE_EXTRAPOLATION * (high - low)
    is_beyond = (values < low - allowance) | (values > high + allowance)
    if is_beyond.any():
        variable = call.argument_labels[call.keywords.index("x" if "x" in call.keywords else None)]
        message = (
            f"{variable} is beyond the boundary knots of {call.label}, {low:g} and {high:g}, in {{}}. There the "
            "outermost polynomial just runs on, and may be far off. Give wider Boundary.knots, or use ns(), which "
            "continues as a straight line."
        )
        call.row_warnings[message] = is_beyond


def _bs(
    call: CallContext,
    x: object,
    df: object = None,
    knots: object = None,
    degree: object = None,
    intercept: object = False,
    Boundary_knots: object = None,
) -> Matrix:
    values, whole = numbers(x), flag(intercept, "intercept")
    order = 3 if degree is None else whole_number(degree, "degree", 1, 20)
    inner_count = _degrees_of_freedom(df) - order - whole
    low, inner, high = _knots(call, values, inner_count, knots, Boundary_knots)
    limits.require_columns(call.label, len(values), len(inner) + order)
    _doubt_extrapolation(call, values, low, high)
    chosen = np.eye(len(inner) + order + 1)[:, 0 if whole else 1 :]
    return _in_chunks(_b_splines(low, inner, high, order, chosen), values, chosen.shape[1])


def _ns(
    call: CallContext,
    x: object,
    df: object = None,
    knots: object = None,
    intercept: object = False,
    Boundary_knots: object = None,
) -> Matrix:
    values, whole = numbers(x), flag(intercept, "intercept")
    low, inner, high = _knots(call, values, _degrees_of_freedom(df) - 1 - whole, knots, Boundary_knots)
    limits.require_columns(call.label, len(values), len(inner) + 1)
    chosen = np.eye(len(inner) + 4)[:, 0 if whole else 1 :]
    bends_at_ends = _b_splines(low, inner, high, 3, chosen)([low, high], 2).T
    straight_at_ends = chosen @ np.linalg.qr(bends_at_ends, mode="complete")[0][:, 2:]
    splines = _b_splines(low, inner, high, 3, straight_at_ends)

    def natural(chunk: np.ndarray) -> np.ndarray:
        inside = np.clip(chunk, low, high)
        basis, outside = splines(inside), np.flatnonzero(inside != chunk)
        # Past the boundary a natural spline goes on as a straight line.
        basis[outside] += (chunk - inside)[outside, None] * splines(inside[outside], 1)
        return basis

    return _in_chunks(natural, values, straight_at_ends.shape[1])


FUNCTIONS: dict[str, Callable[..., object]] = {"poly": _poly, "bs": _bs, "ns": _ns}
