"""Average marginal effects: how the expected response changes with a column, averaged over the fit's rows.

Each is the difference between two scenarios, in which all rows have that column changed and the others as observed.
For a number the scenarios are x - h and x + h, which gives the derivative. For a factor they are two of its levels.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg.arrays import Floats, Mask, row_sizes
from poisreg.design.block import Block
from poisreg.effects.cells import MOST_CELLS
from poisreg.effects.columns import GridColumn
from poisreg.effects.expected import ExpectedResponse, unknown_mean_remarks
from poisreg.effects.fitted_rows import Settings
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.groups import row_groups
from poisreg.effects.plain_slopes import PlainSlopes
from poisreg.effects.pools import Pool
from poisreg.effects.setting_sums import SettingSums
from poisreg.effects.shifts import ShiftedVariables, shifted_variables
from poisreg.effects.sums import RowGroups, Sums, coded, in_columns
from poisreg.effects.uncertainty import delta_method_errors, df_of_each, error_remarks, group_remarks, wald_columns
from poisreg.errors import ArgumentError
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.tails import critical_value, critical_values
from poisreg.models.model import Model
from poisreg.progress import progress

# A number that is rounded into more bands gets one contrast, between its extremes.
_MOST_BANDS = 100


class _Effects(NamedTuple):
    """Those of one column: its first contrast in each group, then its second, and so on."""

    term: str
    contrasts: list[str]  # "dY/dX", or two levels as in "b - a"
    estimates: Sums
    is_infinite: Mask  # on the link scale


def average_slopes(
    model: Model, covariance: Covariance, terms: object, by: object, level: float
) -> tuple[pd.DataFrame, list[str]]:
    """A tidy table of the average marginal effects of the columns in `terms`, or of all, and the lines under it."""
    critical_value(level)  # refuses a wrong level before the work is done
    grid = ReferenceGrid(model, "slopes()")
    groups, group_labels = row_groups(grid, by)
    averages = _RowAverages(grid, groups)
    names = grid.column_names(terms) or grid.explanatory
    effects = [averages.effects_of(grid.columns[name]) for name in progress(names, "Averaging")]

    contrasts = [(own.term, contrast) for own in effects for contrast in own.contrasts]
    labels = pd.DataFrame(contrasts, columns=["term", "contrast"]).merge(group_labels, how="cross")
    tests = pd.DataFrame(_tests(model, covariance, effects, level))
    remarks = [*group_remarks(model), *unknown_mean_remarks(averages.weights), *error_remarks(model, covariance)]
    return pd.concat([labels, tests], axis=1), remarks


def _tests(model: Model, covariance: Covariance, effects: list[_Effects], level: float) -> dict[str, Floats]:
    if effects:
        estimates, gradients = Sums.joined([own.estimates for own in effects])
        is_infinite = np.concatenate([own.is_infinite for own in effects])
    else:  # y ~ 1 gives a table without rows
        estimates, gradients = np.empty(0), sparse.csr_array((0, model.parameters.size))
        is_infinite = np.empty(0, bool)
    # The delta method knows nothing of how far a coefficient at infinity might really lie from it.
    has_error = np.isfinite(estimates) & (row_sizes(gradients) > 0) & ~is_infinite
    errors = delta_method_errors(covariance, gradients, has_error)
    df = df_of_each(covariance, gradients, covariance.interval_df)
    return wald_columns(estimates, errors, df, critical_values(level, df))


class _RowAverages:
    """Differences between scenarios, averaged within each group with each row's share of its observations."""

    def __init__(self, grid: ReferenceGrid, groups: RowGroups) -> None:
        self.grid = grid
        self.model = grid.model
        self.groups = groups
        self.expected = ExpectedResponse(grid.model)
        self.weights = self.expected.weights_where_known(grid.rows.block, grid.rows.weights())
        self.shares = self.weights / groups.totals(self.weights)[groups.codes]
        self.plain_slopes = PlainSlopes(grid, self.expected, groups, self.shares)

    def effects_of(self, column: GridColumn) -> _Effects:
        is_absorbed = column.name in self.grid.frame.spec.absorbed_nodes
        if not column.is_number or is_absorbed or (column.is_discrete and column.has_two_values()):
            return self._contrasts(column)
        if self.plain_slopes.covers(column.name):
            slopes = self.plain_slopes.of(column.name)
            return _Effects(column.name, ["dY/dX"], slopes, is_infinite=np.zeros(self.groups.count, bool))
        shifted = shifted_variables(self.grid, column)
        if shifted.above:
            return self._derivatives(column, shifted)
        return self._contrasts(column if column.is_discrete else self._in_bands(column))

    def _derivatives(self, column: GridColumn, shifted: ShiftedVariables) -> _Effects:
        """The average of (mu(x + h) - mu(x - h)) / 2h."""
        # A missing value that the formula fills in does not move.
        weights = np.where(np.isnan(shifted.widths), 0, self.shares / shifted.widths)
        low = self.grid.rows.block_with(shifted.below)
        high = self.grid.rows.block_with(shifted.above)
        slopes = self.expected.sums(high, weights, self.groups).minus(self.expected.sums(low, weights, self.groups))
        is_infinite = _is_infinite(self.model, low, high, weights, self.groups)
        # An infinite coefficient makes the mean itself a step, which a tiny shift meets only by chance.
        slopes.values[is_infinite] = np.nan
        return _Effects(column.name, ["dY/dX"], slopes, is_infinite)

    def _contrasts(self, column: GridColumn) -> _Effects:
        """The change from the first setting to each other one."""
        first_label, *other_labels = column.label_texts()
        group_count = self.groups.count
        if (count := len(other_labels) * group_count) > MOST_CELLS:
            raise ArgumentError(
                f"{column.name} would have {count:,} effects, and the limit is {MOST_CELLS:,}. "
                "Choose other terms, or fewer groups in by=."
            )
        settings = Settings({column.name: column.settings}, len(column.labels))
        at_settings = SettingSums(self.expected, self.grid.rows, settings, self.shares, self.groups)
        sums = at_settings.sums()
        at_others = np.arange(group_count, len(sums.values))
        at_first = at_others % group_count  # the first setting's sum in the same group
        changes = sums.at(at_others).minus(sums.at(at_first))
        contrasts = [f"{label} - {first_label}" for label in other_labels]
        return _Effects(column.name, contrasts, changes, self._are_contrasts_infinite(settings, at_settings.pools))

    def _are_contrasts_infinite(self, settings: Settings, pools: list[Pool]) -> Mask:
        """The anchors speak for all rows of their pools, and are few enough to take all settings at once."""
        others = np.arange(1, settings.count)
        group_count = self.groups.count
        if not (self.model.solution.separation and len(others)):
            return np.zeros(len(others) * group_count, bool)
        rows = self.grid.rows
        if not pools:
            at_first = rows.block_at(settings.one(0))
            at_others = (rows.block_at(settings.one(code)) for code in others.tolist())
            return np.concatenate([_is_infinite(self.model, at_first, b, self.shares, self.groups) for b in at_others])

        anchors = np.concatenate([pool.rows[pool.anchors] for pool in pools])
        low = rows.at(anchors).block_at_each(settings.at(np.zeros_like(others)))
        high = rows.at(anchors).block_at_each(settings.at(others))
        effect_of_row = np.add.outer((others - 1) * group_count, self.groups.codes[anchors]).ravel()
        effects = RowGroups(effect_of_row, len(others) * group_count)
        return _is_infinite(self.model, low, high, np.full(len(low), 1 / len(anchors)), effects)

    def _in_bands(self, column: GridColumn) -> GridColumn:
        """The settings between which a number is compared, if it enters only through steps."""
        if steps := self.grid.steps_in(column.name):
            banded = column.at_bands(steps)
            if len(banded.labels) <= _MOST_BANDS:
                return banded
        values = column.numbers()
        return column.at_numbers(np.array([np.nanmin(values), np.nanmax(values)]))


def _is_infinite(model: Model, low: Block, high: Block, weights: Floats, groups: RowGroups) -> Mask:
    """In which groups the change takes a row to or from its limit, or moves a linear predictor infinitely far."""
    is_infinite = np.zeros(groups.count, bool)
    if not model.solution.separation:
        return is_infinite
    low_signs = model.problem.limit_signs(low)
    high_signs = model.problem.limit_signs(high)
    design = model.problem.design
    change_in_z = sparse.csr_array(groups.totals_of_z(high, weights) - groups.totals_of_z(low, weights))
    for predictor, span in design.spans.items():
        is_infinite |= groups.totals(low_signs[predictor] != high_signs[predictor]) > 0
        change_in_x = in_columns(coded(change_in_z, design.codings[predictor]), design.columns[span], design.size)
        is_infinite |= np.isinf(combination_estimates(model, change_in_x))
    return is_infinite
