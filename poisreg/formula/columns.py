"""The columns that each term gives, with R's names, order and choice of contrasts or indicators."""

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
    """What a variable turned out to be: a factor, if it has levels, or else one or more numeric columns."""

    levels: tuple[str, ...] = ()
    contrast: Contrast | None = None
    suffixes: tuple[str, ...] = ("",)


class TermVariable(NamedTuple):
    """One variable's share in a term."""

    label: str
    coding: Coding | None  # None for numbers
    width: int
    stride: int  # between its successive columns among the term's


@dataclass(frozen=True, eq=False)
class TermColumns:
    key: TermKey
    variables: tuple[TermVariable, ...]
    names: list[str]
    start: int

    @property
    def label(self) -> str:
        return ":".join(self.key) or INTERCEPT

    @property
    def factors(self) -> frozenset[str]:
        return frozenset(part.label for part in self.variables if part.coding)


def term_columns(terms: Terms, kinds: dict[str, VariableType]) -> list[TermColumns]:
    found = [TermColumns((), (), [INTERCEPT], 0)] if terms.intercept else []
    earlier: list[frozenset[str]] = [frozenset()]
    stands_in_for_intercept = not terms.intercept
    start = len(found)
    for key in terms.terms:
        _check_cells(key, kinds)
        parts, suffixes, stride = [], [], 1
        for label in key:
            kind, coding = kinds[label], None
            if kind.contrast:
                rest = frozenset(key) - {label}
                has_margin = any(rest <= term for term in earlier) and not stands_in_for_intercept
                coding = kind.contrast.coding(label, kind.levels) if has_margin else indicators(kind.levels)
                stands_in_for_intercept = False
            own = coding.suffixes if coding else kind.suffixes
            parts.append(TermVariable(label, coding, len(own), stride))
            suffixes.append([label + suffix for suffix in own])
            stride *= len(own)
        if start + stride > limits.LEVELS:
            raise LimitError(
                f"With {':'.join(key)} the model has {start + stride:,} columns. The limit is {limits.LEVELS:,}."
            )
        # The first variable varies fastest.
        names = [":".join(reversed(pieces)) for pieces in product(*reversed(suffixes))]
        found.append(TermColumns(key, tuple(parts), names, start))
        earlier.append(frozenset(key))
        start += stride
    return found


def _check_cells(key: TermKey, kinds: dict[str, VariableType]) -> None:
    cells = prod(len(kinds[label].levels) or 1 for label in key)
    if cells > limits.CELLS:
        raise LimitError(f"{':'.join(key)} has {cells:,} combinations of levels. The limit is {limits.CELLS:,}.")
