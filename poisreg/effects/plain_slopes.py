"""The average slopes of all numbers that enter the formula as they are, as x does in `y ~ x + g`, from one pass.

Raising such an x adds its coefficient b to every row's predictor. So its average slope is b times the derivative of
the average mean by a shift of that predictor, and all such numbers share that derivative.
"""

from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats
from poisreg.effects.expected import ExpectedResponse, Shift
from poisreg.effects.expressions import columns_behind
from poisreg.effects.fitted_rows import checked_block
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.sums import RowGroups, Sums
from poisreg.engine.poles import has_pole
from poisreg.formula.syntax import Name
from poisreg.formula.values import take
from poisreg.inference.estimability import combination_estimates
from poisreg.predictors import Predictor

_SHIFT = 3e-5  # on a log or logit scale, a central difference then has about ten digits


class PlainSlopes:
    """`shares` are the rows' weights, which add up to 1 within each of the `groups`."""

    def __init__(self, grid: ReferenceGrid, expected: ExpectedResponse, groups: RowGroups, shares: Floats) -> None:
        self._grid = grid
        self._model = grid.model
        self._expected = expected
        self._groups = groups
        self._shares = shares

    def covers(self, name: str) -> bool:
        """Whether the column is such a number, with finite coefficients and a link that allows any shift."""
        model = self._model
        if model.random_effects or model.absorbed or has_pole(model.family):
            return False
        rows = self._grid.rows
        readers = [node for node in rows.nodes.values() if name in node.names()]
        if len(readers) != 1 or not isinstance(readers[0], Name):
            return False
        if readers[0] in rows.multipliers or not isinstance(rows.observed(readers[0]), np.ndarray):
            return False
        columns_by_term = [columns_behind(model.frame, term) for term in model.parameters.terms]
        is_alone = all(columns == [name] for columns in columns_by_term if name in columns)
        return is_alone and self._has_finite_coefficients(name)

    def of(self, name: str) -> Sums:
        """The column's average slope in each group, with its gradient."""
        changes_in_x = self._changes_in_x(name)
        slopes = []
        for predictor, derivatives in self._derivatives_by_shifts.items():
            change_in_x = changes_in_x[predictor]
            span = self._model.problem.design.spans[predictor]
            coefficient = change_in_x[span] @ self._model.solution.beta[span].astype(float)
            # The product rule.
            by_coefficient = sparse.csr_array(derivatives.values[:, None]) @ sparse.csr_array(change_in_x[None])
            slopes.append(Sums(coefficient * derivatives.values, coefficient * derivatives.gradients + by_coefficient))
        return reduce(Sums.plus, slopes)

    def _has_finite_coefficients(self, name: str) -> bool:
        """If so, a change in the number takes no row to or from a limit, and leaves no mean undetermined."""
        if not (self._model.solution.separation or self._model.solution.aliased):
            return True
        changes_in_x = np.array(list(self._changes_in_x(name).values()))
        return bool(np.isfinite(combination_estimates(self._model, changes_in_x)).all())

    def _changes_in_x(self, name: str) -> dict[Predictor, Floats]:
        """For each predictor, 1 at the number's column among all the design's, if this part has it."""
        design = self._model.problem.design
        change_in_z = self._change_in_z(name)
        changes: dict[Predictor, Floats] = {part: np.zeros(design.size) for part in self._grid.frame.columns.terms}
        for predictor, change in changes.items():
            change[design.spans[predictor]] = change_in_z @ design.codings[predictor]
        return changes

    def _change_in_z(self, name: str) -> Floats:
        """In any row, as the number goes from 0 to 1."""
        rows = self._grid.rows
        first_row_twice = np.zeros(2, np.intp)
        values = {label: take(rows.observed(node), first_row_twice) for label, node in rows.nodes.items()}
        values[Name(name).label] = np.array([0.0, 1.0])
        return checked_block(self._grid.frame, values, 2).transposed_times(np.array([-1.0, 1.0]))

    @cached_property
    def _derivatives_by_shifts(self) -> dict[Predictor, Sums]:
        """For each predictor, the derivative of each group's average mean, with the gradient of that."""
        predictors = list(self._grid.frame.columns.terms)
        shifts: list[Shift] = [{name: np.array([amount])} for name in predictors for amount in (-_SHIFT, _SHIFT)]
        rows = self._grid.rows
        block = rows.block_with({}) if rows.multipliers else rows.block
        no_numbers = np.empty((len(block), 0))
        sums, slopes = self._expected.shifted_sums(block, self._shares, self._groups, no_numbers, shifts)
        places = np.arange(len(sums.values)).reshape(len(predictors), 2, self._groups.count)
        derivatives = {}
        for name, (below, above) in zip(predictors, places, strict=True):
            values = (slopes[name][below, 0] + slopes[name][above, 0]) / 2
            derivatives[name] = Sums(values, (sums.gradients[above] - sums.gradients[below]) / (2 * _SHIFT))
        return derivatives
