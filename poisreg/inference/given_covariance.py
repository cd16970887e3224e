"""Reads a matrix that a user gives as `vcov=`."""

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, numbers_or_none
from poisreg.errors import ArgumentError, listing
from poisreg.inference.factored import FactoredMatrix
from poisreg.models.model import Model


def read_covariance(model: Model, matrix: object) -> FactoredMatrix:
    """The user's covariance of the coefficients, as one of all the model's parameters."""
    names = model.parameters.names
    if isinstance(matrix, pd.DataFrame):
        matrix = _in_order(_in_order(matrix, names, "rows").T, names, "columns").T
    values = numbers_or_none(matrix, dimensions=0)
    if values is None or values.shape != (len(names), len(names)):
        raise ArgumentError(
            f'vcov must be "model", "HC0" to "HC3", newey_west(lag), or a {len(names)} x {len(names)} matrix.'
        )

    parameters = model.parameters
    # The matrix has a row for each parameter, but no columns for absorbed levels.
    columns = np.delete(model.problem.design.columns, model.problem.design.levels)
    whole = np.zeros((parameters.size, len(columns)))
    whole[np.ix_(parameters.coefficients, np.searchsorted(columns, parameters.coefficients))] = values
    whole[~parameters.is_regular] = 0
    whole[:, ~parameters.is_regular[columns]] = 0
    if not np.isfinite(whole).all() or (np.diag(whole[columns]) < 0).any():
        raise ArgumentError("The matrix given as vcov is no covariance: it has missing values or negative variances.")
    if parameters.shape and parameters.is_regular[parameters.shape.column] and not model.absorbed:
        _fill_in_shape(model, whole, parameters.shape.column)
    identity = np.zeros(whole.shape)
    identity[columns, np.arange(len(columns))] = 1
    return FactoredMatrix(identity, np.zeros(parameters.size), left=whole)


def _in_order(matrix: pd.DataFrame, names: pd.Index, axis_name: str) -> pd.DataFrame:
    """With its rows in the order of the coefficients. Rows that are merely numbered are taken as they come."""
    labels = matrix.index
    if labels.equals(names) or labels.equals(pd.RangeIndex(len(labels))):
        return matrix
    absent = [name for name in names if name not in labels]
    foreign = [label for label in labels if label not in names]
    faults = []
    if absent:
        faults.append(f"lack {listing(absent)}")
    if foreign:
        faults.append(f"have {listing(foreign)}, which the model has not")
    if not faults and not (labels.is_unique and names.is_unique):
        faults.append("cannot be put in order, since some names occur twice")
    if faults:
        raise ArgumentError(
            f"The {axis_name} of the matrix given as vcov {' and '.join(faults)}. Give the covariance of this "
            "fit's coefficients, or a plain array to match them by position."
        )
    return matrix.loc[names]


def _fill_in_shape(model: Model, whole: Floats, column: int) -> None:
    """Add the row and column of the log shape, which a user's matrix V lacks.

    The log shape keeps its model-based regression on the coefficients, with the slopes g. Its covariances are then
    V g, and its variance is g'V g plus that regression's residual variance.
    """
    inverse = model.solution.inverse
    coefficients = np.intersect1d(np.flatnonzero(model.parameters.is_regular), model.parameters.coefficients)
    model_based = FactoredMatrix.of_inverse(inverse).among(np.append(coefficients, column))
    slopes = np.linalg.solve(model_based[:-1, :-1], model_based[:-1, -1])
    covariances = whole[np.ix_(coefficients, coefficients)] @ slopes
    whole[coefficients, column] = covariances
    whole[column, coefficients] = covariances
    whole[column, column] = model_based[-1, -1] + slopes @ (covariances - model_based[:-1, -1])
