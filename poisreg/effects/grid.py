"""The reference grid: the columns that a model reads, each with its settings, and rows of the design made from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.effects.columns import GridColumn, factor_column, number_column
from poisreg.effects.expressions import (
    calls_user_function,
    columns_named,
    data_columns,
    explanatory_columns,
    is_step,
    is_used_as_labels,
)
from poisreg.effects.fitted_rows import FittedRows, checked_block
from poisreg.errors import ArgumentError, warn
from poisreg.formula.evaluate import Scope
from poisreg.formula.levels import LOGICAL_LEVELS, labelled
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Factor, Logical, Value, numbers, take
from poisreg.frame.spec import names_in
from poisreg.models.model import Model
from poisreg.predictors import Predictor

# A number that is both cut into bands and used as it is gets averaged over its values, as in R. With more values
# than this the grid would be too large, and it is held at its mean.
_MOST_DISTINCT_VALUES = 1000


class ReferenceGrid:
    """As in R's emmeans, a factor has a setting for each level, and a number is held at its mean.

    Attributes:
        exposures: The offsets, or the exposure that is none, whose columns are on the grid too. Other offsets are 0.
        explanatory: The names of the columns behind the terms that the user wrote.
        absorbed: Those behind any absorbed factors.
        columns: All those, and any behind the exposures or the random terms that count, with their settings.
    """

    def __init__(self, model: Model, purpose: str, exposures: Sequence[Node] = ()) -> None:
        self.model = model
        self.frame = model.frame
        self.exposures = exposures
        self.rows = FittedRows(self.frame, purpose)
        self._warned: set[str] = set()
        spec = self.frame.spec
        self._nodes = spec.term_nodes | spec.random_nodes | {node.label: node for node in exposures}
        self.explanatory = explanatory_columns(self.frame)
        self.absorbed = data_columns(self.frame, spec.absorbed_nodes.values())
        self.columns = {name: self._default_column(name) for name in data_columns(self.frame, self._nodes.values())}

    # The settings

    def _default_column(self, name: str) -> GridColumn:
        observed = self.rows.observed(Name(name))
        if isinstance(observed, Factor | Logical):
            return factor_column(name, observed)
        column = number_column(name, observed)
        if name in self.frame.spec.absorbed_nodes or self._labels_random_effects(name):
            return column.at_distinct_values(is_discrete=True)
        is_in_terms = name in self.explanatory or name in self.absorbed
        if is_in_terms and (with_levels := self._with_levels(column)):
            return with_levels
        return column.at_mean(self._weights_for_mean(name))

    def _labels_random_effects(self, name: str) -> bool:
        """Whether the number tells the groups apart, or the levels of a factor whose effect varies between them."""
        spec = self.frame.spec
        if spec.random == "fitted" and name in names_in(spec.formula.groups):
            return True
        of_random_terms_only = [node for label, node in spec.random_nodes.items() if label not in spec.term_nodes]
        return any(is_used_as_labels(name, node) for node in of_random_terms_only)

    def _with_levels(self, column: GridColumn) -> GridColumn | None:
        """A number with several settings, if the model treats it as a factor. At its mean it might have no level."""
        name = column.name
        variables = self.variables_using(name)
        level_sets = [self.frame.columns.levels_of(variable.label) for variable in variables]
        are_all_factors = all(level_sets)
        makes_one_factor = are_all_factors and len(variables) == 1 and data_columns(self.frame, variables) == [name]
        if makes_one_factor:  # as in factor(x) or cut(x, 3)
            return column.at_levels_of(labelled(self.rows.observed(variables[0])), level_sets[0])
        if column.has_two_values() or any(is_used_as_labels(name, variable) for variable in variables):
            return column.at_distinct_values(is_discrete=True)
        if are_all_factors and (steps := self.steps_in(name)):
            return column.at_bands(steps)
        is_cut = any(levels and levels != LOGICAL_LEVELS for levels in level_sets)
        if is_cut and len(pd.unique(column.numbers())) <= _MOST_DISTINCT_VALUES:
            return column.at_distinct_values(is_discrete=False)
        return None

    def _weights_for_mean(self, name: str) -> Floats | None:
        """As in R, an explanatory number's mean takes no weights. A typical exposure is that of the observations."""
        return None if name in self.explanatory else self.rows.frequencies()

    def choose(self, at: Mapping[str, object]) -> None:
        """Replace some columns' settings by a user's, as `read_at` gives them."""
        for key, choice in at.items():
            name = self.column_names(key)[0]
            self.columns[name] = self.columns[name].at_chosen(choice)

    def hold_numbers_among(self, is_kept: Mask) -> None:
        """Move the numbers that are held at their means to their means in these rows."""
        for name, column in self.columns.items():
            if column.codes is None and not column.is_chosen:
                weights = self._weights_for_mean(name)
                self.columns[name] = column.at_mean(is_kept * (1.0 if weights is None else weights))

    # How the formula uses a column

    def variables_using(self, name: str) -> list[Node]:
        return [node for node in self.frame.spec.term_nodes.values() if name in node.names()]

    def steps_in(self, name: str) -> list[Value]:
        """The observed values of the steps in this column alone, such as x > 2; none if it also enters otherwise."""
        steps = []
        to_search = self.variables_using(name)
        while to_search:
            node = to_search.pop()
            may_be_step = is_step(node) or calls_user_function(self.frame, node)
            if may_be_step and data_columns(self.frame, [node]) == [name]:
                steps.append(self.rows.observed(node))
            elif isinstance(node, Name):
                return []
            else:
                to_search += [child for child in node.children if name in child.names()]
        return steps

    def column_names(self, terms: object) -> list[str]:
        """The columns that a user means by a name, a term such as log(x) or a:b, or a list of those."""
        return columns_named(self.frame, terms, self._nodes)

    # Rows of the grid

    def values_at(self, combinations: pd.DataFrame, names: Iterable[str]) -> dict[str, Value]:
        """These columns at the settings whose codes are in the frame. One that it lacks is at its first."""
        first = np.zeros(len(combinations), np.intp)
        values = {}
        for name in names:
            codes = combinations[name].to_numpy() if name in combinations else first
            values[name] = take(self.columns[name].settings, codes)
        return values

    def scope_at(self, combinations: pd.DataFrame) -> Scope:
        """The same for all columns, as a scope in which to evaluate the formula."""
        return self.frame.scope_over(self.values_at(combinations, self.columns), len(combinations))

    def block_at(self, combinations: pd.DataFrame) -> Block:
        """Those rows of the design. A function's warning, as of values beyond a spline's knots, is given once."""
        scope = self.scope_at(combinations)
        values = scope.variables(self._nodes)
        for message in scope.row_warnings:
            if message not in self._warned:
                self._warned.add(message)
                warn(message.replace("{}", "the reference grid"))
        block = checked_block(self.frame, values, len(combinations))
        return replace(block, offsets=self._offsets_among(values), exposure=self._direct_exposure_among(values))

    def _offsets_among(self, values: Mapping[str, Value]) -> dict[Predictor, Floats]:
        """Only those on the grid. A term log(t) has the label of the offset log(t), but must not pass for it."""
        offsets = {}
        for predictor, nodes in self.frame.spec.offsets.items():
            if on_grid := [numbers(values[node.label]) for node in nodes if node in self.exposures]:
                offsets[predictor] = np.sum(on_grid, axis=0)
        return offsets

    def _direct_exposure_among(self, values: Mapping[str, Value]) -> Floats | None:
        node = self.frame.spec.direct_exposure
        if node is None or node not in self.exposures:
            return None
        exposures = numbers(values[node.label])
        if (exposures <= 0).any():
            raise ArgumentError(f"The exposure {node.label} must be positive in at=.")
        return exposures


def read_at(model: Model, at: object) -> dict[str, object]:
    """A user's `at=`. An exposure or an offset that was given as an array goes by the name of its argument."""
    if at is None:
        return {}
    if not isinstance(at, Mapping):
        raise ArgumentError('at must be a dict of values by column, such as {"x": [1, 2]}.')
    known = data_columns(model.frame, model.frame.spec.predictor_nodes.values())
    settings = {}
    for key, choice in at.items():
        names_argument = key not in known and f"({key})" in known
        settings[f"({key})" if names_argument else key] = choice
    return settings


def level_combinations(grid: ReferenceGrid, names: list[str]) -> Integers:
    """Columns x rows: each fitted row's code in these columns. A plain number has that of the nearest setting."""
    codes = np.zeros((len(names), grid.frame.nobs), np.intp)
    for position, name in enumerate(names):
        column = grid.columns[name]
        if column.codes is None:
            order = np.argsort(column.setting_numbers())
            settings = column.setting_numbers()[order]
            midpoints = (settings[1:] + settings[:-1]) / 2
            codes[position] = order[np.searchsorted(midpoints, column.numbers())]
        else:
            codes[position] = column.codes
    return codes
