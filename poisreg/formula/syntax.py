"""The tree of an R expression. Every node has a `label`, which is its text as R prints it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from poisreg.formatting import format_number

RESERVED_WORDS = frozenset({"TRUE", "FALSE", "True", "False", "NA", "NULL", "None", "Inf", "NaN"})
R_DIGITS = 15  # the significant digits with which R turns a number into text

_NEEDS_NO_BACKTICKS = re.compile(r"(?!\.\d)(?:[^\W\d]|\.)[\w.]*")
_PRINTED_WITHOUT_SPACES = frozenset({"/", "^", ":", "%%", "%/%"})


class Node:
    label: str
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, from left to right."""
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list[str]:
        """The names that it reads: x and n in log(x / n)."""
        return [node.name for node in self.walk() if isinstance(node, Name)]

    def calls(self) -> list[str]:
        """The functions that it calls: log in log(x / n)."""
        return [node.function for node in self.walk() if isinstance(node, FunctionCall)]

    def __repr__(self) -> str:
        return self.label


class Number(Node):
    def __init__(self, value: float) -> None:
        self.value = value
        self.label = format_number(value, R_DIGITS)


class Text(Node):
    def __init__(self, value: str) -> None:
        self.value = value
        self.label = json.dumps(value, ensure_ascii=False)


class ReservedWord(Node):
    """A word such as TRUE or NA, which no column can shadow."""

    def __init__(self, word: str) -> None:
        self.label = word


class Dot(Node):
    """All the other columns, or in `update` the old side of the formula."""

    label = "."


class Name(Node):
    def __init__(self, name: str, label: str | None = None) -> None:
        self.name = name
        self.label = label or _in_backticks_if_needed(name)


def _in_backticks_if_needed(name: str) -> str:
    if _NEEDS_NO_BACKTICKS.fullmatch(name) and name not in RESERVED_WORDS and name != ".":
        return name
    escaped = name.replace("\\", "\\\\").replace("`", "\\`")
    return f"`{escaped}`"


class FunctionCall(Node):
    """Each argument comes as its keyword, or None if it has none, and its expression."""

    def __init__(self, function: str, arguments: Sequence[tuple[str | None, Node]]) -> None:
        self.function = function
        self.keywords = tuple(keyword for keyword, _ in arguments)
        self.children = tuple(node for _, node in arguments)
        inside = ", ".join(f"{keyword} = {node.label}" if keyword else node.label for keyword, node in arguments)
        self.label = f"{function}({inside})"


class Bracket(Node):
    def __init__(self, inside: Node) -> None:
        self.children = (inside,)
        self.label = f"({inside.label})"


class Unary(Node):
    def __init__(self, operator: str, operand: Node) -> None:
        self.operator = operator
        self.children = (operand,)
        self.label = operator + operand.label


class Chain(Node):
    """Operands joined from the left by operators of one precedence, as in a + b - c. So a long sum is not deep."""

    def __init__(self, operands: Sequence[Node], operators: Sequence[str]) -> None:
        self.children = tuple(operands)
        self.operators = tuple(operators)
        pieces = [operands[0].label]
        for operator, operand in zip(operators, operands[1:], strict=True):
            pieces.append(operator if operator in _PRINTED_WITHOUT_SPACES else f" {operator} ")
            pieces.append(operand.label)
        self.label = "".join(pieces)


def joined(operator: str, operands: Sequence[Node]) -> Node:
    """The operands with the operator between them, as in a + b + c."""
    return operands[0] if len(operands) == 1 else Chain(operands, [operator] * (len(operands) - 1))


def replace_dot(node: Node, replacement: Node) -> Node:
    """A copy of the tree with `replacement` for each dot."""
    return with_leaves(node, lambda leaf: replacement if isinstance(leaf, Dot) else leaf)


def with_leaves(node: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of the tree in which each name, number, text or dot is what `change` makes of it."""
    children = [with_leaves(child, change) for child in node.children]
    match node:
        case FunctionCall():
            return FunctionCall(node.function, list(zip(node.keywords, children, strict=True)))
        case Bracket():
            return Bracket(children[0])
        case Unary():
            return Unary(node.operator, children[0])
        case Chain():
            return Chain(children, node.operators)
    return change(node)
