"""What each coefficient compares, in words."""

from poisreg.effects.expressions import term_columns
from poisreg.effects.terms import entangled_terms, terms_with_codings
from poisreg.formula.columns import TermColumns
from poisreg.models.model import Model
from poisreg.models.parameters import Term


def relative_to(model: Model) -> list[str]:
    """For each public coefficient, what it is relative to."""
    texts = []
    for term, coding in terms_with_codings(model):
        text = _comparison(model, term, coding)
        texts += [text for _ in term.columns]
    return texts


def _comparison(model: Model, term: Term, coding: TermColumns) -> str:
    baselines = []
    conditions = []
    for part in coding.variables:
        kind = model.frame.columns.kinds[part.label]
        if not (kind.contrast and part.coding):
            baselines.append(f"{part.label} one unit lower" if part.width == 1 else f"a basis of {part.label}")
        elif part.coding.suffixes == kind.levels:
            conditions.append(f"at the same {part.label}")
        elif reference := kind.contrast.reference(kind.levels):
            baselines.append(f"{part.label} = {reference}")
        elif kind.contrast.scheme == "sum":
            baselines.append(f"the average level of {part.label}")
        else:
            baselines.append(f"a {kind.contrast.scheme} contrast of {part.label}")
    if not baselines:
        return "nothing: a baseline"

    names = term_columns(model.frame, term.key)
    entangled = entangled_terms(model, term)
    has_sibling = any(len(other.key) == 1 and term_columns(model.frame, other.key) == names for other in entangled)
    if len(term.key) == 1 and has_sibling:
        return f"nothing alone: one of several terms in {', '.join(names)}"

    partners = [label for other in entangled if set(term.key) < set(other.key) for label in other.key]
    conditions += [_where_zero(model, label) for label in dict.fromkeys(partners) if label not in term.key]
    baseline = " and ".join(baselines)
    if len(baselines) > 1:
        baseline += " (a ratio of ratios)"
    return ", ".join([baseline, *conditions])


def _where_zero(model: Model, label: str) -> str:
    """Where a variable's columns are zero, which is where the terms that it interacts with are read."""
    kind = model.frame.columns.kinds[label]
    if not kind.contrast:
        return f"at {label} = 0"
    if reference := kind.contrast.reference(kind.levels):
        return f"at {label} = {reference}"
    return f"where the contrasts of {label} are 0" if kind.contrast.scheme == "matrix" else f"averaged over {label}"
