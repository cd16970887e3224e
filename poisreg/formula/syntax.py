"""The tree of an R expression. Every node carries `label`, its text as R prints it."""

import json
import re
from collections.abc import Iterator, Sequence

from poisreg.formatting import format_number

_PLAIN_NAME = re.compile(r"(?!\.\d)(?:[^\W\d]|\.)[\w.]*")
_TIGHT_OPERATORS = frozenset({"/", "^", ":", "%%", "%/%"})
RESERVED = frozenset({"TRUE", "FALSE", "True", "False", "NA", "NULL", "None", "Inf", "NaN"})


class Node:
    label: str
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list[str]:
        return [node.name for node in self.walk() if isinstance(node, Name)]

    def calls(self) -> list[str]:
        return [node.function for node in self.walk() if isinstance(node, FunctionCall)]

    def __repr__(self) -> str:
        return self.label


class Number(Node):
    def __init__(self, value: float) -> None:
        self.value = value
        self.label = format_number(value, 15)


class Text(Node):
    def __init__(self, value: str) -> None:
        self.value = value
        self.label = json.dumps(value, ensure_ascii=False)


class ReservedWord(Node):
    """A reserved word, which no column can shadow."""

    def __init__(self, word: str) -> None:
        self.label = word


class Dot(Node):
    label = "."


class Name(Node):
    def __init__(self, name: str, label: str | None = None) -> None:
        self.name = name
        plain = _PLAIN_NAME.fullmatch(name) and name not in RESERVED and name != "."
        self.label = label or (name if plain else "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`")


class FunctionCall(Node):
    def __init__(self, function: str, arguments: Sequence[tuple[str | None, Node]]) -> None:
        self.function = function
        self.keywords = tuple(keyword for keyword, _ in arguments)
        self.children = tuple(node for _, node in arguments)
        inside = ", ".join(f"{key} = {node.label}" if key else node.label for key, node in arguments)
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
    """Operands joined from the left by operators of one rank. It is flat, so a long sum is not deep."""

    def __init__(self, operands: Sequence[Node], operators: Sequence[str]) -> None:
        self.children = tuple(operands)
        self.operators = tuple(operators)
        self.label = operands[0].label + "".join(
            (operator if operator in _TIGHT_OPERATORS else f" {operator} ") + operand.label
            for operator, operand in zip(operators, operands[1:], strict=True)
        )


def joined(operator: str, operands: Sequence[Node]) -> Node:
    return operands[0] if len(operands) == 1 else Chain(operands, [operator] * (len(operands) - 1))


def replace_dot(node: Node, replacement: Node) -> Node:
    if isinstance(node, Dot):
        return replacement
    children = [replace_dot(child, replacement) for child in node.children]
    match node:
        case FunctionCall():
            return FunctionCall(node.function, list(zip(node.keywords, children, strict=True)))
        case Bracket():
            return Bracket(children[0])
        case Unary():
            return Unary(node.operator, children[0])
        case Chain():
            return Chain(children, node.operators)
    return node
