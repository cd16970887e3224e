"""Estimated marginal means: the model's means on a reference grid, averaged over the factors that are not asked for.

For a GLM, a cell's mean on the link scale is l'beta, where l is the average of its rows of X, and has the variance
l'V l. The mean and the ends of its interval are then taken through the inverse link, as in R's emmeans.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers
from poisreg.effects.averaging import Averaging
from poisreg.effects.combinations import nested_factors
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import columns_behind
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.offsets import needs_typical_exposure, offset_columns, offset_words
from poisreg.effects.response import Transformation, response_transformation
from poisreg.effects.uncertainty import delta_method_errors, error_remarks
from poisreg.errors import ArgumentError, listing
from poisreg.families.links import LOG, Link
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.prediction import band
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model

_ROUNDING = 1e-12  # relative, in an average over some thousands of levels


@dataclass(eq=False)
class CellMeans:
    """One mean for each cell of `averaging`, on the scale of `link`, where it is close to normal."""

    averaging: Averaging
    estimates: Floats
    gradients: Floats  # cells x parameters; for a GLM, the average rows of X
    offsets: Floats  # the part of the estimates that is no combination of coefficients
    covariance: Covariance  # of the parameters
    df: float  # of the t distribution for intervals and tests; inf for the normal
    link: Link
    transformation: Transformation  # of the response, by the formula

    def table(self, level: float) -> pd.DataFrame:
        return pd.concat([self.cell_labels(), self.on_response_scale(level)], axis=1)

    def cell_labels(self) -> pd.DataFrame:
        labels = {}
        for name in self.averaging.cells.columns:
            column = self.averaging.grid.columns[name]
            labels[name] = [column.labels[code] for code in self.averaging.cells[name]]
        return pd.DataFrame(labels)

    def on_response_scale(self, level: float) -> pd.DataFrame:
        """The means with delta-method errors, and intervals that are transformed back from the link scale."""
        transformation = self.transformation
        link_errors = delta_method_errors(self.covariance, self.gradients, np.isfinite(self.estimates))
        mu = self.link.mean(self.estimates)
        derivatives = self.link.mu_eta(self.estimates, mu) * transformation.back_derivative(mu)
        margins = critical_value(level, self.df) * link_errors
        ends = transformation.back(np.array(band(self.link, self.estimates, margins)))
        return pd.DataFrame(
            {
                "estimate": transformation.back(mu),
                "std_error": link_errors * np.abs(derivatives),
                "conf_low": ends.min(axis=0),
                "conf_high": ends.max(axis=0),
            }
        )

    def differences(self, cell: int, others: Integers) -> tuple[Floats, Floats]:
        """One cell's mean less each of the others, on the link scale, and the standard errors of those."""
        differences = self.estimates[cell] - self.estimates[others]
        contrasts = self.gradients[cell] - self.gradients[others]
        # Rounding must not pass for a weight on an infinite coefficient.
        contrasts[np.abs(contrasts) < _ROUNDING * np.abs(self.gradients[cell])] = 0
        model = self.averaging.grid.model
        if model.glm and not np.isfinite(self.estimates[cell]):
            # What leaves two means without a finite estimate may cancel between them.
            differences = combination_estimates(model, contrasts) + self.offsets[cell] - self.offsets[others]
        return differences, delta_method_errors(self.covariance, contrasts, np.isfinite(differences))

    def remarks(self, level: float) -> list[str]:
        """The lines under the table of means."""
        remarks = self.grid_remarks()
        if self.transformation.function:
            response = self.averaging.grid.frame.spec.formula.response
            remarks.append(f"Means of {response} are back-transformed to the scale of {self.transformation.original}")
        return remarks + self.interval_remarks(level)

    def grid_remarks(self) -> list[str]:
        """What is averaged over, what is left out, and at which exposure."""
        averaging = self.averaging
        remarks = []
        if averaging.averaged:
            remarks.append(f"Results are averaged over the levels of: {', '.join(averaging.averaged)}")
        if averaging.left_out:
            remarks.append(f"Left out of the average, with all rows at their limit: {listing(averaging.left_out)}")
        for inner, outer in averaging.nesting.items():
            remarks.append(f"{inner} is nested in {', '.join(outer)}")
        if exposure := offset_words(averaging.grid).remark:
            remarks.append(exposure)
        return remarks

    def interval_remarks(self, level: float) -> list[str]:
        errors = error_remarks(self.averaging.grid.model, self.covariance)
        return [*errors, f"Confidence level used: {format_number(level)}"]


def emmeans(
    model: Model, covariance: Covariance, terms: object, by: object, at: Mapping[str, object] | None
) -> CellMeans:
    """The means that a user's `terms`, `by` and `at` ask for."""
    grid = grid_for_means(model, "emmeans()")
    nesting = nested_factors(grid)  # it belongs to the data, whichever levels are then chosen
    grid.choose(at)
    compared = grid.column_names(terms)
    if not compared:
        raise ArgumentError("emmeans() needs the name of at least one predictor.")
    return cell_means(Averaging(grid, compared, grid.column_names(by), nesting), covariance)


def grid_for_means(model: Model, purpose: str) -> ReferenceGrid:
    return ReferenceGrid(model, purpose, with_offsets=needs_typical_exposure(model))


def cell_means(averaging: Averaging, covariance: Covariance) -> CellMeans:
    model = averaging.grid.model
    estimates: Floats
    offsets: Floats = np.zeros(len(averaging.cells))
    if model.glm:
        link = model.family.link
        gradients = _average_design_rows(averaging)
        if averaging.grid.with_offsets:
            offsets = _average_offsets(averaging)
        estimates = combination_estimates(model, gradients) + offsets
    else:
        link = LOG
        estimates, gradients = _log_average_means(averaging)
    # R's emmeans uses t for the Gaussian and Gamma families too, though not for the quasi families.
    density = model.family.density
    df = covariance.df if density and density.is_continuous else covariance.interval_df
    transformation = response_transformation(model.frame)
    return CellMeans(averaging, estimates, gradients, offsets, covariance, df, link, transformation)


def _average_design_rows(averaging: Averaging) -> Floats:
    """The average row of X in each cell. A term needs only its own factors crossed, so the grid stays small."""
    model = averaging.grid.model
    design = model.problem.design
    columns_by_factors: dict[tuple[str, ...], list[int]] = {}
    for term in model.parameters.terms:
        names = columns_behind(model.frame, term)
        factors = tuple(name for name in averaging.averaged if name in names)
        columns_by_factors.setdefault(factors, []).extend(term.columns)

    average_x = np.zeros((len(averaging.cells), design.size))
    for factors, columns in columns_by_factors.items():
        # Blocks hold the Z of X = ZT.
        average_z = np.array([block.transposed_times(shares) for block, shares in averaging.rows_by_cell(factors)])
        average_x[:, columns] = average_z @ design.codings["mean"][:, columns]
    return average_x


def _average_offsets(averaging: Averaging) -> Floats:
    rows_by_cell = averaging.rows_by_cell(offset_columns(averaging.grid.model))
    return np.array([np.sum(shares * block.offsets["mean"]) for block, shares in rows_by_cell])


def _log_average_means(averaging: Averaging) -> tuple[Floats, Floats]:
    """The log of each cell's average E(y), and its gradient.

    Two parts share no link scale, so their means are averaged as they are, as R's emmeans does.
    """
    expected = ExpectedResponse(averaging.grid.model)
    means = [expected.weighted_sum(block, shares) for block, shares in averaging.rows_by_cell(averaging.averaged)]
    return np.log([mean.value for mean in means]), np.array([mean.gradient / mean.value for mean in means])
