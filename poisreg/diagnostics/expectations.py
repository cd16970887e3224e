"""Expectations under each row's null distribution, as short sums: E f(Y) = sum of P(y) f(y) over a grid of counts.

A *table* holds a function's values on that grid, with a line for each distinct row and a column for each count.
Tables multiply as their functions do, so that E[g s^2] is `expect.of(expect.g * expect.scores["mean"] ** 2)`.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.diagnostics.null_distributions import CountRange, NullDistribution
from poisreg.predictors import Etas, Predictor

_GRID_SIZE = 48  # enough for every count of a Poisson with a mean up to 13; a wider range is thinned

# Rows whose parameters round alike share their expectations, so the cost hardly grows with the rows. A mean
# moves by under 1%, which touches only a test's standard error, and not the sum that it tests.
_PARAMETER_STEP = 1 / 64


class Expectations:
    """For the rows of one block, with the tables of a function g, of the scores and of the information.

    The tables of g and of the scores are centred, so that their expectations on the grid are exactly 0.
    """

    def __init__(self, null: NullDistribution, eta: Etas, g: Callable[[Floats, Etas], Floats]) -> None:
        self._distinct = _distinct_rows(eta)
        counts = _grid(null.count_range(self._distinct.eta))
        eta_on_grid = {name: np.repeat(values, _GRID_SIZE) for name, values in self._distinct.eta.items()}
        derivatives = null.derivatives(counts.ravel(), eta_on_grid)
        self._probabilities = _grid_probabilities(counts, derivatives.loglik.reshape(counts.shape))

        self.g = self._centred_table(g(counts.ravel(), eta_on_grid))
        self.scores = {name: self._centred_table(values) for name, values in derivatives.scores.items()}
        self.information = {pair: self._table(values) for pair, values in derivatives.information.items()}

    def _table(self, values: Floats) -> Floats:
        """With 0 at impossible counts, where a function may be NaN."""
        return np.where(self._probabilities > 0, values.reshape(-1, _GRID_SIZE), 0)

    def _centred_table(self, values: Floats) -> Floats:
        table = self._table(values)
        means: Floats = np.vecdot(self._probabilities, table)
        return table - means[:, None]

    def of(self, table: Floats) -> Floats:
        """The expectation of a table, for each row of the block."""
        by_line: Floats = np.vecdot(self._probabilities, table)
        return by_line[self._distinct.line_of_row]

    def of_residual(self, coefficients: dict[Predictor, Floats], power: int, times: Floats | float = 1.0) -> Floats:
        """E[u^power * times] for the residual u = g - b's, where each row has its own coefficients b on the scores s.

        Rows that share a line differ in b, so u has no table. With b0 from one of those rows, u is the table
        g - b0's plus the tables s times the numbers b0 - b, and the multinomial theorem expands its power.
        Expanding g - b's itself would lose the digits, since g and b's may nearly cancel.
        """
        first_rows = self._distinct.first_rows
        line_of_row = self._distinct.line_of_row
        explained = sum(b[first_rows, None] * self.scores[name] for name, b in coefficients.items())
        summands = [_Summand(self.g - explained, multiplier=1.0)]
        for name, b in coefficients.items():
            departures = b[first_rows][line_of_row] - b
            if departures.any():
                summands.append(_Summand(self.scores[name], multiplier=departures))

        total: Floats = np.zeros(len(line_of_row))
        for chosen in combinations_with_replacement(range(len(summands)), power):
            table = times * summands[chosen[0]].table
            multiplier = _multinomial_coefficient(chosen) * summands[chosen[0]].multiplier
            for place in chosen[1:]:
                table = table * summands[place].table
                multiplier = multiplier * summands[place].multiplier
            total += multiplier * self.of(table)
        return total


class _Summand(NamedTuple):
    table: Floats
    multiplier: Floats | float  # for each row of the block


def _multinomial_coefficient(chosen: tuple[int, ...]) -> float:
    """The number of different orders in which these can be written."""
    return math.factorial(len(chosen)) / math.prod(math.factorial(times) for times in Counter(chosen).values())


class _DistinctRows(NamedTuple):
    eta: Etas  # rounded, for each line of the tables
    first_rows: Integers  # for each line, the first row that has it
    line_of_row: Integers


def _distinct_rows(eta: Etas) -> _DistinctRows:
    steps = {name: np.rint(values / _PARAMETER_STEP) for name, values in eta.items()}
    # One number for each row, whose digits in a mixed base are the steps of its parameters.
    keys = np.zeros(len(steps["mean"]))
    for values in steps.values():
        keys = keys * (np.ptp(values) + 1) + (values - values.min())
    _, first_rows, line_of_row = np.unique(keys, return_index=True, return_inverse=True)
    rounded = {name: values[first_rows] * _PARAMETER_STEP for name, values in steps.items()}
    return _DistinctRows(rounded, first_rows, line_of_row)


def _grid(likely: CountRange) -> Floats:
    """The table of the counts themselves: 0, and then positive ones that span each line's range."""
    steps = np.arange(_GRID_SIZE - 1.0)
    to_skip = np.maximum(likely.highest - likely.lowest - steps[-1], 0)
    # The spacing widens as a cube, since the small counts of a skewed distribution each matter.
    skipped = np.rint(to_skip[:, None] * (steps / steps[-1]) ** 3)
    positive = np.floor(likely.lowest)[:, None] + steps + skipped
    return np.column_stack([np.zeros(len(positive)), positive])


def _grid_probabilities(counts: Floats, log_probabilities: Floats) -> Floats:
    """Each positive count also stands for those skipped around it, and together they have exactly 1 - P(0)."""
    log_chance_of_zero = log_probabilities[:, :1]
    masses = np.exp(log_probabilities[:, 1:]) * np.gradient(counts[:, 1:], axis=1)
    totals = np.maximum(masses.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    chance_of_positive = -np.expm1(log_chance_of_zero)
    return np.hstack([np.exp(log_chance_of_zero), masses / totals * chance_of_positive])
