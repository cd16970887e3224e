"""How a model's terms relate to one another through the columns that they read."""

from poisreg.effects.expressions import term_columns
from poisreg.formula.columns import TermColumns
from poisreg.models.model import Model
from poisreg.models.parameters import Term


def terms_with_codings(model: Model) -> list[tuple[Term, TermColumns]]:
    codings = [coding for part in model.frame.columns.terms.values() for coding in part]
    return list(zip(model.parameters.terms, codings, strict=True))


def entangled_terms(model: Model, term: Term) -> list[Term]:
    """The other terms of its part that read one of its columns, and so cannot be held fixed while it changes."""
    names = set(term_columns(model.frame, term.key))
    others = [other for other in model.parameters.terms if other.predictor == term.predictor and other is not term]
    return [other for other in others if names.intersection(term_columns(model.frame, other.key))]
