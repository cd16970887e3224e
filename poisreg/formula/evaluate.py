"""Evaluates expression trees over a table. Names reach the columns and `env`, and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from poisreg import limits
from poisreg.arrays import Mask
from poisreg.errors import DataError, FormulaError, LimitError, PoisregError, counted
from poisreg.formula import operators
from poisreg.formula.calls import find_function
from poisreg.formula.contrasts import Contrast
from poisreg.formula.convert import to_value
from poisreg.formula.factors import CONTRAST_NAMES
from poisreg.formula.learning import CallContext, map_in_one_pass
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.state import Categories, FormulaState
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Name, Node, Number, ReservedWord, Text, Unary
from poisreg.formula.text import read_number
from poisreg.formula.times import as_dates
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value, length, take, text_value

_FEW = 16  # so many columns need no check of the memory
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


class ColumnSource(Protocol):
    rows: int

    def __contains__(self, name: str) -> bool: ...
    def value(self, name: str) -> Value: ...
    def aligned(self, given: Any, name: str) -> Any: ...
    def unknown(self, name: str, also_known: list[str]) -> PoisregError: ...


class Scope:
    """`new_rows` marks rows other than the fit's, to which no outside vector belongs."""

    def __init__(
        self, table: ColumnSource, env: Mapping[str, Any], state: FormulaState, new_rows: bool = False
    ) -> None:
        self.table, self.env, self.state, self.new_rows = table, env, state, new_rows
        # Warnings, with {} where the rows go, and a mask of those rows. Whoever knows which rows count gives them.
        self.row_warnings: dict[str, Mask] = {}
        self.row_reads = 0
        self.constant_values = 0

    def variables(self, nodes: Mapping[str, Node]) -> dict[str, Value]:
        if len(nodes) > _FEW:
            self._require_room(nodes.values())
        return dict(zip(nodes, map_in_one_pass(self.variable, nodes.values()), strict=True))

    def variable(self, node: Node) -> Value:
        """The value of `node`, with one entry for each row."""
        before = self.row_reads
        value = self.evaluate(node)
        if value is None or isinstance(value, Contrast):
            raise FormulaError(f"{node.label} is not a column of values.")
        size, rows = length(value), self.table.rows
        if size != 1 and self.row_reads == before and (self.new_rows or self.state.is_partition):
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
            case ReservedWord():
                return _RESERVED[node.label]
            case Bracket():
                return self.evaluate(node.children[0])
            case FunctionCall() | Chain() | Unary():
                return self._apply(node)
        raise FormulaError("A dot stands for the other columns only as a term on the right of ~.")

    def _apply(self, node: FunctionCall | Chain | Unary) -> Any:
        before = self.row_reads
        if isinstance(node, FunctionCall):
            function = find_function(node.function, self.env)
        if len(node.children) > _FEW:
            self._require_room(node.children)
        values = map_in_one_pass(lambda child: self._argument(node, child), node.children)
        is_constant = self.row_reads == before
        try:
            if isinstance(node, Unary):
                result = operators.unary(node.operator, values[0])
            elif isinstance(node, Chain):
                result = values[0]
                for symbol, value in zip(node.operators, values[1:], strict=True):
                    result = operators.binary(symbol, result, value)
            else:
                # A function of constants has nothing to learn from the rows.
                labels = tuple(child.label for child in node.children)
                state, rows = (FormulaState(), 0) if is_constant else (self.state, self.table.rows)
                row_warnings = {} if is_constant else self.row_warnings
                call = CallContext(node.label, labels, state, node.keywords, rows, self.new_rows, row_warnings)
                result = function(call, list(zip(node.keywords, values, strict=True)))
        except (FormulaError, ValueError, TypeError, IndexError, OverflowError) as error:
            if isinstance(error, PoisregError) and not isinstance(error, FormulaError):
                raise
            raise FormulaError(f"{node.label} cannot be evaluated: {str(error).rstrip('.')}.") from error
        if is_constant and isinstance(result, Value):
            self._count_constants(length(result))
        return result

    def _require_room(self, nodes: Iterable[Node]) -> None:
        """Refuse to compute more columns at once than the memory holds."""
        count = sum(bool(node.children and node.names()) for node in nodes)
        limits.require_memory(count * self.table.rows, "Evaluating the formula", "Use fewer terms, or a Dask frame.")

    def _count_constants(self, count: int) -> None:
        self.constant_values += count
        if self.constant_values > (most := max(limits.CONSTANT_VALUES, 4 * self.table.rows)):
            raise LimitError(f"The formula's sequences are too long: the limit is {most:,} values in all.")

    def _argument(self, parent: Node, child: Node) -> Any:
        names_contrast = isinstance(parent, FunctionCall) and parent.function == "C" and child is not parent.children[0]
        if names_contrast and child.label in CONTRAST_NAMES:
            return CONTRAST_NAMES[child.label]
        return self.evaluate(child)

    def _lookup(self, node: Name) -> Any:
        name, origins = node.name, self.state.origins
        origin = origins.get(name)
        if origin != "constant" and name in self.table:
            self.row_reads += 1
            if not self.new_rows:
                origins[name] = "column"
            return self._as_learnt(name, self.table.value(name))
        if origin == "outside vector" and self.new_rows:
            raise DataError(
                f"{name.strip('()')} was given as an array or Series, which belongs to the rows of the fit and "
                "is never reused for new rows. Make it a column of the data, and fit again with its name."
            )
        if name in self.env and origin != "column":
            return self._outside(name)
        if name in _CONSTANTS and origin != "column":
            origins[name] = "constant"
            return _CONSTANTS[name]
        raise self.table.unknown(name, [] if self.new_rows else list(self.env))

    def _outside(self, name: str) -> Value:
        if self.new_rows:
            return to_value(self.env[name], name)
        value = to_value(self.table.aligned(self.env[name], name), name.strip("()"))
        per_row = length(value) == self.table.rows > 1 and not self.state.is_partition
        self.state.origins[name] = "outside vector" if per_row else "constant"
        self.row_reads += per_row
        return self._as_learnt(name, value) if per_row else value

    def _as_learnt(self, name: str, value: Value) -> Value:
        """A column as the kind that it was in the fit: new rows may give a level as a number, or the reverse."""
        width = len(value.suffixes) if isinstance(value, Matrix) else 1
        if width != (learnt_width := self.state.widths.setdefault(name, width)):
            raise DataError(f"{name} has {counted(width, 'column')} here, and had {learnt_width} in the fit.")
        if isinstance(value, Times) and value.are_dates:
            self.state.time_zones.setdefault(name, value.zone)
        if name in self.state.time_zones:
            return as_dates(value, self.state.time_zones[name], name)
        if not isinstance(value, Factor):
            if name not in self.state.categories:
                return value
            value = replace(labelled(value), name=name)
        elif self.new_rows and name not in self.state.categories:
            parsed = [read_number(label) for label in value.levels]
            return (
                Factor(value.codes, value.levels, True, name=name) if None in parsed else value.lookup(parsed, np.nan)
            )
        categories = Categories(True) if value.is_text else Categories(False, value.levels, value.ordered)
        learnt = self.state.categories.setdefault(name, categories)
        if learnt.is_text:
            return value if value.is_text else Factor(value.codes, value.levels, is_text=True, name=name)
        _, levels, ordered = learnt
        value = on_levels(value, levels)
        return value if value.ordered == ordered else replace(value, ordered=ordered)
