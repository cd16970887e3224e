"""Pairwise comparisons of marginal means, adjusted for their number."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.effects.means import CellMeans
from poisreg.effects.uncertainty import wald_columns
from poisreg.errors import ArgumentError, choose
from poisreg.formula.values import label_of
from poisreg.inference.tails import critical_value, two_sided

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "none")
RATIO_LINKS = ("log", "logit")


class PairScale(NamedTuple):
    """How a difference on the link scale is reported."""

    words: str
    log_ratio_factor: float | None = None  # turns it into the log of a ratio; None where it stays a difference


def pair_scale(means: CellMeans) -> PairScale:
    link = means.link.name
    transformation = means.transformation
    response = means.averaging.grid.frame.spec.formula.response
    if not transformation.name:
        if link in RATIO_LINKS:
            return PairScale("ratios" if link == "log" else "odds ratios", 1.0)
        return PairScale("differences" if link == "identity" else f"differences on the {link} scale")
    if link == "identity" and transformation.is_plain_log:
        return PairScale("ratios", 1 / transformation.multiple)
    if link == "log" and transformation.name == "sqrt" and not transformation.shift:
        return PairScale("ratios", 2.0)
    if link == "log":
        return PairScale(f"ratios of means of {response}", 1.0)
    if link == "identity":
        return PairScale(f"differences in {response}")
    return PairScale(f"differences in {response}, on the {link} scale")


def families(means: CellMeans) -> list[np.ndarray]:
    """The cells of each `by` group that has a pair. Under nesting the groups differ in size."""
    averaging = means.averaging
    if averaging.by:
        groups = averaging.cells.groupby(averaging.by, sort=False).ngroup().to_numpy()
    else:
        groups = np.zeros(len(averaging.cells), np.intp)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    return [cells for cells in members if len(cells) > 1]


def pairwise_comparisons(means: CellMeans, adjust: str, level: float) -> tuple[pd.DataFrame, list[str]]:
    method = choose("adjust", adjust, ADJUSTMENTS)
    groups = families(means)
    if not groups:
        raise ArgumentError("There is only one mean, so there are no pairs. Give a number's values with at=.")
    critical = {size: _critical_value(method, size, means.df, level) for size in set(map(len, groups))}
    labels = means.cell_labels()
    tables = [_family_table(means, labels, cells, method, critical[len(cells)]) for cells in groups]
    sizes = sorted(critical)
    extent = f"a family of {sizes[0]}" if len(sizes) == 1 else f"families of {sizes[0]} to {sizes[-1]}"
    remarks = [
        *means.grid_remarks(),
        f"Estimates are {pair_scale(means).words}",
        f"Adjustment: {method}, for {extent} means",
        *means.interval_remarks(level),
    ]
    return pd.concat(tables, ignore_index=True), remarks


def _family_table(
    means: CellMeans, labels: pd.DataFrame, cells: np.ndarray, method: str, critical: float
) -> pd.DataFrame:
    first, second = (cells[places] for places in np.triu_indices(len(cells), 1))
    differences, errors = np.hstack([means.differences(cell, cells[cells > cell]) for cell in cells[:-1]])
    factor = pair_scale(means).log_ratio_factor
    if factor is not None:
        differences = differences * factor
        errors = errors * abs(factor)
    columns = wald_columns(differences, errors, means.df, critical)
    columns["p_value"] = _adjusted_p_values(method, columns["statistic"], len(cells), means.df)
    if factor is not None:
        for name in ("estimate", "conf_low", "conf_high"):
            columns[name] = np.exp(columns[name])
        columns["std_error"] = errors * columns["estimate"]

    compared = labels.loc[cells, means.averaging.terms]
    names = {cell: " ".join(map(label_of, row)) for cell, *row in compared.itertuples()}
    sign = "-" if factor is None else "/"
    contrasts = pd.DataFrame({"term": [f"{names[a]} {sign} {names[b]}" for a, b in zip(first, second, strict=True)]})
    groups = labels.loc[first, means.averaging.by].reset_index(drop=True)
    return pd.concat([contrasts, groups, pd.DataFrame(columns)], axis=1)


def _critical_value(method: str, size: int, df: float, level: float) -> float:
    """For intervals that hold together over all pairs among `size` means. Holm's method has Bonferroni's."""
    count = size * (size - 1) // 2
    if method == "none" or count == 1:
        return critical_value(level, df)
    if method == "tukey":
        from scipy.stats import studentized_range

        return float(studentized_range.ppf(level, size, df) / np.sqrt(2))
    if method == "sidak":
        return critical_value(level ** (1 / count), df)
    return critical_value(1 - (1 - level) / count, df)


def _adjusted_p_values(method: str, statistics: np.ndarray, size: int, df: float) -> np.ndarray:
    count = len(statistics)
    unadjusted = np.asarray(two_sided(statistics, df))
    bonferroni = np.minimum(count * unadjusted, 1)
    if method == "none" or count == 1:
        return unadjusted
    if method == "tukey":
        from scipy.stats import studentized_range

        tails = studentized_range.sf(np.abs(np.nan_to_num(statistics)) * np.sqrt(2), size, df)
        # The integral loses its digits far out, where these two bounds on it are close.
        return np.asarray(np.clip(tails, unadjusted, bonferroni))
    if method == "sidak":
        return np.asarray(-np.expm1(count * np.log1p(-unadjusted)))
    if method == "holm":
        order = np.argsort(unadjusted)
        stepped = np.empty(count)
        stepped[order] = np.maximum.accumulate(unadjusted[order] * np.arange(count, 0, -1))
        return np.minimum(stepped, 1)
    return np.asarray(bonferroni)
