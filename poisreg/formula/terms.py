"""Expands the right-hand side of a formula into R's terms, on formulaic's term algebra."""

from dataclasses import dataclass
from functools import cache, cached_property, reduce
from operator import mul
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from poisreg import limits
from poisreg.errors import FormulaError, LimitError
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Node, Number, ReservedWord, Text, Unary, joined

TermKey = tuple[str, ...]  # the labels of a term's variables


@dataclass(frozen=True, eq=False)
class Terms:
    """One linear predictor's terms, in R's order."""

    variables: dict[str, Node]  # all that were mentioned, by first appearance
    terms: tuple[TermKey, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    warnings: tuple[str, ...]
    written: Node  # what a dot stands for in `update`

    @cached_property
    def used(self) -> dict[str, Node]:
        inside = {label for term in self.terms for label in term}
        return {label: node for label, node in self.variables.items() if label in inside}

    def node(self, term: TermKey) -> Node:
        nodes = (self.variables[label] for label in term)
        return joined(":", [Bracket(node) if isinstance(node, Chain | Unary) else node for node in nodes])

    def simplified(self) -> Node:
        """The terms spelt out one by one, as R's `update` leaves them."""
        operands = [*map(self.node, self.terms), *self.offsets] or [Number(1)]
        if self.intercept:
            return joined("+", operands)
        return Chain([*operands, Number(1)], ["+"] * (len(operands) - 1) + ["-"])


def expand(right: Node, response: Node | None) -> Terms:
    expansion = _Expansion()
    if response:
        expansion.variables[response.label] = response
    found = expansion.of(right, keep=True)
    variables, warnings = expansion.variables, expansion.warnings
    order = {label: place for place, label in enumerate(variables)}
    terms = [tuple(sorted((factor.expr for factor in term.factors), key=order.__getitem__)) for term in found]
    offsets = {label: node for label, node in variables.items() if _is_offset(node) and node is not response}
    if any(len(term) > 1 and not offsets.keys().isdisjoint(term) for term in terms):
        warnings.append("An offset has no coefficient and cannot interact, so those terms are left out.")
    terms = [term for term in terms if offsets.keys().isdisjoint(term)]
    if response and (response.label,) in terms:
        terms.remove((response.label,))
        warnings.append(f"The response {response.label} is also on the right of ~, and is left out there.")
    return Terms(
        {label: node for label, node in variables.items() if label not in offsets},
        tuple(sorted(terms, key=len)),
        expansion.intercept,
        tuple(offsets.values()),
        tuple(warnings),
        right,
    )


def _is_offset(node: Node) -> bool:
    return isinstance(node, FunctionCall) and node.function == "offset"


@cache
def _algebra() -> dict[str, Any]:
    operators = DefaultOperatorResolver().operators
    return {operator.symbol: operator.to_terms for operator in operators if operator.arity == 2}


class _Expansion:
    def __init__(self) -> None:
        self.variables: dict[str, Node] = {}
        self.intercept = True
        self.warnings: list[str] = []
        self.products = 0

    def of(self, node: Node, keep: bool) -> OrderedSet:
        """The terms of `node`. `keep` is false under a minus, where 0 and 1 swap their meanings."""
        match node:
            case Bracket() | Unary(operator="+"):
                return self.of(node.children[0], keep)
            case Unary(operator="-"):
                self.of(node.children[0], not keep)
                return OrderedSet()
            case Number(value=0 | 1):
                self.intercept = bool(node.value) == keep
                return OrderedSet()
            case Text():
                raise FormulaError(f"{node.label} is text, not a term. Write a column's name bare, or in backticks.")
            case Number() | ReservedWord():
                raise FormulaError(
                    f"{node.label} is not a term. In a formula + - * / combine terms; "
                    "arithmetic goes inside I(), as in I(2 * x)."
                )
            case Chain(operators=["|", *_]):
                raise FormulaError(
                    f"({node.label}) is a random effect, and poisreg has no mixed models yet. For groups, use a "
                    f"factor as a term, or cluster=. A logical or is written I({node.label}), and the bar "
                    "between the two parts of zeroinfl() or hurdle() stands outside all brackets."
                )
            case Chain(operators=["+" | "-", *_]):
                return self.sum(node, keep)
            case Chain(operators=["^"]):
                return self.power(node, keep)
            case Chain(operators=["%in%"], children=[_, FunctionCall(function="c") | Text()]):
                raise FormulaError(f"In a formula %in% nests terms. To test for membership write I({node.label}).")
            case Chain() if {"*", "/", ":", "%in%"}.issuperset(node.operators):
                found = self.of(node.children[0], keep)
                for operator, operand in zip(node.operators, node.children[1:], strict=True):
                    found = self.product(operator, found, self.of(operand, keep))
                return found
        self.variables.setdefault(node.label, node)
        return OrderedSet([Term([Factor(node.label)])])

    def sum(self, node: Chain, keep: bool) -> OrderedSet:
        # One running dict: a new set for each operand would take quadratic time.
        found: dict[Term, None] = {}
        for operator, operand in zip(("+", *node.operators), node.children, strict=True):
            for term in self.of(operand, keep == (operator == "+")):
                if operator == "+":
                    found.setdefault(term)
                else:
                    found.pop(term, None)
            _check_size(len(found), self.products)
        return OrderedSet(found)

    def power(self, node: Chain, keep: bool) -> OrderedSet:
        base, exponent = node.children
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()):
            raise FormulaError(
                f"In a formula ^ crosses terms and needs a whole number. For a power write I({node.label})."
            )
        found = terms = self.of(base, keep)
        if len(terms) == 1:
            self.warnings.append(
                f"In a formula {node.label} means {base.label} crossed with itself, which is just "
                f"{base.label}. For the power write I({node.label})."
            )
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            found = self.product(":", terms, found)
        return found

    def product(self, operator: str, left: OrderedSet, right: OrderedSet) -> OrderedSet:
        if not left:
            if right:
                self.warnings.append(
                    f"A number on the left of {operator} cancels the terms on its right. "
                    "Arithmetic goes inside I(), as in I(1/x)."
                )
            return left
        longest = max(len(term.factors) for term in left)
        self.products += len(left) * len(right) * (1 + longest // 8)
        _check_size(0, self.products)
        if operator == "%in%":
            if not right:
                return left
            operator, right = ":", OrderedSet([reduce(mul, right)])
        found = _algebra()[operator](left, right)
        _check_size(len(found), self.products)
        return found


def _check_size(terms: int, products: int) -> None:
    if terms > limits.TERMS or products > limits.TERM_PRODUCTS:
        raise LimitError(
            f"The formula expands to too many terms: the limit is {limits.TERMS:,} terms, from at most "
            f"{limits.TERM_PRODUCTS:,} products. Lower the order of its interactions."
        )
