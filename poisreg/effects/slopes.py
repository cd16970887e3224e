"""Average marginal effects: derivatives for numbers and contrasts for factors, averaged over the fit's rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.effects.columns import Column, has_two_values
from poisreg.effects.expected import Estimate, ExpectedResponse
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.shifts import shifted_variables
from poisreg.effects.uncertainty import delta_method_errors, error_remarks, wald_columns
from poisreg.errors import counted
from poisreg.formula.values import take
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.progress import progress

# A number that is rounded into more bands than this gets one contrast, between its extremes.
_MOST_BANDS = 100


class Slope(NamedTuple):
    term: str
    contrast: str
    estimate: float
    gradient: np.ndarray
    is_infinite: bool  # on the link scale


class _Scenario(NamedTuple):
    """The fit's rows with one column changed, and the weighted sum of their means."""

    block: Block
    total: Estimate


class AverageSlopes(NamedTuple):
    table: pd.DataFrame
    remarks: list[str]


def average_slopes(model: Model, covariance: Covariance, terms: object, level: float) -> AverageSlopes:
    df = covariance.interval_df
    critical = critical_value(level, df)
    grid = ReferenceGrid(model, "slopes()")
    averages = _RowAverages(grid)
    names = grid.named(terms) or grid.predictors
    effects = [slope for name in progress(names, "Averaging") for slope in averages.effects_of(grid.columns[name])]

    estimates = np.array([slope.estimate for slope in effects])
    gradients = np.array([slope.gradient for slope in effects]).reshape(len(effects), len(model.parameters.estimates))
    # The delta method knows nothing of how far a coefficient at infinity might really lie from it.
    is_regular = np.array([slope.gradient.any() and not slope.is_infinite for slope in effects], bool)
    errors = delta_method_errors(covariance, gradients, is_regular & np.isfinite(estimates))
    labels = pd.DataFrame([(slope.term, slope.contrast) for slope in effects], columns=["term", "contrast"])
    table = labels.assign(**wald_columns(estimates, errors, df, critical))
    remarks = []
    if rows_left_out := int(np.count_nonzero(averages.shares == 0)):
        remarks.append(f"Left out of the average, with no estimate of the mean: {counted(rows_left_out, 'row')}")
    return AverageSlopes(table, remarks + error_remarks(model, covariance))


class _RowAverages:
    def __init__(self, grid: ReferenceGrid) -> None:
        self.grid = grid
        self.model = grid.model
        self.expected = ExpectedResponse(grid.model)
        # The weights of a rate are exposures: they turn it into a count, and each row is still one observation.
        is_rate = grid.frame.weight_meaning is WeightMeaning.EXPOSURES
        weights = np.ones(grid.model.frame.nobs) if is_rate else grid.packed.block.row_weights()
        if grid.model.is_hurdle:
            # Its count part knows nothing of a group of zeros, and their open means would leave every average open.
            weights = np.where(np.isnan(self.expected.means(grid.packed.block)), 0, weights)
        self.shares = weights / weights.sum()

    def effects_of(self, column: Column) -> list[Slope]:
        if column.is_number and not (column.is_discrete and has_two_values(column.numbers())):
            below, above, widths = shifted_variables(self.grid, column)
            if above:
                # A missing value that the formula fills in does not move.
                weights = self.shares / np.nan_to_num(widths, nan=np.inf)
                low = self._scenario(self.grid.observed_rows_with(below), weights)
                high = self._scenario(self.grid.observed_rows_with(above), weights)
                slope = self._difference(column.name, "dY/dX", low, high, weights)
                # An infinite coefficient makes the mean itself a step, which a tiny shift meets only by chance.
                return [slope._replace(estimate=np.nan) if slope.is_infinite else slope]
            if not column.is_discrete:
                column = self._in_bands(column)
        return list(self._contrasts(column))

    def _in_bands(self, column: Column) -> Column:
        """The settings between which a number is compared, if it enters only through steps."""
        if steps := self.grid.steps_in(column.name):
            banded = column.in_bands(steps)
            if len(banded.labels) <= _MOST_BANDS:
                return banded
        values = column.numbers()
        return column.at_numbers(np.array([np.nanmin(values), np.nanmax(values)]))

    def _contrasts(self, column: Column) -> Iterator[Slope]:
        """The change from the first setting to each other one."""

        def all_rows_at(place: int) -> _Scenario:
            setting = take(column.settings, np.array([place]))
            return self._scenario(self.grid.observed_rows_at({column.name: setting}), self.shares)

        labels = column.label_texts()
        reference = all_rows_at(0)
        for place in range(1, len(labels)):
            contrast = f"{labels[place]} - {labels[0]}"
            yield self._difference(column.name, contrast, reference, all_rows_at(place), self.shares)

    def _scenario(self, block: Block, weights: np.ndarray) -> _Scenario:
        return _Scenario(block, self.expected.weighted_sum(block, weights))

    def _difference(self, term: str, contrast: str, low: _Scenario, high: _Scenario, weights: np.ndarray) -> Slope:
        estimate = high.total.value - low.total.value
        gradient = high.total.gradient - low.total.gradient
        return Slope(term, contrast, estimate, gradient, self._is_infinite(low.block, high.block, weights))

    def _is_infinite(self, low: Block, high: Block, weights: np.ndarray) -> bool:
        """Whether the change takes a row to or from its limit, or moves a linear predictor infinitely far."""
        model = self.model
        if not model.solution.separation:
            return False
        if not np.array_equal(*(list(model.problem.limit_signs(block).values()) for block in (low, high))):
            return True
        design = model.problem.design
        raw_change = high.transposed_times(weights) - low.transposed_times(weights)
        changes = np.zeros((len(design.codings), design.size))
        for place, (predictor, span) in enumerate(design.spans.items()):
            changes[place, span] = raw_change @ design.codings[predictor]
        return bool(np.isinf(combination_estimates(model, changes)).any())
