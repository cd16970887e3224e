"""What `plot_effect()` draws: marginal means along one column, with the data on the same scale."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.effects.averaging import Averaging
from poisreg.effects.cells import Cells
from poisreg.effects.columns import GridColumn, rounded_apart
from poisreg.effects.combinations import with_outer_factors
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import function_name
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.effects.means import grid_for_means, marginal_means
from poisreg.effects.offsets import exposure_columns, offset_nodes, offset_words, varying_exposure_columns
from poisreg.effects.response import Transformation
from poisreg.errors import ArgumentError, listing
from poisreg.formula.values import Times
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model

AxisScale: TypeAlias = Literal["levels", "linear", "log", "dates"]

_CURVE_POINTS = 100  # enough to look smooth
_MOST_CURVES = 20  # more colours cannot be told apart
_MIDDLES_OF_THIRDS = (1 / 6, 1 / 2, 5 / 6)  # so that about a third of the rows is nearest to each


@dataclass(eq=False)
class GroupCurve:
    """The means of one group with their band, and that group's rows."""

    label: str
    positions: Floats  # of the means on the x axis; codes if the axis has levels
    estimates: Floats
    lows: Floats
    highs: Floats
    x: Floats
    y: Floats


@dataclass(eq=False)
class EffectCurves:
    """A whole plot, with a curve for each group."""

    name: str  # of the column on the x axis
    y_label: str
    scale: AxisScale
    levels: list[str]  # empty unless the scale is "levels"
    by: str  # the title of the legend
    curves: list[GroupCurve]
    left_out: list[str]  # the levels at their limit, which the means do not average over


def effect_curves(model: Model, covariance: Covariance, term: object, by: object, level: float) -> EffectCurves:
    """The means along `term`, with a curve for each setting of `by` and of any other columns of `term`."""
    grid, nesting = grid_for_means(model, "plot_effect()", None, None)
    names = grid.column_names(term)
    if not names:
        raise ArgumentError("plot_effect() needs the name of a predictor.")
    # Of an interaction's columns, a number makes the better axis.
    x_name = next((name for name in names if not grid.columns[name].is_discrete), names[0])
    by_names = [name for name in with_outer_factors([*names, *grid.column_names(by)], nesting) if name != x_name]

    scale = _axis_scale(grid, x_name)
    if scale != "levels":
        grid.columns[x_name] = _along_range(grid.columns[x_name], scale)
    for name in by_names:
        if not grid.columns[name].is_discrete:
            grid.columns[name] = _at_typical_values(grid.columns[name])
    cells = Cells(grid, [x_name], by_names[::-1], nesting)  # in the legend the last varies fastest
    averaging = Averaging(cells, ExpectedResponse(model))
    groups = _groups(averaging, by_names)

    means = marginal_means(averaging, covariance)
    table = means.on_response_scale(level)
    y = means.transformation.back(_response_at_held_offsets(grid))
    return EffectCurves(
        name=x_name,
        y_label=_response_label(model, means.transformation) + offset_words(grid, None).axis_suffix,
        scale=scale,
        levels=grid.columns[x_name].label_texts() if scale == "levels" else [],
        by=", ".join(by_names),
        curves=[_group_curve(averaging, table, y, group) for group in groups],
        left_out=averaging.left_out,
    )


def _groups(averaging: Averaging, by_names: list[str]) -> list[dict[str, int]]:
    """For each curve, the codes of the columns that tell it from the others."""
    if not by_names:
        return [{}]
    combinations = averaging.cells.codes[by_names].drop_duplicates().to_numpy()
    if len(combinations) > _MOST_CURVES:
        raise ArgumentError(
            f"{listing(by_names)} would make {len(combinations):,} curves, and at most {_MOST_CURVES} can be told "
            "apart. Swap the term and by=, or use emmeans()."
        )
    return [dict(zip(by_names, codes, strict=True)) for codes in combinations]


def _group_curve(averaging: Averaging, means: pd.DataFrame, y: Floats, group: dict[str, int]) -> GroupCurve:
    """One group's share of the table of means, and of the rows with their responses `y`."""
    grid = averaging.grid
    names = list(group)
    codes = np.array(list(group.values()), np.intp)
    is_cell_in_group = np.all(averaging.cells.codes[names].to_numpy() == codes, axis=1)
    is_row_in_group = np.all(codes == level_combinations(grid, names).T, axis=1)

    x_column = grid.columns[averaging.cells.compared[0]]
    cell_codes = averaging.cells.codes[x_column.name].to_numpy()[is_cell_in_group]
    if x_column.codes is None:
        positions = np.array(x_column.labels, float)[cell_codes]
        x = x_column.numbers().astype(float)
    else:
        positions = cell_codes.astype(float)
        x = x_column.codes.astype(float)

    is_shown = is_row_in_group & np.isfinite(x) & np.isfinite(y)
    label = ", ".join(grid.columns[name].label_texts()[code] for name, code in group.items())
    estimates, lows, highs = means.loc[is_cell_in_group, ["estimate", "conf_low", "conf_high"]].to_numpy().T
    return GroupCurve(label, positions, estimates, lows, highs, x[is_shown], y[is_shown])


def _axis_scale(grid: ReferenceGrid, name: str) -> AxisScale:
    """A column that the formula logs gets a log axis, on which its effect is straight."""
    column = grid.columns[name]
    if column.is_discrete:
        return "levels"
    if isinstance(column.observed, Times):
        return "dates" if column.observed.are_dates else "linear"
    nodes = [node for variable in grid.variables_using(name) for node in variable.walk()]
    is_logged = any(function_name(node).startswith("log") and name in node.names() for node in nodes)
    values = column.numbers()
    return "log" if is_logged and 0 < np.nanmin(values) < np.nanmax(values) else "linear"


def _along_range(column: GridColumn, scale: AxisScale) -> GridColumn:
    """At settings that are evenly spaced on the axis."""
    values = column.numbers()
    spaced = np.geomspace if scale == "log" else np.linspace
    positions = np.unique(spaced(np.nanmin(values), np.nanmax(values), _CURVE_POINTS))
    return replace(column.at_numbers(positions), is_chosen=True)


def _at_typical_values(column: GridColumn) -> GridColumn:
    """At a low, a middle and a high value, for a number that groups the curves."""
    observed = column.numbers()
    values = np.nanquantile(observed, _MIDDLES_OF_THIRDS, method="nearest")
    if values[0] == values[-1]:  # most rows share one value
        values = np.nanquantile(observed, [0, 0.5, 1], method="nearest")
    rounded = rounded_apart(values).clip(np.nanmin(observed), np.nanmax(observed))
    return replace(column.at_numbers(np.unique(rounded)), is_chosen=True)


def _response_label(model: Model, transformation: Transformation) -> str:
    if model.family.is_proportion and transformation.original.startswith("cbind("):
        return "Proportion of successes"
    return transformation.original


def _response_at_held_offsets(grid: ReferenceGrid) -> Floats:
    """Each row's response, moved from its own exposure or offset to the one at which the means are given."""
    model = grid.model
    block = grid.rows.block
    y = block.y if block.exposure is None else block.y / block.exposure
    if not offset_nodes(model) or varying_exposure_columns(grid):
        return y
    link = model.family.link
    if not grid.exposures:
        return link.mean(link.linkfun(y) - block.offsets["mean"])

    held = grid.rows.block_at({name: grid.columns[name].settings for name in exposure_columns(grid)})
    if model.glm:
        return link.mean(link.linkfun(y) - block.offsets["mean"] + held.offsets["mean"])
    # With no one link scale to move along, each response is scaled as its mean is.
    held_means = model.moments(model.predictors(held)).mean
    fitted_means = model.moments(model.predictors(block)).mean
    return np.where(y == 0, 0, y * held_means / fitted_means)
