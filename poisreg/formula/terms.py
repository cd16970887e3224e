"""Expands the right side of a formula into R's terms: a * b becomes a + b + a:b.

formulaic's operators multiply and nest the terms. Added here are R's rules for the intercept, for offsets and for
the order of terms, lme4's random terms, and the limits on the number of terms.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from operator import mul
from typing import TypeAlias

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser import types as algebra

from poisreg import limits
from poisreg.errors import FormulaError, LimitError
from poisreg.formula.syntax import Bracket, Chain, FunctionCall, Node, Number, ReservedWord, Text, Unary, joined

TermKey: TypeAlias = tuple[str, ...]  # the labels of a term's variables: ("a", "b") for a:b
_TermSet: TypeAlias = algebra.OrderedSet[algebra.Term]

_PRODUCT_OPERATORS = frozenset({"*", "/", ":", "%in%"})
_VARIABLES_PER_PRODUCT = 8  # a long term is slow to multiply, so each so many variables count as one more product


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """lme4's (effects | group): each group has its own intercept or slopes. With || they are uncorrelated."""

    effects: "Terms"
    group: tuple[Node, ...]  # the variables whose combinations are the groups
    is_correlated: bool

    @cached_property
    def node(self) -> Node:
        return Bracket(Chain([self.effects.written, joined(":", self.group)], ["|" if self.is_correlated else "||"]))

    @property
    def group_name(self) -> str:
        return ":".join(node.label for node in self.group)

    @property
    def key(self) -> str:
        """The same for two spellings of one term, such as (x | a:b) and (1 + x | b:a)."""
        group = sorted(node.label for node in self.group)
        return f"({self.effects.simplified()} | {group}, correlated: {self.is_correlated})"


@dataclass(frozen=True, eq=False)
class Terms:
    """One linear predictor's terms, in R's order."""

    variables: dict[str, Node]  # all that were mentioned, by label, in order of first appearance
    terms: tuple[TermKey, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    warnings: tuple[str, ...]
    written: Node  # the expression that was expanded, which is what a dot stands for in `update`
    random: tuple[RandomTerm, ...] = ()
    removed_in_vain: tuple[RandomTerm, ...] = ()  # random terms after a minus that were not there to take out

    @cached_property
    def used(self) -> dict[str, Node]:
        """The variables that are in some term."""
        in_terms = {label for term in self.terms for label in term}
        return {label: node for label, node in self.variables.items() if label in in_terms}

    def node(self, term: TermKey) -> Node:
        """The expression for one term, such as a:(x > 0)."""
        nodes = (self.variables[label] for label in term)
        return joined(":", [Bracket(node) if isinstance(node, Chain | Unary) else node for node in nodes])

    def simplified(self) -> Node:
        """The terms spelt out one by one, as R's `update` leaves them."""
        random_nodes = [term.node for term in self.random]
        operands = [*map(self.node, self.terms), *random_nodes, *self.offsets] or [Number(1)]
        if self.intercept:
            return joined("+", operands)
        pluses = ["+"] * (len(operands) - 1)
        return Chain([*operands, Number(1)], [*pluses, "-"])


def expand(right: Node, response: Node | None) -> Terms:
    """As in R, a term's variables come in order of first appearance, and terms are stably sorted by degree."""
    expansion = _Expansion()
    if response:
        expansion.variables[response.label] = response
    expanded = expansion.terms_of(right, is_removed=False)
    variables = expansion.variables
    warnings = expansion.warnings
    terms = _term_keys(expanded, variables)

    random = tuple(expansion.random[label] for label, *others in terms if label in expansion.random and not others)
    terms = [term for term in terms if term[0] not in expansion.random]

    offsets = {label: node for label, node in variables.items() if _is_offset(node) and node is not response}
    if any(len(term) > 1 and not offsets.keys().isdisjoint(term) for term in terms):
        warnings.append("An offset has no coefficient and cannot interact, so those terms are left out.")
    terms = [term for term in terms if offsets.keys().isdisjoint(term)]

    if response and (response.label,) in terms:
        terms.remove((response.label,))
        warnings.append(f"The response {response.label} is also on the right of ~, and is left out there.")
    return Terms(
        variables={label: node for label, node in variables.items() if label not in offsets | expansion.random},
        terms=tuple(sorted(terms, key=len)),
        intercept=expansion.intercept,
        offsets=tuple(offsets.values()),
        warnings=tuple(warnings),
        written=right,
        random=random,
        removed_in_vain=tuple(expansion.removed_in_vain),
    )


def _term_keys(terms: _TermSet, labels_in_order: Iterable[str]) -> list[TermKey]:
    place_of = {label: place for place, label in enumerate(labels_in_order)}
    keys = []
    for term in terms:
        labels = [variable.expr for variable in term.factors]  # formulaic calls any variable a factor
        keys.append(tuple(sorted(labels, key=lambda label: place_of[label])))
    return keys


def _is_offset(node: Node) -> bool:
    return isinstance(node, FunctionCall) and node.function == "offset"


def inside_offset(node: Node) -> Node:
    """log(t) from the term offset(log(t)). The argument `offset=` has no such call around it, and stays as it is."""
    return node.children[0] if _is_offset(node) else node


@cache
def _formulaic_operator(symbol: str) -> algebra.Operator:
    """Each of *, / and : has just one meaning."""
    [(_, [operator])] = DefaultOperatorResolver().resolve(algebra.Token(symbol, kind="operator"))
    return operator


class _Expansion:
    """Walks the tree, and notes on the way what is not a set of terms: the variables, the intercept and warnings."""

    def __init__(self) -> None:
        self.variables: dict[str, Node] = {}
        self.random: dict[str, RandomTerm] = {}  # by their keys, under which they are variables too
        self.removed_in_vain: list[RandomTerm] = []
        self.intercept = True
        self.warnings: list[str] = []
        self.product_count = 0

    def terms_of(self, node: Node, is_removed: bool) -> _TermSet:
        """`is_removed` holds under a minus, where 0 and 1 swap their meanings."""
        _refuse_misuse(node)
        match node:
            case Chain(operators=["|" | "||"]):
                return self.random_terms(node)
            case Bracket(children=[inside]) | Unary(operator="+", children=[inside]):
                return self.terms_of(inside, is_removed)
            case Unary(operator="-", children=[inside]):
                self.terms_of(inside, not is_removed)
                return algebra.OrderedSet()
            case Number():
                self.intercept = node.value == (0 if is_removed else 1)
                return algebra.OrderedSet()
            case Chain(operators=["+" | "-", *_]):
                return self.sum(node, is_removed)
            case Chain(operators=["^"]):
                return self.power(node, is_removed)
            case Chain() if _PRODUCT_OPERATORS.issuperset(node.operators):
                terms = self.terms_of(node.children[0], is_removed)
                for operator, operand in zip(node.operators, node.children[1:], strict=True):
                    terms = self.product(operator, terms, self.terms_of(operand, is_removed))
                return terms
        # Anything else is a variable: a name, a call or a comparison.
        self.variables.setdefault(node.label, node)
        return algebra.OrderedSet([algebra.Term([algebra.Factor(node.label)])])

    def random_terms(self, node: Chain) -> _TermSet:
        """(1 | a/b) has two, for the groups b:a and a."""
        effects, groups = (expand(side, None) for side in node.children)
        _refuse_faulty_random_term(node, effects, groups)
        self.warnings += effects.warnings
        is_nesting = any(isinstance(inner, Chain) and "/" in inner.operators for inner in node.children[1].walk())
        keys = [key[::-1] for key in reversed(groups.terms)] if is_nesting else groups.terms
        terms = []
        for key in keys:
            term = RandomTerm(effects, tuple(groups.variables[label] for label in key), node.operators == ("|",))
            self.random.setdefault(term.key, term)
            self.variables.setdefault(term.key, term.node)
            terms.append(algebra.Term([algebra.Factor(term.key)]))
        return algebra.OrderedSet(terms)

    def fixed_among(self, terms: _TermSet) -> _TermSet:
        return algebra.OrderedSet(term for term in terms if term.factors[0].expr not in self.random)

    def sum(self, node: Chain, is_removed: bool) -> _TermSet:
        # One running dict serves as the set, since a new set for each operand would take quadratic time.
        terms: dict[algebra.Term, None] = {}
        for operator, operand in zip(("+", *node.operators), node.children, strict=True):
            if operator == "+":
                terms.update(dict.fromkeys(self.terms_of(operand, is_removed)))
            else:
                for term in self.terms_of(operand, not is_removed):
                    if term not in terms and (random_term := self.random.get(term.factors[0].expr)):
                        self.removed_in_vain.append(random_term)
                    terms.pop(term, None)
            self.check_size(len(terms))
        return algebra.OrderedSet(terms)

    def power(self, node: Chain, is_removed: bool) -> _TermSet:
        """(a + b + c)^2 has the interactions of up to two of its terms."""
        base, exponent = node.children
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()):
            raise FormulaError(
                f"In a formula ^ crosses terms and needs a whole number. For a power write I({node.label})."
            )
        all_base_terms = self.terms_of(base, is_removed)
        base_terms = self.fixed_among(all_base_terms)  # so that ". ^ 2" serves for a mixed model too
        if len(base_terms) == 1:
            self.warnings.append(
                f"In a formula {node.label} means {base.label} crossed with itself, which is just "
                f"{base.label}. For the power write I({node.label})."
            )
        highest_degree = min(int(exponent.value), len(base_terms))
        terms = base_terms
        for _ in range(highest_degree - 1):
            terms = self.product(":", base_terms, terms)
        return algebra.OrderedSet([*terms, *all_base_terms])

    def product(self, operator: str, left: _TermSet, right: _TermSet) -> _TermSet:
        if self.random and (random := [term for term in (*left, *right) if term.factors[0].expr in self.random]):
            fixed_left = self.fixed_among(left)
            fixed_right = self.fixed_among(right)
            if operator == "*" and fixed_left and fixed_right:  # so that ". * h" serves for a mixed model too
                return algebra.OrderedSet([*self.product(operator, fixed_left, fixed_right), *random])
            raise FormulaError(
                f"A random term cannot take part in {operator}. Add it with +. For a slope of x that differs "
                "between the groups g, write x + (x | g)."
            )
        if not left:
            if right:
                self.warnings.append(
                    f"A number on the left of {operator} cancels the terms on its right. "
                    "Arithmetic goes inside I(), as in I(1/x)."
                )
            return left
        longest = max(len(term.factors) for term in left)
        self.product_count += len(left) * len(right) * (1 + longest // _VARIABLES_PER_PRODUCT)
        self.check_size(len(left))
        if operator == "%in%":  # a %in% (b + c) is a:b:c, whereas formulaic's `in` would add b and c
            if not right:
                return left
            operator = ":"
            right = algebra.OrderedSet([reduce(mul, right)])
        terms: _TermSet = _formulaic_operator(operator).to_terms(left, right)
        self.check_size(len(terms))
        return terms

    def check_size(self, term_count: int) -> None:
        if term_count > limits.TERMS or self.product_count > limits.TERM_PRODUCTS:
            raise LimitError(
                f"The formula expands to too many terms: the limit is {limits.TERMS:,} terms, from at most "
                f"{limits.TERM_PRODUCTS:,} products. Lower the order of its interactions."
            )


def _refuse_faulty_random_term(node: Chain, effects: Terms, groups: Terms) -> None:
    if effects.random or groups.random or effects.offsets or groups.offsets:
        raise FormulaError(f"The random term ({node.label}) cannot hold an offset or another random term.")
    if not groups.terms:
        raise FormulaError(f"In ({node.label}) the groups come after the bar, as in (1 | g).")
    if any(set(group) <= effects.used.keys() for group in groups.terms):
        raise FormulaError(
            f"In ({node.label}) the groups stand on both sides of the bar. An effect for each group is written (1 | g)."
        )
    if not (effects.terms or effects.intercept):
        raise FormulaError(f"The random term ({node.label}) has no effect. Write (1 | g) or (0 + x | g).")


def _refuse_misuse(node: Node) -> None:
    """Refuse what has a meaning in an expression, but none among terms."""
    match node:
        case Number(value=0 | 1):
            return
        case Number() | ReservedWord():
            raise FormulaError(
                f"{node.label} is not a term. In a formula + - * / combine terms; "
                "arithmetic goes inside I(), as in I(2 * x)."
            )
        case Text():
            raise FormulaError(f"{node.label} is text, not a term. Write a column's name bare, or in backticks.")
        case Chain(operators=["|" | "||", _, *_]):
            raise FormulaError(
                f"A random term has one bar, as in (1 | g), and ({node.label}) has more. "
                "A logical 'or' is written I(a | b)."
            )
        case Chain(operators=["%in%"], children=[_, FunctionCall(function="c") | Text()]):
            raise FormulaError(f"In a formula %in% nests terms. To test for membership write I({node.label}).")
