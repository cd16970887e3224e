"""A standard population: rows that a user gives to `standardized_rates()` in place of the fit's own."""

from collections.abc import Collection, Sequence

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.expressions import data_columns
from poisreg.effects.fitted_rows import ChangeableRows
from poisreg.errors import ArgumentError, DataError, listing, suggestion, warn
from poisreg.formula.syntax import Node
from poisreg.formula.values import Matrix, Value, missing_rows, numbers, take
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.rows import CitedRows
from poisreg.frame.table import DataTable, open_data
from poisreg.frame.weights import WeightMeaning


class StandardPopulation(ChangeableRows):
    """It has every column that the model reads, but for those in `set_columns`, which each rate sets for all rows.

    A row counts by its `exposures` and by its weight. That is in the column `weights`, or else in the columns of the
    fit's weights and trials, if the population has them. Rows that count for nothing are dropped.
    """

    def __init__(
        self,
        frame: ModelFrame,
        population: object,
        weights: object,
        set_columns: Collection[str],
        exposures: Sequence[Node],
    ) -> None:
        super().__init__(frame)
        self._table = _in_memory(population)
        self._set_columns = set_columns
        needed = [name for name in data_columns(frame, self.nodes.values()) if name not in set_columns]
        self._columns = {name: self._column(name) for name in needed}

        row_weights = self._given_weights(weights) if weights is not None else self._weights_of_fit()
        is_counted = row_weights > 0
        for node in exposures:
            if not any(name in set_columns for name in node.names()):
                is_counted &= self._sizes(node) > 0
        if not is_counted.any():
            raise DataError("The population is empty: no row has a positive exposure and weight.")
        self.count = int(np.count_nonzero(is_counted))
        self._columns = {name: take(values, is_counted) for name, values in self._columns.items()}
        self._weights = row_weights[is_counted]

    def observed(self, node: Node) -> Value:
        if node.label not in self._observed:
            scope = self._frame.scope_over(self._columns, self.count)
            self._observed[node.label] = scope.variable(node)
            for message in scope.row_warnings:
                warn(message.replace("{}", "the population"))
        return self._observed[node.label]

    def weights(self) -> Floats:
        return self._weights

    def _column(self, name: str) -> Value:
        table = self._table
        if self._frame.formula_state.is_outside_vector(name):
            raise DataError(
                f"{name.strip('()')} was given as an array, which belongs to the rows of the fit, so a population "
                "cannot supply it. Make it a column of the data, and fit again with its name."
            )
        if name not in table:
            raise DataError(
                f"The population has no column {name}.{suggestion(name, table.names)} It needs the exposure and "
                f"every predictor but {listing(list(self._set_columns))}. To hold one at a value, use at=."
            )
        values = table.value(name)
        if (is_missing := missing_rows(values)).any():
            raise DataError(f"{name} is missing in {CitedRows.of(table.index, is_missing)} of the population.")
        return values

    def _sizes(self, node: Node) -> Floats:
        """An exposure, a weight, or the trials of cbind(successes, failures), in all of the population's rows."""
        columns = {name: self._column(name) for name in data_columns(self._frame, [node])}
        value = self._frame.scope_over(columns, self._table.rows).variable(node)
        return self._checked(value.values.sum(axis=0) if isinstance(value, Matrix) else numbers(value), node.label)

    def _checked(self, sizes: Floats, label: str) -> Floats:
        is_invalid = ~(np.isfinite(sizes) & (sizes >= 0))
        if is_invalid.any():
            rows = CitedRows.of(self._table.index, is_invalid)
            raise DataError(f"{label} is negative or not finite in {rows} of the population, which it is to weight.")
        return sizes

    def _given_weights(self, name: object) -> Floats:
        if not isinstance(name, str):
            raise ArgumentError("weights must be the name of a column of the population.")
        if name not in self._table:
            raise DataError(f"The population has no column {name} for weights=.{suggestion(name, self._table.names)}")
        values = self._column(name)
        if not isinstance(values, np.ndarray):
            raise DataError(f"The weights {name} of the population must be numbers.")
        return self._checked(values, name)

    def _weights_of_fit(self) -> Floats:
        """As the fit's own rows are weighted, so that its data make the same population."""
        spec = self._frame.spec
        nodes = []
        if "weights" in spec.extras and self._frame.weight_meaning is not WeightMeaning.EXPOSURES:
            nodes.append(spec.extras["weights"])
        has_trials = self._frame.in_memory("standardized_rates()").block.trials is not None
        if has_trials and spec.formula.response:
            nodes.append(spec.formula.response)
        weights = np.ones(self._table.rows)
        for node in nodes:
            if all(name in self._table for name in data_columns(self._frame, [node])):
                weights *= self._sizes(node)
        return weights


def _in_memory(population: object) -> DataTable:
    try:
        table = open_data(population)
    except ArgumentError:
        table = None
    if not isinstance(table, DataTable):
        raise ArgumentError(
            'population must be a frame in memory, or a dict of columns such as {"age": ["young", "old"], '
            f'"years": [600, 400]}}, not {type(population).__name__}.'
        )
    return table
