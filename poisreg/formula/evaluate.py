"""Evaluates expression trees over a table. A name reaches the columns and `env`, and nothing else."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from poisreg import limits
from poisreg.arrays import Mask
from poisreg.errors import DataError, FormulaError, LimitError, PoisregError, counted
from poisreg.formula import operators
from poisreg.formula.calls import find_function
from poisreg.formula.contrasts import Contrast
from poisreg.formula.convert import to_value
from poisreg.formula.functions.factors import CONTRASTS_BY_BARE_NAME
from poisreg.formula.learning import CallContext, map_in_one_pass
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.state import Categories, FormulaState
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Name, Node, Number, ReservedWord, Text, Unary
from poisreg.formula.times import as_dates
from poisreg.formula.values import (
    VALUE_CLASSES,
    Argument,
    Factor,
    Logical,
    Matrix,
    Times,
    Value,
    length,
    take,
    text_value,
)

_FEW_COLUMNS = 16  # so many need no check of the memory
_CONSTANT_VALUES_PER_ROW = 4  # large data may well have a few constants of its own length, such as 1:n

_TRUE = Logical(np.ones(1))
_FALSE = Logical(np.zeros(1))
_RESERVED_WORDS: dict[str, Value | None] = {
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
_CONSTANTS: dict[str, Value] = {
    "T": _TRUE,
    "F": _FALSE,
    "pi": np.array([np.pi]),
    "math.pi": np.array([np.pi]),
    "np.pi": np.array([np.pi]),
    "np.e": np.array([np.e]),
    "np.nan": np.array([np.nan]),
    "np.inf": np.array([np.inf]),
}


class ColumnSource(Protocol):
    """What evaluation needs of the data."""

    rows: int

    def __contains__(self, name: str) -> bool: ...

    def value(self, name: str) -> Value: ...

    def aligned(self, vector: object, name: str, /) -> object:
        """A vector from outside the data, in the order of the data's rows."""

    def unknown(self, name: str, also_known: list[str] | None, /) -> PoisregError:
        """The error for a name that is no column. `also_known` has the names in `env`, if that could supply it."""


class Scope:
    """The names that a formula can see. `new_rows` marks rows other than the fit's."""

    def __init__(
        self, table: ColumnSource, env: Mapping[str, object], state: FormulaState, new_rows: bool = False
    ) -> None:
        self.table = table
        self.env = env
        self.state = state
        self.new_rows = new_rows
        # Each warning has {} where its rows go, and a mask of them. The caller knows which rows count, and gives it.
        self.row_warnings: dict[str, Mask] = {}
        # An expression is a constant if this count does not rise while it is evaluated.
        self._column_reads = 0
        self._constant_values = 0

    def variables(self, nodes: Mapping[str, Node]) -> dict[str, Value]:
        if len(nodes) > _FEW_COLUMNS:
            self._require_memory(nodes.values())
        return dict(zip(nodes, map_in_one_pass(self.variable, nodes.values()), strict=True))

    def variable(self, node: Node) -> Value:
        """The value of `node`, with one entry for each row."""
        reads_before = self._column_reads
        value = self.evaluate(node)
        if value is None or isinstance(value, Contrast):
            raise FormulaError(f"{node.label} is not a column of values.")
        size = length(value)
        rows = self.table.rows
        is_constant = self._column_reads == reads_before
        if is_constant and size != 1 and (self.new_rows or self.state.is_partition):
            raise DataError(f"{node.label} uses no column, so it has no values for these rows.")
        if size == rows:
            return value
        if size == 1:
            return take(value, np.zeros(rows, np.intp))
        raise DataError(f"{node.label} has {size:,} values, but the data has {rows:,} rows.")

    def evaluate(self, node: Node) -> Argument:
        match node:
            case Name():
                return self.lookup(node.name)
            case Number():
                return np.array([node.value], dtype=float)
            case Text():
                return text_value(node.value)
            case ReservedWord():
                return _RESERVED_WORDS[node.label]
            case Bracket(children=[inside]):
                return self.evaluate(inside)
            case FunctionCall() | Chain() | Unary():
                reads_before = self._column_reads
                result = self._call(node) if isinstance(node, FunctionCall) else self._operate(node)
                if self._column_reads == reads_before and isinstance(result, VALUE_CLASSES):
                    self._count_constant_values(length(result))
                return result
        raise FormulaError("A dot stands for the other columns only as a term on the right of ~.")

    def _operate(self, node: Chain | Unary) -> Argument:
        result, *others = self._arguments(node)
        with _blaming(node):
            if isinstance(node, Unary):
                return operators.unary(node.operator, result)
            for symbol, operand in zip(node.operators, others, strict=True):
                result = operators.binary(symbol, result, operand)
            return result

    def _call(self, node: FunctionCall) -> Argument:
        function = find_function(node.function, self.env)
        reads_before = self._column_reads
        arguments = list(zip(node.keywords, self._arguments(node), strict=True))
        labels = tuple(child.label for child in node.children)
        if self._column_reads == reads_before:  # a function of constants has nothing to learn from the rows
            call = CallContext(node.label, labels, FormulaState(), node.keywords)
        else:
            call = CallContext(
                node.label, labels, self.state, node.keywords, self.table.rows, self.new_rows, self.row_warnings
            )
        with _blaming(node):
            return function(call, arguments)

    def _arguments(self, node: Node) -> list[Argument]:
        if len(node.children) > _FEW_COLUMNS:
            self._require_memory(node.children)
        return map_in_one_pass(partial(self._argument, node), node.children)

    def _argument(self, parent: Node, child: Node) -> Argument:
        # In C(g, sum) the second argument names a contrast, and not a column.
        if isinstance(parent, FunctionCall) and parent.function == "C" and child is not parent.children[0]:
            return CONTRASTS_BY_BARE_NAME.get(child.label) or self.evaluate(child)
        return self.evaluate(child)

    def lookup(self, name: str) -> Value:
        """A column comes first, then `env`, then a constant such as pi. For new rows a name keeps its origin."""
        origin = self.state.origins.get(name)
        if name in self.table and origin != "constant":
            if not self.new_rows:
                self.state.origins[name] = "column"
            return self._read_column(name, self.table.value(name))
        if origin == "outside vector" and self.new_rows:
            raise DataError(
                f"{_as_user_wrote(name)} was given as an array or Series, which belongs to the rows of the fit and "
                "is never reused for new rows. Make it a column of the data, and fit again with its name."
            )
        if name in self.env and origin != "column":
            return self._from_env(name)
        if name in _CONSTANTS and origin != "column":
            self.state.origins[name] = "constant"
            return _CONSTANTS[name]
        raise self.table.unknown(name, None if self.new_rows else list(self.env))

    def _from_env(self, name: str) -> Value:
        if self.new_rows:
            return to_value(self.env[name], name)
        value = to_value(self.table.aligned(self.env[name], name), _as_user_wrote(name))
        has_one_for_each_row = self.table.rows > 1 and length(value) == self.table.rows
        if has_one_for_each_row and not self.state.is_partition:
            self.state.origins[name] = "outside vector"
            return self._read_column(name, value)
        self.state.origins[name] = "constant"
        return value

    def _read_column(self, name: str, value: Value) -> Value:
        """The column in the type that it had in the fit. The first reading records that type."""
        self._column_reads += 1
        state = self.state
        width = len(value.suffixes) if isinstance(value, Matrix) else 1
        width_in_fit = state.widths.setdefault(name, width)
        if width != width_in_fit:
            raise DataError(f"{name} has {counted(width, 'column')} here, and had {width_in_fit} in the fit.")

        if isinstance(value, Times) and value.are_dates:
            state.time_zones.setdefault(name, value.zone)
        if name in state.time_zones:
            return as_dates(value, state.time_zones[name], name)

        if isinstance(value, Factor) and name not in state.categories:
            if self.new_rows:  # it held numbers in the fit
                as_numbers = value.labels_as_numbers()
                return value.as_text() if as_numbers is None else as_numbers
            state.categories[name] = Categories.of(value)
        if name in state.categories:
            return _on_categories(value, state.categories[name], name)
        return value

    def _require_memory(self, nodes: Iterable[Node]) -> None:
        """Refuse to compute more columns at once than the memory holds."""
        computed = [node for node in nodes if node.children and node.names()]
        doubles = len(computed) * self.table.rows
        limits.require_memory(doubles, "Evaluating the formula", "Use fewer terms, or a Dask frame.")

    def _count_constant_values(self, count: int) -> None:
        self._constant_values += count
        most = max(limits.CONSTANT_VALUES, _CONSTANT_VALUES_PER_ROW * self.table.rows)
        if self._constant_values > most:
            raise LimitError(f"The formula's sequences are too long: the limit is {most:,} values in all.")


def _on_categories(value: Value, categories: Categories, name: str) -> Factor:
    """A column that held labels in the fit. New rows may give them as numbers, or with other categories."""
    factor = value if isinstance(value, Factor) else replace(labelled(value), name=name)
    if categories.is_text:
        return factor if factor.is_text else factor.as_text()
    factor = on_levels(factor, categories.levels)
    return factor if factor.ordered == categories.ordered else replace(factor, ordered=categories.ordered)


def _as_user_wrote(name: str) -> str:
    """An array that was passed as weights= is in `env` as "(weights)", as in R's model frame."""
    return name.strip("()")


@contextmanager
def _blaming(node: Node) -> Iterator[None]:
    """Name the expression in an error from its function or operator. Errors about the data name their column."""
    try:
        yield
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        if isinstance(error, PoisregError) and not isinstance(error, FormulaError):
            raise
        raise FormulaError(f"{node.label} cannot be evaluated: {str(error).rstrip('.')}.") from error
