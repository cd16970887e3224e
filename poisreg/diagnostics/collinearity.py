"""Generalised variance inflation factors (Fox and Monette, 1992)."""

import numpy as np
import pandas as pd

from poisreg.diagnostics.influence import SATURATED
from poisreg.errors import ArgumentError, listing, warn
from poisreg.inference.covariance import model_based
from poisreg.inference.steps import columns_of, model_terms
from poisreg.limits import require_dense
from poisreg.models.model import Model

_PER_DEGREE_OF_FREEDOM = "GVIF^(1/(2*Df))"
_MOST_COLUMNS = 2000  # beyond, the determinants would take far longer than the fit


def inflation_factors(model: Model) -> pd.DataFrame:
    terms = model_terms(model)
    if len(terms) < 2:
        raise ArgumentError("Variance inflation compares terms, and the model has fewer than two.")
    columns = columns_of(terms)
    if not model.parameters.is_regular[columns].all():
        names = model.parameters.names[~model.parameters.is_regular[model.parameters.coefficients]].tolist()
        raise ArgumentError(f"{listing(names)} is aliased or infinite, so its variance inflation has no limit.")
    if not model.df.residual:
        warn(SATURATED)
    require_dense(len(columns), "Variance inflation")
    covariance = model_based(model, 1.0).among(columns)
    units = np.sqrt(np.diag(covariance))
    correlation = covariance / units / units[:, None]

    def log_determinant(chosen: np.ndarray) -> float:
        return float(np.linalg.slogdet(correlation[np.ix_(chosen, chosen)])[1])

    whole = log_determinant(np.ones(len(columns), bool))
    rows = []
    for term in terms:
        in_term = np.isin(columns, term.columns)
        df = len(term.columns)
        logarithm = log_determinant(in_term) + log_determinant(~in_term) - whole
        rows.append((np.exp(logarithm), df, np.exp(logarithm / (2 * df))))
    return pd.DataFrame(rows, [term.label for term in terms], ["GVIF", "Df", _PER_DEGREE_OF_FREEDOM])


def unplanned_inflation(model: Model) -> pd.Series:
    """The variance inflation for each degree of freedom, of the terms that are not collinear by design.

    Terms that share a column, such as x and I(x^2), are. Without an intercept the factors would measure only
    how far the predictors lie from 0, so there are none.
    """
    terms = model_terms(model)
    is_measurable = model.glm and model.glm.has_intercept and not model.solution.separation
    if not is_measurable or len(terms) < 2 or model.parameters.rank > _MOST_COLUMNS or not model.df.residual:
        return pd.Series(dtype=float)
    variables = model.frame.spec.formula.variables
    columns = [{name for label in term.key for name in variables[label].names()} for term in terms]
    is_alone = [sum(not names.isdisjoint(others) for others in columns) == 1 for names in columns]
    return (inflation_factors(model)[_PER_DEGREE_OF_FREEDOM] ** 2)[is_alone]
