"""The average slopes of all numbers that enter the formula as they are, as x does in `y ~ x + g`, from one pass.

Raising such an x adds its coefficient b to every row's predictor. So its average slope is b times the derivative of
the average mean by a shift of that predictor, and all such numbers share that derivative.
"""

from functools import cached_property

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import RowChoice
from poisreg.effects.expected import ExpectedResponse, Shift, SumOfMeans
from poisreg.effects.fitted_rows import checked_block
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.parallel import interact_with_nothing
from poisreg.engine.taylor import has_pole
from poisreg.formula.syntax import Name
from poisreg.formula.values import take
from poisreg.predictors import Predictor

_SHIFT = 3e-5  # on a log or logit scale, a central difference then has about ten digits


class PlainSlopes:
    """`shares` are the rows' weights, which add up to 1 within each of the `groups`."""

    def __init__(
        self, grid: ReferenceGrid, expected: ExpectedResponse, groups: list[RowChoice], shares: Floats
    ) -> None:
        self._grid = grid
        self._model = grid.model
        self._expected = expected
        self._groups = groups
        self._shares = shares

    def covers(self, name: str) -> bool:
        """Whether the column is such a number, in a fit with ordinary estimates and a link that allows any shift."""
        model = self._model
        if model.random_effects or model.absorbed or model.solution.separation or model.solution.aliased:
            return False
        if has_pole(model.family):
            return False
        readers = [node for node in self._grid.rows.nodes.values() if name in node.names()]
        if len(readers) != 1 or not isinstance(readers[0], Name):
            return False
        return isinstance(self._grid.rows.observed(readers[0]), np.ndarray) and interact_with_nothing(
            self._grid, {name}
        )

    def of(self, name: str) -> list[SumOfMeans]:
        """The column's average slope in each group, with its gradient."""
        design = self._model.problem.design
        beta = self._model.solution.beta
        change_in_z = self._change_in_z(name)
        slopes = []
        for by_predictor in self._derivatives_by_shifts:
            value = 0.0
            gradient = np.zeros(design.size)
            for predictor, derivative in by_predictor.items():
                span = design.spans[predictor]
                change_in_x = change_in_z @ design.codings[predictor]  # 1 at the number's column, if this part has it
                coefficient = float(change_in_x @ beta[span])
                value += coefficient * derivative.value
                # The product rule.
                gradient += coefficient * derivative.gradient
                gradient[span] += change_in_x * derivative.value
            slopes.append(SumOfMeans(value, gradient))
        return slopes

    def _change_in_z(self, name: str) -> Floats:
        """In any row, as the number goes from 0 to 1."""
        rows = self._grid.rows
        first_row_twice = np.zeros(2, np.intp)
        values = {label: take(rows.observed(node), first_row_twice) for label, node in rows.nodes.items()}
        values[Name(name).label] = np.array([0.0, 1.0])
        return checked_block(self._grid.frame, values, 2).transposed_times(np.array([-1.0, 1.0]))

    @cached_property
    def _derivatives_by_shifts(self) -> list[dict[Predictor, SumOfMeans]]:
        """For each group and predictor, the derivative of the average mean, with the gradient of that."""
        predictors = list(self._grid.frame.columns.terms)
        shifts: list[Shift] = [{predictor: amount} for predictor in predictors for amount in (-_SHIFT, _SHIFT)]
        block = self._grid.rows.block_with({})
        by_group = []
        for rows in self._groups:
            sums = self._expected.shifted_sums(block[rows], self._shares[rows], shifts)
            derivatives = {}
            for predictor, below, above in zip(predictors, sums[::2], sums[1::2], strict=True):
                value = (below.slopes[predictor] + above.slopes[predictor]) / 2
                gradient = (above.total.gradient - below.total.gradient) / (2 * _SHIFT)
                derivatives[predictor] = SumOfMeans(value, gradient)
            by_group.append(derivatives)
        return by_group
