"""Generalised variance inflation factors (Fox and Monette, 1992)."""

from collections import Counter

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask, as_dense
from poisreg.diagnostics.adequacy import SATURATED
from poisreg.errors import ArgumentError, listing, warn
from poisreg.inference.covariance import model_based
from poisreg.limits import require_dense
from poisreg.models.model import Model
from poisreg.models.parameters import Term, columns_of

_PER_DEGREE_OF_FREEDOM = "GVIF^(1/(2*Df))"
_MOST_COLUMNS = 2000  # beyond, the determinants would take far longer than the fit


def inflation_factors(model: Model) -> pd.DataFrame:
    """For each term, det(R_term) det(R_others) / det(R), where R is the correlation matrix of the estimates."""
    terms = model.parameters.effect_terms
    if len(terms) < (1 if model.absorbed else 2):
        raise ArgumentError("Variance inflation compares terms, and the model has fewer than two.")
    columns = columns_of(terms)
    parameters = model.parameters
    if not parameters.is_regular[columns].all():
        names = parameters.names_of(np.flatnonzero(~parameters.is_regular))
        raise ArgumentError(f"{listing(names)} is aliased or infinite, so its variance inflation has no limit.")
    if not model.df.residual:
        warn(SATURATED)
    require_dense(len(columns), "Variance inflation")

    covariance = model_based(model, 1.0).among(columns)
    std_errors = np.sqrt(np.diag(covariance))
    correlation = covariance / std_errors / std_errors[:, None]

    def log_determinant(is_chosen: Mask) -> float:
        return float(np.linalg.slogdet(correlation[np.ix_(is_chosen, is_chosen)]).logabsdet)

    of_all_columns = log_determinant(np.ones(len(columns), bool))
    rows = []
    for term in terms:
        is_in_term = np.isin(columns, term.columns)
        if model.absorbed:
            log_factor = _log_factor_beside_levels(model, term, covariance[np.ix_(is_in_term, is_in_term)])
        else:
            log_factor = log_determinant(is_in_term) + log_determinant(~is_in_term) - of_all_columns
        df = len(term.columns)
        rows.append((np.exp(log_factor), df, np.exp(log_factor / (2 * df))))
    return pd.DataFrame(rows, [term.label for term in terms], ["GVIF", "Df", _PER_DEGREE_OF_FREEDOM])


def _log_factor_beside_levels(model: Model, term: Term, covariance: Floats) -> float:
    """The same factor, without the covariance of absorbed levels: the term's own over what it would be alone."""
    assert model.glm
    rows = model.frame.blocks.in_memory()
    weights = model.glm.working_weights(rows)
    coding = as_dense(model.problem.design.without_absorbed.codings["mean"][:, term.columns])
    values = rows.without_absorbed().times(coding)
    centred = values - np.average(values, axis=0, weights=weights)
    information_alone = (centred.T * weights) @ centred
    return float(np.linalg.slogdet(covariance @ information_alone).logabsdet)


def unplanned_inflation(model: Model) -> pd.Series:
    """The variance inflation for each degree of freedom, of the terms that are not collinear by design.

    Terms that share a column of the data, such as x and I(x^2), are. Without an intercept the factors would measure
    only how far the predictors lie from 0, so there are none.
    """
    terms = model.parameters.effect_terms
    if model.random_effects:
        first_part, *other_parts = model.frame.spec.formula.parts
        has_intercept = first_part.intercept and not other_parts
    else:
        has_intercept = model.glm is not None and model.glm.has_intercept
    is_regular_fit = not len(model.parameters.unbounded) and not model.df.is_saturated
    if not (has_intercept and is_regular_fit and len(terms) >= 2 and len(model.parameters.names) <= _MOST_COLUMNS):
        return pd.Series(dtype=float)

    names_by_term = [data_columns_of(model, term) for term in terms]
    terms_using = Counter(name for names in names_by_term for name in names)
    is_alone = [{terms_using[name] for name in names} == {1} for names in names_by_term]
    factors = inflation_factors(model)[_PER_DEGREE_OF_FREEDOM] ** 2
    return factors[is_alone]


def data_columns_of(model: Model, term: Term) -> frozenset[str]:
    """The names that a term reads: x and g for log(x):g."""
    variables = model.frame.spec.formula.variables
    return frozenset(name for label in term.key for name in variables[label].names())
