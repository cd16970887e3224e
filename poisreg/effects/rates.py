"""Directly standardised rates: what one population would show if all its rows had one level, and then another.

At each level, rate = sum(w mu) / sum(w t) over the rows, for the expected events mu, exposures t and weights w.
Unlike a marginal mean it averages on the scale of the response, over the other predictors as they occur together.
"""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.cells import Cells
from poisreg.effects.combinations import nested_factors
from poisreg.effects.expected import ExpectedResponse, unknown_mean_remarks
from poisreg.effects.expressions import exposure_inside
from poisreg.effects.fitted_rows import ChangeableRows, Settings
from poisreg.effects.grid import ReferenceGrid, read_at
from poisreg.effects.population import StandardPopulation
from poisreg.effects.response import response_transformation
from poisreg.effects.setting_sums import SettingSums
from poisreg.effects.sums import RowGroups
from poisreg.effects.uncertainty import group_remarks
from poisreg.errors import ArgumentError, counted
from poisreg.families.links import IDENTITY, LOG, LOGIT, Link
from poisreg.families.variances import BinomialVariance, ConstantVariance
from poisreg.formula.syntax import FunctionCall, Node
from poisreg.formula.terms import inside_offset
from poisreg.formula.values import Value, numbers
from poisreg.frame.exposure import is_an_offset
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model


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
    settings = Settings(grid.values_at(cells.codes, set_columns), len(cells))
    row_weights = _weights_of_known_rows(expected, rows, settings)
    events = SettingSums(expected, rows, settings, row_weights, RowGroups.all_in_one(rows.count)).sums()
    rates = events.times(1 / _total_exposures(rows, row_weights, settings, exposures))

    link = _interval_link(model, has_exposure=bool(exposures))
    estimates, gradients = rates.on_scale_of(link)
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


def _weights_of_known_rows(expected: ExpectedResponse, rows: ChangeableRows, settings: Settings) -> Floats:
    """A hurdle's group of zeros is left out only if no cell's level gives it a mean."""
    weights = rows.weights()
    if not (expected.model.is_hurdle and expected.model.solution.aliased):
        return weights
    unknown = np.flatnonzero(weights)
    for cell in range(settings.count):
        unknown = unknown[np.isnan(expected.means(rows.at(unknown).block_at(settings.one(cell))))]
        if not len(unknown):
            break
    known_weights = weights.copy()
    known_weights[unknown] = 0
    return known_weights


def _total_exposures(rows: ChangeableRows, weights: Floats, settings: Settings, exposures: list[Node]) -> Floats:
    """In each cell. They differ only if a column that the cells set is part of an exposure."""
    can_differ = any(settings.changes(node) for node in exposures)
    cells = range(settings.count if can_differ else 1)
    totals = [weights @ _row_exposures(rows, exposures, settings.one(cell)) for cell in cells]
    return np.broadcast_to(totals, settings.count)


def _exposures_in_offsets(model: Model) -> list[Node]:
    """The t of each offset log(t). If none is written so, the offsets are taken for logs that were computed before."""
    offsets = model.frame.spec.offsets["mean"]
    if not is_an_offset(model.family) or response_transformation(model.frame).function:
        return []
    written = [exposure for offset in offsets if (exposure := exposure_inside(offset))]
    return written or [FunctionCall("exp", [(None, inside_offset(offset))]) for offset in offsets]


def _row_exposures(rows: ChangeableRows, exposures: list[Node], setting: Mapping[str, Value]) -> Floats:
    """1 in each row if the model has no exposure, which makes the rate a mean."""
    product = np.ones(rows.count)
    for node in exposures:
        product *= numbers(rows.value_at(node, setting))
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
