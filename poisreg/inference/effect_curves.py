"""Marginal means along one predictor, with the data on the same scale."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, listing
from poisreg.fitting.model import Model
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.syntax import Call
from poisreg.formula.values import Times, label_of, take
from poisreg.inference.covariance import Covariance
from poisreg.inference.effects import marginal_means
from poisreg.inference.grid import Column, Grid

_POINTS = 100
_MOST_GROUPS = 20
_TYPICAL_SHARES = (1 / 6, 1 / 2, 5 / 6)  # the middles of the lowest, central and highest third


@dataclass(eq=False)
class EffectCurves:
    name: str
    y_label: str
    scale: str  # "levels", "linear", "log" or "dates"
    levels: list[str]
    positions: np.ndarray
    groups: list[str]
    by: str
    estimates: np.ndarray  # groups x positions
    lows: np.ndarray
    highs: np.ndarray
    x: np.ndarray  # this and the rest are by row
    y: np.ndarray
    row_groups: np.ndarray


def effect_curves(model: Model, covariance: Covariance, term: object, by: object, level: float) -> EffectCurves:
    grid = Grid(model, "plot_effect()")
    if not (own := grid.named(term)):
        raise ArgumentError("plot_effect() needs the name of a predictor.")
    # Of an interaction's columns, a number makes the better axis.
    name = min(own, key=lambda each: grid.columns[each].is_discrete)
    others = [each for each in dict.fromkeys([*own, *grid.named(by)]) if each != name]
    for other in others:
        if not grid.columns[other].is_discrete:
            grid.columns[other] = _at_typical_values(grid.columns[other])
    group_labels = [_labels(grid.columns[other]) for other in others]
    sizes = [len(labels) for labels in group_labels]
    if prod(sizes) > _MOST_GROUPS:
        raise ArgumentError(
            f"{listing(others)} would make {prod(sizes):,} curves, and at most {_MOST_GROUPS} can be told apart. "
            "Swap the term and by=, or use emmeans()."
        )
    column, scale = grid.columns[name], _scale(grid, name)
    if scale == "levels":
        positions, x = np.arange(float(len(column.labels))), _level_codes(grid, name).astype(float)
    else:
        x = column.numbers()
        ends = np.nanmin(x), np.nanmax(x)
        positions = np.unique(np.geomspace(*ends, _POINTS) if scale == "log" else np.linspace(*ends, _POINTS))
        grid.columns[name] = replace(column, settings=column.holding(positions), labels=positions.tolist())
    # The settings are left out, since a column may itself be called "estimate".
    table = marginal_means(grid, covariance, [name], others[::-1]).table(level).iloc[:, -4:]
    estimates, lows, highs = (
        table[key].to_numpy().reshape(-1, len(positions)) for key in ("estimate", "conf_low", "conf_high")
    )
    row_groups = np.zeros(len(x), np.intp)
    for codes, size in zip(level_combinations(grid, others), sizes, strict=True):
        row_groups = row_groups * size + codes
    y_label, y = _response_without_offset(grid)
    shown = np.isfinite(x) & np.isfinite(y)
    return EffectCurves(
        *(name, y_label, scale, _labels(column) if scale == "levels" else [], positions),
        *([", ".join(labels) for labels in product(*group_labels)], ", ".join(others), estimates, lows, highs),
        *(x[shown], y[shown], row_groups[shown]),
    )


def _scale(grid: Grid, name: str) -> str:
    column = grid.columns[name]
    if column.is_discrete:
        return "levels"
    if isinstance(column.observed, Times):
        return "dates" if column.observed.are_dates else "linear"
    is_logged = any(
        isinstance(node, Call) and "log" in node.function and name in node.names()
        for variable in grid.sample.recipe.formula.variables.values()
        for node in variable.walk()
    )
    values = column.numbers()
    return "log" if is_logged and 0 < np.nanmin(values) < np.nanmax(values) else "linear"


def _at_typical_values(column: Column) -> Column:
    values = np.nanquantile(column.numbers(), _TYPICAL_SHARES, method="nearest")
    if values[0] == values[-1]:  # most rows share one value
        values = np.nanquantile(column.numbers(), [0, 0.5, 1], method="nearest")
    # Round for the legend, finely enough to keep the values apart and away from zero.
    gaps = np.abs(np.append(np.diff(values), values))
    digits = 1 - int(np.floor(np.log10(gaps[gaps > 0].min()))) if gaps.any() else 0
    values = np.unique(values.round(max(digits, 0)))
    return replace(column, settings=column.holding(values), labels=values.tolist())


def _labels(column: Column) -> list[str]:
    if isinstance(column.observed, Times) and column.observed.are_dates and not isinstance(column.labels[0], str):
        return [label_of(date) for date in pd.to_datetime(column.labels, unit="D").round("s")]
    return [label_of(label) for label in column.labels]


def _level_codes(grid: Grid, name: str) -> np.ndarray:
    """Each row's place among the column's settings; for plain numbers, that of the nearest."""
    column = grid.columns[name]
    if isinstance(column.labels[0], float):
        settings = np.array(column.labels)
        return np.searchsorted((settings[1:] + settings[:-1]) / 2, column.numbers())
    value = column.observed
    if isinstance(value, np.ndarray | Times):
        # The levels are those of a term such as factor(x) or cut(x, 3).
        variables, kept = grid.sample.recipe.formula.variables.values(), grid.packed.kept
        value = grid.scope.variable(next(node for node in variables if name in node.names()))
        value = value if kept is None else take(value, kept)
    return on_levels(labelled(value), tuple(column.labels)).codes.astype(np.intp)


def level_combinations(grid: Grid, names: list[str]) -> np.ndarray:
    """Columns x rows: each row's place among each column's settings."""
    return np.array([_level_codes(grid, name) for name in names], np.intp).reshape(len(names), grid.model.nobs)


def _response_without_offset(grid: Grid) -> tuple[str, np.ndarray]:
    family, block = grid.model.family, grid.packed.block
    name, offset = str(grid.sample.recipe.formula.response), block.offsets[0]
    if family.is_proportion and name.startswith("cbind"):
        name = "Proportion of successes"
    if offset is None:
        return name, block.y
    if family.link.name == "log":
        return f"{name} per unit of exposure", block.y / np.exp(offset)
    return f"{name} at an offset of 0", family.link.mean(family.link.linkfun(block.y) - offset)
