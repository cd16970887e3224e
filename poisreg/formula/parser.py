"""Reads R expressions and formulas into trees, by precedence climbing. Nothing here runs code."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from poisreg import limits
from poisreg.errors import FormulaError, LimitError
from poisreg.formula.syntax import (
    RESERVED_WORDS,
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
    |(?P<backticked>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%/%|%%|\*\*|//|&&|\|\||[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t"}
_OTHER_SPELLINGS = {"**": "^", "//": "%/%", "%": "%%", "&&": "&", "||": "|", "and": "&", "or": "|", "in": "%in%"}

# As in R's ?Syntax. An operator with a higher number binds more tightly.
_COMPARISON = 3
_PREFIX_PRECEDENCE = {"!": 2, "-": 8, "+": 8}
_PRECEDENCE = {
    **dict.fromkeys(("|", "||"), 0),
    "&": 1,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON),
    **dict.fromkeys(("+", "-"), 4),
    **dict.fromkeys(("*", "/"), 5),
    **dict.fromkeys(("%in%", "%%", "%/%"), 6),
    ":": 7,
    "^": 9,
}

_TOO_DEEP = f"The formula is nested too deeply: the limit is {limits.NESTING} levels."
_HINTS = {
    "$": "Write the column's name alone, and pass its frame as data.",
    ",": "Join terms with +.",
    "[": "Choose rows with subset=, and name columns without brackets.",
    "=": "A formula has ~ between its sides, and a comparison is written ==.",
    "~": "A formula has one ~, outside all brackets; 'not' is written !.",
    **dict.fromkeys("\"'`", "This quote is never closed."),
    # What comes of copying from a PDF or a word processor:
    **dict.fromkeys("\u02dc\u223c\uff5e", "Type a plain ~ instead."),
    **dict.fromkeys("\u2212\u2013\u2014", "Type a plain - instead."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Type plain quotes instead."),
}
# An error quotes so many characters on either side of its place, which fits on a line.
_QUOTED_BEFORE = 60
_QUOTED_AFTER = 30


class Sides(NamedTuple):
    left: Node | None
    right: Node


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Sides:
    parser = _Parser(text)
    left = None if parser.next.text in ("~", _END) else parser.expression()
    if parser.next.text == _END:
        parser.fail('A formula needs a ~ between the response and the terms, as in "y ~ x"')
    parser.expect("~")
    parser.is_among_terms = True
    right = parser.expression()
    parser.expect(_END)
    return Sides(left, right)


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect(_END)
    return node


class _Token(NamedTuple):
    category: str  # the name of a group in _TOKEN
    text: str
    start: int


_END = ""  # the text of the symbol that follows the last token


def _tokens(text: str) -> list[_Token]:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise LimitError(
            f"The formula is too long: {len(text):,} characters, and the limit is "
            f'{limits.FORMULA_CHARACTERS:,}. "y ~ ." stands for all the other columns.'
        )
    tokens = [
        _Token(str(match.lastgroup), match.group(), match.start())
        for match in _TOKEN.finditer(text)
        if match.lastgroup != "space"
    ]
    return [*tokens, _Token("symbol", _END, len(text.rstrip()))]


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _check_height(tree: Node) -> None:
    """Operators of falling precedence deepen a tree without any brackets, and so without deepening the parser."""
    level = [tree]
    for _ in range(2 * limits.NESTING):  # each level of nesting may be a bracket with an operator inside
        level = [child for parent in level for child in parent.children]
        if not level:
            return
    raise LimitError(_TOO_DEEP)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _tokens(text)
        self.position = 0
        self.depth = 0
        self.is_among_terms = False  # and not in an expression. There (x || g) is not the same as (x | g).

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    @property
    def next_operator(self) -> str:
        if self.is_among_terms and self.next.text == "||":
            return "||"
        return _OTHER_SPELLINGS.get(self.next.text, self.next.text)

    def take(self) -> _Token:
        token = self.next
        self.position += 1
        return token

    def expression(self, lowest_precedence: int = 0) -> Node:
        """Read on until an operator binds less tightly than `lowest_precedence`."""
        self.depth += 1
        if self.depth > limits.NESTING:
            raise LimitError(_TOO_DEEP)
        node = self.operand()
        while _PRECEDENCE.get(self.next_operator, -1) >= lowest_precedence:
            node = self.chain(node, _PRECEDENCE[self.next_operator])
        self.depth -= 1
        if self.depth == 0:
            _check_height(node)
        return node

    def chain(self, first: Node, precedence: int) -> Chain:
        """Read the operators of this precedence that follow `first`, with their operands."""
        operands = [first]
        operators: list[str] = []
        while _PRECEDENCE.get(self.next_operator) == precedence:
            if operators and precedence == _COMPARISON:
                self.fail("Comparisons cannot be chained", "Join them with &, as in 1 < x & x < 5.")
            operator = self.next_operator
            self.take()
            operators.append(operator)
            # Only powers group from the right: a^b^c is a^(b^c).
            operands.append(self.expression(precedence if operator == "^" else precedence + 1))
        return Chain(operands, operators)

    def operand(self) -> Node:
        if self.next.category == "symbol" and self.next.text not in ("(", "[", *_PREFIX_PRECEDENCE):
            self.fail_as_unexpected()
        token = self.take()
        match token.category:
            case "number":
                return Number(float(token.text.rstrip("L")))  # R writes an integer as 2L
            case "text":
                return Text(_unquoted(token.text))
            case "backticked":
                return Name(_unquoted(token.text))
            case "name":
                return self.word(token.text)
        if token.text == "[":  # Python's list is R's c()
            return FunctionCall("c", self.arguments(closer="]"))
        if token.text == "(":
            inside = self.expression()
            self.expect(")")
            return Bracket(inside)
        return self.prefixed(token.text)

    def prefixed(self, operator: str) -> Unary:
        return Unary(operator, self.expression(_PREFIX_PRECEDENCE[operator]))

    def word(self, word: str) -> Node:
        """Read whatever begins with this word."""
        # A column may be called "not", so that is Python's operator only before an operand.
        if word == "not" and (self.next.category in ("name", "number", "backticked") or self.next.text == "("):
            return self.prefixed("!")
        if self.next.text == "(":
            return self.call(word)
        if word == ".":
            return Dot()
        return ReservedWord(word) if word in RESERVED_WORDS else Name(word)

    def call(self, function: str) -> Node:
        self.expect("(")
        arguments = self.arguments(closer=")")
        match function, arguments:
            case "Q", [(None, Text(value=name))]:  # patsy writes `my var` as Q("my var")
                return Name(name)
        return FunctionCall(function, arguments)

    def arguments(self, closer: str) -> list[tuple[str | None, Node]]:
        arguments: list[tuple[str | None, Node]] = []
        was_among_terms = self.is_among_terms
        self.is_among_terms = False
        while self.next.text != closer:
            if arguments:
                self.expect(closer if self.next.text == _END else ",")
            keyword = None
            if self.next.category == "name" and self.tokens[self.position + 1].text == "=":
                keyword = self.take().text
                self.expect("=")
            arguments.append((keyword, self.expression()))
        self.expect(closer)
        self.is_among_terms = was_among_terms
        return arguments

    def expect(self, text: str) -> None:
        """Take the next token, which must be `text`."""
        if self.next.text == text:
            self.take()
        elif self.next.text == _END:
            self.fail(f"A closing {text} is missing")
        elif self.next.category == "name" and self.next.text.startswith("."):
            self.fail("A formula calls no methods", "Write a function instead, as in mean(x).")
        elif self.next.category == "symbol":
            self.fail_as_unexpected()
        else:
            self.fail(
                f"An operator is missing before {self.next.text[:_QUOTED_AFTER]}",
                "Join terms with +. A name with spaces, or a leading digit, goes in backticks: `my var`.",
            )

    def fail_as_unexpected(self) -> NoReturn:
        if self.next.text == _END:
            self.fail("The text ends where a name or a number should follow")
        self.fail(f"Unexpected {self.next.text!r}", _HINTS.get(self.next.text, ""))

    def fail(self, problem: str, hint: str = "") -> NoReturn:
        """Raise an error that points at the next token."""
        place = self.next.start
        first = max(0, place - _QUOTED_BEFORE)
        excerpt = re.sub(r"\s", " ", self.text[first : place + _QUOTED_AFTER])
        pointer = " " * (place - first) + "^"
        raise FormulaError(f"{problem} (character {place + 1}):\n  {excerpt}\n  {pointer}\n{hint}".rstrip())
