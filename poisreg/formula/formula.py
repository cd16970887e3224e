"""A whole formula: its response, its parts, the meaning of `.`, and updating."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from poisreg.errors import FormulaError, listing, quoted
from poisreg.formula.parser import Sides, parse_formula
from poisreg.formula.syntax import Bracket, Chain, Dot, FunctionCall, Name, Node, Number, joined, replace_dot
from poisreg.formula.terms import RandomTerm, Terms, expand

_NAMELESS = re.compile(r"Unnamed: \d+|\s*")  # as pandas and polars read an empty header


@dataclass(frozen=True, eq=False)
class Formula:
    response: Node | None
    parts: tuple[Terms, ...]  # the terms of the mean, and after a bar those of the zero part
    text: str
    shares_terms: bool = False  # it was written, or last changed, with one right side for both parts

    @cached_property
    def variables(self) -> dict[str, Node]:
        """The variables that some term uses, by label."""
        return {label: node for part in self.parts for label, node in part.used.items()}

    @cached_property
    def random_terms(self) -> tuple[RandomTerm, ...]:
        return tuple(term for part in self.parts for term in part.random)

    @cached_property
    def random_slopes(self) -> dict[str, Node]:
        """The variables on the left of a random term's bar, by label."""
        return {label: node for term in self.random_terms for label, node in term.effects.used.items()}

    @cached_property
    def groups(self) -> dict[str, Node]:
        """Those on its right."""
        return {node.label: node for term in self.random_terms for node in term.group}

    @cached_property
    def removed(self) -> tuple[Node, ...]:
        """Variables taken out with a minus. As in R, their missing values still drop rows."""
        mentioned = {label: node for part in self.parts for label, node in part.variables.items()}
        if self.response:
            mentioned.pop(self.response.label, None)
        return tuple(node for label, node in mentioned.items() if label not in self.variables)

    def updated(self, change: str) -> "Formula":
        """R's `update`: a dot in `change` stands for that side of this formula."""
        changed = self.substituted_in(change)
        _refuse_removal_in_vain(self, changed)
        # R reads the simplified formula afresh, which forgets removed variables and may reorder the others.
        parts = (replace(expand(part.written, changed.response), warnings=part.warnings) for part in changed.parts)
        return replace(changed, parts=tuple(parts))

    def substituted_in(self, change: str) -> "Formula":
        """`change` with the sides of this formula in place of its dots. It still knows what a minus took out."""
        left, right = parse_formula(change)
        response = replace_dot(left, self.response) if left and self.response else self.response
        changes = _split_at_bar(right, len(self.parts))
        rights = [replace_dot(new, Bracket(old.written)) for new, old in zip(changes, self.parts, strict=True)]
        return replace(self.with_parts(rights, response), shares_terms=not _has_bar(right))

    def with_fixed_zero_part(self) -> "Formula":
        """Without the random terms that the zero part has from the count part."""
        count_part, zero_part = self.parts
        written = replace(zero_part, random=()).simplified()
        if _has_bar(parse_formula(self.text).right):
            return self.with_parts([count_part.written, written])
        return replace(self, parts=(count_part, replace(zero_part, random=(), written=written)))

    def with_parts(self, rights: Sequence[Node], response: Node | None = None) -> "Formula":
        """A formula with these right sides, spelt out term by term. By default the response stays."""
        response = response or self.response
        expanded = (expand(right, response) for right in rights)
        parts = tuple(replace(part, written=part.simplified()) for part in expanded)
        right = joined("|", [part.written for part in parts])
        return Formula(response, parts, _formula_text(response, right))


def _refuse_removal_in_vain(old: Formula, changed: Formula) -> None:
    """A random term goes only as a whole, so (0 + x | g) takes nothing out of (x || g).

    One change for both parts need find its term in only one of them.
    """
    for place, part in enumerate(changed.parts):
        searched = old.random_terms if changed.shares_terms else old.parts[place].random
        present = {term.key: term.node.label for term in searched}
        for term in part.removed_in_vain:
            if term.key in present:
                continue
            where = "The formula" if changed.shares_terms else "That part of the formula"
            if present:
                advice = f"It has {listing(list(present.values()))}. Take out a whole term, and add what should stay."
            else:
                advice = "It has no random terms."
            raise FormulaError(f"{where} has no term {term.node.label} to take out. {advice}")


def read_formula(text: str, columns: Sequence[str], parts: int = 1) -> Formula:
    """The formula of a model with so many `parts`, for data with these `columns`."""
    sides = parse_formula(text)
    # Only a dot needs the columns. Without one, the cached formula serves any data.
    return _expanded_formula(sides, tuple(columns) if _has_dot(sides.right) else (), parts)


@lru_cache(maxsize=256)
def _expanded_formula(sides: Sides, columns: tuple[str, ...], part_count: int) -> Formula:
    response, right = sides
    text = _formula_text(response, right)
    warnings: tuple[str, ...] = ()
    if _has_dot(right):
        _refuse_dot_in_call(right)
        warnings = _nameless_column_warnings(right, columns)
        groups = _names_of_groups(right)
        other_columns = [name for name in columns if name not in groups]
        right = replace_dot(right, _sum_of_other_columns(response, other_columns))
    expanded = (expand(part, response) for part in _split_at_bar(right, part_count))
    parts = tuple(replace(part, warnings=warnings + part.warnings) for part in expanded)
    return Formula(response, parts, text, shares_terms=not _has_bar(right))


@lru_cache(maxsize=256)
def _has_dot(node: Node) -> bool:
    return any(isinstance(inner, Dot) for inner in node.walk())


def _refuse_dot_in_call(right: Node) -> None:
    for node in right.walk():
        if isinstance(node, FunctionCall) and _has_dot(node):
            raise FormulaError(f"A dot stands for the other columns only as a term, not in {node.label}.")


def _names_of_groups(right: Node) -> set[str]:
    """A dot leaves them out, since a fixed effect for each group would leave nothing to its random one."""
    random_terms = [
        node.children[0] for node in right.walk() if isinstance(node, Bracket) and _has_bar(node.children[0])
    ]
    return {name for term in random_terms for name in term.children[-1].names()}


def _sum_of_other_columns(response: Node | None, columns: Sequence[str]) -> Node:
    """What a dot stands for: the columns that have a name and are not in the response."""
    in_response = {name.strip() for name in response.names()} if response else set()
    others = [Name(name) for name in columns if name.strip() not in in_response and not _NAMELESS.fullmatch(name)]
    return Bracket(joined("+", others) if others else Number(1))


def _nameless_column_warnings(right: Node, columns: Sequence[str]) -> tuple[str, ...]:
    left_out = [name for name in columns if _NAMELESS.fullmatch(name) and name not in right.names()]
    if not left_out:
        return ()
    return (
        f"The dot leaves out {quoted(left_out)}: a column without a name is most often a saved index, "
        "or comes from a separator at the end of each line. Drop it, or give it a name to use it.",
    )


def _has_bar(right: Node) -> bool:
    """Outside all brackets."""
    return isinstance(right, Chain) and right.operators[0] in ("|", "||")


def _split_at_bar(right: Node, part_count: int) -> Sequence[Node]:
    """One right side for each part. Without a bar, all parts have the same terms."""
    if not _has_bar(right):
        return [right] * part_count
    if part_count == 1:
        raise FormulaError(
            "A formula with | has two parts, which is for zeroinfl() and hurdle(). For a logical 'or' write I(a | b). "
            f'To absorb factors as fixed effects, give absorb="{right.children[1].label}". '
            "A random effect stands in brackets, as in y ~ x + (1 | g), and is for glmer() or lmer()."
        )
    if len(right.children) > part_count:
        raise FormulaError("The formula has too many parts. Write y ~ count terms | zero terms.")
    return right.children


def _formula_text(response: Node | None, right: Node) -> str:
    return f"{response.label} ~ {right.label}" if response else f"~{right.label}"
