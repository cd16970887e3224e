"""Numbers as R rounds and writes them. NaN stands for R's NA throughout."""

import math
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poisreg.arrays import Floats

_R_SPELLINGS = {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}
_LARGEST_EXPONENT = sys.float_info.max_10_exp  # a higher power of ten overflows
_LARGEST_EXACT_EXPONENT = 22  # a higher power of ten is not exactly a double


def format_numbers(values: ArrayLike, digits: int = 7, nsmall: int = 0) -> list[str]:
    """R's `format`: one notation and width for all, which show at least `digits` significant digits of each.

    Trailing zeros are left off where no number needs them, but fixed notation has at least `nsmall` decimals.

    >>> format_numbers([1.5, 100, float("nan")])
    ['  1.5', '100.0', '   NA']
    """
    numbers = (_vector(values) + 0.0).tolist()  # adding zero drops the sign of -0.0
    finite = {number for number in numbers if math.isfinite(number)}
    format_spec, least_width = _common_notation(finite, digits, nsmall)
    cells = [_written(number, format_spec) for number in numbers]
    width = max([least_width, *map(len, cells)])
    return [cell.rjust(width) for cell in cells]


def format_number(value: float, digits: int = 7) -> str:
    """One number, unpadded. With 15 digits this is R's `deparse`.

    >>> format_number(100000), format_number(123456.7), format_number(0.0001)
    ('1e+05', '123456.7', '1e-04')
    """
    (text,) = format_numbers([value], digits)
    return text.lstrip()


def format_p_values(values: ArrayLike, digits: int, eps: float = sys.float_info.epsilon) -> list[str]:
    """R's `format.pval`. Values below `eps` are shown as a bound.

    >>> format_p_values([0.25, 1.234e-7, 0], 3)
    ['0.25', '1.23e-07', '< 2e-16']
    """
    p_values = _vector(values)
    cells = np.full(len(p_values), "NA", dtype=object)
    is_shown = p_values >= eps

    # Small values are formatted apart, so that they do not drag the rest into scientific notation.
    least_fixed_exponent = -4 if digits > 1 else -3  # the last at which fixed notation is no wider
    with np.errstate(all="ignore"):
        is_small = np.log10(p_values) < least_fixed_exponent
    for group in (is_shown & is_small, is_shown & ~is_small):
        cells[group] = format_numbers(p_values[group], digits)

    widest = max(map(len, cells[is_shown]), default=None)
    cells[p_values < eps] = _upper_bound(eps, digits, widest)
    return list(cells)


def format_general(value: float, digits: int) -> str:
    """R's `formatC(value, digits = digits)`: C's %g, at least one character wider than `digits`."""
    return _written(value + 0.0, f".{digits}g").rjust(digits + 1)


def signif(values: ArrayLike, digits: int) -> Floats:
    """R's `signif`: round to significant digits."""
    numbers = np.asarray(values, dtype=float)
    with np.errstate(all="ignore"):
        decimals = max(digits, 1) - 1 - np.floor(np.log10(np.abs(numbers)))
        # 10^decimals is split in two factors, since it would overflow for the tiniest numbers.
        scale = 10.0 ** np.minimum(np.abs(decimals), _LARGEST_EXPONENT)
        further_scale = 10.0 ** np.maximum(decimals - _LARGEST_EXPONENT, 0)
        rounded_after_point = np.rint(numbers * further_scale * scale) / scale / further_scale
        rounded_before_point = np.rint(numbers / scale) * scale
    rounded = np.where(decimals > 0, rounded_after_point, rounded_before_point)
    return np.where(np.isfinite(rounded), rounded, numbers)


def round_decimals(values: ArrayLike, decimals: int) -> Floats:
    """R's `round`: of the two neighbours with so many decimals, the nearer as a double, and the even one on a tie."""
    numbers = np.asarray(values, dtype=float)
    sizes = np.abs(numbers)
    with np.errstate(all="ignore"):
        # 10^decimals is split in two factors, since it would overflow for the tiniest numbers.
        scale = float(f"1e{min(decimals, _LARGEST_EXPONENT)}")  # read from text, it is the nearest double
        further_scale = np.power(10.0, max(decimals - _LARGEST_EXPONENT, 0))
        scaled = sizes * scale * further_scale
        below = np.floor(scaled) / scale / further_scale
        above = np.ceil(scaled) / scale / further_scale

        is_below_nearer = sizes - below < above - sizes
        is_tie = sizes - below == above - sizes
        is_below_even = np.floor(scaled) % 2 == 0
    nearest = np.where(is_below_nearer | (is_tie & is_below_even), below, above)

    # A number is left alone if the decimals ask for more digits than a double has.
    _, binary_exponents = np.frexp(sizes)
    digits_before_point = (binary_exponents - 0.5) * math.log10(2)
    is_roundable = (digits_before_point + decimals <= sys.float_info.dig) & np.isfinite(nearest)
    return np.where(is_roundable, np.copysign(nearest, numbers), numbers)


def zap_small(values: ArrayLike, digits: int) -> Floats:
    """R's `zapsmall`: round all to the decimals that leave the largest its `digits`, so that tiny values become 0."""
    numbers = np.asarray(values, dtype=float)
    largest = np.abs(numbers[~np.isnan(numbers)]).max(initial=0.0)
    if largest == 0:
        return numbers
    decimals = max(0.0, digits - math.log10(largest))
    return round_decimals(numbers, math.floor(decimals + 0.5))


def decimals_for(size: float, digits: int) -> int:
    """The decimals that show at least `digits` significant digits of a positive number."""
    return max(digits - 1 - math.floor(math.log10(size)), 0)


def _vector(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=float).ravel()


def _written(number: float, format_spec: str) -> str:
    text = format(number, format_spec)
    return _R_SPELLINGS.get(text, text)


class _Digits(NamedTuple):
    """What it takes to write a number. For -120.5, which is -1.205e+02, the fields are 3, 2 and 4."""

    mantissa_decimals: int  # in scientific notation, without trailing zeros
    exponent: int
    whole_width: int  # of the sign and the digits before the point, in fixed notation


def _digits_needed(number: float, digits: int) -> _Digits:
    """Those of the number once it is rounded to `digits` significant digits."""
    mantissa, _, exponent_text = f"{number:.{digits - 1}e}".partition("e")
    _, _, fraction = mantissa.partition(".")
    exponent = int(exponent_text)
    whole_width = max(exponent, 0) + 1
    if digits < exponent <= _LARGEST_EXACT_EXPONENT:
        # Fixed notation keeps all whole digits: 99999.2 has five, although at three digits it rounds to 1e+05.
        whole_width = len(f"{abs(number):.0f}")
    if number < 0:
        whole_width += len("-")
    return _Digits(len(fraction.rstrip("0")), exponent, whole_width)


def _common_notation(numbers: set[float], digits: int, nsmall: int) -> tuple[str, int]:
    """The format specification and the width that serve all the numbers: fixed, unless scientific is narrower."""
    if not numbers:
        return "f", 0
    needs = {_digits_needed(number, digits) for number in numbers}

    whole_width = max(need.whole_width for need in needs)
    decimals = max(0, *(need.mantissa_decimals - need.exponent for need in needs))
    fixed_width = whole_width + _fraction_width(decimals)

    leading_width = len("-1") if min(numbers) < 0 else len("1")
    mantissa_decimals = max(need.mantissa_decimals for need in needs)
    exponent_width = max(len(f"e{need.exponent:+03d}") for need in needs)
    scientific_width = leading_width + _fraction_width(mantissa_decimals) + exponent_width

    if scientific_width < fixed_width:
        return f".{mantissa_decimals}e", scientific_width
    decimals = max(decimals, nsmall)  # as in R, `nsmall` has no say in the choice of notation
    return f".{decimals}f", whole_width + _fraction_width(decimals)


def _fraction_width(decimals: int) -> int:
    """The characters that the decimals take, with their point."""
    return decimals + 1 if decimals else 0


def _upper_bound(eps: float, digits: int, widest: int | None) -> str:
    """The text "< eps", shortened towards the width of the `widest` of the other p-values, if there are any."""
    shortest = len("<2e-16")
    bound_digits = digits - 2
    if widest is not None and widest < shortest + bound_digits:
        bound_digits = widest - len("< .e-16")
    bound_digits = max(bound_digits, 1)

    has_room_for_space = bound_digits > 1 or (widest is not None and widest > shortest)
    bound = format_number(eps, bound_digits)
    return f"< {bound}" if has_room_for_space else f"<{bound}"
