"""For each term, a change in the data whose effect one number describes, or else the reason why there is none."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.sums import Largest, Smallest
from poisreg.effects.expressions import columns_behind, function_name, spoken, unwrapped
from poisreg.effects.response import log_base
from poisreg.formula.columns import TermColumns
from poisreg.formula.contrasts import Coding
from poisreg.formula.syntax import Name
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.predictors import Predictor

_MOST_LEVELS = 12  # more sentences than this on one factor are better read as a table
_SAME_VALUE = 1e-6  # as a share of the column's range, which allows for rounding in the design
_VALUE_FORMAT = ".12g"  # every digit of the data, and none of that rounding


class TermChange(NamedTuple):
    """A change in the data that moves one linear predictor by `combination @ beta`."""

    predictor: Predictor
    data_columns: tuple[str, ...]
    words: str  # such as "Doubling x"
    combination: Floats


class Complication(Enum):
    """Why no single number describes a term."""

    CURVE = auto()  # as in x + I(x^2)
    INTERACTION = auto()
    SHARED_TERM = auto()  # as in log(x / t) + log(t)
    MANY_LEVELS = auto()


class Referral(NamedTuple):
    """A term for which the reader is sent to a plot or a table."""

    predictor: Predictor
    data_columns: tuple[str, ...]
    label: str
    complication: Complication


def term_changes(model: Model) -> list[TermChange | Referral]:
    """What can be said of each term but the intercepts, in the order of the formula."""
    statements: dict[object, TermChange | Referral] = {}
    for term, term_columns in terms_with_columns(model):
        if not term.key:
            continue
        for statement in _statements_on(model, term, term_columns):
            # Terms in the same columns, as x and I(x^2), share one referral.
            subject = frozenset(statement.data_columns) or term.label
            words = statement.words if isinstance(statement, TermChange) else ""
            statements[term.predictor, subject, words] = statement
    return list(statements.values())


def terms_with_columns(model: Model) -> list[tuple[Term, TermColumns]]:
    """Each term of the model, with the way in which its variables are coded as columns of X."""
    columns = [term_columns for terms in model.frame.columns.terms.values() for term_columns in terms]
    return list(zip(model.parameters.terms, columns, strict=True))


def entangled_terms(model: Model, term: Term) -> list[Term]:
    """The predictor's other terms that read one of this term's columns, and so cannot be held while it changes."""
    names = set(columns_behind(model.frame, term))
    others = [other for other in model.parameters.terms if other.predictor == term.predictor and other is not term]
    return [other for other in others if names.intersection(columns_behind(model.frame, other))]


def _statements_on(model: Model, term: Term, term_columns: TermColumns) -> list[TermChange | Referral]:
    names = tuple(columns_behind(model.frame, term))
    entangled = entangled_terms(model, term)
    if any(set(names) < set(columns_behind(model.frame, other)) for other in entangled):
        return []  # the widest term over these columns speaks for the others
    if complication := _complication(model, term, is_entangled=bool(entangled)):
        return [Referral(term.predictor, names, term_columns.label, complication)]
    coding = term_columns.variables[0].coding
    changes = _numeric_change(model, term) if coding is None else _level_changes(model, term, coding)
    return [TermChange(term.predictor, names, words, combination) for words, combination in changes.items()]


def _complication(model: Model, term: Term, is_entangled: bool) -> Complication | None:
    levels = model.frame.columns.types[term.key[0]].levels
    is_interaction = len(term.key) > 1
    is_basis = not levels and len(term.columns) > 1
    if is_entangled or is_interaction or is_basis:
        if len(columns_behind(model.frame, term)) < 2:
            return Complication.CURVE
        return Complication.INTERACTION if is_interaction else Complication.SHARED_TERM
    return Complication.MANY_LEVELS if len(levels) > _MOST_LEVELS else None


def _level_changes(model: Model, term: Term, coding: Coding) -> dict[str, Floats]:
    """From the reference to each other level: the difference of their rows of X, whatever the contrasts."""
    (label,) = term.key
    factor = model.frame.columns.types[label]
    assert factor.contrast
    rows = np.zeros((len(factor.levels), model.parameters.size))
    rows[coding.levels, term.columns[coding.columns]] = coding.values
    reference = factor.contrast.reference(factor.levels) or factor.levels[0]
    reference_row = rows[factor.levels.index(reference)]
    return {
        _going_from(label, reference, level): row - reference_row
        for level, row in zip(factor.levels, rows, strict=True)
        if level != reference
    }


def _numeric_change(model: Model, term: Term) -> dict[str, Floats]:
    words, distance = _most_natural_change(model, term)
    combination = np.zeros(model.parameters.size)
    combination[term.columns] = distance
    return {words: combination}


def _most_natural_change(model: Model, term: Term) -> tuple[str, float]:
    """The change in a number that reads best, and how far it moves the term's column of X."""
    (label,) = term.key
    variable = model.frame.spec.formula.variables[label]
    node = unwrapped(variable)
    if base := log_base(model.frame, node):
        doubled = spoken(node.children[0])
        if function_name(node) == "log1p":
            doubled = f"1 + {doubled}"
        return f"Doubling {doubled}", np.log(2) / np.log(base)
    if function_name(node) == "scale" and len(node.children) == 1:
        return f"Each extra standard deviation of {node.children[0].label}", 1.0
    if isinstance(variable, Name) and (values := _only_two_values(model, term)):
        low, high = values
        return _going_from(label, format(low, _VALUE_FORMAT), format(high, _VALUE_FORMAT)), high - low
    return f"Each extra unit of {label}", 1.0


def _going_from(label: str, start: str, end: str) -> str:
    return f"Going from {label} = {start} to {label} = {end}"


def _only_two_values(model: Model, term: Term) -> tuple[float, float] | None:
    """The values of a term's one column, if it has just two. It sums over blocks, since the rows may be on Dask."""
    design = model.problem.design
    unit_vector = np.zeros(design.size)
    unit_vector[term.columns] = 1
    selector = design.expand(unit_vector)[term.predictor]  # a block times this is the column

    def extremes(block: Block) -> tuple[Smallest, Largest]:
        values = block.times(selector)
        return Smallest(values.min()), Largest(values.max())

    smallest, largest = model.frame.blocks.reduce(extremes)
    low = float(smallest) + 0.0  # adding 0.0 turns -0.0 into 0.0
    high = float(largest)
    margin = _SAME_VALUE * (high - low)

    def count_between(block: Block) -> int:
        values = block.times(selector)
        return int(np.count_nonzero((values > low + margin) & (values < high - margin)))

    if low == high or model.frame.blocks.reduce(count_between):
        return None
    return low, high
