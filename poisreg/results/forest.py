"""What `plot_coef` shows. Its rows are those of the table of `compare`, with each factor a heading above its levels.

This imports plots/, and so matplotlib: import it only when a plot is asked for.
"""

from typing import NamedTuple

import numpy as np

from poisreg.effects.expressions import function_name, unwrapped
from poisreg.errors import listing
from poisreg.inference.coefficients import positions
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.profile_curves import coefficient_intervals
from poisreg.models.model import Model
from poisreg.plots import ForestRow
from poisreg.results.comparing.options import read_labels
from poisreg.results.comparing.rows import PART_TITLES, CoefficientLine, coefficient_lines
from poisreg.results.comparing.terms import SharedTerm, chosen_terms, names_to_label, shared_terms, unknown_name

_FIT = "fit"  # a table knows its fits by name
_BASIS_FUNCTIONS = ("ns", "bs", "poly")
_MOST_NAMES_IN_NOTE = 2  # a note has only one line


class Forest(NamedTuple):
    rows: list[ForestRow]
    interval: str  # says which kind they are
    notes: list[str]


def forest(model: Model, parm: object, level: float, method: object, labels: object, errors: ErrorChoice) -> Forest:
    all_terms = shared_terms({_FIT: model})
    terms, notes = _terms_to_show(model, all_terms, parm)
    columns = [row.columns[_FIT] for term in terms for row in term.coefficients if row.columns]
    places = np.searchsorted(model.parameters.coefficients, columns)
    intervals = coefficient_intervals(model, places.tolist(), level, method, errors)

    position_of = {column: position for position, column in enumerate(columns)}
    has_part_titles = any(term.predictor != "mean" for term in terms)

    def forest_row(line: CoefficientLine) -> ForestRow:
        starts_term = line.depth <= (1 if has_part_titles else 0)
        if line.coefficient is None:
            return ForestRow(line.label, starts_term, is_part_title=has_part_titles and line.depth == 0)
        if _FIT in line.coefficient.reference_in:
            return ForestRow(line.label, starts_term, is_reference=True)
        position = position_of[line.coefficient.columns[_FIT]]
        low, high = intervals.limits[position]
        return ForestRow(line.label, starts_term, estimate=intervals.estimates[position], low=low, high=high)

    if not has_part_titles and any(term.predictor != "mean" for term in all_terms):
        notes.append("all of the count part")
    notes += chosen_covariance(model, errors).remarks
    lines = coefficient_lines(terms, _with_default_labels(all_terms, labels))
    return Forest([forest_row(line) for line in lines], intervals.interval, notes)


def _terms_to_show(model: Model, terms: list[SharedTerm], parm: object) -> tuple[list[SharedTerm], list[str]]:
    """Those that the user chose, with a note on any that are left out by default.

    An intercept would dwarf the effects, and the coefficient of one function of a basis means nothing by itself.
    """
    if parm is not None:
        return chosen_terms(terms, model.parameters.names[positions(model, parm)].tolist()), []
    effects = [term for term in terms if term.variables] or terms
    plain = [term for term in effects if not _has_basis(model, term)] or effects
    left_out = list(dict.fromkeys(term.label for term in effects if term not in plain))
    return plain, [f"not shown: {listing(left_out, _MOST_NAMES_IN_NOTE)}"] if left_out else []


def _has_basis(model: Model, term: SharedTerm) -> bool:
    for label in term.variables:
        function = function_name(unwrapped(model.frame.spec.formula.variables[label]))
        if function in _BASIS_FUNCTIONS and len(model.frame.columns.types[label].suffixes) > 1:
            return True
    return False


def _with_default_labels(terms: list[SharedTerm], labels: object) -> dict[str, str]:
    """A table makes a heading only of a variable that has a label, so each gets its own name."""
    given = read_labels(labels)
    known = names_to_label(terms)
    for name in given:
        if name not in known and name not in PART_TITLES.values():
            raise unknown_name("labels", name, known)
    return {variable: variable for term in terms for variable in term.variables} | given
