"""For each term, a change in the data whose effect one number describes, or else the reason why there is none.

A variable in an interaction has such an effect once the variables that it interacts with, its moderators, are held.
"""

from collections.abc import Mapping
from enum import Enum, auto
from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.expressions import columns_behind, columns_named, data_columns
from poisreg.effects.variables import Change, HeldValue, SpokenVariable
from poisreg.formula.columns import TermColumns, TermVariable
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.predictors import Predictor

_MOST_SENTENCES = 11  # on one variable, as for a factor of a dozen levels; more are better read as a table
_MOST_SENTENCES_ASKED_FOR = 100  # on a variable that the user names
_MOST_SENTENCES_AT_QUARTILES = 6  # beyond this, a number is held at its median alone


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


def term_changes(model: Model, terms: object = None) -> list[TermChange | Referral]:
    """What can be said of the predictors in a user's `terms`, or of all, in the order of the formula."""
    named = set(columns_named(model.frame, terms, model.frame.spec.formula.variables))
    statements: dict[object, TermChange | Referral] = {}
    for term, term_columns in terms_with_columns(model):
        if not term.key or (named and named.isdisjoint(columns_behind(model.frame, term))):
            continue
        for statement in _statements_on(model, term, term_columns.label, named):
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


def _statements_on(model: Model, term: Term, label: str, named: set[str]) -> list[TermChange | Referral]:
    names = tuple(columns_behind(model.frame, term))
    entangled = entangled_terms(model, term)
    if any(set(names) < set(columns_behind(model.frame, other)) for other in entangled):
        return []  # the widest term over these columns speaks for the others

    most_sentences = _MOST_SENTENCES_ASKED_FOR if named else _MOST_SENTENCES
    statements: list[TermChange | Referral] = []
    for variable in term.key:
        if not named or named.intersection(_columns_of(model, variable)):
            statements += _changes_of(model, term.predictor, variable, most_sentences)
    if len(term.key) == 1 and statements:
        return statements
    return [Referral(term.predictor, names, label, _complication(model, term)), *statements]


def _complication(model: Model, term: Term) -> Complication:
    is_interaction = len(term.key) > 1
    if not is_interaction and _moves_alone(model, term.predictor, term.key[0]):
        return Complication.MANY_LEVELS
    if len(columns_behind(model.frame, term)) < 2:
        return Complication.CURVE
    return Complication.INTERACTION if is_interaction else Complication.SHARED_TERM


def _changes_of(model: Model, predictor: Predictor, label: str, most_sentences: int) -> list[TermChange]:
    """Each change of one variable at each setting of its moderators. There are none if they would be too many."""
    terms = [
        (term, term_columns)
        for term, term_columns in terms_with_columns(model)
        if term.predictor == predictor and label in term.key
    ]
    moderators = list(dict.fromkeys(other for term, _ in terms for other in term.key if other != label))
    if not (_moves_alone(model, predictor, label) and _can_be_held(model, moderators)):
        return []
    changes = SpokenVariable(model.frame, label).changes()
    if len(changes) > most_sentences:
        return []
    held_values = _held_values(model, moderators, len(changes))
    if len(changes) * prod(map(len, held_values)) > most_sentences:
        return []

    names = tuple(_columns_of(model, label))
    statements = []
    for change, held in product(changes, product(*held_values)):
        values = {moderator: one.value for moderator, one in zip(moderators, held, strict=True)}
        combination = np.zeros(model.parameters.size)
        for term, term_columns in terms:
            start = _row_of(term_columns, values | {label: change.start})
            end = _row_of(term_columns, values | {label: change.end})
            combination[term.columns] = end - start
        if combination.any():  # in x + x:z the formula gives z no effect at x = 0
            statements.append(TermChange(predictor, names, _in_words(change, held), combination))
    return statements


def _columns_of(model: Model, label: str) -> list[str]:
    return data_columns(model.frame, [model.frame.spec.formula.variables[label]])


def _moves_alone(model: Model, predictor: Predictor, label: str) -> bool:
    """Whether the variable can change while the predictor's other variables stay, as x cannot beside I(x^2)."""
    labels = {other for term in model.parameters.terms if term.predictor == predictor for other in term.key}
    names = set(_columns_of(model, label))
    return _has_one_value(model, label) and all(
        names.isdisjoint(_columns_of(model, other)) for other in labels - {label}
    )


def _can_be_held(model: Model, labels: list[str]) -> bool:
    """Whether each of these variables can have a value of its own."""
    names = [name for label in labels for name in _columns_of(model, label)]
    return len(set(names)) == len(names) and all(_has_one_value(model, label) for label in labels)


def _has_one_value(model: Model, label: str) -> bool:
    """True of a factor and of a plain number, but not of a basis such as poly(x, 2)."""
    variable_type = model.frame.columns.types[label]
    return bool(variable_type.levels) or len(variable_type.suffixes) == 1


def _held_values(model: Model, moderators: list[str], change_count: int) -> list[list[HeldValue]]:
    """For each moderator, the values at which the changes are described."""
    variables = [SpokenVariable(model.frame, label) for label in moderators]
    in_full = [variable.held_values(is_brief=False) for variable in variables]
    if change_count * prod(map(len, in_full)) <= _MOST_SENTENCES_AT_QUARTILES:
        return in_full
    return [variable.held_values(is_brief=True) for variable in variables]


def _row_of(term: TermColumns, values: Mapping[str, float]) -> Floats:
    """A term's columns of X, in a row with these values. Its first variable varies fastest."""
    rows = [_coded(variable, values[variable.label]) for variable in reversed(term.variables)]
    return reduce(np.kron, rows)


def _coded(variable: TermVariable, value: float) -> Floats:
    """A number as it is, and a level as its row of the contrast matrix."""
    coding = variable.coding
    if coding is None:
        return np.array([value], float)
    row = np.zeros(variable.width)
    is_of_level = coding.levels == value
    row[coding.columns[is_of_level]] = coding.values[is_of_level]
    return row


def _in_words(change: Change, held: tuple[HeldValue, ...]) -> str:
    """Such as "Doubling x", or "At g = a, doubling x"."""
    if held:
        return f"At {' and '.join(one.words for one in held)}, {change.words}"
    return change.words[0].upper() + change.words[1:]
