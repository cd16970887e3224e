"""An expression of a formula as text that reads back to the very same expression."""

import math

from poisreg.formula.parser import parse_expression
from poisreg.formula.syntax import Name, Node, Number, with_leaves
from poisreg.frame.spec import ROW_ARGUMENTS
from poisreg.saving.entries import Entry

# An argument that was given as an array has a name such as `(weights)`, which prints as <weights>.
_ARRAY_LABELS = {f"({argument})": f"<{argument}>" for argument in ROW_ARGUMENTS}


def expression_text(node: Node) -> str:
    """Its label, but with all the digits of its numbers. A label has R's 15, and a double may need 17."""
    return with_leaves(node, _spelt_exactly).label


def _spelt_exactly(leaf: Node) -> Node:
    if isinstance(leaf, Name):
        return Name(leaf.name)
    if isinstance(leaf, Number) and math.isfinite(leaf.value) and float(leaf.label) != leaf.value:
        exact = Number(leaf.value)
        exact.label = repr(leaf.value)
        return exact
    return leaf


def read_expression(entry: Entry) -> Node:
    """By the reader of formulas, which runs no code."""
    return with_leaves(parse_expression(entry.text()), _with_array_label)


def _with_array_label(leaf: Node) -> Node:
    if isinstance(leaf, Name) and leaf.name in _ARRAY_LABELS:
        return Name(leaf.name, _ARRAY_LABELS[leaf.name])
    return leaf
