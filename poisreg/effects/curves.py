"""Marginal means along one predictor, with the data on the same scale."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poisreg.effects.averaging import Averaging, with_outer_factors
from poisreg.effects.columns import Column
from poisreg.effects.expressions import data_columns, function_name
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.effects.means import cell_means, grid_for_means
from poisreg.effects.nested_factors import nesting
from poisreg.effects.offsets import offset_nodes, offset_words, varying_offset_columns
from poisreg.effects.response import Transformation
from poisreg.errors import ArgumentError, listing
from poisreg.formula.values import Times
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model

_CURVE_POINTS = 100
_MOST_CURVES = 20
_MIDDLES_OF_THIRDS = (1 / 6, 1 / 2, 5 / 6)


@dataclass(eq=False)
class GroupCurve:
    """The means of one group with their band, and that group's rows."""

    label: str
    positions: np.ndarray
    estimates: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(eq=False)
class EffectCurves:
    name: str
    y_label: str
    scale: str  # of the x axis: "levels", "linear", "log" or "dates"
    levels: list[str]  # empty unless the scale is "levels"
    by: str
    curves: list[GroupCurve]
    left_out: list[str]  # the levels at their limit, which the means do not average over


def effect_curves(model: Model, covariance: Covariance, term: object, by: object, level: float) -> EffectCurves:
    grid = grid_for_means(model, "plot_effect()")
    nested = nesting(grid)
    names = grid.named(term)
    if not names:
        raise ArgumentError("plot_effect() needs the name of a predictor.")
    # Of an interaction's columns, a number makes the better axis.
    name = min(names, key=lambda candidate: grid.columns[candidate].is_discrete)
    groups = [other for other in with_outer_factors([*names, *grid.named(by)], nested) if other != name]
    for other in groups:
        if not grid.columns[other].is_discrete:
            grid.columns[other] = _at_typical_values(grid.columns[other])
    scale = _axis_scale(grid, name)
    if scale != "levels":
        grid.columns[name] = _along_range(grid.columns[name], scale)

    # In the legend the last of the groups varies fastest.
    averaging = Averaging(grid, [name], groups[::-1], nested)
    group_places = averaging.cells[groups].drop_duplicates().to_numpy() if groups else np.empty((1, 0), np.intp)
    if len(group_places) > _MOST_CURVES:
        raise ArgumentError(
            f"{listing(groups)} would make {len(group_places):,} curves, and at most {_MOST_CURVES} can be told "
            "apart. Swap the term and by=, or use emmeans()."
        )
    means = cell_means(averaging, covariance)
    y_label = _response_label(model, means.transformation) + offset_words(grid).axis
    y = means.transformation.back(_response_at_held_offsets(grid))
    table = means.on_response_scale(level)
    curves = [_curve(averaging, table, y, dict(zip(groups, places, strict=True))) for places in group_places]
    levels = grid.columns[name].label_texts() if scale == "levels" else []
    return EffectCurves(name, y_label, scale, levels, ", ".join(groups), curves, averaging.left_out)


def _curve(averaging: Averaging, table: pd.DataFrame, y: np.ndarray, group: dict[str, int]) -> GroupCurve:
    """The curve of the group whose columns are at these places among their settings."""
    grid = averaging.grid
    column = grid.columns[averaging.terms[0]]
    places = np.array(list(group.values()), np.intp)
    is_own_cell = (averaging.cells[list(group)].to_numpy() == places).all(axis=1)
    positions = averaging.cells[column.name].to_numpy()[is_own_cell]
    if column.codes is None:
        positions = np.array(column.labels)[positions]
        x = column.numbers()
    else:
        x = column.codes
    is_shown = (places == level_combinations(grid, list(group)).T).all(axis=1) & np.isfinite(x) & np.isfinite(y)
    label = ", ".join(grid.columns[name].label_texts()[place] for name, place in group.items())
    estimates, lows, highs = table.loc[is_own_cell, ["estimate", "conf_low", "conf_high"]].to_numpy().T
    return GroupCurve(label, positions.astype(float), estimates, lows, highs, x[is_shown].astype(float), y[is_shown])


def _axis_scale(grid: ReferenceGrid, name: str) -> str:
    column = grid.columns[name]
    if column.is_discrete:
        return "levels"
    if isinstance(column.observed, Times):
        return "dates" if column.observed.are_dates else "linear"
    is_logged = any(
        function_name(node).startswith("log") and name in node.names()
        for variable in grid.variables_using(name)
        for node in variable.walk()
    )
    values = column.numbers()
    return "log" if is_logged and 0 < np.nanmin(values) < np.nanmax(values) else "linear"


def _along_range(column: Column, scale: str) -> Column:
    values = column.numbers()
    spacing = np.geomspace if scale == "log" else np.linspace
    positions = np.unique(spacing(np.nanmin(values), np.nanmax(values), _CURVE_POINTS))
    return replace(column.at_numbers(positions), is_chosen=True)


def _at_typical_values(column: Column) -> Column:
    observed = column.numbers()
    values = np.nanquantile(observed, _MIDDLES_OF_THIRDS, method="nearest")
    if values[0] == values[-1]:  # most rows share one value
        values = np.nanquantile(observed, [0, 0.5, 1], method="nearest")
    # Round for the legend, finely enough to keep the values apart and away from zero.
    gaps = np.abs(np.append(np.diff(values), values))
    digits = 1 - int(np.floor(np.log10(gaps[gaps > 0].min()))) if gaps.any() else 0
    rounded = values.round(max(digits, 0)).clip(np.nanmin(observed), np.nanmax(observed))
    return replace(column.at_numbers(np.unique(rounded)), is_chosen=True)


def _response_label(model: Model, transformation: Transformation) -> str:
    if model.family.is_proportion and transformation.subject.startswith("cbind("):
        return "Proportion of successes"
    return transformation.subject


def _response_at_held_offsets(grid: ReferenceGrid) -> np.ndarray:
    """Each row's response, moved from its own exposure or offset to the one at which the means are given."""
    model = grid.model
    block = grid.packed.block
    y = block.y if block.exposure is None else block.y / block.exposure
    offsets = offset_nodes(model)
    if not offsets or (grid.with_offsets and varying_offset_columns(grid)):
        return y
    held_offset: np.ndarray | float = 0.0
    if grid.with_offsets:
        settings = {name: grid.columns[name].settings for name in data_columns(grid.frame, offsets)}
        held = grid.observed_rows_at(settings)
        if not model.glm:
            held_means = model.moments(model.predictors(held))[0]
            own_means = model.moments(model.predictors(block))[0]
            return np.where(y == 0, 0, y * held_means / own_means)
        held_offset = held.offsets["mean"]
    link = model.family.link
    return link.mean(link.linkfun(y) - block.offsets["mean"] + held_offset)
