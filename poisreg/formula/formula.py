"""A whole formula: its response, its parts, the meaning of `.`, and updating."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from poisreg.errors import FormulaError, quoted
from poisreg.formula.parser import Sides, parse_formula
from poisreg.formula.syntax import Bracket, Chain, Dot, FunctionCall, Name, Node, Number, joined, replace_dot
from poisreg.formula.terms import Terms, expand

_NAMELESS = re.compile(r"Unnamed: \d+|\s*")  # as pandas and polars read an empty header


@dataclass(frozen=True, eq=False)
class Formula:
    response: Node | None
    parts: tuple[Terms, ...]  # one for each linear predictor
    text: str

    @cached_property
    def variables(self) -> dict[str, Node]:
        """The variables that some term uses."""
        return {label: node for part in self.parts for label, node in part.used.items()}

    @cached_property
    def removed(self) -> tuple[Node, ...]:
        """Variables taken out with a minus. As in R, their missing values still drop rows."""
        mentioned = {label: node for part in self.parts for label, node in part.variables.items()}
        kept = {*self.variables, self.response.label if self.response else ""}
        return tuple(node for label, node in mentioned.items() if label not in kept)

    def updated(self, change: str) -> "Formula":
        """R's `update`: a dot in `change` stands for that side of this formula."""
        left, right = parse_formula(change)
        response = replace_dot(left, self.response) if left and self.response else self.response
        changes = _split(right, len(self.parts))
        changed = self.with_parts(
            [replace_dot(new, Bracket(old.written)) for new, old in zip(changes, self.parts, strict=True)],
            response,
        )
        # R reads the simplified formula afresh, which forgets removed variables and may reorder the others.
        parts = (replace(expand(part.written, response), warnings=part.warnings) for part in changed.parts)
        return replace(changed, parts=tuple(parts))

    def with_parts(self, rights: Sequence[Node], response: Node | None = None) -> "Formula":
        response = response or self.response
        expanded = (expand(right, response) for right in rights)
        parts = tuple(replace(part, written=part.simplified()) for part in expanded)
        return Formula(response, parts, _text(response, joined("|", [part.written for part in parts])))


def read_formula(text: str, columns: Sequence[str], parts: int = 1) -> Formula:
    sides = parse_formula(text)
    return _read(sides, tuple(columns) if _has_dot(sides.right) else (), parts)


@lru_cache(maxsize=256)
def _has_dot(node: Node) -> bool:
    return any(isinstance(inner, Dot) for inner in node.walk())


@lru_cache(maxsize=256)
def _read(sides: Sides, columns: tuple[str, ...], parts: int) -> Formula:
    response, right = sides
    text = _text(response, right)
    warnings: tuple[str, ...] = ()
    if _has_dot(right):
        nameless = [name for name in columns if _NAMELESS.fullmatch(name)]
        skipped = {*nameless, *(name.strip() for name in (response.names() if response else []))}
        if unmentioned := [name for name in nameless if name not in right.names()]:
            warnings = (
                f"The dot leaves out {quoted(unmentioned)}: a column without a name is most often a saved index, "
                "or comes from a separator at the end of each line. Drop it, or give it a name to use it.",
            )
        others: list[Node] = [Name(name) for name in columns if name not in skipped and name.strip() not in skipped]
        right = _expand_dot(right, Bracket(joined("+", others or [Number(1)])))
    found = (expand(part, response) for part in _split(right, parts))
    return Formula(response, tuple(replace(part, warnings=warnings + part.warnings) for part in found), text)


def _expand_dot(right: Node, columns: Node) -> Node:
    for node in right.walk():
        if isinstance(node, FunctionCall) and _has_dot(node):
            raise FormulaError(f"A dot stands for the other columns only as a term, not in {node.label}.")
    return replace_dot(right, columns)


def _split(right: Node, parts: int) -> Sequence[Node]:
    if not (isinstance(right, Chain) and right.operators[0] == "|"):
        return [right] * parts
    if parts == 1:
        raise FormulaError(
            "A formula with | has two parts, which is for zeroinfl() and hurdle(). For a logical 'or' write I(a | b). "
            "If a random effect is meant: poisreg has no mixed models yet."
        )
    if len(right.children) > parts:
        raise FormulaError("The formula has too many parts. Write y ~ count terms | zero terms.")
    return right.children


def _text(response: Node | None, right: Node) -> str:
    return f"{response.label} ~ {right.label}" if response else f"~{right.label}"
