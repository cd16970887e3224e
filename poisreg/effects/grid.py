"""The reference grid: the columns that a model reads, each with its settings, and rows of the design made from them."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.effects.columns import Column, factor_column, has_two_values, number_column
from poisreg.effects.expressions import calls_user_function, data_columns, is_step, is_used_as_labels
from poisreg.errors import ArgumentError, listing, suggestion, warn
from poisreg.formula.evaluate import Scope
from poisreg.formula.levels import LOGICAL_LEVELS, labelled
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Factor, Logical, Value, is_clean, numbers, take
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model

# A number that is both cut into bands and used as it is gets averaged over its values, as in R, up to so many.
_MOST_DISTINCT_VALUES = 1000


class ReferenceGrid:
    """As in R's emmeans, a factor has a setting for each level, and a number is held at its mean.

    With `with_offsets` the columns behind the offsets are held too. Without it the grid's offsets are 0.
    """

    def __init__(self, model: Model, purpose: str, with_offsets: bool = False) -> None:
        self.model = model
        self.frame = model.frame
        self.with_offsets = with_offsets
        self.packed = self.frame.in_memory(purpose)
        spec = self.frame.spec
        self._scope = Scope(self.packed.selection.table, spec.env, self.frame.formula_state.copy())
        self._observed: dict[str, Value] = {}
        self._warned: set[str] = set()
        self.nodes = spec.predictor_nodes if with_offsets else spec.formula.variables
        # The exposure in a hurdle's zero part is a term, but not one that the user wrote as a predictor.
        written = spec.written_formula or spec.formula
        self.predictors = data_columns(self.frame, written.variables.values())
        self.columns = {name: self._read_column(name) for name in data_columns(self.frame, self.nodes.values())}

    def observed(self, node: Node) -> Value:
        """An expression's value in the fit's rows."""
        if node.label not in self._observed:
            value = self._scope.variable(node)
            self._observed[node.label] = self.packed.selection.at_kept(value)
        return self._observed[node.label]

    def variables_using(self, name: str) -> list[Node]:
        return [node for node in self.frame.spec.formula.variables.values() if name in node.names()]

    def _read_column(self, name: str) -> Column:
        observed = self.observed(Name(name))
        if isinstance(observed, Factor | Logical):
            return factor_column(name, observed)
        column = number_column(name, observed)
        if name not in self.predictors:
            return column.at_mean(self._frequencies)
        variables = self.variables_using(name)
        levels = [self.frame.columns.kinds[node.label].levels for node in variables]
        if len(variables) == 1 and levels[0] and data_columns(self.frame, variables) == [name]:
            return column.on_levels_of(labelled(self.observed(variables[0])), levels[0])
        if has_two_values(column.numbers()) or any(is_used_as_labels(name, node) for node in variables):
            return column.at_distinct_values(is_discrete=True)
        if all(levels) and (steps := self.steps_in(name)):
            return column.in_bands(steps)
        is_cut = any(variable_levels not in ((), LOGICAL_LEVELS) for variable_levels in levels)
        if is_cut and len(pd.unique(column.numbers())) <= _MOST_DISTINCT_VALUES:
            return column.at_distinct_values(is_discrete=False)
        return column.at_mean(np.ones(self.model.frame.nobs))

    @cached_property
    def _frequencies(self) -> np.ndarray:
        if self.frame.weight_meaning is WeightMeaning.FREQUENCIES:
            return self.packed.block.row_weights()
        return np.ones(self.model.frame.nobs)

    def steps_in(self, name: str) -> list[Value]:
        """The observed values of the steps in this column alone; none if it also enters in another way."""
        steps = []
        waiting = self.variables_using(name)
        while waiting:
            node = waiting.pop()
            may_be_step = is_step(node) or calls_user_function(self.frame, node)
            if may_be_step and data_columns(self.frame, [node]) == [name]:
                steps.append(self.observed(node))
            elif isinstance(node, Name):
                return []
            else:
                waiting += [child for child in node.children if name in child.names()]
        return steps

    def named(self, names: object) -> list[str]:
        """Column names from users' words: a name, a term such as log(x) or a:b, or a list of them."""
        if names is None:
            return []
        items = list(names) if isinstance(names, Iterable) and pd.api.types.is_list_like(names) else [names]
        columns = []
        for item in items:
            if not isinstance(item, str):
                raise ArgumentError(f'Predictors are given by name, as in "x" or ["x", "g"], not as {names!r}.')
            is_whole = item in self.columns or item in self.nodes
            pieces = [item] if is_whole else [piece.strip() for piece in item.replace("*", ":").split(":")]
            for piece in pieces:
                columns += self._columns_in(piece)
        return list(dict.fromkeys(columns))

    def _columns_in(self, piece: str) -> list[str]:
        names = self.nodes[piece].names() if piece in self.nodes else [piece]
        columns = [name for name in names if name in self.columns]
        if not columns:
            raise ArgumentError(
                f"{piece} is not a predictor of the model.{suggestion(piece, self.columns)} "
                f"It has {listing(self.predictors, 10) or 'none'}."
            )
        return columns

    def choose(self, at: Mapping[str, object] | None) -> None:
        """Replace some columns' settings by a user's."""
        if not (at is None or isinstance(at, Mapping)):
            raise ArgumentError('at must be a dict of values by column, such as {"x": [1, 2]}.')
        for key, choice in (at or {}).items():
            name = self.named(key)[0]
            self.columns[name] = self.columns[name].at_chosen(choice)

    def hold_numbers_among(self, rows: np.ndarray) -> None:
        """Move the numbers that are held at their means to their means in the rows of this mask."""
        for name, column in self.columns.items():
            if column.codes is None and not column.is_chosen:
                self.columns[name] = column.at_mean(rows if name in self.predictors else rows * self._frequencies)

    def scope_at(self, places: pd.DataFrame) -> Scope:
        """Rows at the settings whose places are in the frame. A column that it lacks is at its first setting."""
        first = np.zeros(len(places), np.intp)
        values = {
            name: take(column.settings, places[name].to_numpy() if name in places else first)
            for name, column in self.columns.items()
        }
        return self.frame.scope_over(values, len(places))

    def block_at(self, places: pd.DataFrame) -> Block:
        """Rows of the design. It warns, once, of settings that a function doubts, as those beyond a spline's knots."""
        scope = self.scope_at(places)
        values = scope.variables(self.nodes)
        for message in scope.row_warnings:
            if message not in self._warned:
                self._warned.add(message)
                warn(message.replace("{}", "the reference grid"))
        return self._block(values, len(places))

    @cached_property
    def row_nodes(self) -> dict[str, Node]:
        """The expressions that a row's expected count rests on."""
        nodes = self.frame.spec.predictor_nodes
        return nodes | {node.label: node for node in self._multipliers}

    @cached_property
    def _multipliers(self) -> list[Node]:
        """The exposures that are no offsets: those under other links than the log, and the weights of a rate."""
        spec = self.frame.spec
        multipliers = [spec.multiplier] if spec.multiplier else []
        if self.frame.weight_meaning is WeightMeaning.EXPOSURES and "weights" in spec.extras:
            multipliers.append(spec.extras["weights"])
        return multipliers

    def evaluate_with(self, node: Node, changed: Mapping[str, Value]) -> Value:
        """An expression's value in the fit's rows, after some columns are changed."""
        values = {name: self.observed(Name(name)) for name in data_columns(self.frame, [node])}
        return self.frame.scope_over(values | dict(changed), self.model.frame.nobs).variable(node)

    def observed_rows_at(self, settings: Mapping[str, Value]) -> Block:
        """The fit's rows, with each of these columns at one value throughout."""
        everywhere = np.zeros(self.model.frame.nobs, np.intp)
        changed = {name: take(setting, everywhere) for name, setting in settings.items()}
        affected = [node for node in self.row_nodes.values() if not changed.keys().isdisjoint(node.names())]
        return self.observed_rows_with({node.label: self.evaluate_with(node, changed) for node in affected})

    def observed_rows_with(self, changed: Mapping[str, Value]) -> Block:
        """The fit's rows with their offsets and exposures, and with new values for the expressions of these labels."""
        values = {label: self.observed(node) for label, node in self.row_nodes.items()} | dict(changed)
        block = self._block(values, self.model.frame.nobs)
        if self._multipliers:
            block.exposure = np.prod([numbers(values[node.label]) for node in self._multipliers], axis=0)
        return block

    def _block(self, values: Mapping[str, Value], rows: int) -> Block:
        """The design's rows from the values of its variables, and of its offsets if they are there."""
        if undefined := [label for label, value in values.items() if not is_clean(value)]:
            raise ArgumentError(f"{listing(undefined)} is undefined at some of these values of the predictors.")
        return self.frame.block_from(values, rows)


def level_combinations(grid: ReferenceGrid, names: list[str]) -> np.ndarray:
    """Columns x rows: each row's place among each column's settings; for a plain number, that of the nearest."""
    places = np.zeros((len(names), grid.model.frame.nobs), np.intp)
    for position, name in enumerate(names):
        column = grid.columns[name]
        if column.codes is None:
            settings = np.array(column.labels)
            places[position] = np.searchsorted((settings[1:] + settings[:-1]) / 2, column.numbers())
        else:
            places[position] = column.codes
    return places
