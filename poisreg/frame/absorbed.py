"""The factors of `absorb=`: their terms, their levels, and the code of each row's level."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Integers
from poisreg.errors import ArgumentError, DataError, FormulaError
from poisreg.formula.parser import parse_formula
from poisreg.formula.syntax import Chain, Dot, Node
from poisreg.formula.terms import TermKey, Terms, expand
from poisreg.formula.values import Matrix, Value
from poisreg.frame.groups import Groups

_EXAMPLE = 'as in absorb="firm + year" or absorb="origin:year + destination:year"'
_HOW_TO_PREDICT = "Predict only for absorbed levels that are in the fit. glmer() can predict for new groups too."


def read_absorb(absorb: object) -> Terms | None:
    """The terms of the argument, which is the right side of a formula or a list of its terms."""
    if isinstance(absorb, list | tuple) and all(isinstance(term, str) for term in absorb):
        absorb = " + ".join(absorb) or None
    if absorb is None:
        return None
    if not isinstance(absorb, str):
        raise ArgumentError(f"absorb names columns of the data, {_EXAMPLE}. It takes no {type(absorb).__name__}.")
    if _has_fixest_interaction(absorb):
        raise FormulaError(f"The combinations of two factors are written with a colon and not with ^, {_EXAMPLE}.")
    response, right = parse_formula(absorb if "~" in absorb else f"~ {absorb.strip() or 1}")
    if response or any(isinstance(node, Dot) for node in right.walk()):
        raise FormulaError(f"absorb lists its factors by name, with no response and no dot, {_EXAMPLE}.")
    terms = expand(right, None)
    if terms.offsets or terms.random or not terms.terms:
        raise FormulaError(f"absorb needs one or more factors, and nothing else, {_EXAMPLE}.")
    return replace(terms, terms=_as_written(terms))


def _has_fixest_interaction(absorb: str) -> bool:
    """fixest writes a^b. In R's own formulas a ^ follows a bracket, as in (a + b)^2, or stands inside I()."""
    return "^" in absorb.replace(")^", "") and "I(" not in absorb


def _as_written(terms: Terms) -> tuple[TermKey, ...]:
    """R's rules would turn "a:t + b:t + c" into c, a:t and t:b. The order matters: the first holds the intercept."""
    right = terms.written
    if not (isinstance(right, Chain) and set(right.operators) == {"+"}):
        return terms.terms
    keys: dict[frozenset[str], TermKey] = {}  # by their variables, since a:b and b:a are one term
    for operand in right.children:
        for key in expand(operand, None).terms:
            keys.setdefault(frozenset(key), key)
    return tuple(keys.values())


def refuse_absorbed_response(terms: Terms | None, response: Node | None) -> None:
    if terms and response and response.label in terms.used:
        raise FormulaError(f"{response.label} is the response, so it cannot be absorbed. Take it out of absorb=.")


def without_absorbed(columns: list[str], absorb: object) -> list[str]:
    """The columns that a dot in the formula stands for."""
    terms = read_absorb(absorb)
    return [name for name in columns if name not in terms.used] if terms else columns


@dataclass(frozen=True, eq=False)
class AbsorbedFactor:
    """One term of `absorb=`. Its levels are the combinations of its variables that occur in the fit's rows.

    An interaction has one more level, the last, which stands for all the combinations that do not occur. Since no
    row determines its effect, neither is a prediction there determined.
    """

    groups: Groups

    @property
    def key(self) -> TermKey:
        return self.groups.variables

    @property
    def label(self) -> str:
        return self.groups.name

    @property
    def width(self) -> int:
        """The number of its dummies."""
        return len(self.groups) + (1 if len(self.key) > 1 else 0)

    def codes_of(self, values: Mapping[str, Value]) -> Integers:
        """The level of each of some new rows, from their variables."""
        codes = self.groups.find([values[label] for label in self.key], _HOW_TO_PREDICT)
        return np.where(codes < 0, len(self.groups), codes)


class CodedFactor(NamedTuple):
    factor: AbsorbedFactor
    codes: Integers  # of the fit's rows, in the 32 bits that SciPy's sparse products take without a copy


def absorbed_factors(terms: Terms, values: Mapping[str, Value], quiet: bool) -> list[CodedFactor]:
    """From the variables in the fit's rows. The factor with the most levels comes first."""
    for label, value in values.items():
        if isinstance(value, Matrix):
            raise DataError(f"{label} has several columns, so it cannot be absorbed. Put it in the formula.")
    coded_factors = []
    for key in terms.terms:
        groups, codes = Groups.of([terms.variables[label] for label in key], [values[label] for label in key], quiet)
        if len(codes) > 1 and len(groups) == len(codes):
            raise DataError(
                f"{groups.name} has a level for each of the {len(codes):,} rows, so absorbing it would leave nothing "
                "to fit. absorb= takes every column as a factor; a number with a slope belongs in the formula."
            )
        coded_factors.append(CodedFactor(AbsorbedFactor(groups), codes.astype(np.int32)))
    return sorted(coded_factors, key=lambda coded: -coded.factor.width)
