"""The methods of `Fit` that give the likelihood and its derivatives at any coefficients."""

from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from poisreg.errors import choose
from poisreg.inference import likelihood
from poisreg.inference.coefficients import coefficient_vector
from poisreg.results.coefficient_tables import by_coefficient, square_table
from poisreg.results.guards import guarded

if TYPE_CHECKING:
    from poisreg.results.fit import Fit


@guarded
def loglik_at(self: "Fit", beta: ArrayLike) -> float:
    """The log-likelihood at other coefficients, and at the fit's dispersion and theta.

    Args:
        beta: One number for each coefficient: in the order of `coef`, or as a Series with its names.

    Returns:
        The log-likelihood.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> round(fit.loglik_at([-3, 0.15]), 2)
        -463.22
    """
    return self._model.loglik_at(coefficient_vector(self._model, beta, "beta"))


@guarded
def score(self: "Fit", beta: ArrayLike) -> pd.Series:
    """The gradient of the log-likelihood, which is zero at the estimates.

    Args:
        beta: The coefficients, as in `loglik_at`.

    Returns:
        The derivative by each coefficient.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.score([-3, 0.15]).round(1).to_dict()
        {'(Intercept)': 36.5, 'W': 1019.2}
    """
    model = self._model
    gradient = likelihood.score_at(model, coefficient_vector(model, beta, "beta"))
    return by_coefficient(model, gradient, "score")


@guarded
def information(self: "Fit", beta: ArrayLike, kind: str = "expected") -> pd.DataFrame:
    """The information matrix: minus the second derivatives of the log-likelihood, or their expectation.

    Args:
        beta: The coefficients, as in `loglik_at`.
        kind: "expected" for Fisher's information, which is X'WX in a GLM, or "observed".

    Returns:
        A square frame with a row and a column for each coefficient.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.information(fit.coef).round()
                     (Intercept)         W
        (Intercept)        505.0   13669.0
        W                13669.0  372497.0
    """
    model = self._model
    is_observed = choose("kind", kind, ("expected", "observed")) == "observed"
    matrix = likelihood.information_at(model, coefficient_vector(model, beta, "beta"), is_observed)
    return square_table(model, matrix)
