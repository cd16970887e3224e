"""Directly standardised rates: what one population would show if all its rows had one level, and then another.

At each level, rate = sum(w mu) / sum(w t) over the rows, for the expected events mu, exposures t and weights w.
Unlike a marginal mean it averages on the scale of the response, over the other predictors as they occur together.
"""

from collections.abc import Mapping
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.cells import Cells
from poisreg.effects.combinations import nested_factors
from poisreg.effects.expected import ExpectedResponse, SumOfMeans, on_link_scale, unknown_mean_remarks
from poisreg.effects.expressions import exposure_inside
from poisreg.effects.fitted_rows import ChangeableRows
from poisreg.effects.grid import ReferenceGrid, read_at
from poisreg.effects.parallel import ParallelSettings
from poisreg.effects.population import StandardPopulation
from poisreg.effects.response import response_transformation
from poisreg.effects.uncertainty import group_remarks
from poisreg.errors import ArgumentError, counted
from poisreg.families.links import IDENTITY, LOG, LOGIT, Link
from poisreg.families.variances import BinomialVariance, ConstantVariance
from poisreg.formula.syntax import FunctionCall, Node
from poisreg.formula.terms import inside_offset
from poisreg.formula.values import Value, numbers, take
from poisreg.frame.exposure import is_an_offset
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model
from poisreg.progress import progress

Settings: TypeAlias = Mapping[str, Value]  # the one value that all rows get, by column


def standardized_rates(
    model: Model,
    covariance: Covariance,
    term: object,
    by: object,
    at: object,
    population: object,
    weights: object,
    per: object,
) -> CellMeans:
    """The rates that the arguments of `Fit.standardized_rates` ask for."""
    unit = _read_per(per)
    cells = _cells(model, term, by, at)
    grid = cells.grid
    expected = ExpectedResponse(model)
    exposures = [*_exposures_in_offsets(model), *grid.rows.multipliers]
    set_columns = [name for name, column in grid.columns.items() if column.is_chosen or name in cells.factors]

    rows: ChangeableRows = grid.rows
    if population is not None:
        rows = StandardPopulation(model.frame, population, weights, set_columns, exposures)
    elif weights is not None:
        raise ArgumentError("weights= names a column of population=. To weight the fit's data, give it as population=.")
    settings = [_settings_of(grid, set_columns, codes) for _, codes in cells.codes.iterrows()]
    row_weights = _weights_of_known_rows(expected, rows, settings)
    rates = _rates(cells, expected, rows, row_weights, settings, exposures)

    link = _interval_link(model, has_exposure=bool(exposures))
    estimates, gradients = on_link_scale(rates, link)
    description = [
        _quantity_in_words(link, bool(exposures), unit) + _rows_in_words(rows, population is None),
        *group_remarks(model),
        *_settings_remarks(cells, set_columns),
        *unknown_mean_remarks(row_weights),
    ]
    if np.isnan(estimates).any():
        description.append("NaN: some rows would have a combination of levels whose mean the data do not determine")
    transformation = response_transformation(model.frame)
    multipliers = None if unit == 1 else np.full(len(cells), unit)
    return CellMeans(cells, estimates, gradients, covariance, link, transformation, description, None, multipliers)


def _read_per(per: object) -> float:
    if isinstance(per, bool) or not isinstance(per, Real) or not 0 < float(per) < np.inf:
        raise ArgumentError(f"per must be a positive number, such as 100_000, not {per!r}.")
    return float(per)


def _cells(model: Model, term: object, by: object, at: object) -> Cells:
    """A column for which `at` gives several values splits the table, as those in `by` do."""
    grid = ReferenceGrid(model, "standardized_rates()")
    nesting = nested_factors(grid)
    grid.choose(read_at(model, at))
    compared = grid.column_names(term)
    if not compared:
        raise ArgumentError("standardized_rates() needs the name of at least one predictor.")
    with_several = [name for name, column in grid.columns.items() if column.is_chosen and column.varies]
    cells = Cells(grid, compared, [*grid.column_names(by), *with_several], nesting)
    for name in cells.factors:
        column = grid.columns[name]
        if not (column.is_discrete or column.is_chosen):
            raise ArgumentError(
                f'{name} is a number, so it has no levels. Give some values, as in at={{"{name}": [1, 2]}}.'
            )
    grid.block_at(cells.codes)  # warns of values beyond a spline's knots
    return cells


def _settings_of(grid: ReferenceGrid, names: list[str], codes: pd.Series) -> Settings:
    """One cell's values of these columns. A column that is not among its codes has only one."""
    return {name: take(grid.columns[name].settings, np.array([codes.get(name, 0)])) for name in names}


def _weights_of_known_rows(expected: ExpectedResponse, rows: ChangeableRows, settings: list[Settings]) -> Floats:
    """A hurdle's group of zeros is left out only if no cell's level gives it a mean."""
    weights = rows.weights()
    if not (expected.model.is_hurdle and expected.model.solution.aliased):
        return weights
    known = np.zeros(rows.count)
    for of_cell in settings:
        known = np.maximum(known, expected.weights_where_known(rows.block_at(of_cell), weights))
    return known


def _rates(
    cells: Cells,
    expected: ExpectedResponse,
    rows: ChangeableRows,
    weights: Floats,
    settings: list[Settings],
    exposures: list[Node],
) -> list[SumOfMeans]:
    """Each cell's events over its exposure. That takes a pass each, but for cells that shift all rows alike."""
    at_first = rows.block_at(settings[0])
    parallel = ParallelSettings(cells.grid, expected, cells.codes)
    parallel.confirm(at_first, lambda cell: rows.block_at(settings[cell]))
    parallel_events = parallel.sums(at_first, weights)
    first_exposure = float(weights @ _row_exposures(rows, exposures, settings[0]))

    rates = []
    for cell, of_cell in enumerate(progress(settings, "Standardising")):
        if cell in parallel_events:
            events = parallel_events[cell]
            exposure = first_exposure
        else:
            block = at_first if cell == 0 else rows.block_at(of_cell)
            events = expected.weighted_sum(block, weights)
            exposure = float(weights @ _row_exposures(rows, exposures, of_cell))
        rates.append(SumOfMeans(events.value / exposure, events.gradient / exposure))
    return rates


def _exposures_in_offsets(model: Model) -> list[Node]:
    """The t of each offset log(t). If none is written so, the offsets are taken for logs that were computed before."""
    offsets = model.frame.spec.offsets["mean"]
    if not is_an_offset(model.family) or response_transformation(model.frame).function:
        return []
    written = [exposure for offset in offsets if (exposure := exposure_inside(offset))]
    return written or [FunctionCall("exp", [(None, inside_offset(offset))]) for offset in offsets]


def _row_exposures(rows: ChangeableRows, exposures: list[Node], settings: Settings) -> Floats:
    """1 in each row if the model has no exposure, which makes the rate a mean."""
    product = np.ones(rows.count)
    for node in exposures:
        product *= numbers(rows.value_at(node, settings))
    return product


def _interval_link(model: Model, has_exposure: bool) -> Link:
    """The scale that keeps an interval among the possible values."""
    family = model.family
    if family.variance_function == BinomialVariance() and not has_exposure:
        return LOGIT
    can_be_negative = family.variance_function == ConstantVariance() and family.link != LOG
    return IDENTITY if can_be_negative else LOG


def _quantity_in_words(link: Link, has_exposure: bool, unit: float) -> str:
    per = f"{unit:,.15g}"
    if has_exposure:
        return "Rates per unit of exposure" if unit == 1 else f"Rates per {per} units of exposure"
    quantity = "Risks" if link == LOGIT else "Means"
    return quantity if unit == 1 else f"{quantity} per {per}"


def _rows_in_words(rows: ChangeableRows, are_fitted: bool) -> str:
    count = counted(rows.count, "row")
    return f", standardized to the fit's {count}" if are_fitted else f", standardized to a population of {count}"


def _settings_remarks(cells: Cells, set_columns: list[str]) -> list[str]:
    """The values that `at` gives to all rows, and that the table does not show."""
    columns = [cells.grid.columns[name] for name in set_columns if name not in cells.factors]
    held = [f"{column.name} = {column.label_texts()[0]}" for column in columns]
    return [f"All rows are held at {', '.join(held)}"] if held else []
