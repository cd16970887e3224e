"""What each coefficient compares, in words: the `relative_to` column of `rate_ratios()`."""

import numpy as np

from poisreg.arrays import Mask
from poisreg.effects.changes import entangled_terms, terms_with_columns
from poisreg.effects.expressions import columns_behind
from poisreg.formula.columns import TermColumns, TermVariable
from poisreg.models.model import Model
from poisreg.models.parameters import Term

_NOT_ESTIMABLE = "nothing: not estimable from these data"


def relative_to(model: Model) -> list[str]:
    """For each coefficient, what its ratio is relative to, as in "g = a, at x = 0"."""
    is_estimable = _is_estimable(model)
    texts = []
    for term, term_columns in terms_with_columns(model):
        comparison = _comparison(model, term, term_columns)
        texts += [comparison if is_estimable[column] else _NOT_ESTIMABLE for column in term.columns]
    return texts


def _is_estimable(model: Model) -> Mask:
    """Which parameters the data determine.

    One that is confounded with an aliased column has a value only because that column was dropped. A treatment beside
    a dummy for each subject, say, then compares two arbitrary subjects.
    """
    is_estimable = ~np.isnan(model.parameters.estimates)
    if aliased := model.solution.aliased:
        confounded, _ = aliased.null.nonzero()
        is_estimable[confounded] = False
    return is_estimable


def _comparison(model: Model, term: Term, term_columns: TermColumns) -> str:
    """The baseline of a term's coefficients, and then the conditions under which they are read."""
    baselines = []
    conditions = []
    for variable in term_columns.variables:
        levels = model.frame.columns.types[variable.label].levels
        has_column_for_each_level = variable.coding and variable.coding.suffixes == levels
        if has_column_for_each_level:
            conditions.append(f"at the same {variable.label}")
        else:
            baselines.append(_baseline(model, variable))
    if not baselines:
        return "nothing: a baseline"

    entangled = entangled_terms(model, term)
    names = columns_behind(model.frame, term)
    main_effects = [other for other in entangled if len(other.key) == 1]
    if len(term.key) == 1 and any(columns_behind(model.frame, other) == names for other in main_effects):
        return f"nothing alone: one of several terms in {', '.join(names)}"

    interactions = [other for other in entangled if set(term.key) < set(other.key)]
    partners = dict.fromkeys(label for other in interactions for label in other.key if label not in term.key)
    conditions += [_where_zero(model, label) for label in partners]
    baseline = " and ".join(baselines)
    if len(baselines) > 1:
        baseline += " (a ratio of ratios)"
    return ", ".join([baseline, *conditions])


def _baseline(model: Model, variable: TermVariable) -> str:
    label = variable.label
    variable_type = model.frame.columns.types[label]
    contrast = variable_type.contrast
    if contrast is None:
        return f"{label} one unit lower" if variable.width == 1 else f"a basis of {label}"
    if reference := contrast.reference(variable_type.levels):
        return f"{label} = {reference}"
    if contrast.scheme == "sum":
        return f"the average level of {label}"
    return f"a {contrast.scheme} contrast of {label}"


def _where_zero(model: Model, label: str) -> str:
    """Where a variable's columns are zero, which is where the terms that it interacts with are read."""
    variable_type = model.frame.columns.types[label]
    contrast = variable_type.contrast
    if contrast is None:
        return f"at {label} = 0"
    if reference := contrast.reference(variable_type.levels):
        return f"at {label} = {reference}"
    return f"where the contrasts of {label} are 0" if contrast.scheme == "matrix" else f"averaged over {label}"
