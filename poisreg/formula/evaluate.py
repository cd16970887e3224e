"""Evaluates expression trees over a table. Names reach the columns and `env`, and nothing else."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from poisreg.errors import DataError, FormulaError, PoisregError
from poisreg.formula import operators
from poisreg.formula.calls import find_function
from poisreg.formula.contrasts import Contrast
from poisreg.formula.convert import to_value
from poisreg.formula.factors import CONTRAST_NAMES
from poisreg.formula.levels import labelled, merge_orders, on_levels
from poisreg.formula.memory import Context, Memory, each
from poisreg.formula.syntax import Bracket, Call, Chain, Constant, Name, Node, Number, Text, Unary
from poisreg.formula.values import Factor, Logical, Value, length, take, text_value

_TRUE, _FALSE = Logical(np.ones(1)), Logical(np.zeros(1))
_RESERVED = {
    "TRUE": _TRUE,
    "True": _TRUE,
    "FALSE": _FALSE,
    "False": _FALSE,
    "NULL": None,
    "None": None,
    "NA": Logical(np.array([np.nan])),
    "NaN": np.array([np.nan]),
    "Inf": np.array([np.inf]),
}
# A column of the same name comes before these.
_CONSTANTS = {
    "T": _TRUE,
    "F": _FALSE,
    "np.nan": _RESERVED["NaN"],
    "np.inf": _RESERVED["Inf"],
    **dict.fromkeys(("pi", "np.pi", "math.pi"), np.array([np.pi])),
    "np.e": np.array([np.e]),
}


class Columns(Protocol):
    rows: int

    def __contains__(self, name: str) -> bool: ...
    def value(self, name: str) -> Value: ...
    def aligned(self, given: Any, name: str) -> Any: ...
    def unknown(self, name: str, also_known: list[str]) -> PoisregError: ...


class Scope:
    """`new_rows` marks rows other than the fit's, to which no outside vector belongs."""

    def __init__(self, table: Columns, env: Mapping[str, Any], memory: Memory, new_rows: bool = False) -> None:
        self.table, self.env, self.memory, self.new_rows = table, env, memory, new_rows
        self.row_reads = 0

    def variable(self, node: Node) -> Value:
        """The value of `node`, with one entry for each row."""
        before = self.row_reads
        value = self.evaluate(node)
        if value is None or isinstance(value, Contrast):
            raise FormulaError(f"{node.label} is not a column of values.")
        size, rows = length(value), self.table.rows
        if size != 1 and self.row_reads == before and (self.new_rows or self.memory.partial):
            raise DataError(f"{node.label} uses no column, so it has no values for these rows.")
        if size == rows:
            return value
        if size == 1:
            return take(value, np.zeros(rows, np.intp))
        raise DataError(f"{node.label} has {size:,} values, but the data has {rows:,} rows.")

    def evaluate(self, node: Node) -> Any:
        match node:
            case Name():
                return self._lookup(node)
            case Number():
                return np.array([node.value], dtype=float)
            case Text():
                return text_value(node.value)
            case Constant():
                return _RESERVED[node.label]
            case Bracket():
                return self.evaluate(node.children[0])
            case Call() | Chain() | Unary():
                return self._apply(node)
        raise FormulaError("A dot stands for the other columns only as a term on the right of ~.")

    def _apply(self, node: Call | Chain | Unary) -> Any:
        before = self.row_reads
        if isinstance(node, Call):
            function = find_function(node.function, self.env)
        values = each(lambda child: self._argument(node, child), node.children)
        try:
            if isinstance(node, Unary):
                return operators.unary(node.operator, values[0])
            if isinstance(node, Chain):
                result = values[0]
                for symbol, value in zip(node.operators, values[1:], strict=True):
                    result = operators.binary(symbol, result, value)
                return result
            # A function of constants has nothing to learn from the rows.
            memory = self.memory if self.row_reads > before else Memory()
            call = Context(node.label, tuple(child.label for child in node.children), memory)
            return function(call, list(zip(node.keywords, values, strict=True)))
        except (FormulaError, ValueError, TypeError, IndexError, OverflowError) as error:
            if isinstance(error, PoisregError) and not isinstance(error, FormulaError):
                raise
            raise FormulaError(f"{node.label} cannot be evaluated: {str(error).rstrip('.')}.") from error

    def _argument(self, parent: Node, child: Node) -> Any:
        names_contrast = isinstance(parent, Call) and parent.function == "C" and child is not parent.children[0]
        if names_contrast and child.label in CONTRAST_NAMES:
            return CONTRAST_NAMES[child.label]
        return self.evaluate(child)

    def _lookup(self, node: Name) -> Any:
        name, facts = node.name, self.memory.facts
        origin = facts.get(("origin", name))
        if origin != "constant" and name in self.table:
            self.row_reads += 1
            if not self.new_rows:
                facts["origin", name] = "column"
            return self._as_learnt(name, self.table.value(name))
        if origin == "outside" and self.new_rows:
            raise DataError(
                f"{name.strip('()')} was given as an array or Series, which belongs to the rows of the fit and "
                "is never reused for new rows. Make it a column of the data, and fit again with its name."
            )
        if name in self.env and origin != "column":
            return self._outside(name)
        if name in _CONSTANTS and origin != "column":
            facts["origin", name] = "constant"
            return _CONSTANTS[name]
        raise self.table.unknown(name, [] if self.new_rows else list(self.env))

    def _outside(self, name: str) -> Value:
        if self.new_rows:
            return to_value(self.env[name], name)
        value = to_value(self.table.aligned(self.env[name], name), name)
        per_row = length(value) == self.table.rows > 1 and not self.memory.partial
        self.memory.facts["origin", name] = "outside" if per_row else "constant"
        self.row_reads += per_row
        return self._as_learnt(name, value) if per_row else value

    def _as_learnt(self, name: str, value: Value) -> Value:
        """A column as the kind that it was in the fit: new rows may give a level as a number."""
        key = ("categories", name)
        if not isinstance(value, Factor):
            if key not in self.memory.facts:
                return value
            value = replace(labelled(value), name=name)
        elif self.new_rows and key not in self.memory.facts:
            return value
        if value.is_text and key not in self.memory.facts:
            self.memory.facts[key] = None
        found = value
        learnt = self.memory.learn(key, lambda: (found.levels, found.ordered), _merge_categories)
        if learnt is None:
            return value if value.is_text else Factor(value.codes, value.levels, is_text=True, name=name)
        levels, ordered = learnt
        value = on_levels(value, levels)
        return value if value.ordered == ordered else replace(value, ordered=ordered)


def _merge_categories(first: tuple[tuple[str, ...], bool], second: tuple[tuple[str, ...], bool]) -> tuple:
    return merge_orders(first[0], second[0]), first[1] or second[1]
