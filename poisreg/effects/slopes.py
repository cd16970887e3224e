"""Average marginal effects: how the expected response changes with a column, averaged over the fit's rows.

Each is the difference between two scenarios, in which all rows have that column changed and the others as observed.
For a number the scenarios are x - h and x + h, which gives the derivative. For a factor they are two of its levels.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.effects.columns import GridColumn
from poisreg.effects.expected import ExpectedResponse, SumOfMeans
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.shifts import ShiftedVariables, shifted_variables
from poisreg.effects.uncertainty import delta_method_errors, error_remarks, wald_columns
from poisreg.errors import counted
from poisreg.formula.values import take
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.progress import progress

# Each band costs a pass over the rows. A number that is rounded into more gets one contrast, between its extremes.
_MOST_BANDS = 100


class _MarginalEffect(NamedTuple):
    term: str
    contrast: str  # "dY/dX", or two levels as in "b - a"
    estimate: float
    gradient: Floats  # by all the parameters
    is_infinite: bool  # on the link scale

    @property
    def has_error(self) -> bool:
        """The delta method knows nothing of how far a coefficient at infinity might really lie from it."""
        return bool(np.isfinite(self.estimate) and self.gradient.any() and not self.is_infinite)


class _Scenario(NamedTuple):
    """The fit's rows with one column changed, and the weighted sum of their means."""

    block: Block
    total: SumOfMeans


def average_slopes(model: Model, covariance: Covariance, terms: object, level: float) -> tuple[pd.DataFrame, list[str]]:
    """A tidy table of the average marginal effects of the columns in `terms`, or of all, and the lines under it."""
    df = covariance.interval_df
    critical = critical_value(level, df)
    grid = ReferenceGrid(model, "slopes()")
    averages = _RowAverages(grid)
    effects = []
    for name in progress(grid.column_names(terms) or grid.explanatory, "Averaging"):
        effects += averages.effects_of(grid.columns[name])

    estimates = np.array([effect.estimate for effect in effects])
    gradients = np.array([effect.gradient for effect in effects]).reshape(len(effects), model.parameters.size)
    errors = delta_method_errors(covariance, gradients, np.array([effect.has_error for effect in effects], bool))
    labels = pd.DataFrame([(effect.term, effect.contrast) for effect in effects], columns=["term", "contrast"])
    table = labels.assign(**wald_columns(estimates, errors, df, critical))

    remarks = []
    if rows_left_out := int(np.count_nonzero(averages.shares == 0)):
        remarks.append(f"Left out of the average, with no estimate of the mean: {counted(rows_left_out, 'row')}")
    return table, remarks + error_remarks(model, covariance)


class _RowAverages:
    """Differences between scenarios, averaged with each row's share of the observations."""

    def __init__(self, grid: ReferenceGrid) -> None:
        self.grid = grid
        self.model = grid.model
        self.expected = ExpectedResponse(grid.model)
        block = grid.rows.block
        # The weights of a rate are exposures: they turn it into a count, and each row is still one observation.
        is_rate = grid.frame.weight_meaning is WeightMeaning.EXPOSURES
        weights = np.ones(len(block)) if is_rate else block.row_weights()
        if grid.model.is_hurdle:
            # Its count part knows nothing of a group of zeros, whose missing means would make every average NaN.
            weights = np.where(np.isnan(self.expected.means(block)), 0, weights)
        self.shares = weights / weights.sum()

    def effects_of(self, column: GridColumn) -> list[_MarginalEffect]:
        if not column.is_number or (column.is_discrete and column.has_two_values()):
            return self._contrasts(column)
        shifted = shifted_variables(self.grid, column)
        if shifted.above:
            return [self._derivative(column, shifted)]
        return self._contrasts(column if column.is_discrete else self._in_bands(column))

    def _derivative(self, column: GridColumn, shifted: ShiftedVariables) -> _MarginalEffect:
        """The average of (mu(x + h) - mu(x - h)) / 2h."""
        # A missing value that the formula fills in does not move.
        weights = np.where(np.isnan(shifted.widths), 0, self.shares / shifted.widths)
        low = self._scenario(self.grid.rows.block_with(shifted.below), weights)
        high = self._scenario(self.grid.rows.block_with(shifted.above), weights)
        effect = self._difference(column.name, "dY/dX", low, high, weights)
        # An infinite coefficient makes the mean itself a step, which a tiny shift meets only by chance.
        return effect._replace(estimate=np.nan) if effect.is_infinite else effect

    def _contrasts(self, column: GridColumn) -> list[_MarginalEffect]:
        """The change from the first setting to each other one."""

        def all_rows_at(code: int) -> _Scenario:
            setting = take(column.settings, np.array([code]))
            return self._scenario(self.grid.rows.block_at({column.name: setting}), self.shares)

        first_label, *other_labels = column.label_texts()
        reference = all_rows_at(0)
        return [
            self._difference(column.name, f"{label} - {first_label}", reference, all_rows_at(code), self.shares)
            for code, label in enumerate(other_labels, start=1)
        ]

    def _in_bands(self, column: GridColumn) -> GridColumn:
        """The settings between which a number is compared, if it enters only through steps."""
        if steps := self.grid.steps_in(column.name):
            banded = column.at_bands(steps)
            if len(banded.labels) <= _MOST_BANDS:
                return banded
        values = column.numbers()
        return column.at_numbers(np.array([np.nanmin(values), np.nanmax(values)]))

    def _scenario(self, block: Block, weights: Floats) -> _Scenario:
        return _Scenario(block, self.expected.weighted_sum(block, weights))

    def _difference(
        self, term: str, contrast: str, low: _Scenario, high: _Scenario, weights: Floats
    ) -> _MarginalEffect:
        estimate = high.total.value - low.total.value
        gradient = high.total.gradient - low.total.gradient
        return _MarginalEffect(term, contrast, estimate, gradient, self._is_infinite(low.block, high.block, weights))

    def _is_infinite(self, low: Block, high: Block, weights: Floats) -> bool:
        """Whether the change takes a row to or from its limit, or moves a linear predictor infinitely far."""
        model = self.model
        if not model.solution.separation:
            return False
        low_signs = model.problem.limit_signs(low)
        high_signs = model.problem.limit_signs(high)
        if any((low_signs[predictor] != high_signs[predictor]).any() for predictor in low_signs):
            return True
        # For each linear predictor, the average change in the rows of its X = ZT.
        design = model.problem.design
        change_in_z = high.transposed_times(weights) - low.transposed_times(weights)
        changes_in_x = np.zeros((len(design.spans), design.size))
        for change_in_x, (predictor, span) in zip(changes_in_x, design.spans.items(), strict=True):
            change_in_x[span] = change_in_z @ design.codings[predictor]
        return bool(np.isinf(combination_estimates(model, changes_in_x)).any())
