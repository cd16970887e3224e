"""P-values and intervals that hold their error rate over a whole family of comparisons."""

import warnings
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

from poisreg.arrays import Floats
from poisreg.inference.tails import critical_values, two_sided

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "none")
_RANGE_PER_T = sqrt(2)  # a studentized range divides by the error of one mean, and t by that of a difference
# Each of Tukey's critical values takes a tenth of a second. Their log is so smooth in 1 / df that a polynomial
# through this many gives the others to seven digits.
_MOST_EXACT_VALUES = 7
# Each of Tukey's p-values is an integral of up to 20 ms. They are so smooth in log(1 + range) that a polynomial of
# this degree, over a stretch of this length, repeats the integral to within 1e-9 for thousands of
# means, and more closely for fewer.
_TAIL_DEGREE = 19
_TAIL_STRETCH = 0.25
_LEAST_INTEGRAL = 1e-16  # a smaller p-value is lost in the integral's rounding, and is as good as Bonferroni's
_DF_DECIMALS = 4  # Satterthwaite's come from differences, which leave equal ones unequal beyond this


class FamilyOfTests(NamedTuple):
    """So many comparisons among so many means. Tukey's method is only for all their pairs."""

    method: str  # one of ADJUSTMENTS
    test_count: int
    mean_count: int
    df: Floats | float  # of each test, or of all

    def critical_value(self, level: float) -> Floats | float:
        """For intervals that hold together. Holm's method has no intervals, and takes Bonferroni's."""
        if self.method == "none" or self.test_count == 1:
            return critical_values(level, self.df)
        if self.method == "tukey":
            return _tukey_critical_values(level, self.mean_count, self.df)
        if self.method == "sidak":
            return critical_values(level ** (1 / self.test_count), self.df)
        return critical_values(1 - (1 - level) / self.test_count, self.df)

    def p_values(self, statistics: Floats) -> Floats:
        """`statistics` may hold several such families, one after another."""
        count = self.test_count
        unadjusted: Floats = two_sided(statistics, self.df)
        if self.method == "none" or count == 1:
            return unadjusted
        if self.method == "sidak":
            return -np.expm1(count * np.log1p(-unadjusted))  # 1 - (1 - p)^m
        if self.method == "holm":
            return _holm(unadjusted.reshape(-1, count)).ravel()
        bonferroni = np.minimum(count * unadjusted, 1)
        if self.method == "bonferroni":
            return bonferroni
        tukey = bonferroni.copy()
        needs_integral = bonferroni > _LEAST_INTEGRAL
        df = self.df[needs_integral] if isinstance(self.df, np.ndarray) else self.df
        tukey[needs_integral] = _range_tail(_RANGE_PER_T * np.abs(statistics[needs_integral]), self.mean_count, df)
        # The integral loses its digits far out, where these two bounds on it are close.
        return np.clip(tukey, unadjusted, bonferroni)


def _holm(p_values: Floats) -> Floats:
    """For each row: the smallest of m is multiplied by m, the next by m - 1, and so on, and none may pass a larger."""
    order = np.argsort(p_values, axis=1)
    multiplied = np.take_along_axis(p_values, order, axis=1) * np.arange(p_values.shape[1], 0, -1)
    holm = np.empty(p_values.shape)
    np.put_along_axis(holm, order, np.maximum.accumulate(multiplied, axis=1), axis=1)
    return np.minimum(holm, 1)


def _range_tail(ranges: Floats, mean_count: int, df: Floats | float) -> Floats:
    """The chance that the studentized range of so many means exceeds each of the `ranges`."""
    if isinstance(df, np.ndarray):
        return _exact_range_tail(ranges, mean_count, df)

    def exact_at(logs: Floats) -> Floats:
        return _exact_range_tail(np.expm1(logs), mean_count, df)

    logs = np.log1p(ranges)
    stretches = logs // _TAIL_STRETCH
    tails = np.empty(len(ranges))
    for stretch in np.unique(stretches):
        is_inside = stretches == stretch
        if np.count_nonzero(is_inside) > _TAIL_DEGREE + 1:
            domain = [stretch * _TAIL_STRETCH, (stretch + 1) * _TAIL_STRETCH]
            tails[is_inside] = Chebyshev.interpolate(exact_at, _TAIL_DEGREE, domain)(logs[is_inside])
        else:
            tails[is_inside] = exact_at(logs[is_inside])
    return tails


def _exact_range_tail(ranges: Floats, mean_count: int, df: Floats | float) -> Floats:
    from scipy.integrate import IntegrationWarning  # these are slow to import
    from scipy.stats import studentized_range

    # SciPy doubts its integral where that is next to 0, but the p-value is then 1 to ten digits.
    with warnings.catch_warnings(action="ignore", category=IntegrationWarning):
        return np.asarray(studentized_range.sf(ranges, mean_count, df))


def _tukey_critical_values(level: float, mean_count: int, df: Floats | float) -> Floats | float:
    if not isinstance(df, np.ndarray):
        return _tukey_critical_value(level, mean_count, df)

    def exact_at(each_df: Floats) -> Floats:
        return np.array([_tukey_critical_value(level, mean_count, one) for one in each_df.tolist()])

    distinct, places = np.unique(df.round(_DF_DECIMALS), return_inverse=True)
    if len(distinct) <= _MOST_EXACT_VALUES:
        return exact_at(distinct)[places]
    domain = [1 / np.nanmax(df), 1 / np.nanmin(df)]
    log_value = Chebyshev.interpolate(lambda inverse: np.log(exact_at(1 / inverse)), _MOST_EXACT_VALUES - 1, domain)
    return np.exp(log_value(1 / df))


@lru_cache(maxsize=64)
def _tukey_critical_value(level: float, mean_count: int, df: float) -> float:
    """It is slow to find, and each `by` group asks for it again."""
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(level, mean_count, df) / _RANGE_PER_T)
