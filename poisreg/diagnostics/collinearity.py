"""Generalised variance inflation factors (Fox and Monette, 1992)."""

import numpy as np
import pandas as pd

from poisreg.diagnostics.influence import SATURATED
from poisreg.errors import ArgumentError, listing, warn
from poisreg.fitting.model import Model
from poisreg.inference.covariance import model_based
from poisreg.inference.steps import columns_of, model_terms
from poisreg.limits import require_dense


def inflation_factors(model: Model) -> pd.DataFrame:
    terms = model_terms(model)
    if len(terms) < 2:
        raise ArgumentError("Variance inflation compares terms, and the model has fewer than two.")
    columns = columns_of(terms)
    if not model.regular[columns].all():
        names = model.names[~model.regular[model.public]].tolist()
        raise ArgumentError(f"{listing(names)} is aliased or infinite, so its variance inflation has no limit.")
    if not model.df_residual:
        warn(SATURATED)
    require_dense(len(columns), "Variance inflation")
    covariance = model_based(model, 1.0).among(columns)
    units = np.sqrt(np.diag(covariance))
    correlation = covariance / units / units[:, None]

    def log_determinant(chosen: np.ndarray) -> float:
        return float(np.linalg.slogdet(correlation[np.ix_(chosen, chosen)])[1])

    whole, rows = log_determinant(np.ones(len(columns), bool)), []
    for term in terms:
        own, df = np.isin(columns, term.columns), len(term.columns)
        logarithm = log_determinant(own) + log_determinant(~own) - whole
        rows.append((np.exp(logarithm), df, np.exp(logarithm / (2 * df))))
    return pd.DataFrame(rows, [term.label for term in terms], ["GVIF", "Df", "GVIF^(1/(2*Df))"])
