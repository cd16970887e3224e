"""Estimated marginal means: the model's means on a reference grid, averaged over the factors that are not asked for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poisreg.effects.averaging import Averaging
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import data_columns, term_columns
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.nested_factors import nesting
from poisreg.effects.offsets import needs_typical_exposure, offset_nodes, offset_words
from poisreg.effects.response import Transformation, response_transformation
from poisreg.effects.uncertainty import delta_method_errors, error_remarks
from poisreg.errors import ArgumentError, listing
from poisreg.families.links import LINKS, Link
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
    estimates: np.ndarray
    gradients: np.ndarray  # cells x parameters; for a GLM, the average rows of X
    offsets: np.ndarray  # the part of the estimates that is no combination of coefficients
    covariance: Covariance  # of the parameters
    df: float
    link: Link
    transformation: Transformation

    def cell_labels(self) -> pd.DataFrame:
        columns = self.averaging.grid.columns
        cells = self.averaging.cells
        return pd.DataFrame({name: [columns[name].labels[place] for place in cells[name]] for name in cells.columns})

    def on_response_scale(self, level: float) -> pd.DataFrame:
        """The means with delta-method errors, and intervals that are transformed back from the link scale."""
        transformation = self.transformation
        errors = delta_method_errors(self.covariance, self.gradients, np.isfinite(self.estimates))
        means = self.link.mean(self.estimates)
        slopes = self.link.mu_eta(self.estimates, means) * transformation.back_slope(means)
        ends = transformation.back(np.array(band(self.link, self.estimates, critical_value(level, self.df) * errors)))
        return pd.DataFrame(
            {
                "estimate": transformation.back(means),
                "std_error": errors * np.abs(slopes),
                "conf_low": ends.min(axis=0),
                "conf_high": ends.max(axis=0),
            }
        )

    def table(self, level: float) -> pd.DataFrame:
        return pd.concat([self.cell_labels(), self.on_response_scale(level)], axis=1)

    def remarks(self, level: float) -> list[str]:
        """The lines under the table of means."""
        remarks = self.grid_remarks()
        if self.transformation.name:
            response = self.averaging.grid.frame.spec.formula.response
            remarks.append(f"Means of {response} are back-transformed to the scale of {self.transformation.subject}")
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
        if exposure := offset_words(averaging.grid).footer:
            remarks.append(exposure)
        return remarks

    def interval_remarks(self, level: float) -> list[str]:
        errors = error_remarks(self.averaging.grid.model, self.covariance)
        return [*errors, f"Confidence level used: {format_number(level)}"]

    def differences(self, cell: int, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One cell's mean less each of the others, on the link scale, and the standard errors."""
        differences = self.estimates[cell] - self.estimates[others]
        contrasts = self.gradients[cell] - self.gradients[others]
        # Rounding must not pass for a weight on an infinite coefficient.
        contrasts[np.abs(contrasts) < _ROUNDING * np.abs(self.gradients[cell])] = 0
        model = self.averaging.grid.model
        if model.glm and not np.isfinite(self.estimates[cell]):
            # What leaves two means without a finite estimate may cancel between them.
            differences = combination_estimates(model, contrasts) + self.offsets[cell] - self.offsets[others]
        return differences, delta_method_errors(self.covariance, contrasts, np.isfinite(differences))


def grid_for_means(model: Model, purpose: str) -> ReferenceGrid:
    return ReferenceGrid(model, purpose, with_offsets=needs_typical_exposure(model))


def emmeans(
    model: Model, covariance: Covariance, terms: object, by: object, at: Mapping[str, object] | None
) -> CellMeans:
    grid = grid_for_means(model, "emmeans()")
    # Nesting belongs to the data, whichever levels are then chosen.
    nested = nesting(grid)
    grid.choose(at)
    compared = grid.named(terms)
    if not compared:
        raise ArgumentError("emmeans() needs the name of at least one predictor.")
    return cell_means(Averaging(grid, compared, grid.named(by), nested), covariance)


def cell_means(averaging: Averaging, covariance: Covariance) -> CellMeans:
    model = averaging.grid.model
    offsets = np.zeros(len(averaging.cells))
    if model.glm:
        link = model.family.link
        gradients = _average_design_rows(averaging)
        if averaging.grid.with_offsets:
            offsets = _average_offsets(averaging)
        estimates = combination_estimates(model, gradients) + offsets
    else:
        # Two parts share no link scale, so their means are averaged as they are, as R's emmeans does.
        link = LINKS["log"]
        expected = ExpectedResponse(model)
        means = [expected.weighted_sum(block, shares) for block, shares in averaging.by_cell(averaging.averaged)]
        estimates = np.log([mean.value for mean in means])
        gradients = np.array([mean.gradient / mean.value for mean in means])
    # R's emmeans uses t for the Gaussian and Gamma families too, though not for the quasi families.
    density = model.family.density
    df = covariance.df if density and density.is_continuous else covariance.interval_df
    transformation = response_transformation(model.frame)
    return CellMeans(averaging, estimates, gradients, offsets, covariance, df, link, transformation)


def _average_design_rows(averaging: Averaging) -> np.ndarray:
    """The average row of X in each cell. A term needs only its own factors crossed, so the grid stays small."""
    model = averaging.grid.model
    design = model.problem.design
    columns_by_factors: dict[tuple[str, ...], list[int]] = {}
    for term in model.parameters.terms:
        factors = tuple(name for name in averaging.averaged if name in term_columns(model.frame, term.key))
        columns_by_factors.setdefault(factors, []).extend(term.columns)
    rows = np.zeros((len(averaging.cells), design.size))
    for factors, columns in columns_by_factors.items():
        raw_rows = np.array([block.transposed_times(shares) for block, shares in averaging.by_cell(factors)])
        rows[:, columns] = raw_rows @ design.codings["mean"][:, columns]
    return rows


def _average_offsets(averaging: Averaging) -> np.ndarray:
    model = averaging.grid.model
    names = data_columns(model.frame, offset_nodes(model))
    return np.array([shares @ np.asarray(block.offsets["mean"]) for block, shares in averaging.by_cell(names)])
