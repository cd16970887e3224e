"""Numbers as R writes them. NaN stands for R's NA throughout."""

import math
import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray

_NOT_FINITE = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}


def format_numbers(values: ArrayLike, digits: int = 7, nsmall: int = 0) -> list[str]:
    """R's `format`: one notation and width for all, with `digits` significant digits for each.

    >>> format_numbers([1.5, 100, float("nan")])
    ['  1.5', '100.0', '   NA']
    """
    numbers = (_vector(values) + 0.0).tolist()  # adding zero drops the sign of -0.0
    finite = {number for number in numbers if math.isfinite(number)}
    notation, width = _common_notation(finite, digits, nsmall) if finite else ("f", 0)
    cells = [_written(number, notation) for number in numbers]
    width = max([width, *map(len, cells)])
    return [cell.rjust(width) for cell in cells]


def format_number(value: float, digits: int = 7) -> str:
    """One number, unpadded. With 15 digits this is R's `deparse`.

    >>> format_number(100000), format_number(123456.7), format_number(0.0001)
    ('1e+05', '123456.7', '1e-04')
    """
    return format_numbers([value], digits)[0].lstrip()


def format_p_values(values: ArrayLike, digits: int, eps: float = sys.float_info.epsilon) -> list[str]:
    """R's `format.pval`: small values do not drag the rest into their notation; below `eps`, a bound.

    >>> format_p_values([0.25, 1.234e-7, 0], 3)
    ['0.25', '1.23e-07', '< 2e-16']
    """
    p_values = _vector(values)
    cells = np.full(len(p_values), "NA", dtype=object)
    shown = p_values >= eps
    with np.errstate(all="ignore"):
        ordinary = np.log10(p_values) >= (-4 if digits > 1 else -3)
    for group in (shown & ordinary, shown & ~ordinary):
        cells[group] = format_numbers(p_values[group], digits)
    cells[p_values < eps] = _upper_bound(eps, digits, room=max(map(len, cells[shown]), default=None))
    return list(cells)


def format_general(value: float, digits: int) -> str:
    """R's `formatC(value, digits=digits)`: C's %g, at least one character wider than `digits`."""
    return _written(value + 0.0, f".{digits}g").rjust(digits + 1)


def signif(values: ArrayLike, digits: int) -> NDArray[np.float64]:
    """Round to significant digits."""
    numbers = np.asarray(values, dtype=float)
    with np.errstate(all="ignore"):
        decimals = max(digits, 1) - 1 - np.floor(np.log10(np.abs(numbers)))
        # Two factors, since one power of ten would overflow for the tiniest numbers.
        excess = 10.0 ** np.maximum(decimals - 308, 0)
        scale = 10.0 ** np.minimum(np.abs(decimals), 308)
        rounded = np.where(
            decimals > 0, np.rint(numbers * excess * scale) / scale / excess, np.rint(numbers / scale) * scale
        )
    return np.where(np.isfinite(rounded), rounded, numbers)


def round_decimals(values: ArrayLike, decimals: int) -> NDArray[np.float64]:
    """R's `round`: the nearer of the two neighbours as doubles, and the even one on a tie."""
    numbers = np.asarray(values, dtype=float)
    size = np.abs(numbers)
    with np.errstate(all="ignore"):
        excess, scale = np.power(10.0, max(decimals - 308, 0)), float(f"1e{min(decimals, 308)}")
        scaled = size * scale * excess
        below, above = np.floor(scaled) / scale / excess, np.ceil(scaled) / scale / excess
        down, up = size - below, above - size
        nearest = np.where((down < up) | ((down == up) & (np.floor(scaled) % 2 == 0)), below, above)
        within_precision = decimals + (np.frexp(size)[1] - 0.5) * math.log10(2) <= sys.float_info.dig
    return np.where(within_precision & np.isfinite(nearest), np.copysign(nearest, numbers), numbers)


def zap_small(values: ArrayLike, digits: int) -> NDArray[np.float64]:
    """R's `zapsmall`: round so that what is negligible beside the largest value becomes 0."""
    numbers = np.asarray(values, dtype=float)
    largest = np.abs(numbers[~np.isnan(numbers)]).max(initial=0.0)
    decimals = max(0.0, digits - math.log10(largest)) if largest else digits
    return round_decimals(numbers, math.floor(decimals + 0.5))


def _vector(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, dtype=float).ravel()


def _written(number: float, notation: str) -> str:
    text = format(number, notation)
    return _NOT_FINITE.get(text, text)


def _common_notation(numbers: set[float], digits: int, nsmall: int) -> tuple[str, int]:
    """The format and width that serve all the numbers: fixed, unless scientific is narrower."""
    needs = {(number < 0, *_digits_needed(abs(number), digits)) for number in numbers}
    whole = max(negative + before_point for negative, _, _, before_point in needs)
    decimals = max(0, *(significant - exponent - 1 for _, significant, exponent, _ in needs))
    mantissa = max(significant for _, significant, _, _ in needs) - 1
    suffix = max(len(f"e{exponent:+03d}") for _, _, exponent, _ in needs)
    scientific_width = (min(numbers) < 0) + 1 + _fraction_width(mantissa) + suffix
    if whole + _fraction_width(decimals) > scientific_width:
        return f".{mantissa}e", scientific_width
    decimals = max(decimals, nsmall)
    return f".{decimals}f", whole + _fraction_width(decimals)


def _digits_needed(size: float, digits: int) -> tuple[int, int, int]:
    """After rounding: significant digits without trailing zeros, exponent, and digits before the point."""
    mantissa, _, power = f"{size:.{digits - 1}e}".partition("e")
    significant = max(1, len(mantissa.replace(".", "").rstrip("0")))
    exponent = int(power)
    # 99999.2 rounds up to 1e+05 at three digits, yet keeps five digits in fixed notation.
    before_point = len(f"{size:.0f}") if digits < exponent < 23 else max(exponent, 0) + 1
    return significant, exponent, before_point


def _fraction_width(decimals: int) -> int:
    return decimals + 1 if decimals else 0


def _upper_bound(eps: float, digits: int, room: int | None) -> str:
    """The text "< eps", shortened towards the `room` that the other p-values take."""
    digits = max(1, digits - 2)
    if room is not None and room < digits + 6:
        digits = max(1, room - 7)
    tight = digits == 1 and (room is None or room <= 6)
    return ("<" if tight else "< ") + format_number(eps, digits)
