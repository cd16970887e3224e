"""The table of coefficients, and Wald statistics."""

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model

_HEADERS = {letter: pd.Index(["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]) for letter in "zt"}


def wald_rows(model: Model, covariance: Covariance) -> np.ndarray:
    """For each parameter: estimate, standard error, statistic and p-value."""
    rows = np.empty((4, len(model.parameters.estimates)))
    rows[0], rows[1] = model.parameters.estimates, standard_errors(model, covariance)
    rows[2] = rows[0] / rows[1]
    rows[3] = two_sided(rows[2], covariance.df)
    return rows.T


def as_table(rows: np.ndarray, names: pd.Index, covariance: Covariance) -> pd.DataFrame:
    headers = _HEADERS["z" if covariance.df == np.inf else "t"]
    return pd.DataFrame(rows, names.view(), headers.view(), copy=False)


def positions(model: Model, chosen: object) -> np.ndarray:
    """Places among the public coefficients, from names of coefficients or terms, or from positions."""
    names = model.parameters.names.tolist()
    if chosen is None:
        return np.arange(len(names))
    terms = {
        term.label: np.searchsorted(model.parameters.coefficients, term.columns).tolist()
        for term in model.parameters.terms
    }
    found = []
    for item in np.atleast_1d(np.array(chosen, dtype=object)):
        if isinstance(item, int | np.integer) and not isinstance(item, bool) and -len(names) <= item < len(names):
            found.append(item % len(names))
        elif isinstance(item, str) and (item in names or item in terms):
            found += [names.index(item)] if item in names else terms[item]
        else:
            raise ArgumentError(
                f"{item!r} is not a coefficient.{suggestion(str(item), names)} They are {listing(names, 10)}."
            )
    return np.array(found, dtype=np.intp)


def coefficient_vector(model: Model, given: object, argument: str) -> np.ndarray:
    """Users' coefficients, in order or by name, among this fit's other parameters."""
    beta = model.solution.beta.astype(float)
    beta[model.parameters.coefficients] = read_coefficients(given, model.parameters.names, argument)
    return beta


def read_coefficients(given: object, names: pd.Index, argument: str) -> np.ndarray:
    if isinstance(given, dict | pd.Series) and set(given.keys()) == set(names):
        given = [given[name] for name in names]
    elif isinstance(given, pd.Series) and given.index.inferred_type == "string" and not given.index.equals(names):
        raise ArgumentError(
            f"{argument} is named {listing(given.index.tolist(), 10)}, not {listing(names.tolist(), 10)}."
        )
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (len(names),) or np.isinf(values).any():
        raise ArgumentError(f"{argument} needs {len(names)} finite numbers, for {listing(names.tolist(), 10)}.")
    return np.nan_to_num(values)


def wald_statistic(model: Model, covariance: Covariance, columns: np.ndarray) -> tuple[float, int]:
    """That these parameters are zero, and its degrees of freedom. An infinite estimate has no Wald test."""
    estimated = columns[np.isin(columns, model.solution.estimated)]
    if not model.parameters.is_regular[estimated].all():
        return np.nan, len(estimated)
    return covariance.distance(estimated, model.parameters.estimates[estimated]), len(estimated)
