"""How a model's terms relate to one another through the columns that they read."""

from poisreg.effects.expressions import term_columns
from poisreg.formula.columns import TermColumns
from poisreg.models.model import Model, Term


def terms_with_codings(model: Model) -> list[tuple[Term, TermColumns]]:
    codings = [coding for part in model.frame.columns.terms for coding in part]
    return list(zip(model.terms, codings, strict=True))


def entangled_terms(model: Model, term: Term) -> list[Term]:
    """The other terms of its part that read one of its columns, and so cannot be held fixed while it changes."""
    names = set(term_columns(model.frame, term.key))
    others = [other for other in model.terms if other.part == term.part and other is not term]
    return [other for other in others if names.intersection(term_columns(model.frame, other.key))]
