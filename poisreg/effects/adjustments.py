"""P-values and intervals that hold their error rate over a whole family of comparisons."""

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
        count = self.test_count
        unadjusted: Floats = two_sided(statistics, self.df)
        if self.method == "none" or count == 1:
            return unadjusted
        if self.method == "sidak":
            return -np.expm1(count * np.log1p(-unadjusted))  # 1 - (1 - p)^m
        if self.method == "holm":
            # The smallest of m is multiplied by m, the next by m - 1, and so on, and none may overtake a larger one.
            order = np.argsort(unadjusted)
            holm = np.empty(count)
            holm[order] = np.maximum.accumulate(unadjusted[order] * np.arange(count, 0, -1))
            return np.minimum(holm, 1)
        bonferroni = np.minimum(count * unadjusted, 1)
        if self.method == "bonferroni":
            return bonferroni
        from scipy.stats import studentized_range  # scipy.stats is slow to import

        tukey = studentized_range.sf(_RANGE_PER_T * np.abs(np.nan_to_num(statistics)), self.mean_count, self.df)
        # The integral loses its digits far out, where these two bounds on it are close.
        return np.clip(tukey, unadjusted, bonferroni)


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
