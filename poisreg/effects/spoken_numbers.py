"""Numbers as the sentences of `explain()` write them."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.formatting import decimals_for, format_number

SPOKEN_DIGITS = 3  # as many as one would say aloud
_NEAR_ONE = 0.1  # nearer than this, three digits would show little or nothing of a ratio's distance from 1
_MOST_DECIMALS = 10  # a ratio that needs more is 1 for any purpose
# Outside this range, numbers are shorter in scientific notation.
_LEAST_FIXED = 1e-4
_GREATEST_FIXED = 1e6


def with_common_decimals(values: Floats, is_ratio: bool) -> list[str]:
    """An estimate and then its limits, all with the decimals that the estimate needs."""
    distance_from_one = np.abs(values - 1).max()
    if is_ratio and 0 < distance_from_one < _NEAR_ONE:
        decimals = min(decimals_for(distance_from_one, SPOKEN_DIGITS - 1), _MOST_DECIMALS)
        return [f"{value:.{decimals}f}" for value in values]

    size = abs(values[0])
    if not 0 < size < np.inf:  # such an estimate has no digits, so the limits decide
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
    if not _LEAST_FIXED < size < _GREATEST_FIXED:
        return [format_number(float(value), SPOKEN_DIGITS) for value in values]
    decimals = decimals_for(size, SPOKEN_DIGITS)
    return [f"{value:.{decimals}f}" if 0 < abs(value) < np.inf else format_number(value) for value in values]
