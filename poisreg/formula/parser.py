"""Reads R expressions and formulas into trees. Nothing here runs code."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from poisreg import limits
from poisreg.errors import FormulaError, LimitError
from poisreg.formula.syntax import (
    RESERVED,
    Bracket,
    Chain,
    Dot,
    FunctionCall,
    Name,
    Node,
    Number,
    ReservedWord,
    Text,
    Unary,
)

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>(?:[^\W\d]|\.)[\w.\u0300-\u036f]*(?:::[\w.]+)?)
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%/%|%%|\*\*|//|&&|\|\||[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {"**": "^", "//": "%/%", "%": "%%", "&&": "&", "||": "|", "and": "&", "or": "|", "in": "%in%"}
_RANKS = [["|"], ["&"], [], ["==", "!=", "<", "<=", ">", ">="], ["+", "-"], ["*", "/"], ["%in%", "%%", "%/%"]]
_RANK = {operator: rank for rank, row in enumerate([*_RANKS, [":"], [], ["^"]]) for operator in row}
_PREFIX_RANK = {"!": 2, "-": 8, "+": 8}
_ESCAPES = {"n": "\n", "t": "\t"}
_UNCLOSED = "This quote is never closed."
_TOO_DEEP = f"The formula is nested too deeply: the limit is {limits.NESTING} levels."
_HINTS = {
    "$": "Write the column's name alone, and pass its frame as data.",
    ",": "Join terms with +.",
    "[": "Choose rows with subset=, and name columns without brackets.",
    "=": "A formula has ~ between its sides, and a comparison is written ==.",
    "~": "A formula has one ~, outside all brackets; 'not' is written !.",
    **dict.fromkeys("\"'`", _UNCLOSED),
    **dict.fromkeys("\u02dc\u223c\uff5e", "Type a plain ~ instead."),
    **dict.fromkeys("\u2212\u2013\u2014", "Type a plain - instead."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Type plain quotes instead."),
}


class Sides(NamedTuple):
    left: Node | None
    right: Node


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Sides:
    reader = _Reader(text)
    left = None if reader.next.text in ("~", "") else reader.expression()
    if reader.next.kind == "end":
        reader.fail('A formula needs a ~ between the response and the terms, as in "y ~ x"')
    reader.expect("~")
    right = reader.expression()
    reader.expect("")
    return Sides(left, right)


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    reader = _Reader(text)
    node = reader.expression()
    reader.expect("")
    return node


def _check_height(node: Node) -> None:
    """Operators of falling rank deepen a tree without any brackets."""
    level = [node]
    for _ in range(2 * limits.NESTING):
        if not (level := [child for parent in level for child in parent.children]):
            return
    raise LimitError(_TOO_DEEP)


class _Reader:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise LimitError(
                f"The formula is too long: {len(text):,} characters, and the limit is "
                f'{limits.FORMULA_CHARACTERS:,}. "y ~ ." stands for all the other columns.'
            )
        self.text = text
        self.tokens = [
            _Token(str(found.lastgroup), found[0], found.start())
            for found in _TOKEN.finditer(text)
            if found.lastgroup != "space"
        ]
        self.tokens += [_Token("end", "", len(text.rstrip()))] * 2
        self.position = 0
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def expect(self, text: str) -> None:
        if self.next.text != text:
            if self.next.kind == "end":
                self.fail(f"A closing {text} is missing")
            if self.next.kind == "name" and self.next.text.startswith("."):
                self.fail("A formula calls no methods", "Write a function instead, as in mean(x).")
            if self.next.kind == "symbol":
                self.unexpected()
            self.fail(
                f"An operator is missing before {self.next.text[:30]}",
                "Join terms with +. A name with spaces, or a leading digit, goes in backticks: `my var`.",
            )
        self.take()

    def unexpected(self) -> NoReturn:
        if self.next.kind == "end":
            self.fail("The text ends where a name or a number should follow")
        self.fail(f"Unexpected {self.next.text!r}", _HINTS.get(self.next.text, ""))

    def fail(self, problem: str, hint: str = "") -> NoReturn:
        place = self.next.start
        first = max(0, place - 60)
        excerpt = re.sub(r"\s", " ", self.text[first : place + 30])
        pointer = " " * (place - first) + "^"
        raise FormulaError(f"{problem} (character {place + 1}):\n  {excerpt}\n  {pointer}\n{hint}".rstrip())

    def operator(self) -> str:
        return _SPELLINGS.get(self.next.text, self.next.text)

    def expression(self, lowest_rank: int = 0) -> Node:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise LimitError(_TOO_DEEP)
        node = self.operand()
        while (rank := _RANK.get(self.operator(), -1)) >= lowest_rank:
            operands, operators = [node], list[str]()
            while _RANK.get(operator := self.operator()) == rank:
                if operators and rank == _RANK["<"]:
                    self.fail("Comparisons cannot be chained", "Join them with &, as in 1 < x & x < 5.")
                self.take()
                operators.append(operator)
                # Only powers group from the right.
                operands.append(self.expression(rank if operator == "^" else rank + 1))
            node = Chain(operands, operators)
        self.depth -= 1
        if not self.depth:
            _check_height(node)
        return node

    def operand(self) -> Node:
        kind, text, _ = self.next
        if kind in ("symbol", "end") and text not in ("(", "[", *_PREFIX_RANK):
            self.unexpected()
        self.take()
        if kind == "number":
            return Number(float(text.rstrip("L")))
        if kind in ("text", "quoted"):
            inside = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text[1:-1])
            return Text(inside) if kind == "text" else Name(inside)
        if text == "not" and (self.next.kind in ("name", "number", "quoted") or self.next.text == "("):
            return Unary("!", self.expression(_PREFIX_RANK["!"]))
        if kind == "name":
            if self.next.text == "(":
                return self.call(text)
            return Dot() if text == "." else ReservedWord(text) if text in RESERVED else Name(text)
        if text == "[":
            return FunctionCall("c", self.arguments("]"))
        if text == "(":
            inside_brackets = self.expression()
            self.expect(")")
            return Bracket(inside_brackets)
        return Unary(text, self.expression(_PREFIX_RANK[text]))

    def call(self, function: str) -> Node:
        self.take()
        match function, self.arguments(")"):
            case "Q", [(None, Text() as quoted)]:
                return Name(quoted.value)
            case _, arguments:
                return FunctionCall(function, arguments)

    def arguments(self, closer: str) -> list[tuple[str | None, Node]]:
        found: list[tuple[str | None, Node]] = []
        while self.next.text != closer:
            if found:
                self.expect("," if self.next.kind != "end" else closer)
            keyword = None
            if self.next.kind == "name" and self.tokens[self.position + 1].text == "=":
                keyword = self.take().text
                self.take()
            found.append((keyword, self.expression()))
        self.take()
        return found
