"""The covariance of a mixed model's coefficients, where the rows vary more than their family allows."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.predictions import left_out_counts
from poisreg.diagnostics.mixed.working_model import fixed_basis
from poisreg.inference.covariance import model_based
from poisreg.models.model import Model


def widened_covariance(model: Model, dispersion: float) -> Floats:
    """Only the part that is due to the rows' own variance grows with it, and not that due to the groups."""
    coefficients = model.parameters.coefficients
    basis = fixed_basis(model, "mean")[coefficients]
    by_rows = basis @ left_out_counts(model).parabolas.working.covariance_by_rows() @ basis.T
    return np.asarray(model_based(model, 1.0).among(coefficients) + (dispersion - 1) * by_rows)
