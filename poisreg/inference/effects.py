"""Estimated marginal means, their pairwise comparisons, and average slopes."""

from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.errors import ArgumentError, choose
from poisreg.families.links import LINKS, Link
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.formula.values import label_of, take
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates, undetermined_rows
from poisreg.inference.grid import Grid
from poisreg.inference.laws import critical_value, two_sided
from poisreg.inference.prediction import band, gradients
from poisreg.progress import progress

ADJUSTMENTS = ("tukey", "bonferroni", "holm", "sidak", "none")
RATIO_LINKS = ("log", "logit")


def _average_mean(model: Model, block: Block, shares: np.ndarray) -> np.ndarray:
    """The weighted sum of the rows' means, followed by its gradient in the parameters."""
    etas = model.predictors(block)
    if undetermined := undetermined_rows(model):
        etas = [np.where(rows, np.nan, eta) for rows, eta in zip(undetermined(block), etas, strict=True)]
    mean = model.moments(etas)[0]
    if isinstance(model, GlmModel):
        slopes = [np.where(np.isinf(etas[0]), 0, model.family.link.slope(etas[0], mean))]
    else:
        slopes = gradients(lambda at: model.moments(at)[0], etas)
    gradient = model.problem.design.score([block.transposed_times(slope * shares) for slope in slopes])
    return np.append(mean @ shares, gradient)


def _wald_columns(estimates: Any, errors: Any, df: float, critical: float) -> dict[str, Any]:
    statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided(statistics, df),
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }


def slopes(model: Model, covariance: Covariance, terms: object, level: float) -> pd.DataFrame:
    grid = Grid(model, "slopes()")
    shares = grid.packed.block.row_weights()
    shares, rows, found = shares / shares.sum(), [], []
    for name in progress(grid.named(terms) or list(grid.columns), "Averaging"):
        column = grid.columns[name]
        if column.is_discrete:
            blocks = (grid.observed_but(name, take(column.settings, np.array([k]))) for k in range(len(column.labels)))
            first, *others = (_average_mean(model, block, shares) for block in blocks)
            found += [other - first for other in others]
            rows += [(name, f"{label_of(label)} - {label_of(column.labels[0])}") for label in column.labels[1:]]
            continue
        values = column.numbers()
        # Small beside the spread, and in a column of one sign beside the value too, so that log(x) stays defined.
        is_free = (values == 0) | (np.nanmin(values) < 0 < np.nanmax(values))
        step = 1e-5 * np.fmin(np.where(is_free, np.inf, np.abs(values)), np.nanstd(values) or 1.0)
        ends = values + step, values - step
        scaled = shares / np.nan_to_num(ends[0] - ends[1], nan=np.inf)
        above, below = (_average_mean(model, grid.observed_but(name, column.holding(end)), scaled) for end in ends)
        found.append(above - below)
        rows.append((name, "dY/dX"))
    table = np.array(found).reshape(len(rows), len(model.estimates) + 1)
    errors = np.sqrt(np.diag(covariance.of(table[:, 1:])))
    df = covariance.interval_df
    labels = pd.DataFrame(rows, columns=["term", "contrast"])
    return labels.assign(**_wald_columns(table[:, 0], errors, df, critical_value(level, df)))


@dataclass(eq=False)
class MarginalMeans:
    cells: pd.DataFrame  # the settings of `terms`, then of `by`; the first varies fastest
    terms: list[str]
    averaged: list[str]
    centres: np.ndarray  # on the scale of `link`
    covariance: np.ndarray
    link: Link
    df: float
    group_size: int  # cells for each setting of `by`

    def table(self, level: float) -> pd.DataFrame:
        errors = np.where(np.isfinite(self.centres), np.sqrt(np.diag(self.covariance)), np.nan)
        means = self.link.mean(self.centres)
        low, high = band(self.link, self.centres, critical_value(level, self.df) * errors)
        found = {"estimate": means, "std_error": errors * np.abs(self.link.slope(self.centres, means))}
        return pd.concat([self.cells, pd.DataFrame(found | {"conf_low": low, "conf_high": high})], axis=1)

    def pairs(self, adjust: str, level: float) -> pd.DataFrame:
        size, is_ratio = self.group_size, self.link.name in RATIO_LINKS
        if size < 2:
            raise ArgumentError("There is only one mean, so there are no pairs. Give a number's values with at=.")
        starts = range(0, len(self.cells), size)
        first, second = np.array([(s + a, s + b) for s in starts for a, b in combinations(range(size), 2)]).T
        gaps, spread = self.centres[first] - self.centres[second], self.covariance
        variances = spread[first, first] + spread[second, second] - 2 * spread[first, second]
        errors = np.where(np.isfinite(gaps), np.sqrt(variances), np.nan)
        adjusted, critical = _adjusted(choose("adjust", adjust, ADJUSTMENTS), gaps / errors, size, self.df, level)
        columns = _wald_columns(gaps, errors, self.df, critical) | {"p_value": adjusted}
        if is_ratio:
            columns |= {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}
            columns["std_error"] = errors * columns["estimate"]
        names = [" ".join(map(label_of, row)) for row in self.cells[self.terms].itertuples(index=False)]
        contrasts = [f"{names[a]} {'/' if is_ratio else '-'} {names[b]}" for a, b in zip(first, second, strict=True)]
        groups = self.cells.drop(columns=self.terms).iloc[first].reset_index(drop=True)
        return pd.concat([pd.DataFrame({"term": contrasts}), groups, pd.DataFrame(columns)], axis=1)


def _adjusted(method: str, statistics: np.ndarray, means: int, df: float, level: float) -> tuple[np.ndarray, float]:
    """P-values, and the critical value, for each family of all pairs among `means`."""
    count, plain, critical = means * (means - 1) // 2, two_sided(statistics, df), critical_value(level, df)
    if method == "none" or count == 1:
        return plain, critical
    if method == "tukey":
        from scipy.stats import studentized_range

        tails = studentized_range.sf(np.abs(np.nan_to_num(statistics)) * np.sqrt(2), means, df)
        # The integral loses its digits far out, where these two bounds on it are close.
        return np.clip(tails, plain, np.minimum(count * plain, 1)), studentized_range.ppf(level, means, df) / np.sqrt(2)
    if method == "sidak":
        return -np.expm1(count * np.log1p(-plain)), critical_value(level ** (1 / count), df)
    adjusted = plain.reshape(-1, count) * count
    if method == "holm":
        order = np.argsort(adjusted, axis=1)
        stepped = np.take_along_axis(adjusted, order, axis=1) * np.arange(count, 0, -1) / count
        np.put_along_axis(adjusted, order, np.maximum.accumulate(stepped, axis=1), axis=1)
    return np.minimum(adjusted.ravel(), 1), critical_value(1 - (1 - level) / count, df)


def marginal_means(grid: Grid, covariance: Covariance, terms: list[str], by: list[str]) -> MarginalMeans:
    """Equal weights over the other factors' levels, other numbers at their means, and no offset."""
    model, focal = grid.model, [*terms, *(name for name in by if name not in terms)]
    settings = [grid.columns[name].labels for name in focal]
    count = prod(map(len, settings))
    if count > 5000:
        raise ArgumentError(f"That is {count:,} means, and the limit is 5,000. Choose some levels with at=.")
    others = [name for name, column in grid.columns.items() if name not in focal and len(column.labels) > 1]
    if isinstance(model, GlmModel):
        rows, link = _mean_rows(grid, focal, others, count), model.family.link
        centres = combination_estimates(model, rows)
    else:
        # Two parts share no link scale, so their means are averaged as they are, as R's emmeans does.
        block, link = grid.crossed([*focal, *others]), LINKS["log"]
        shares = np.full(len(block) // count, count / len(block))
        found = np.array([_average_mean(model, block[cell::count], shares) for cell in range(count)])
        centres, rows = np.log(found[:, 0]), found[:, 1:] / found[:, :1]
    cells = pd.DataFrame([cell[::-1] for cell in product(*settings[::-1])], columns=focal)
    density = model.family.density
    df = model.df_residual if density and density.has_scale and covariance.df < np.inf else np.inf
    size = prod(len(grid.columns[name].labels) for name in terms)
    return MarginalMeans(cells, terms, others, centres, covariance.of(rows), link, df, size)


def _mean_rows(grid: Grid, focal: list[str], others: list[str], count: int) -> np.ndarray:
    """The average row of X in each cell. A term needs only its own columns crossed, so the grid stays small."""
    model = grid.model
    design, variables = model.problem.design, model.sample.recipe.formula.variables
    rows, by_needs = np.zeros((count, design.size)), dict[tuple[str, ...], list[np.ndarray]]()
    for term in model.terms:
        names = {name for label in term.key for name in variables[label].names()}
        by_needs.setdefault(tuple(name for name in others if name in names), []).append(term.columns)
    for needs, parts in by_needs.items():
        block, columns = grid.crossed([*focal, *needs]), np.concatenate(parts)
        shares = np.full(len(block) // count, count / len(block))
        raw = np.array([block[cell::count].transposed_times(shares) for cell in range(count)])
        rows[:, columns] = raw @ design.maps[0][:, columns]
    return rows
