"""Rows of data, such as the fit's own, and what they would be if some columns had other values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.effects.expressions import data_columns
from poisreg.errors import ArgumentError, listing
from poisreg.formula.convert import to_value
from poisreg.formula.evaluate import Scope
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Value, is_clean, numbers, take
from poisreg.frame.groups import Groups
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import names_in
from poisreg.frame.weights import WeightMeaning


@dataclass(frozen=True, eq=False)
class Settings:
    """Some settings of some columns. In each of them, a column has one value for all rows."""

    values: Mapping[str, Value]  # by column, with an entry for each setting
    count: int

    def at(self, codes: Integers) -> "Settings":
        return Settings({name: take(values, codes) for name, values in self.values.items()}, len(codes))

    def changes(self, node: Node) -> bool:
        """Whether the expression reads any of the columns."""
        return any(name in self.values for name in node.names())

    def one(self, code: int) -> Mapping[str, Value]:
        return self.at(np.array([code])).values


class ChangeableRows(ABC):
    """Rows in memory, over which effects are averaged.

    Attributes:
        count: The number of rows.
        multipliers: The exposures that are no offsets.
        nodes: The expressions that a row's expected response rests on, by label.
    """

    count: int

    def __init__(self, frame: ModelFrame) -> None:
        self._frame = frame
        self.multipliers = _multipliers(frame)
        self.nodes = frame.spec.predictor_nodes | {node.label: node for node in self.multipliers}
        self._observed: dict[str, Value] = {}

    @abstractmethod
    def observed(self, node: Node) -> Value:
        """An expression's value in each row."""

    @abstractmethod
    def weights(self) -> Floats:
        """How much each row counts in an average."""

    def own_groups(self) -> list[Integers] | None:
        """For each grouping of a mixed model, the group in which each row was fitted. None for other rows."""
        return None

    def at(self, positions: Integers) -> "ChangeableRows":
        """These of the rows, which may repeat."""
        are_all = len(positions) == self.count and np.array_equal(positions, np.arange(self.count))
        return self if are_all else _ChosenRows(self, positions)

    def evaluate_with(self, node: Node, changed_columns: Mapping[str, Value]) -> Value:
        """An expression's value in each row, after some of the data's columns are changed."""
        unchanged = [name for name in data_columns(self._frame, [node]) if name not in changed_columns]
        columns = {name: self.observed(Name(name)) for name in unchanged}
        return self._frame.scope_over({**columns, **changed_columns}, self.count).variable(node)

    def value_at(self, node: Node, settings: Mapping[str, Value]) -> Value:
        """An expression's value in each row, with each of these columns at one value throughout."""
        first = np.zeros(self.count, np.intp)
        changed_columns = {name: take(settings[name], first) for name in node.names() if name in settings}
        return self.evaluate_with(node, changed_columns) if changed_columns else self.observed(node)

    def block_at(self, settings: Mapping[str, Value]) -> Block:
        """The rows of the design, with each of these columns at one value throughout."""
        return self.block_with({label: self.value_at(node, settings) for label, node in self.nodes.items()})

    def block_at_each(self, settings: Settings) -> Block:
        """All rows at the first setting, then all at the second, and so on."""
        repeated = self.at(np.tile(np.arange(self.count), settings.count))
        columns = settings.at(np.repeat(np.arange(settings.count), self.count)).values
        changed = [node for node in self.nodes.values() if settings.changes(node)]
        return repeated.block_with({node.label: repeated.evaluate_with(node, columns) for node in changed})

    def block_with(self, changed_nodes: Mapping[str, Value]) -> Block:
        """The rows of the design with their offsets and exposures, and with new values for some of `nodes`."""
        values = {label: self.observed(node) for label, node in self.nodes.items() if label not in changed_nodes}
        values.update(changed_nodes)
        block = self._block_from(values)
        if self.multipliers:
            block.exposure = np.prod([numbers(values[node.label]) for node in self.multipliers], axis=0)
        return block

    def _block_from(self, values: Mapping[str, Value]) -> Block:
        """A fitted row stays in its own group when a predictor changes, even one that makes the groups: (1 | year).

        It goes to another only when that is the very thing that is set.
        """
        frame = self._frame
        own_groups = self.own_groups()
        if not (own_groups and frame.spec.random == "fitted"):
            return checked_block(frame, values, self.count)
        # Rows that are averaged over the groups are read without looking theirs up.
        without_groups = replace(frame, spec=replace(frame.spec, random="average"))
        block = checked_block(without_groups, values, self.count)
        groupings = [
            replace(changed, codes=self._group_codes(columns.groups, own_codes, values))
            for changed, own_codes, columns in zip(block.groupings, own_groups, frame.groupings, strict=True)
        ]
        return replace(block, groupings=tuple(groupings))

    def _group_codes(self, groups: Groups, own_codes: Integers, values: Mapping[str, Value]) -> Integers:
        """Each row's own group, unless `values` sets a variable of the groups that is no predictor."""
        formula = self._frame.spec.formula
        predictors = set(names_in(formula.variables))
        nodes = [formula.groups[label] for label in groups.variables]
        labels = [values[node.label] if predictors.isdisjoint(node.names()) else self.observed(node) for node in nodes]
        if all(label is self._observed.get(node.label) for node, label in zip(nodes, labels, strict=True)):
            return own_codes
        return groups.codes_of(labels)


class _ChosenRows(ChangeableRows):
    def __init__(self, source: ChangeableRows, positions: Integers) -> None:
        super().__init__(source._frame)
        self.count = len(positions)
        self._source = source
        self._positions = positions

    def observed(self, node: Node) -> Value:
        if node.label not in self._observed:
            self._observed[node.label] = take(self._source.observed(node), self._positions)
        return self._observed[node.label]

    def weights(self) -> Floats:
        return self._source.weights()[self._positions]

    def own_groups(self) -> list[Integers] | None:
        of_source = self._source.own_groups()
        return of_source and [codes[self._positions] for codes in of_source]


class FittedRows(ChangeableRows):
    """The fit's own rows. `purpose` names the method, for the error if they are not in memory.

    Attributes:
        block: The rows as they were fitted.
    """

    def __init__(self, frame: ModelFrame, purpose: str) -> None:
        super().__init__(frame)
        packed = frame.in_memory(purpose)
        self.count = frame.nobs
        self.block = packed.block
        self._selection = packed.selection
        self._scope = Scope(packed.selection.table, frame.spec.env, frame.formula_state.copy())

    def observed(self, node: Node) -> Value:
        if node.label not in self._observed:
            self._observed[node.label] = self._selection.at_kept(self._scope.variable(node))
        return self._observed[node.label]

    def weights(self) -> Floats:
        """The prior weights. Those of a rate are exposures instead: they turn it into the count of one observation."""
        if self._frame.weight_meaning is WeightMeaning.EXPOSURES:
            return np.ones(self.count)
        return self.block.row_weights()

    def own_groups(self) -> list[Integers]:
        return [grouping.codes for grouping in self.block.groupings]

    def frequencies(self) -> Floats:
        """How many observations each row stands for."""
        if self._frame.weight_meaning is WeightMeaning.FREQUENCIES:
            return self.block.row_weights()
        return np.ones(self.count)

    def other_column(self, name: str, argument: str) -> Value:
        """Any column of the data that a user names in `argument`. The model need not read it."""
        return to_value(self._selection.complete_column(name, argument), name)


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
