"""The columns that each term gives, with R's names, order and choice of contrasts or indicators."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

from poisreg import limits
from poisreg.errors import LimitError
from poisreg.formula.contrasts import Coding, Contrast, indicators
from poisreg.formula.terms import TermKey, Terms

INTERCEPT = "(Intercept)"


class VariableType(NamedTuple):
    """What a variable turned out to be: a factor, with levels and a contrast, or else one or more numeric columns."""

    levels: tuple[str, ...] = ()
    contrast: Contrast | None = None
    suffixes: tuple[str, ...] = ("",)  # of the names of the numeric columns


class TermVariable(NamedTuple):
    """A variable as it enters one term."""

    label: str
    coding: Coding | None  # None for numbers
    width: int  # its number of columns
    stride: int  # how far apart its successive columns are among the term's


@dataclass(frozen=True, eq=False)
class TermColumns:
    """A term has a column for each product of its variables' columns. The first variable varies fastest."""

    key: TermKey
    variables: tuple[TermVariable, ...]
    names: list[str]
    start: int  # the position of its first column among its predictor's

    @property
    def label(self) -> str:
        return ":".join(self.key) or INTERCEPT

    @property
    def factors(self) -> frozenset[str]:
        return frozenset(variable.label for variable in self.variables if variable.coding)


def term_columns(terms: Terms, types: dict[str, VariableType], absorbed: tuple[TermKey, ...] = ()) -> list[TermColumns]:
    """The columns of one linear predictor, term by term.

    A factor in a term gets contrasts if the rest of the term is empty or lies within an earlier term, and otherwise
    an indicator for every level. Without an intercept, the first factor gets indicators too, and so stands in for it.
    The `absorbed` terms count as earlier ones, and bring an intercept.
    """
    spans_intercept = terms.intercept or bool(absorbed)
    columns = [TermColumns((), (), [INTERCEPT], start=0)] if spans_intercept else []
    start = len(columns)
    earlier_terms: list[frozenset[str]] = [frozenset(), *map(frozenset, absorbed)]
    for key in terms.terms:
        _check_cell_count(key, types)
        codings = {}
        for label in key:
            contrast = types[label].contrast
            if contrast is None:
                continue
            if spans_intercept and _lies_within(frozenset(key) - {label}, earlier_terms):
                codings[label] = contrast.coding(label, types[label].levels)
            else:
                codings[label] = indicators(types[label].levels)
            spans_intercept = True
        term = _columns_of_term(key, types, codings, start)
        columns.append(term)
        earlier_terms.append(frozenset(key))
        start += len(term.names)
    return columns


def _lies_within(labels: frozenset[str], terms: Collection[frozenset[str]]) -> bool:
    return any(labels <= term for term in terms)


def _columns_of_term(
    key: TermKey, types: dict[str, VariableType], codings: dict[str, Coding], start: int
) -> TermColumns:
    variables = []
    names_by_variable = []
    width = 1
    for label in key:
        coding = codings.get(label)
        suffixes = coding.suffixes if coding else types[label].suffixes
        variables.append(TermVariable(label, coding, len(suffixes), stride=width))
        names_by_variable.append([label + suffix for suffix in suffixes])
        width *= len(suffixes)
    if start + width > limits.LEVELS:
        raise LimitError(
            f"With {':'.join(key)} the model has {start + width:,} columns. The limit is {limits.LEVELS:,}."
        )
    # `product` varies its last argument fastest, and R the first.
    names = [":".join(reversed(pieces)) for pieces in product(*reversed(names_by_variable))]
    return TermColumns(key, tuple(variables), names, start)


def _check_cell_count(key: TermKey, types: dict[str, VariableType]) -> None:
    cells = prod(len(types[label].levels) for label in key if types[label].levels)
    if cells > limits.CELLS:
        raise LimitError(f"{':'.join(key)} has {cells:,} combinations of levels. The limit is {limits.CELLS:,}.")
