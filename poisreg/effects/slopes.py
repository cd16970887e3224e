"""Average marginal effects: how the expected response changes with a column, averaged over the fit's rows.

Each is the difference between two scenarios, in which all rows have that column changed and the others as observed.
For a number the scenarios are x - h and x + h, which gives the derivative. For a factor they are two of its levels.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block, RowChoice
from poisreg.effects.columns import GridColumn
from poisreg.effects.expected import ExpectedResponse, SumOfMeans, unknown_mean_remarks
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.groups import row_groups
from poisreg.effects.parallel import ParallelSettings
from poisreg.effects.plain_slopes import PlainSlopes
from poisreg.effects.shifts import ShiftedVariables, shifted_variables
from poisreg.effects.uncertainty import delta_method_errors, df_of_each, error_remarks, group_remarks, wald_columns
from poisreg.formula.values import take
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import critical_value, critical_values
from poisreg.models.model import Model
from poisreg.progress import progress

# Each band costs a pass over the rows. A number that is rounded into more gets one contrast, between its extremes.
_MOST_BANDS = 100


class _MarginalEffect(NamedTuple):
    term: str
    contrast: str  # "dY/dX", or two levels as in "b - a"
    group: int  # of the rows that it is averaged over
    estimate: float
    gradient: Floats  # as that of a `SumOfMeans`
    is_infinite: bool  # on the link scale

    @property
    def has_error(self) -> bool:
        """The delta method knows nothing of how far a coefficient at infinity might really lie from it."""
        return bool(np.isfinite(self.estimate) and self.gradient.any() and not self.is_infinite)


def _effect(
    term: str, contrast: str, group: int, low: SumOfMeans, high: SumOfMeans, is_infinite: bool
) -> _MarginalEffect:
    return _MarginalEffect(term, contrast, group, high.value - low.value, high.gradient - low.gradient, is_infinite)


class _Scenario(NamedTuple):
    """One group's rows with one column changed, their weights, and the weighted sum of their means."""

    block: Block
    weights: Floats
    total: SumOfMeans


def average_slopes(
    model: Model, covariance: Covariance, terms: object, by: object, level: float
) -> tuple[pd.DataFrame, list[str]]:
    """A tidy table of the average marginal effects of the columns in `terms`, or of all, and the lines under it."""
    critical_value(level)  # refuses a wrong level before the work is done
    grid = ReferenceGrid(model, "slopes()")
    groups = row_groups(grid, by)
    averages = _RowAverages(grid, groups.rows)
    effects = []
    for name in progress(grid.column_names(terms) or grid.explanatory, "Averaging"):
        effects += averages.effects_of(grid.columns[name])

    estimates = np.array([effect.estimate for effect in effects])
    gradients = np.array([effect.gradient for effect in effects]) if effects else np.empty((0, model.parameters.size))
    df = df_of_each(covariance, gradients, covariance.interval_df)
    errors = delta_method_errors(covariance, gradients, np.array([effect.has_error for effect in effects], bool))
    labels = pd.DataFrame([(effect.term, effect.contrast) for effect in effects], columns=["term", "contrast"])
    group_labels = groups.labels.iloc[[effect.group for effect in effects]].reset_index(drop=True)
    tests = pd.DataFrame(wald_columns(estimates, errors, df, critical_values(level, df)))
    remarks = [*group_remarks(model), *unknown_mean_remarks(averages.weights), *error_remarks(model, covariance)]
    return pd.concat([labels, group_labels, tests], axis=1), remarks


class _RowAverages:
    """Differences between scenarios, averaged within each group with each row's share of its observations."""

    def __init__(self, grid: ReferenceGrid, groups: list[RowChoice]) -> None:
        self.grid = grid
        self.model = grid.model
        self.groups = groups
        self.expected = ExpectedResponse(grid.model)
        self.weights = self.expected.weights_where_known(grid.rows.block, grid.rows.weights())
        self.shares = np.empty(len(self.weights))
        for rows in groups:
            self.shares[rows] = self.weights[rows] / self.weights[rows].sum()
        self.plain_slopes = PlainSlopes(grid, self.expected, groups, self.shares)

    def effects_of(self, column: GridColumn) -> list[_MarginalEffect]:
        is_absorbed = column.name in self.grid.frame.spec.absorbed_nodes
        if not column.is_number or is_absorbed or (column.is_discrete and column.has_two_values()):
            return self._contrasts(column)
        if self.plain_slopes.covers(column.name):
            return [
                _MarginalEffect(column.name, "dY/dX", group, slope.value, slope.gradient, is_infinite=False)
                for group, slope in enumerate(self.plain_slopes.of(column.name))
            ]
        shifted = shifted_variables(self.grid, column)
        if shifted.above:
            return self._derivatives(column, shifted)
        return self._contrasts(column if column.is_discrete else self._in_bands(column))

    def _derivatives(self, column: GridColumn, shifted: ShiftedVariables) -> list[_MarginalEffect]:
        """The average of (mu(x + h) - mu(x - h)) / 2h."""
        # A missing value that the formula fills in does not move.
        weights = np.where(np.isnan(shifted.widths), 0, self.shares / shifted.widths)
        lows = self._scenarios(self.grid.rows.block_with(shifted.below), weights)
        highs = self._scenarios(self.grid.rows.block_with(shifted.above), weights)
        effects = self._differences(column.name, "dY/dX", lows, highs)
        # An infinite coefficient makes the mean itself a step, which a tiny shift meets only by chance.
        return [effect._replace(estimate=np.nan) if effect.is_infinite else effect for effect in effects]

    def _contrasts(self, column: GridColumn) -> list[_MarginalEffect]:
        """The change from the first setting to each other one."""

        def all_rows_at(code: int) -> Block:
            return self.grid.rows.block_at({column.name: take(column.settings, np.array([code]))})

        first_label, *other_labels = column.label_texts()
        at_first = all_rows_at(0)
        references = self._scenarios(at_first, self.shares)
        parallel = ParallelSettings(self.grid, self.expected, pd.DataFrame({column.name: range(len(column.labels))}))
        parallel.confirm(at_first, all_rows_at)
        sums_by_group = [parallel.sums(reference.block, reference.weights) for reference in references]

        effects = []
        for code, label in enumerate(other_labels, start=1):
            contrast = f"{label} - {first_label}"
            if all(code in sums for sums in sums_by_group):
                for group, (reference, sums) in enumerate(zip(references, sums_by_group, strict=True)):
                    effects.append(
                        _effect(column.name, contrast, group, reference.total, sums[code], is_infinite=False)
                    )
            else:
                scenarios = self._scenarios(all_rows_at(code), self.shares)
                effects += self._differences(column.name, contrast, references, scenarios)
        return effects

    def _in_bands(self, column: GridColumn) -> GridColumn:
        """The settings between which a number is compared, if it enters only through steps."""
        if steps := self.grid.steps_in(column.name):
            banded = column.at_bands(steps)
            if len(banded.labels) <= _MOST_BANDS:
                return banded
        values = column.numbers()
        return column.at_numbers(np.array([np.nanmin(values), np.nanmax(values)]))

    def _scenarios(self, block: Block, weights: Floats) -> list[_Scenario]:
        """One for each group."""
        scenarios = []
        for rows in self.groups:
            group_block = block[rows]
            total = self.expected.weighted_sum(group_block, weights[rows])
            scenarios.append(_Scenario(group_block, weights[rows], total))
        return scenarios

    def _differences(
        self, term: str, contrast: str, lows: list[_Scenario], highs: list[_Scenario]
    ) -> list[_MarginalEffect]:
        effects = []
        for group, (low, high) in enumerate(zip(lows, highs, strict=True)):
            is_infinite = self._is_infinite(low.block, high.block, low.weights)
            effects.append(_effect(term, contrast, group, low.total, high.total, is_infinite))
        return effects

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
