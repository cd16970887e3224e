"""The fit's own rows, and what they would be if some columns had other values."""

from collections.abc import Mapping

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.effects.expressions import data_columns
from poisreg.errors import ArgumentError, listing
from poisreg.formula.evaluate import Scope
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Value, is_clean, numbers, take
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.weights import WeightMeaning


class FittedRows:
    """The rows must be in memory. `purpose` names the method, for the error if they are not.

    Attributes:
        block: The rows as they were fitted.
        nodes: The expressions that a row's expected response rests on, by label.
    """

    def __init__(self, frame: ModelFrame, purpose: str) -> None:
        self._frame = frame
        packed = frame.in_memory(purpose)
        self.block = packed.block
        self._selection = packed.selection
        self._scope = Scope(packed.selection.table, frame.spec.env, frame.formula_state.copy())
        self._observed: dict[str, Value] = {}
        self._multipliers = _multipliers(frame)
        self.nodes = frame.spec.predictor_nodes | {node.label: node for node in self._multipliers}

    def frequencies(self) -> Floats:
        """How many observations each row stands for."""
        if self._frame.weight_meaning is WeightMeaning.FREQUENCIES:
            return self.block.row_weights()
        return np.ones(self._frame.nobs)

    def observed(self, node: Node) -> Value:
        """An expression's value in each row."""
        if node.label not in self._observed:
            self._observed[node.label] = self._selection.at_kept(self._scope.variable(node))
        return self._observed[node.label]

    def evaluate_with(self, node: Node, changed_columns: Mapping[str, Value]) -> Value:
        """An expression's value in each row, after some of the data's columns are changed."""
        columns = {name: self.observed(Name(name)) for name in data_columns(self._frame, [node])}
        columns.update(changed_columns)
        return self._frame.scope_over(columns, self._frame.nobs).variable(node)

    def block_at(self, settings: Mapping[str, Value]) -> Block:
        """The rows of the design, with each of these columns at one value throughout."""
        first = np.zeros(self._frame.nobs, np.intp)
        changed_columns = {name: take(setting, first) for name, setting in settings.items()}
        affected = [node for node in self.nodes.values() if any(name in settings for name in node.names())]
        return self.block_with({node.label: self.evaluate_with(node, changed_columns) for node in affected})

    def block_with(self, changed_nodes: Mapping[str, Value]) -> Block:
        """The rows of the design with their offsets and exposures, and with new values for some of `nodes`."""
        values = {label: self.observed(node) for label, node in self.nodes.items()}
        values.update(changed_nodes)
        block = checked_block(self._frame, values, self._frame.nobs)
        if self._multipliers:
            block.exposure = np.prod([numbers(values[node.label]) for node in self._multipliers], axis=0)
        return block


def _multipliers(frame: ModelFrame) -> list[Node]:
    """The exposures that are no offsets: those under other links than the log, and the weights of a rate."""
    spec = frame.spec
    multipliers = [spec.direct_exposure] if spec.direct_exposure else []
    if frame.weight_meaning is WeightMeaning.EXPOSURES and "weights" in spec.extras:
        multipliers.append(spec.extras["weights"])
    return multipliers


def checked_block(frame: ModelFrame, values: Mapping[str, Value], row_count: int) -> Block:
    """Rows of the design from the values of its variables, and of its offsets if they are among them."""
    if undefined := [label for label, value in values.items() if not is_clean(value)]:
        raise ArgumentError(f"{listing(undefined)} is undefined at some of these values of the predictors.")
    return frame.block_from(values, row_count)
