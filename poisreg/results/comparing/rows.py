"""The lines that list coefficients, under R's names or a user's labels. A labelled factor heads its levels.

The table of `compare` and the plot of `plot_coef` both have these lines, and each puts its own numbers beside them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from poisreg.predictors import Predictor
from poisreg.results.comparing.terms import SharedCoefficient, SharedTerm

PART_TITLES: dict[Predictor, str] = {"mean": "Count part", "zero": "Zero part"}

_TIMES = " \N{MULTIPLICATION SIGN} "  # joins the variables of an interaction


class CoefficientLine(NamedTuple):
    label: str
    depth: int  # the number of headings that it stands under
    coefficient: SharedCoefficient | None = None  # None for a heading


def coefficient_lines(terms: Sequence[SharedTerm], labels: Mapping[str, str]) -> list[CoefficientLine]:
    """If a zero part is among the terms, each part stands under its title."""
    if all(term.predictor == "mean" for term in terms):
        return [line for term in terms for line in _term_lines(term, labels, depth=0)]
    lines = []
    for predictor, title in PART_TITLES.items():
        terms_of_part = [term for term in terms if term.predictor == predictor]
        if terms_of_part:
            lines.append(CoefficientLine(labels.get(title, title), depth=0))
        for term in terms_of_part:
            lines += _term_lines(term, labels, depth=1)
    return lines


def _term_lines(term: SharedTerm, labels: Mapping[str, str], depth: int) -> list[CoefficientLine]:
    title = _title(term, labels)
    has_levels = any(any(coefficient.suffixes) for coefficient in term.coefficients)
    if title is not None and has_levels:
        return [CoefficientLine(title, depth), *_level_lines(term, labels, depth + 1)]
    lines = []
    for coefficient in term.coefficients:
        if coefficient.columns:  # among R's names, a reference level has no line
            label = _label(term, labels, coefficient.name, default=coefficient.name if title is None else title)
            lines.append(CoefficientLine(label, depth, coefficient))
    return lines


def _level_lines(term: SharedTerm, labels: Mapping[str, str], depth: int) -> list[CoefficientLine]:
    lines = []
    for coefficient in term.coefficients:
        levels = _TIMES.join(filter(None, coefficient.suffixes))
        lines.append(CoefficientLine(_label(term, labels, coefficient.name, default=levels), depth, coefficient))
    return lines


def _title(term: SharedTerm, labels: Mapping[str, str]) -> str | None:
    """From the label of the term or those of its variables; None if there is none."""
    names = [term.label, *term.variables]
    if not any(spelling in labels for name in names for spelling in term.spellings(name)):
        return None
    variables = [_label(term, labels, variable, default=variable) for variable in term.variables]
    return _label(term, labels, term.label, default=_TIMES.join(variables))


def _label(term: SharedTerm, labels: Mapping[str, str], name: str, default: str) -> str:
    for spelling in term.spellings(name):
        if spelling in labels:
            return labels[spelling]
    return default
