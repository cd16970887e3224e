"""The table of coefficients, their Wald statistics, and users' ways to name or give coefficients."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from poisreg.arrays import Floats, Integers, numbers_or_none
from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model
from poisreg.models.refitting import with_levels_refitted

_HEADERS = {letter: pd.Index(["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]) for letter in "zt"}
MOST_NAMES_LISTED = 10  # in a message; enough to show a small model whole


def wald_rows(model: Model, covariance: Covariance) -> Floats:
    """For each parameter: estimate, standard error, statistic and p-value."""
    estimates = model.parameters.estimates
    errors = standard_errors(model, covariance)
    statistics = estimates / errors
    own_df = coefficient_df(model, covariance)
    p_values = (
        two_sided(statistics, covariance.df) if own_df is None else 2 * special.stdtr(own_df, -np.abs(statistics))
    )
    return np.array([estimates, errors, statistics, p_values]).T


def coefficient_df(model: Model, covariance: Covariance) -> Floats | None:
    """Satterthwaite's degrees of freedom for each parameter, in the model that has them."""
    return covariance.df_of(np.eye(model.parameters.size)) if model.random_effects else None


def as_table(rows: Floats, names: pd.Index, covariance: Covariance) -> pd.DataFrame:
    """Some of the `wald_rows`, under R's column names."""
    headers = _HEADERS["z" if covariance.df == np.inf else "t"]
    # The views keep a user who renames an axis from changing the model's names.
    return pd.DataFrame(rows, names.view(), headers.view(), copy=False)


class WaldStatistic(NamedTuple):
    value: float
    df: int


def wald_statistic(model: Model, covariance: Covariance, columns: Integers) -> WaldStatistic:
    """For the hypothesis that these parameters are zero. An infinite estimate has no Wald test."""
    estimated = columns[np.isin(columns, model.solution.estimated)]
    if not model.parameters.is_regular[estimated].all():
        return WaldStatistic(np.nan, len(estimated))
    return WaldStatistic(covariance.distance(estimated, model.parameters.estimates[estimated]), len(estimated))


def positions(model: Model, chosen: object) -> Integers:
    """Places among the coefficients, from names of coefficients or terms, or from positions. None is all."""
    parameters = model.parameters
    names = parameters.names.tolist()
    if chosen is None:
        return np.arange(len(names))
    term_named = {term.label: term for term in parameters.terms}
    places = []
    for item in np.atleast_1d(np.array(chosen, dtype=object)):
        is_number = isinstance(item, int | np.integer) and not isinstance(item, bool)
        if is_number and -len(names) <= item < len(names):
            places.append(item % len(names))
        elif isinstance(item, str) and item in names:
            places.append(names.index(item))
        elif isinstance(item, str) and item in term_named:
            places += np.searchsorted(parameters.coefficients, term_named[item].columns).tolist()
        else:
            hint = suggestion(str(item), names)
            raise ArgumentError(f"{item!r} is not a coefficient.{hint} They are {listing(names, MOST_NAMES_LISTED)}.")
    return np.array(places, dtype=np.intp)


def coefficient_vector(model: Model, coefficients: object, argument: str) -> Floats:
    """A user's coefficients, in order or by name, among this fit's other parameters. Absorbed levels adapt to them."""
    beta = model.solution.beta.astype(float)
    beta[model.parameters.coefficients] = read_coefficients(coefficients, model.parameters.names, argument)
    return with_levels_refitted(model, beta)


def read_coefficients(coefficients: object, names: pd.Index, argument: str) -> Floats:
    """In the order of `names`. NaN, which an aliased coefficient has, counts as 0."""
    expected = listing(names.tolist(), MOST_NAMES_LISTED)
    if isinstance(coefficients, dict | pd.Series) and set(coefficients.keys()) == set(names):
        coefficients = [coefficients[name] for name in names]
    elif isinstance(coefficients, pd.Series) and coefficients.index.inferred_type == "string":
        labels = listing(coefficients.index.tolist(), MOST_NAMES_LISTED)
        raise ArgumentError(f"{argument} is named {labels}, not {expected}.")
    values = numbers_or_none(coefficients, dimensions=1)
    if values is None or values.shape != (len(names),) or np.isinf(values).any():
        raise ArgumentError(f"{argument} needs {len(names)} finite numbers, for {expected}.")
    return np.nan_to_num(values)
