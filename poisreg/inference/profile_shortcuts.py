"""The ways to a profile that take no refits of the whole model, in the order in which they are tried.

Results have a row for each coefficient: its lower limit, its upper limit and its p-value. Each way is asked for those
that are still lacking, and gives NaN where it is not exact enough.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.inference.covariance import Covariance
from poisreg.inference.level_profiles.profiles import has_levels, level_profiles
from poisreg.inference.profile_centre import Centre, exact_centre, may_have_series
from poisreg.inference.profile_maxima import TestedIntervals
from poisreg.inference.profile_series import profile_series
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model

_LIMITS = slice(0, 2)
_TEST = 2

_Shortcut = Callable[[Mask], Floats]  # from which results are lacking, to results


def by_shortcuts(
    model: Model, columns: Integers, critical: float, tolerance: float | None, covariance: Covariance, with_tests: bool
) -> TestedIntervals:
    """NaN for all that is left to whole refits."""
    results = np.full((len(columns), 3), np.nan)
    is_wanted = np.array([True, True, with_tests])
    for shortcut in _shortcuts(model, columns, critical, tolerance, covariance):
        is_lacking = is_wanted & np.isnan(results)
        if is_lacking.any():
            results[is_lacking] = shortcut(is_lacking)[is_lacking]
    return TestedIntervals(results[:, _LIMITS], results[:, _TEST])


def _shortcuts(
    model: Model, columns: Integers, critical: float, tolerance: float | None, covariance: Covariance
) -> list[_Shortcut]:
    """The quickest comes first."""
    is_worth_a_centre = may_have_series(model) or has_levels(model, columns)
    centre = exact_centre(model, covariance.dispersion) if is_worth_a_centre else None
    if centre is None:
        return []
    power_series: list[_Shortcut] = []
    if may_have_series(model):
        power_series.append(partial(_by_power_series, centre, columns, critical, covariance))
    levels = level_profiles(centre, columns, covariance.dispersion, critical, tolerance)
    if levels is None:
        return power_series
    return [
        partial(_with_p_values, levels.on_own_rows, covariance.interval_df),
        *power_series,
        partial(_with_p_values, levels.on_all_rows, covariance.interval_df),
    ]


def _by_power_series(
    centre: Centre, columns: Integers, critical: float, covariance: Covariance, is_lacking: Mask
) -> Floats:
    """For the coefficients that lack a limit. A p-value alone would not repay the series' passes."""
    results = np.full(is_lacking.shape, np.nan)
    chosen = np.flatnonzero(is_lacking[:, _LIMITS].any(axis=1))
    for places, series in profile_series(centre, columns[chosen], covariance.dispersion):
        results[chosen[places], _LIMITS] = series.limits(critical)
        if is_lacking[chosen[places], _TEST].any():
            results[chosen[places], _TEST] = series.p_values(covariance.interval_df)
    return results


def _with_p_values(small_refits: Callable[[Mask], Floats], df: float, is_lacking: Mask) -> Floats:
    """Small refits give the likelihood-ratio statistic in the place of the p-value."""
    results = small_refits(is_lacking)
    results[:, _TEST] = two_sided(np.sqrt(results[:, _TEST]), df)
    return results
