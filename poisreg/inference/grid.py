"""The data's columns as things to vary: the levels of some, and a typical value and range for the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.fitting.model import Model
from poisreg.formula.convert import to_value
from poisreg.formula.evaluate import Scope
from poisreg.formula.levels import labelled, present_levels
from poisreg.formula.memory import Memory
from poisreg.formula.syntax import Name, Node
from poisreg.formula.text import sort_labels
from poisreg.formula.values import Factor, Logical, Times, Value, length, numbers, take
from poisreg.sample.packing import pack
from poisreg.sample.rows import read_new_rows
from poisreg.sample.table import Table

_MOST_VALUES = 1000


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    observed: Value  # in the fit's rows
    settings: Value  # its levels, or else its mean
    labels: list[Any]  # of the settings
    is_discrete: bool

    def numbers(self) -> np.ndarray:
        return self.observed.values if isinstance(self.observed, Times) else numbers(self.observed)

    def holding(self, values: np.ndarray) -> Value:
        """Numbers as this column's kind of value."""
        return replace(self.observed, values=values) if isinstance(self.observed, Times) else values

    def set_to(self, given: object) -> "Column":
        settings = to_value(given, self.name)
        factor = labelled(settings)
        if not len(factor.codes) or (factor.codes < 0).any():
            raise ArgumentError(f"at needs one or more values for {self.name}, and none of them may be missing.")
        labels = settings.tolist() if isinstance(settings, np.ndarray) else [factor.levels[c] for c in factor.codes]
        return replace(self, settings=settings, labels=labels)


class _ValueTable(Table):
    """Columns that are values already."""

    def __init__(self, values: Mapping[str, Value], rows: int) -> None:
        super().__init__({})
        self.values, self.rows, self.index = values, rows, pd.RangeIndex(rows)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def value(self, name: str) -> Value:
        return self.values[name]


class Grid:
    def __init__(self, model: Model, purpose: str) -> None:
        self.model, self.sample = model, model.sample
        self.packed = self.sample.in_memory(purpose)
        recipe, facts = self.sample.recipe, self.sample.memory.facts
        self.scope = Scope(self.packed.table, recipe.env, Memory(dict(facts)))
        self.columns = {name: self._column(name) for name in self._varying(recipe.formula.variables.values())}

    def _varying(self, nodes: Iterable[Node]) -> list[str]:
        """The names in these expressions that have a value for each row."""
        names, facts = dict.fromkeys(name for node in nodes for name in node.names()), self.sample.memory.facts
        return [name for name in names if facts.get(("origin", name), "constant") != "constant"]

    def _observed(self, node: Node) -> Value:
        value = self.scope.variable(node)
        return value if self.packed.kept is None else take(value, self.packed.kept)

    def _column(self, name: str) -> Column:
        observed, kinds = self._observed(Name(name)), self.sample.plan.kinds
        users = [node for node in self.sample.recipe.formula.variables.values() if name in node.names()]
        if isinstance(observed, Factor):
            present = present_levels(observed)
            labels = (
                sort_labels(present) if observed.is_text else [level for level in observed.levels if level in present]
            )
            places = {level: code for code, level in enumerate(observed.levels)}
            settings = replace(observed, codes=np.array([places[label] for label in labels]))
            return Column(name, observed, settings, list(labels), True)
        if isinstance(observed, Logical):
            return Column(name, observed, Logical(np.array([0.0, 1.0])), ["FALSE", "TRUE"], True)
        column = Column(name, observed, observed, [], False)
        values, makes_factors = column.numbers(), all(kinds[node.label].levels for node in users)
        if makes_factors and len(users) == 1 and len(set(users[0].names()) & set(self.sample.data.names)) <= 1:
            # One of the column's own values stands for each level, be it of factor(x) or of cut(x, 3).
            factor, levels = labelled(self._observed(users[0])), kinds[users[0].label].levels
            codes, first = np.unique(factor.codes, return_index=True)
            rows = {factor.levels[code]: row for code, row in zip(codes, first, strict=True)}
            labels = [level for level in levels if level in rows]
            return Column(name, observed, column.holding(values[[rows[label] for label in labels]]), labels, True)
        known = values[~np.isnan(values)]
        is_binary = bool(np.all((known == known.min()) | (known == known.max()))) and known.min() < known.max()
        if is_binary or (makes_factors and len(pd.unique(known)) <= _MOST_VALUES):
            distinct = np.unique(known)
            return Column(name, observed, column.holding(distinct), distinct.tolist(), True)
        return replace(column, settings=column.holding(known.mean(keepdims=True)), labels=[float(known.mean())])

    def named(self, names: object) -> list[str]:
        """Column names from users' words: a name, a term such as log(x) or a:b, or a list of them."""
        variables, found = self.sample.recipe.formula.variables, []
        items = [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]  # type: ignore[call-overload]
        for item in items:
            if not isinstance(item, str):
                raise ArgumentError(f'Predictors are given by name, as in "x" or ["x", "g"], not as {names!r}.')
            whole = item in self.columns or item in variables
            for piece in [item] if whole else [piece.strip() for piece in item.replace("*", ":").split(":")]:
                inside = variables[piece].names() if piece in variables else [piece]
                if not (own := [name for name in inside if name in self.columns]):
                    raise ArgumentError(
                        f"{piece} is not a predictor of the model.{suggestion(piece, self.columns)} "
                        f"It has {listing(list(self.columns), 10) or 'none'}."
                    )
                found += own
        return list(dict.fromkeys(found))

    def hold(self, at: Mapping[str, object] | None) -> None:
        if not (at is None or isinstance(at, Mapping)):
            raise ArgumentError('at must be a dict of values by column, such as {"x": [1, 2]}.')
        for key, given in (at or {}).items():
            name = self.named(key)[0]
            self.columns[name] = self.columns[name].set_to(given)

    def _block(self, values: Mapping[str, Value], rows: int, with_offsets: bool = False) -> Block:
        memory = Memory(dict(self.sample.memory.facts))
        found = read_new_rows(_ValueTable(values, rows), memory, self.sample.recipe, with_offsets)
        if len(found) < rows:
            raise ArgumentError("The model's terms are undefined at some of these values of its predictors.")
        return pack(found, self.sample.plan, self.sample.threads).block.gathered()

    def crossed(self, names: list[str]) -> Block:
        """Every combination of these columns' settings, the first varying fastest, with no offset."""
        sizes = [length(self.columns[name].settings) for name in names]
        rows = int(np.prod(sizes, dtype=float))
        if rows > 5_000_000:
            raise ArgumentError(f"The grid over {listing(names)} has {rows:,} cells. Fix some of them with at=.")
        places = dict(zip(names, np.unravel_index(np.arange(rows), sizes, order="F"), strict=True)) if names else {}
        first = np.zeros(rows, np.intp)
        return self._block({name: take(c.settings, places.get(name, first)) for name, c in self.columns.items()}, rows)

    def observed_but(self, name: str, value: Value) -> Block:
        """The fit's own rows and offsets, with one column changed."""
        own = self.packed.block
        values = {key: column.observed for key, column in self.columns.items()}
        values[name] = value if length(value) == len(own) else take(value, np.zeros(len(own), np.intp))
        in_offsets = self._varying(node for nodes in self.sample.recipe.offsets for node in nodes)
        if name in in_offsets:
            values = {key: self._observed(Name(key)) for key in in_offsets} | values
            return replace(self._block(values, len(own), with_offsets=True), weights=own.weights)
        return replace(self._block(values, len(own)), offsets=own.offsets, weights=own.weights)
