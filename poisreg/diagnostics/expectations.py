"""Each row's expectations of a function of its count, of its scores, and of their products."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from poisreg.diagnostics.references import NODES, Parameters, Reference
from poisreg.predictors import Predictor

CountFunction = Callable[[np.ndarray, Parameters], np.ndarray]

# Rows whose parameters round alike share their expectations, so the cost hardly grows with the rows. A mean
# moves by under 1%, which touches only a test's standard error, and not the sum that it tests.
_PARAMETER_STEP = 1 / 64


def _distinct_rows(parameters: Parameters) -> tuple[Parameters, np.ndarray, np.ndarray]:
    """The distinct rounded parameters, the first row that has each of them, and each row's place among them."""
    steps = {name: np.rint(values / _PARAMETER_STEP) for name, values in parameters.items()}
    key = np.zeros(len(steps["mean"]))
    for values in steps.values():
        key = key * (np.ptp(values) + 1) + (values - values.min())
    _, first_rows, places = np.unique(key, return_index=True, return_inverse=True)
    return {name: values[first_rows] * _PARAMETER_STEP for name, values in steps.items()}, first_rows, places


class Expectations:
    """`values`, `scores` and `curvatures` are tables with a line for each distinct row and a column for each count."""

    def __init__(self, reference: Reference, parameters: Parameters, function: CountFunction) -> None:
        distinct, self._first_rows, self._places = _distinct_rows(parameters)
        counts, widths = reference.nodes(distinct)
        repeated = {name: np.repeat(values, NODES) for name, values in distinct.items()}
        derivatives = reference.derivatives(counts.ravel(), repeated)

        probabilities = np.exp(derivatives.loglik).reshape(counts.shape)
        positive = probabilities[:, 1:] * widths
        totals = np.maximum(positive.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        chance_of_positive = -np.expm1(derivatives.loglik[::NODES, None])
        probabilities[:, 1:] = positive / totals * chance_of_positive
        self._probabilities = probabilities

        self.values = self._centred(function(counts.ravel(), repeated))
        self.scores = {name: self._centred(score) for name, score in derivatives.scores.items()}
        self.curvatures = {pair: self._table(entry) for pair, entry in derivatives.information.items()}

    def _table(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._probabilities > 0, values.reshape(-1, NODES), 0)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        table = self._table(values)
        return np.asarray(table - np.vecdot(self._probabilities, table)[:, None])

    def of(self, table: np.ndarray | float) -> np.ndarray:
        """The expectation of a table, for each row."""
        return np.asarray(np.vecdot(self._probabilities, table)[self._places])

    def of_residual(
        self, coefficients: dict[Predictor, np.ndarray], power: int, times: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """E[(value - sum of coefficient x score)^power x times], where each row has coefficients of its own."""
        # The value and the scores may nearly cancel. Expanding around a typical residual keeps the digits.
        typical = {name: values[self._first_rows] for name, values in coefficients.items()}
        residuals = self.values - sum(values[:, None] * self.scores[name] for name, values in typical.items())
        tables = [residuals]
        multipliers: list[np.ndarray | float] = [1.0]
        for name, values in coefficients.items():
            departures = typical[name][self._places] - values
            if departures.any():
                tables.append(self.scores[name])
                multipliers.append(departures)

        total = np.zeros(len(self._places))
        for chosen in combinations_with_replacement(range(len(tables)), power):
            orderings = math.factorial(power) / math.prod(map(math.factorial, Counter(chosen).values()))
            product = math.prod((tables[place] for place in chosen), start=times)
            total += math.prod((multipliers[place] for place in chosen), start=orderings) * self.of(product)
        return total
