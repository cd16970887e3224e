"""Estimated marginal means: the model's means on a reference grid, averaged over the factors that are not asked for.

For a GLM, a cell's mean on the link scale is l'beta, where l is the average of its rows of X, and has the variance
l'V l. The mean and the ends of its interval are then taken through the inverse link, as in R's emmeans.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats
from poisreg.effects.absorbed import average_levels
from poisreg.effects.averaging import Averaging, read_weights
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.cells import Cells
from poisreg.effects.combinations import OuterFactors, nested_factors
from poisreg.effects.expected import ExpectedResponse, read_part
from poisreg.effects.expressions import columns_behind
from poisreg.effects.grid import ReferenceGrid, read_at
from poisreg.effects.offset_words import offset_words
from poisreg.effects.offsets import exposure_columns, exposures_on_grid
from poisreg.effects.response import Transformation, response_transformation
from poisreg.effects.scales import part_in_words
from poisreg.effects.sums import Sums
from poisreg.effects.uncertainty import group_remarks
from poisreg.errors import ArgumentError
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.mixed_covariance import rests_on_random_part
from poisreg.models.model import Model
from poisreg.predictors import Predictor


def emmeans(
    model: Model, covariance: Covariance, terms: object, by: object, at: object, weights: object, part: object
) -> CellMeans:
    """The means that the arguments of `Fit.emmeans` ask for."""
    is_proportional = read_weights(weights)
    expected = ExpectedResponse(model, read_part(model, part))
    grid, nesting = grid_for_means(model, "emmeans()", at, expected.part)
    compared = grid.column_names(terms)
    if not compared:
        raise ArgumentError("emmeans() needs the name of at least one predictor.")
    cells = Cells(grid, compared, grid.column_names(by), nesting)
    return marginal_means(Averaging(cells, expected, is_proportional), covariance)


def grid_for_means(
    model: Model, purpose: str, at: object, part: Predictor | None
) -> tuple[ReferenceGrid, OuterFactors]:
    """The grid at a user's settings, and which factors are nested. That belongs to the data, whatever the settings."""
    settings = read_at(model, at)
    grid = ReferenceGrid(model, purpose, exposures_on_grid(model, part, settings))
    nesting = nested_factors(grid)
    grid.choose(settings)
    return grid, nesting


def marginal_means(averaging: Averaging, covariance: Covariance) -> CellMeans:
    model = averaging.grid.model
    expected = averaging.expected
    estimates: Floats
    offsets = None
    remarks_on_levels: list[str] = []
    if model.has_one_part and not rests_on_random_part(model):
        gradients = _average_design_rows(averaging)
        if model.absorbed:
            of_levels, remarks_on_levels = average_levels(averaging)
            gradients = gradients + of_levels
        offsets = _average_offsets(averaging)
        estimates = combination_estimates(model, gradients) + offsets
    elif model.has_one_part:
        estimates, gradients = _average_linked_means(averaging)
    else:
        estimates, gradients = _linked_average_means(averaging)

    transformation = response_transformation(model.frame)
    description = group_remarks(model) + averaging.remarks() + remarks_on_levels
    if expected.part:
        transformation = Transformation(transformation.original)
        description.insert(0, f"Means are of {part_in_words(model, expected.part)}")
    if exposure := offset_words(averaging.grid, expected.part).remark:
        description.append(exposure)
    return CellMeans(
        averaging.cells,
        estimates,
        gradients,
        covariance,
        expected.link,
        transformation,
        description,
        offsets,
        multipliers=_average_direct_exposures(averaging),
    )


def _average_design_rows(averaging: Averaging) -> sparse.csr_array:
    """The average row of X in each cell. A term needs only its own factors crossed, so the grid stays small."""
    model = averaging.grid.model
    cell_factors = averaging.cells.factors
    columns_by_factors: dict[tuple[str, ...], list[int]] = {}
    for term in model.parameters.terms:
        names = columns_behind(model.frame, term)
        factors = [name for name in averaging.averaged if name in names]
        # Terms that average over nothing share one grid, with a row for each cell.
        factors += [name for name in cell_factors if name in names] if factors else cell_factors
        columns_by_factors.setdefault(tuple(factors), []).extend(term.columns)

    average_x = sparse.csr_array((len(averaging.cells), model.parameters.size))
    for term_factors, columns in columns_by_factors.items():
        average_x = average_x + averaging.average_of_x(term_factors, np.array(columns, np.intp))
    return average_x


def _average_offsets(averaging: Averaging) -> Floats:
    if not averaging.grid.exposures:
        return np.zeros(len(averaging.cells))
    rows = averaging.rows_for(exposure_columns(averaging.grid))
    return rows.averages(rows.block.offsets.get("mean", np.zeros(len(rows.block))))


def _average_direct_exposures(averaging: Averaging) -> Floats | None:
    """Where `at=` sets an exposure that multiplies the mean, under a link where no offset can."""
    grid = averaging.grid
    if grid.frame.spec.direct_exposure not in grid.exposures:
        return None
    rows = averaging.rows_for(exposure_columns(grid))
    return rows.averages(rows.block.exposed(np.ones(len(rows.block))))


def _average_linked_means(averaging: Averaging) -> Sums:
    """Each cell's average of link(mu) and its gradient, where a random part keeps link(mu) from being x'beta.

    With all variances at 0 these are the marginal means of the GLM.
    """
    expected = averaging.expected
    link = expected.link
    rows = averaging.rows_for(list(averaging.grid.columns))
    block = replace(rows.block, exposure=None)  # which `multipliers` allow for
    means = expected.means(block)
    eta = link.linkfun(means)
    gradients = expected.sums(block, rows.shares / link.mu_eta(eta, means), rows.groups).gradients
    return Sums(rows.averages(eta), gradients[rows.group_of_cell])


def _linked_average_means(averaging: Averaging) -> Sums:
    """Each cell's average mean and its gradient, on the scale of the link.

    Two parts share no link scale, so their means are averaged as they are, as R's emmeans does.
    """
    expected = averaging.expected
    rows = averaging.rows_for(list(averaging.grid.columns))
    return expected.sums(rows.block, rows.shares, rows.groups).at(rows.group_of_cell).on_scale_of(expected.link)
