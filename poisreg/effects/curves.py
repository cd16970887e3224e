"""What `plot_effect()` draws: marginal means along one column, with the data on the same scale."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask
from poisreg.effects.averaging import Averaging, read_weights
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.cells import Cells
from poisreg.effects.columns import GridColumn, rounded_apart
from poisreg.effects.combinations import with_outer_factors
from poisreg.effects.expected import ExpectedResponse, read_part
from poisreg.effects.expressions import function_name, is_used_as_labels
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.effects.means import grid_for_means, marginal_means
from poisreg.effects.offset_words import offset_words
from poisreg.effects.plotted_rows import PlottedRows, PointKind, Points, read_points
from poisreg.effects.scales import part_on_axis
from poisreg.effects.uncertainty import group_notes
from poisreg.errors import ArgumentError, listing
from poisreg.formula.values import Factor, Times, without_missing
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model

AxisScale: TypeAlias = Literal["levels", "linear", "log", "dates"]

_CURVE_POINTS = 100  # enough to look smooth
_MOST_CURVES = 20  # more colours cannot be told apart
_MIDDLES_OF_THIRDS = (1 / 6, 1 / 2, 5 / 6)  # so that about a third of the rows is nearest to each


class EffectRequest(NamedTuple):
    """The arguments of `plot_effect()` that say what is drawn, as the user gave them."""

    term: object
    by: object
    at: object
    points: object
    weights: object
    part: object


@dataclass(eq=False)
class GroupCurve:
    """The means of one group with their band, and that group's data."""

    label: str
    positions: Floats  # of the means on the x axis; codes if the axis has levels
    estimates: Floats
    lows: Floats
    highs: Floats
    points: Points


@dataclass(eq=False)
class EffectCurves:
    """A whole plot, with a curve for each group."""

    name: str  # of the column on the x axis
    y_label: str
    scale: AxisScale
    levels: list[str]  # empty unless the scale is "levels"
    are_levels_ordered: bool
    by: str  # the title of the legend
    curves: list[GroupCurve]
    point_kind: PointKind
    notes: list[str]  # on what is held, and on what is not shown


class _Group(NamedTuple):
    label: str
    has_cell: Mask
    has_row: Mask


def effect_curves(model: Model, covariance: Covariance, request: EffectRequest, level: float) -> EffectCurves:
    """The means along `term`, with a curve for each setting of `by` and of any other columns of `term`."""
    expected = ExpectedResponse(model, read_part(model, request.part))
    point_kind = read_points(request.points, expected.part)
    grid, nesting = grid_for_means(model, "plot_effect()", request.at, expected.part)
    names = grid.column_names(request.term)
    if not names:
        raise ArgumentError("plot_effect() needs the name of a predictor.")
    # Of an interaction's columns, a number makes the better axis.
    x_name = next((name for name in names if not grid.columns[name].is_discrete), names[0])
    by_names = [
        name for name in with_outer_factors([*names, *grid.column_names(request.by)], nesting) if name != x_name
    ]
    for name in by_names:
        if not (grid.columns[name].is_discrete or grid.columns[name].is_chosen):
            grid.columns[name] = _at_typical_values(grid.columns[name])

    scale = _axis_scale(grid, x_name)
    x_column = grid.columns[x_name]
    keeps_to_rows = scale != "levels" and not x_column.is_chosen
    if scale != "levels":
        grid.columns[x_name] = _along_range(grid, x_column, scale, by_names)
    cells = Cells(grid, [x_name], by_names[::-1], nesting)  # in the legend the last varies fastest
    averaging = Averaging(cells, expected, read_weights(request.weights))
    groups = _groups(cells, by_names)

    means = marginal_means(averaging, covariance)
    table = means.on_response_scale(level)
    rows = PlottedRows(means, x_name, point_kind)
    curves = [_group_curve(means, table, rows, group, keeps_to_rows) for group in groups]
    return EffectCurves(
        name=x_name,
        y_label=_y_label(means, expected),
        scale=scale,
        levels=x_column.label_texts() if scale == "levels" else [],
        are_levels_ordered=_has_order(grid, x_column),
        by=", ".join(by_names),
        curves=[curve for curve in curves if len(curve.positions)],
        point_kind=rows.kind,
        notes=_notes(averaging, curves),
    )


# The groups


def _at_typical_values(column: GridColumn) -> GridColumn:
    """At a low, a middle and a high value, for a number that groups the curves."""
    observed = column.numbers()
    values = np.nanquantile(observed, _MIDDLES_OF_THIRDS, method="nearest")
    if values[0] == values[-1]:  # most rows share one value
        values = np.nanquantile(observed, [0, 0.5, 1], method="nearest")
    rounded = rounded_apart(values).clip(np.nanmin(observed), np.nanmax(observed))
    return replace(column.at_numbers(np.unique(rounded)), is_chosen=True)


def _groups(cells: Cells, by_names: list[str]) -> list[_Group]:
    """The cells and the rows of each curve. A row belongs to the nearest setting of a number."""
    grid = cells.grid
    cell_codes = cells.codes[by_names].to_numpy(np.intp)
    row_codes = level_combinations(grid, by_names).T
    combinations = dict.fromkeys(map(tuple, cell_codes))
    _refuse_too_many_curves(by_names, len(combinations))
    groups = []
    for codes in combinations:
        labels = [grid.columns[name].label_texts()[code] for name, code in zip(by_names, codes, strict=True)]
        groups.append(
            _Group(", ".join(labels), np.all(cell_codes == codes, axis=1), np.all(row_codes == codes, axis=1))
        )
    return groups


def _refuse_too_many_curves(by_names: list[str], count: int) -> None:
    if count > _MOST_CURVES:
        raise ArgumentError(
            f"{listing(by_names)} would make {count:,} curves, and at most {_MOST_CURVES} can be told apart. "
            "Choose some levels with at=, swap the term and by=, or use emmeans()."
        )


def _group_curve(
    means: CellMeans, table: pd.DataFrame, rows: PlottedRows, group: _Group, keeps_to_rows: bool
) -> GroupCurve:
    """One group's share of the table of means, and of the data."""
    cells = means.cells
    x_column = cells.grid.columns[rows.x_name]
    codes = cells.codes[x_column.name].to_numpy()
    positions = codes.astype(float) if x_column.is_discrete else x_column.setting_numbers()[codes]
    is_drawn = group.has_cell.copy()
    own_x = without_missing(rows.x[group.has_row])
    if keeps_to_rows and len(own_x):
        is_drawn &= (own_x.min() <= positions) & (positions <= own_x.max())
    elif keeps_to_rows and not any(cells.grid.columns[name].is_chosen for name in cells.by):
        is_drawn[:] = False  # a combination that no row has, and that nobody asked for

    estimates, lows, highs = table.loc[is_drawn, ["estimate", "conf_low", "conf_high"]].to_numpy().T
    points = rows.points(group.has_row, positions[is_drawn], is_drawn)
    return GroupCurve(group.label, positions[is_drawn], estimates, lows, highs, points)


# The x axis


def _axis_scale(grid: ReferenceGrid, name: str) -> AxisScale:
    """A column that the formula logs gets a log axis, on which its effect is straight."""
    column = grid.columns[name]
    if column.is_discrete:
        return "levels"
    if isinstance(column.observed, Times):
        return "dates" if column.are_dates else "linear"
    nodes = [node for variable in grid.variables_using(name) for node in variable.walk()]
    is_logged = any(function_name(node).startswith("log") and name in node.names() for node in nodes)
    low, high = _range_of(column)
    return "log" if is_logged and 0 < low < high else "linear"


def _range_of(column: GridColumn) -> tuple[float, float]:
    """That of the values in `at`, or else that of the data."""
    values = column.setting_numbers() if column.is_chosen else column.numbers()
    return float(np.nanmin(values)), float(np.nanmax(values))


def _along_range(grid: ReferenceGrid, column: GridColumn, scale: AxisScale, by_names: list[str]) -> GridColumn:
    """At settings that are evenly spaced on the axis, and at the ends of each group's rows, where its curve stops."""
    low, high = _range_of(column)
    if column.is_chosen and low == high:
        raise ArgumentError(
            f'{column.name} is on the x axis, so at gives its range, as in {{"{column.name}": [0, 10]}}.'
        )
    spaced = np.geomspace if scale == "log" else np.linspace
    positions = spaced(low, high, _CURVE_POINTS)
    if by_names and not column.is_chosen:
        row_codes = level_combinations(grid, by_names)
        is_on_grid = np.all(row_codes >= 0, axis=0)
        ends = pd.Series(column.numbers()[is_on_grid]).groupby(list(row_codes[:, is_on_grid])).agg(["min", "max"])
        _refuse_too_many_curves(by_names, len(ends))
        positions = np.append(positions, without_missing(ends.to_numpy().ravel()))
    return replace(column.at_numbers(np.unique(positions)), is_chosen=True)


def _has_order(grid: ReferenceGrid, column: GridColumn) -> bool:
    """True of an ordered factor and of the bands of a number, but not of numbers that are mere labels."""
    variables = grid.variables_using(column.name)
    values = [column.observed, *map(grid.rows.observed, variables)]
    if any(isinstance(value, Factor) and value.ordered for value in values):
        return True
    is_labels = any(is_used_as_labels(column.name, variable) for variable in variables)
    return column.is_number and not is_labels and not column.has_two_values()


# The words


def _y_label(means: CellMeans, expected: ExpectedResponse) -> str:
    model = expected.model
    label = means.transformation.original
    if expected.part:
        label = part_on_axis(model, expected.part)
    elif model.family.is_proportion and label.startswith("cbind("):
        label = "Proportion of successes"
    return label + offset_words(means.cells.grid, expected.part).axis_suffix


def _notes(averaging: Averaging, curves: list[GroupCurve]) -> list[str]:
    grid = averaging.grid
    chosen = [grid.columns[name] for name in grid.explanatory if grid.columns[name].is_chosen]
    held = [column for column in chosen if column.name not in averaging.cells.factors]
    notes = group_notes(grid.model)
    if held:
        notes.append("at " + ", ".join(f"{column.name} = {' and '.join(column.label_texts())}" for column in held))
    if any(np.isnan(curve.estimates).any() for curve in curves):
        notes.append("not shown: means that rest on a coefficient with no estimate")
    if averaging.left_out:
        notes.append(f"left out, at their limit: {listing(averaging.left_out, 2)}")
    return notes
