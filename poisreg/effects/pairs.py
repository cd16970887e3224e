"""Pairwise comparisons of marginal means, adjusted for their number.

The adjustment holds the error rate of a family of tests: all the pairs within one `by` group.
"""

from itertools import combinations
from math import comb, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers
from poisreg.effects.means import CellMeans
from poisreg.effects.uncertainty import wald_columns
from poisreg.errors import ArgumentError, choose
from poisreg.formula.values import label_of
from poisreg.inference.tails import critical_value, two_sided

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "none")
RATIO_LINKS = ("log", "logit")  # under these, exp() of a difference is a ratio of means or of odds
_RANGE_PER_T = sqrt(2)  # a studentized range divides by the error of one mean, and t by that of a difference


class _PairScale(NamedTuple):
    """How a difference on the link scale is reported."""

    words: str
    to_log_ratio: float | None = None  # the factor that makes it the log of a ratio; None where it stays a difference


def pairwise_comparisons(means: CellMeans, adjust: str, level: float) -> tuple[pd.DataFrame, list[str]]:
    """A table with a row for each pair of means in the same `by` group, and the lines under it."""
    method = choose("adjust", adjust, ADJUSTMENTS)
    groups = _groups_with_pairs(means)
    if not groups:
        raise ArgumentError("There is only one mean, so there are no pairs. Give a number's values with at=.")
    sizes = sorted({len(cells) for cells in groups})
    critical_by_size = {size: _adjusted_critical_value(method, size, means.df, level) for size in sizes}
    labels = means.cell_labels()
    scale = _pair_scale(means)

    tables = []
    for cells in groups:
        tests = _pair_tests(means, cells, scale, method, critical_by_size[len(cells)])
        tables.append(pd.concat([_pair_labels(means, labels, cells, scale), pd.DataFrame(tests)], axis=1))
    families = f"a family of {sizes[0]}" if len(sizes) == 1 else f"families of {sizes[0]} to {sizes[-1]}"
    remarks = [
        *means.grid_remarks(),
        f"Estimates are {scale.words}",
        f"Adjustment: {method}, for {families} means",
        *means.interval_remarks(level),
    ]
    return pd.concat(tables, ignore_index=True), remarks


def _pair_scale(means: CellMeans) -> _PairScale:
    link = means.link.name
    transformation = means.transformation
    response = means.averaging.grid.frame.spec.formula.response
    if not transformation.function:
        if link in RATIO_LINKS:
            return _PairScale("ratios" if link == "log" else "odds ratios", to_log_ratio=1.0)
        return _PairScale("differences" if link == "identity" else f"differences on the {link} scale")
    if link == "identity" and transformation.is_plain_log:
        return _PairScale("ratios", to_log_ratio=1 / transformation.multiple)
    if link == "log" and transformation.function == "sqrt" and not transformation.shift:
        return _PairScale("ratios", to_log_ratio=2.0)  # a ratio of roots, squared
    if link == "log":
        return _PairScale(f"ratios of means of {response}", to_log_ratio=1.0)
    if link == "identity":
        return _PairScale(f"differences in {response}")
    return _PairScale(f"differences in {response}, on the {link} scale")


def _groups_with_pairs(means: CellMeans) -> list[Integers]:
    """The cells of each `by` group that has several. Under nesting the groups differ in size."""
    averaging = means.averaging
    if averaging.by:
        group_of_cell = averaging.cells.groupby(averaging.by, sort=False).ngroup().to_numpy()
    else:
        group_of_cell = np.zeros(len(averaging.cells), np.intp)
    groups = [np.flatnonzero(group_of_cell == group) for group in range(group_of_cell.max() + 1)]
    return [cells for cells in groups if len(cells) > 1]


def _pair_labels(means: CellMeans, cell_labels: pd.DataFrame, cells: Integers, scale: _PairScale) -> pd.DataFrame:
    """For each of these cells with each later one, a name such as "a / b", and the labels of their `by` group."""
    compared = cell_labels.iloc[cells][means.averaging.compared]
    names = [" ".join(map(label_of, labels)) for labels in compared.itertuples(index=False)]
    sign = "-" if scale.to_log_ratio is None else "/"
    terms = pd.DataFrame({"term": [f"{first} {sign} {second}" for first, second in combinations(names, 2)]})
    by_labels = cell_labels.iloc[np.full(len(terms), cells[0])][means.averaging.by]
    return pd.concat([terms, by_labels.reset_index(drop=True)], axis=1)


def _pair_tests(
    means: CellMeans, cells: Integers, scale: _PairScale, method: str, critical: float
) -> dict[str, Floats]:
    """Wald's test and interval for each of these cells against each later one."""
    differences, errors = np.hstack([means.differences(cell, cells[cells > cell]) for cell in cells[:-1]])
    if scale.to_log_ratio is not None:
        differences = differences * scale.to_log_ratio
        errors = errors * abs(scale.to_log_ratio)
    columns = wald_columns(differences, errors, means.df, critical)
    columns["p_value"] = _adjusted_p_values(method, columns["statistic"], len(cells), means.df)
    if scale.to_log_ratio is not None:
        for name in ("estimate", "conf_low", "conf_high"):
            columns[name] = np.exp(columns[name])
        columns["std_error"] = errors * columns["estimate"]  # by the delta method
    return columns


def _adjusted_critical_value(method: str, mean_count: int, df: float, level: float) -> float:
    """For intervals that hold together over all pairs. Holm's method has no intervals, and takes Bonferroni's."""
    pair_count = comb(mean_count, 2)
    if method == "none" or pair_count == 1:
        return critical_value(level, df)
    if method == "tukey":
        from scipy.stats import studentized_range  # scipy.stats is slow to import

        return float(studentized_range.ppf(level, mean_count, df) / _RANGE_PER_T)
    if method == "sidak":
        return critical_value(level ** (1 / pair_count), df)
    return critical_value(1 - (1 - level) / pair_count, df)


def _adjusted_p_values(method: str, statistics: Floats, mean_count: int, df: float) -> Floats:
    pair_count = len(statistics)
    unadjusted: Floats = two_sided(statistics, df)
    if method == "none" or pair_count == 1:
        return unadjusted
    if method == "sidak":
        return -np.expm1(pair_count * np.log1p(-unadjusted))  # 1 - (1 - p)^m
    if method == "holm":
        # The smallest of m is multiplied by m, the next by m - 1, and so on, and none may overtake a larger one.
        order = np.argsort(unadjusted)
        holm = np.empty(pair_count)
        holm[order] = np.maximum.accumulate(unadjusted[order] * np.arange(pair_count, 0, -1))
        return np.minimum(holm, 1)
    bonferroni = np.minimum(pair_count * unadjusted, 1)
    if method == "bonferroni":
        return bonferroni
    from scipy.stats import studentized_range

    tukey = studentized_range.sf(_RANGE_PER_T * np.abs(np.nan_to_num(statistics)), mean_count, df)
    # The integral loses its digits far out, where these two bounds on it are close.
    return np.clip(tukey, unadjusted, bonferroni)
