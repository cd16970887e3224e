"""Each term's effect on its linear predictor, as numbers that a sentence can quote."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.effects.expressions import function_name, spoken, term_columns, unwrapped
from poisreg.effects.response import log_base
from poisreg.effects.terms import entangled_terms, terms_with_codings
from poisreg.effects.uncertainty import delta_method_errors
from poisreg.formula.columns import TermColumns
from poisreg.formula.contrasts import Coding
from poisreg.formula.syntax import Name
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import combination_estimates
from poisreg.inference.intervals import intervals
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.predictors import Predictor
from poisreg.progress import progress

_MOST_LEVELS = 12  # more sentences than this on one factor are better read as a table
_SAME_VALUE = 1e-6  # as a share of the column's range, which allows for rounding in the design


class Change(Enum):
    UNIT = auto()
    STANDARD_DEVIATION = auto()
    DOUBLING = auto()
    LEVEL = auto()
    # No single number describes the rest.
    CURVE = auto()
    INTERACTION = auto()
    SHARED_TERM = auto()
    MANY_LEVELS = auto()


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Effect(NamedTuple):
    """One change in a predictor, with its effect on the linear predictor of one part of the model."""

    part: Predictor
    change: Change
    subject: str
    columns: tuple[str, ...] = ()  # of the data
    level: str = ""
    reference: str = ""
    interval: Interval | None = None


class _Planned(NamedTuple):
    effect: Effect
    combination: np.ndarray | None = None  # of the coefficients, if one measures the effect


def term_effects(model: Model, level: float, covariance: Covariance) -> list[Effect]:
    critical = critical_value(level, covariance.interval_df)

    def interval_of(combination: np.ndarray) -> Interval:
        """A single coefficient gets the interval of confint(). A combination, or robust errors, get Wald's."""
        estimate = combination_estimates(model, combination[None])[0]
        columns = np.flatnonzero(combination)
        if len(columns) == 1 and not np.isnan(estimate):
            low, high = np.sort(intervals(model, columns, level, None, covariance)[0] * combination[columns])
            return Interval(estimate, low, high)
        margin = critical * delta_method_errors(covariance, combination[None], np.isfinite([estimate]))[0]
        return Interval(estimate, estimate - margin, estimate + margin)

    plans = [plan for term, coding in terms_with_codings(model) if term.key for plan in _plans(model, term, coding)]
    # Terms in the same columns, as x and I(x^2), share one sentence.
    distinct = {}
    for effect, combination in progress(plans, "Explaining"):
        if combination is not None:
            effect = effect._replace(interval=interval_of(combination))
        distinct[effect.part, frozenset(effect.columns) or effect.subject, effect.level] = effect
    return list(distinct.values())


def _plans(model: Model, term: Term, term_coding: TermColumns) -> Iterator[_Planned]:
    """What can be said of a term."""
    names = tuple(term_columns(model.frame, term.key))
    effect = Effect(term.predictor, Change.UNIT, term_coding.label, names)
    coding = term_coding.variables[0].coding
    entangled = entangled_terms(model, term)
    is_basis = coding is None and len(term.columns) > 1
    if entangled or len(term.key) > 1 or is_basis:
        # The widest term over these columns speaks for the others.
        if any(set(names) < set(term_columns(model.frame, other.key)) for other in entangled):
            return
        if len(names) < 2:
            yield _Planned(effect._replace(change=Change.CURVE))
        else:
            yield _Planned(effect._replace(change=Change.INTERACTION if len(term.key) > 1 else Change.SHARED_TERM))
    elif coding is None:
        effect, distance = _numeric_change(model, term, effect)
        combination = np.zeros(len(model.parameters.estimates))
        combination[term.columns] = distance
        yield _Planned(effect, combination)
    else:
        yield from _level_changes(model, term, coding, effect)


def _level_changes(model: Model, term: Term, coding: Coding, effect: Effect) -> Iterator[_Planned]:
    """Each level against the reference, whatever the contrasts."""
    factor = model.frame.columns.kinds[term.key[0]]
    if len(factor.levels) > _MOST_LEVELS:
        yield _Planned(effect._replace(change=Change.MANY_LEVELS))
        return
    rows = np.zeros((len(factor.levels), len(model.parameters.estimates)))
    rows[coding.levels, term.columns[coding.columns]] = coding.values
    assert factor.contrast
    reference = factor.contrast.reference(factor.levels) or factor.levels[0]
    reference_row = rows[factor.levels.index(reference)]
    for level, row in zip(factor.levels, rows, strict=True):
        if level != reference:
            yield _Planned(effect._replace(change=Change.LEVEL, level=level, reference=reference), row - reference_row)


def _numeric_change(model: Model, term: Term, effect: Effect) -> tuple[Effect, float]:
    """The change that reads best, and how far it moves the term's column."""
    variable = model.frame.spec.formula.variables[effect.subject]
    node = unwrapped(variable)
    if base := log_base(model.frame, node):
        subject = spoken(node.children[0])
        if function_name(node) == "log1p":
            subject = f"1 + {subject}"
        return effect._replace(change=Change.DOUBLING, subject=subject), np.log(2) / np.log(base)
    if function_name(node) == "scale" and len(node.children) == 1:
        return effect._replace(change=Change.STANDARD_DEVIATION, subject=node.children[0].label), 1.0
    if isinstance(variable, Name) and (values := _two_values(model, term)):
        low, high = values
        return effect._replace(change=Change.LEVEL, level=f"{high:.12g}", reference=f"{low:.12g}"), high - low
    return effect, 1.0


def _two_values(model: Model, term: Term) -> tuple[float, float] | None:
    """Those of a numeric column that has only two. It takes two passes over the rows, which may be on Dask."""
    is_column = model.problem.design.columns == term.columns[0]
    raw = model.problem.design.expand(is_column.astype(float))[term.predictor]

    def extremes(block: Block) -> list[Largest]:
        values = block.times(raw)
        return [Largest(-values.min()), Largest(values.max())]

    minus_low, largest = model.frame.blocks.reduce(extremes)
    low = 0.0 - float(minus_low)  # not -0
    high = float(largest)
    margin = _SAME_VALUE * (high - low)

    def count_between(block: Block) -> int:
        values = block.times(raw)
        return int(np.count_nonzero((values > low + margin) & (values < high - margin)))

    if low == high or model.frame.blocks.reduce(count_between):
        return None
    return low, high
